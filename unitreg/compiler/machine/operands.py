"""The linear maps between a log density's working memory and the rows of one stage.

An operand can be read (memory to rows) and added to (rows to memory). The one is the transpose of the other, so the
same operand carries values forwards and derivatives backwards. Its static methods write its machine code, and `get` and
`put` do the same in NumPy. NumPy's operators on a `Vector` make operands, so `x[where] @ X.T + offset` is a sum of two.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import EllipsisType
from typing import TYPE_CHECKING, overload

import numpy as np
from llvmlite import ir

from unitreg.compiler.machine.lanes import DOUBLE, INTEGER, INTEGERS, LANES, Code, Lanes
from unitreg.terms.matrices import WIDE

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SUM_WIDTH = 8  # partial sums are kept in one register's worth of lanes
_GATHER_COST, _MOST_GATHERS = 16, 6  # in columns of a dense product; each takes long to compile


@dataclass
class Cursor:
    """What an operand's machine code works with. `data`, `first_row` and `valid` are set anew for each tile of rows."""

    code: Code
    memory: ir.Value  # the operand's address
    first_column: ir.Value  # of its data in a tile
    count: ir.Value  # of those columns
    scratch: ir.Value = None
    data: ir.Value = None
    first_row: ir.Value = None
    valid: Lanes = field(init=False)

    def column(self, number: ir.Value) -> ir.Value:
        return self.code.at(self.data, self.code.mul(number, INTEGER(LANES)))


class Linear:
    """A linear function of memory, with a value for each row."""

    __array_ufunc__ = None  # so that NumPy leaves `array + linear` to this class

    def __add__(self, other: "Linear | np.ndarray") -> "Sum":
        return Sum((*operands_of(self), *operands_of(other)))

    __radd__ = __add__

    def __sub__(self, values: np.ndarray) -> "Sum":
        return self + -values


@dataclass(frozen=True)
class Sum(Linear):
    operands: tuple["Operand", ...]


def operands_of(value: Linear | np.ndarray) -> tuple["Operand", ...]:
    if isinstance(value, Sum):
        return value.operands
    return (value if isinstance(value, Operand) else Data(0, np.asarray(value)),)


@dataclass(frozen=True, eq=False)
class Operand(Linear):
    address: int

    def get(self, memory: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def put(self, memory: np.ndarray, values: np.ndarray) -> None:
        raise NotImplementedError

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        """The per-row data that it needs, each rows × some columns."""
        return ()

    @staticmethod
    def read(cursor: Cursor) -> Lanes:
        raise NotImplementedError

    @staticmethod
    def add(cursor: Cursor, values: Lanes) -> None:
        raise NotImplementedError

    @staticmethod
    @contextmanager
    def adding(cursor: Cursor) -> Iterator[None]:
        """Code to run before and after the loop over tiles."""
        yield


@dataclass(frozen=True, eq=False)
class Vector(Operand):
    """Row i is the word at `address` + i."""

    length: int

    @overload
    def __getitem__(self, key: slice | tuple[EllipsisType, slice]) -> "Vector": ...

    @overload
    def __getitem__(self, key: np.ndarray) -> "Gather": ...

    def __getitem__(self, key: slice | np.ndarray | tuple[EllipsisType, slice | np.ndarray]) -> Operand:
        """Some of the words. As in NumPy, a single one serves every row."""
        chosen = key[-1] if isinstance(key, tuple) else key
        if isinstance(chosen, np.ndarray):
            return Gather(self.address, chosen, np.ones(len(chosen)))
        words = range(self.address, self.address + self.length)[chosen]
        return (Scalar if len(words) == 1 else Vector)(words.start, len(words))

    def __matmul__(self, matrix: np.ndarray) -> Linear:
        """The first words times a matrix."""
        if len(matrix) > WIDE and 2 * np.count_nonzero(matrix) < matrix.size:
            from scipy.sparse import csr_array

            return sparse_product(self.address, csr_array(matrix.T)) or Product(self.address, matrix.T)
        return Product(self.address, matrix.T)

    def get(self, memory: np.ndarray) -> np.ndarray:
        return memory[self.address : self.address + self.length]

    def put(self, memory: np.ndarray, values: np.ndarray) -> None:
        self.get(memory)[:] += values

    @staticmethod
    def read(cursor: Cursor) -> Lanes:
        return cursor.code.read_lanes(cursor.code.at(cursor.memory, cursor.first_row))

    @staticmethod
    def add(cursor: Cursor, values: Lanes) -> None:
        cursor.code.increase(cursor.code.at(cursor.memory, cursor.first_row), cursor.valid.choose(values, 0.0))


class Scalar(Vector):
    """Every row is the word at `address`."""

    def put(self, memory: np.ndarray, values: np.ndarray) -> None:
        memory[self.address] += values.sum()

    @staticmethod
    def read(cursor: Cursor) -> Lanes:
        return cursor.code.splat(cursor.code.read(cursor.memory))

    @staticmethod
    def add(cursor: Cursor, values: Lanes) -> None:
        cursor.code.increase(cursor.scratch, cursor.valid.choose(values, 0.0).folded(_SUM_WIDTH))

    @staticmethod
    @contextmanager
    def adding(cursor: Cursor) -> Iterator[None]:
        with _partial_sums(cursor, 1):
            yield


@dataclass(frozen=True, eq=False)
class Product(Operand):
    """`matrix` times the words from `address` on."""

    matrix: np.ndarray

    def get(self, memory: np.ndarray) -> np.ndarray:
        return self.matrix @ memory[self.address : self.address + self.matrix.shape[1]]

    def put(self, memory: np.ndarray, values: np.ndarray) -> None:
        memory[self.address : self.address + self.matrix.shape[1]] += values @ self.matrix

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        return (self.matrix,)

    @staticmethod
    def read(cursor: Cursor) -> Lanes:
        code, total = cursor.code, cursor.code.reserve(LANES)
        code.write(total, code.number(0.0))
        with code.loop(cursor.count) as j:
            code.increase(total, code.read_lanes(cursor.column(j)) * code.splat(code.read(code.at(cursor.memory, j))))
        return code.read_lanes(total)

    @staticmethod
    def add(cursor: Cursor, values: Lanes) -> None:
        code, values = cursor.code, cursor.valid.choose(values, 0.0)
        with code.loop(cursor.count) as j:
            products = (code.read_lanes(cursor.column(j)) * values).folded(_SUM_WIDTH)
            code.increase(code.at(cursor.scratch, code.mul(j, INTEGER(_SUM_WIDTH))), products)

    @staticmethod
    @contextmanager
    def adding(cursor: Cursor) -> Iterator[None]:
        with _partial_sums(cursor, cursor.count):
            yield


@dataclass(frozen=True, eq=False)
class Gather(Operand):
    """Row i is `scale[i]` times the word at `address` + `index[i]`."""

    index: np.ndarray
    scale: np.ndarray

    def __mul__(self, scale: np.ndarray) -> "Gather":
        return replace(self, scale=self.scale * scale)

    def get(self, memory: np.ndarray) -> np.ndarray:
        return memory[self.address + self.index] * self.scale

    def put(self, memory: np.ndarray, values: np.ndarray) -> None:
        np.add.at(memory, self.address + self.index, values * self.scale)

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        return self.scale[:, None], self.index.astype(np.int64).view(np.float64)[:, None]

    @staticmethod
    def read(cursor: Cursor) -> Lanes:
        code, found = cursor.code, cursor.code.number(0.0).value
        for lane in range(LANES):
            found = code.insert_element(found, code.read(Gather._word(cursor, INTEGER(lane))), INTEGER(lane))
        return Lanes(code, found) * code.read_lanes(cursor.data)

    @staticmethod
    def add(cursor: Cursor, values: Lanes) -> None:
        code, space = cursor.code, cursor.code.reserve(LANES)
        code.write(space, cursor.valid.choose(values * code.read_lanes(cursor.data), 0.0))
        for lane in range(LANES):
            code.increase(Gather._word(cursor, INTEGER(lane)), code.read(code.at(space, lane)))

    @staticmethod
    def _word(cursor: Cursor, lane: ir.Value) -> ir.Value:
        return cursor.code.at(cursor.memory, cursor.code.read(cursor.code.at(cursor.column(INTEGER(1)), lane), INTEGER))


class Consecutive(Gather):
    """A gather whose index rises by 1 from lane to lane of each tile."""

    @staticmethod
    def read(cursor: Cursor) -> Lanes:
        return cursor.code.read_lanes(Gather._word(cursor, INTEGER(0))) * cursor.code.read_lanes(cursor.data)

    @staticmethod
    def add(cursor: Cursor, values: Lanes) -> None:
        cursor.code.increase(Gather._word(cursor, INTEGER(0)), values * cursor.code.read_lanes(cursor.data))


def sparse_product(address: int, matrix: "csr_array") -> Sum | None:
    """Products for the runs of full columns, and gathers for the others, unless some row has many of those."""
    count = matrix.shape[0]
    full = np.flatnonzero(np.bincount(matrix.indices, minlength=matrix.shape[1]) * 2 * _GATHER_COST > count)
    runs = np.split(full, np.flatnonzero(np.diff(full) > _GATHER_COST) + 1) if len(full) else []
    rest, operands = np.ones(matrix.shape[1], dtype=bool), list[Operand]()
    for run in runs:
        rest[run[0] : run[-1] + 1] = False
    kept = rest[matrix.indices]
    row = np.repeat(np.arange(count), np.diff(matrix.indptr))[kept]
    place = np.arange(len(row)) - np.searchsorted(row, row)
    width = place.max(initial=0) + 1
    if width + len(runs) > _MOST_GATHERS:
        return None
    operands += [Product(address + run[0], matrix[:, run[0] : run[-1] + 1].toarray()) for run in runs]
    # A row with no entry adds 0 to a word of its own, since additions to one word wait for each other.
    index, scale = np.tile(np.arange(count) % matrix.shape[1], (width, 1)), np.zeros((width, count))
    index[place, row], scale[place, row] = matrix.indices[kept], matrix.data[kept]
    return Sum(
        (*operands, *(Gather(address, *pair) for pair in zip(index, scale, strict=True) if len(row) or not runs))
    )


@dataclass(frozen=True, eq=False)
class Data(Operand):
    """Fixed `values`, one for each row. It has no place in memory, and is only read."""

    values: np.ndarray

    def get(self, memory: np.ndarray) -> np.ndarray:
        return self.values

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        return (self.values[:, None],)

    @staticmethod
    def read(cursor: Cursor) -> Lanes:
        return cursor.code.read_lanes(cursor.data)


class Minimum(Operand):
    """Keeps the least of the rows at `address`, and that row's number in the next word. It is only added to."""

    def put(self, memory: np.ndarray, values: np.ndarray) -> None:
        memory[self.address] = values.min()

    @staticmethod
    def add(cursor: Cursor, values: Lanes) -> None:
        code, rows = cursor.code, cursor.code.at(cursor.scratch, LANES)
        least = code.read_lanes(cursor.scratch)
        lower = values.compare("<", least) & cursor.valid
        code.write(cursor.scratch, lower.choose(values, least))
        code.write(rows, lower.choose(code.splat(cursor.first_row), code.read_lanes(rows, INTEGERS)))

    @staticmethod
    @contextmanager
    def adding(cursor: Cursor) -> Iterator[None]:
        code = cursor.code
        cursor.scratch = code.reserve(2 * LANES)
        code.write(cursor.scratch, code.number(np.inf))
        code.write(code.at(cursor.scratch, LANES), code.number(0, INTEGERS))
        yield
        code.write(cursor.memory, DOUBLE(np.inf))
        with code.loop(LANES) as lane:
            value = code.read(code.at(cursor.scratch, lane))
            with code.if_then(code.fcmp_ordered("<", value, code.read(cursor.memory))):
                first_row = code.read(code.at(code.at(cursor.scratch, LANES), lane), INTEGER)
                code.write(cursor.memory, value)
                code.write(code.at(cursor.memory, 1), code.add(first_row, lane))


@contextmanager
def _partial_sums(cursor: Cursor, count: int | ir.Value) -> Iterator[None]:
    code, zeros = cursor.code, cursor.code.number(0.0).folded(_SUM_WIDTH)
    cursor.scratch = code.reserve(
        count * _SUM_WIDTH if isinstance(count, int) else code.mul(count, INTEGER(_SUM_WIDTH))
    )
    with code.loop(count) as j:
        code.write(code.at(cursor.scratch, code.mul(j, INTEGER(_SUM_WIDTH))), zeros)
    yield
    with code.loop(count) as j:
        sums = code.read_lanes(code.at(cursor.scratch, code.mul(j, INTEGER(_SUM_WIDTH))), zeros.value.type)
        code.increase(code.at(cursor.memory, j), sums.folded(1))
