"""The linear maps between a log density's working memory and the rows of one stage.

A port can be read (memory to rows) and added to (rows to memory). The one is the transpose of the other, so
the same port carries values forwards and derivatives backwards. Each class holds a port's data, and its
static methods write its machine code.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from unitreg.compiler.machine.lanes import DOUBLE, INTEGER, INTEGERS, LANES, Code, Lanes

_SUM_WIDTH = 8  # partial sums are kept in one register's worth of lanes


@dataclass
class Site:
    """What a port's machine code works with. `data`, `first_row` and `valid` are set anew for each tile of rows."""

    code: Code
    memory: Any  # the port's address
    first_column: Any  # of its data in a tile
    count: Any  # of those columns
    scratch: Any = None
    data: Any = None
    first_row: Any = None
    valid: Any = None

    def column(self, number: Any) -> Any:
        return self.code.at(self.data, self.code.mul(number, INTEGER(LANES)))


@dataclass(frozen=True, eq=False)
class Port:
    address: int

    uniform = False  # whether every row reads the same number

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        """The per-row data that it needs, each rows × some columns."""
        return ()

    @staticmethod
    def read(site: Site) -> Lanes:
        raise NotImplementedError

    @staticmethod
    def add(site: Site, values: Lanes) -> None:
        raise NotImplementedError

    @staticmethod
    @contextmanager
    def adding(site: Site) -> Iterator[None]:
        """Code to run before and after the loop over tiles."""
        yield


class Each(Port):
    """Row i is the word at `address` + i."""

    @staticmethod
    def read(site: Site) -> Lanes:
        return site.code.read_lanes(site.code.at(site.memory, site.first_row))

    @staticmethod
    def add(site: Site, values: Lanes) -> None:
        site.code.increase(site.code.at(site.memory, site.first_row), site.valid.choose(values, 0.0))


class Uniform(Port):
    """Every row is the word at `address`."""

    uniform = True

    @staticmethod
    def read(site: Site) -> Lanes:
        return site.code.splat(site.code.read(site.memory))

    @staticmethod
    def add(site: Site, values: Lanes) -> None:
        site.code.increase(site.scratch, site.valid.choose(values, 0.0).folded(_SUM_WIDTH))

    @staticmethod
    @contextmanager
    def adding(site: Site) -> Iterator[None]:
        with _partial_sums(site, 1):
            yield


@dataclass(frozen=True, eq=False)
class Dense(Port):
    """`matrix` times the words from `address` on."""

    matrix: np.ndarray

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        return (self.matrix,)

    @staticmethod
    def read(site: Site) -> Lanes:
        code, total = site.code, site.code.reserve(LANES)
        code.write(total, code.number(0.0))
        with code.loop(site.count) as j:
            code.increase(total, code.read_lanes(site.column(j)) * code.splat(code.read(code.at(site.memory, j))))
        return code.read_lanes(total)

    @staticmethod
    def add(site: Site, values: Lanes) -> None:
        code, values = site.code, site.valid.choose(values, 0.0)
        with code.loop(site.count) as j:
            products = (code.read_lanes(site.column(j)) * values).folded(_SUM_WIDTH)
            code.increase(code.at(site.scratch, code.mul(j, INTEGER(_SUM_WIDTH))), products)

    @staticmethod
    @contextmanager
    def adding(site: Site) -> Iterator[None]:
        with _partial_sums(site, site.count):
            yield


@dataclass(frozen=True, eq=False)
class Gather(Port):
    """Row i is `scale[i]` times the word at `address` + `index[i]`."""

    index: np.ndarray
    scale: np.ndarray

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        return self.scale[:, None], self.index.astype(np.int64).view(np.float64)[:, None]

    @staticmethod
    def read(site: Site) -> Lanes:
        code, found = site.code, site.code.number(0.0).value
        for lane in range(LANES):
            found = code.insert_element(found, code.read(Gather._word(site, INTEGER(lane))), INTEGER(lane))
        return Lanes(code, found) * code.read_lanes(site.data)

    @staticmethod
    def add(site: Site, values: Lanes) -> None:
        code, space = site.code, site.code.reserve(LANES)
        code.write(space, site.valid.choose(values * code.read_lanes(site.data), 0.0))
        with code.loop(LANES) as lane:
            code.increase(Gather._word(site, lane), code.read(code.at(space, lane)))

    @staticmethod
    def _word(site: Site, lane: Any) -> Any:
        return site.code.at(site.memory, site.code.read(site.code.at(site.column(INTEGER(1)), lane), INTEGER))


@dataclass(frozen=True, eq=False)
class Offset(Port):
    """Fixed `values`, one for each row. It has no place in memory, and is only read."""

    values: np.ndarray

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        return (self.values[:, None],)

    @staticmethod
    def read(site: Site) -> Lanes:
        return site.code.read_lanes(site.data)


class Least(Port):
    """Keeps the least of the rows at `address`, and that row's number in the next word. It is only added to."""

    @staticmethod
    def add(site: Site, values: Lanes) -> None:
        code, rows = site.code, site.code.at(site.scratch, LANES)
        least = code.read_lanes(site.scratch)
        lower = values.compare("<", least) & site.valid
        code.write(site.scratch, lower.choose(values, least))
        code.write(rows, lower.choose(code.splat(site.first_row), code.read_lanes(rows, INTEGERS)))

    @staticmethod
    @contextmanager
    def adding(site: Site) -> Iterator[None]:
        code = site.code
        site.scratch = code.reserve(2 * LANES)
        code.write(site.scratch, code.number(np.inf))
        code.write(code.at(site.scratch, LANES), code.number(0, INTEGERS))
        yield
        code.write(site.memory, DOUBLE(np.inf))
        with code.loop(LANES) as lane:
            value = code.read(code.at(site.scratch, lane))
            with code.if_then(code.fcmp_ordered("<", value, code.read(site.memory))):
                first_row = code.read(code.at(code.at(site.scratch, LANES), lane), INTEGER)
                code.write(site.memory, value)
                code.write(code.at(site.memory, 1), code.add(first_row, lane))


@contextmanager
def _partial_sums(site: Site, count: Any) -> Iterator[None]:
    code, zeros = site.code, site.code.number(0.0).folded(_SUM_WIDTH)
    site.scratch = code.reserve(count * _SUM_WIDTH if isinstance(count, int) else code.mul(count, INTEGER(_SUM_WIDTH)))
    with code.loop(count) as j:
        code.write(code.at(site.scratch, code.mul(j, INTEGER(_SUM_WIDTH))), zeros)
    yield
    with code.loop(count) as j:
        sums = code.read_lanes(code.at(site.scratch, code.mul(j, INTEGER(_SUM_WIDTH))), zeros.value.type)
        code.increase(code.at(site.memory, j), sums.folded(1))
