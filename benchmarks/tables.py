"""Markdown tables of measurements, any of which may be missing."""

import math
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any


class Missing(str):
    """Stands for a measurement, and says why there is none."""


def reason(error: BaseException) -> Missing:
    text = str(error).strip() or "no message"
    if isinstance(error, subprocess.CalledProcessError):
        text = (error.stderr or "").strip().rpartition("\n")[2] or f"exit status {error.returncode}"
        return Missing(f"failed: {text[:100]}")
    if isinstance(error, TimeoutError | subprocess.TimeoutExpired):
        return Missing("out of time")
    word = "absent" if isinstance(error, ModuleNotFoundError | FileNotFoundError) else "failed"
    return Missing(f"{word}: {text.splitlines()[0][:100]}")


def attempt(measure: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """What `measure` returns, or the reason why it did not."""
    try:
        return measure(*arguments, **options)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a panic in nutpie is no Exception
        return reason(error)


def row(label: str, measure: Callable[..., Sequence[Any]], *arguments: Any) -> list[Any]:
    """The label, then the cells that `measure` returns or the reason for having none."""
    cells = attempt(measure, *arguments)
    return [label, cells] if isinstance(cells, Missing) else [label, *cells]


def ratio(above: float | Missing, below: float | Missing) -> float | None:
    return None if isinstance(above, Missing) or isinstance(below, Missing) else above / below


@dataclass(frozen=True)
class Target:
    sign: str  # "≥" or "≤"
    bound: float
    goal: float | None = None
    unit: str = "×"

    def judge(self, value: float | None) -> list[str]:
        """Three cells: the value, the target, and whether it is met."""
        wanted = f"{self.sign} {self.bound:g}{self.unit}"
        wanted += f" (goal {self.goal:g}{self.unit})" if self.goal else ""
        if value is None:
            return ["", wanted, "not measured"]
        met = value >= self.bound if self.sign == "≥" else value <= self.bound
        return [cell(value) + self.unit, wanted, "yes" if met else "**no**"]


@dataclass(frozen=True)
class Table:
    """`rows` may be lazy: each is printed as soon as it is measured."""

    title: str
    columns: Sequence[str]
    rows: Iterable[Sequence[Any]]
    note: str = ""

    def lines(self) -> Iterator[str]:
        yield f"## {self.title}\n"
        yield self._line(self.columns)
        yield "|" + "---|" * len(self.columns)
        yield from map(self._line, self.rows)
        yield f"\n{self.note}\n" if self.note else ""

    def _line(self, values: Sequence[Any]) -> str:
        return f"| {' | '.join([*map(cell, values), *[''] * (len(self.columns) - len(values))])} |"


def cell(value: Any) -> str:
    """Text as it is, and a float to three significant figures."""
    if not isinstance(value, float):
        return "" if value is None else str(value).replace("|", "\\|")
    if not math.isfinite(value) or abs(value) < 1e-4:
        return f"{value:.1g}"
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.{max(0, 2 - math.floor(math.log10(abs(rounded))))}f}"
