"""The values of expressions on a table's rows, learning from them or using what a fit has learnt."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import pandas as pd

from unitreg.errors import DataError, ModelError
from unitreg.formulas import factors, functions
from unitreg.formulas.expressions import Expression
from unitreg.tables.columns import as_numbers, require_every_digit, require_finite, require_true_text
from unitreg.tables.frames import FACTOR_KINDS


@dataclass(frozen=True)
class Learnt:
    """What new rows need from the fitted ones.

    `kinds`, `levels` and time `zones` are by column, and `states` holds plain JSON values by expression.
    `short_floats` is that option of `complete_rows`.
    """

    kinds: dict[str, str]
    levels: dict[str, tuple[Hashable, ...]] = field(default_factory=dict)
    states: dict[str, object] = field(default_factory=dict)
    zones: dict[str, str] = field(default_factory=dict)
    short_floats: bool = True


class Evaluator:
    """Evaluates expressions on the cleaned `frame`. It adds to `learnt` only while `learning`.

    With `held`, comparisons and roundings keep the values that they have on those rows.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        learnt: Learnt,
        learning: bool = False,
        weights: np.ndarray | None = None,
        held: pd.DataFrame | None = None,
    ) -> None:
        self.frame, self.learnt, self.learning, self.weights = frame, learnt, learning, weights
        self.index = frame.index
        self.held = None if held is None else Evaluator(held, learnt)

    @property
    def n_observations(self) -> float:
        """The rows, each counted as often as its weight says, and at least once."""
        return len(self.index) if self.weights is None else float(np.maximum(self.weights, 1).sum())

    def remember[State](self, key: str, learn: Callable[[], State]) -> State:
        """The state under `key`, which `learn` gives in fitting."""
        if self.learning and key not in self.learnt.states:
            self.learnt.states[key] = learn()
        return cast(State, self.learnt.states[key])

    def numbers(self, expression: Expression) -> np.ndarray:
        """One finite float for each row."""
        values = self._compute(expression)
        if expression.function != "column":
            values = np.broadcast_to(values, len(self.index))
            require_finite(values, expression.label, self.index)
        return np.asarray(values)

    def is_factor(self, expression: Expression) -> bool:
        if expression.function == "column":
            return self.learnt.kinds[expression.label] in FACTOR_KINDS
        return expression.function == "C"

    def factor(self, expression: Expression) -> tuple[np.ndarray, tuple[Hashable, ...]]:
        """The codes and levels of a text or categorical column, or of ``C(...)``."""
        inner = expression.arguments[0] if expression.function == "C" else expression
        if inner.function == "column":
            codes, levels = self.codes(inner.label)
            if self.learning and inner is expression and self.learnt.kinds[inner.label] == "text":
                require_true_text(self.frame[inner.label], pd.Index(levels), codes)
        else:
            numbers = (self.held or self).numbers(inner)
            is_test = inner.function in functions.LOGICAL
            values = pd.Series(numbers.astype(bool) if is_test else numbers, self.index, name=inner.label)
            levels = tuple(dict.fromkeys(self.remember(expression.key, lambda: list(factors.find_levels(values)[1]))))
            codes = factors.match_levels(values, levels, allow_new=False)
        if self.learning:
            factors.require_estimable(expression.label, levels, self.n_observations, most=0.9)
        return codes, levels

    def codes(self, name: str, allow_new: bool = False) -> tuple[np.ndarray, tuple[Hashable, ...]]:
        """The codes and levels of the column `name`."""
        values = self.frame[name]
        if values.dtype.kind == "f":
            require_finite(values.to_numpy(), f"Column {name!r}", self.index)
            if self.learning or not isinstance(self.learnt.levels[name][0], float):
                require_every_digit(values)
        if self.learning:
            codes, self.learnt.levels[name] = factors.find_levels(values)
        else:
            codes = factors.match_levels(values, self.learnt.levels[name], allow_new)
        return codes, self.learnt.levels[name]

    def _compute(self, expression: Expression) -> np.ndarray | np.float64:
        function, arguments = expression.function, expression.arguments
        if function == "column":
            kind = self.learnt.kinds[expression.label]
            if self.learning and kind == "boolean":
                self.learnt.levels.setdefault(expression.label, (False, True))
            return as_numbers(self.frame[expression.label], kind, self.learnt.zones.get(expression.label))
        if function == "constant":
            if isinstance(expression.options["value"], str):
                raise ModelError(
                    f"The text {expression.label} can only be compared with a column of text or dates, as in "
                    "I(g == 'a'). A column's name goes in back-ticks."
                )
            return np.float64(expression.options["value"])
        if self.learning and expression.label.startswith("as.numeric(") and arguments[0].function == "column":
            _require_as_in_r(self.frame[arguments[0].label])
        if self.held and function in functions.STEPS:
            return self.held._compute(expression)
        if function in functions.ELEMENTWISE:
            return functions.ELEMENTWISE[function](*map(self._compute, arguments), **expression.options)
        if function in functions.LOGICAL:
            return functions.LOGICAL[function](*self._operands(expression)).astype(float)
        x = self.numbers(arguments[0])
        if function in functions.STATISTICS:
            return np.float64(float(self.remember(expression.key, lambda: self._statistic(function, x))))
        shift, spread = self.remember(expression.key, lambda: self._standardisation(expression, x))
        return (x - float(shift)) / float(spread)

    def _operands(self, test: Expression) -> list[np.ndarray]:
        """What a comparison or connective works on; a level or date that is spelt out becomes a number."""
        subject, *rest = sorted(test.arguments, key=lambda argument: argument.function == "constant")
        if subject.function == "column" and len(rest) == 1 and rest[0].function == "constant":
            name, value = subject.label, rest[0].options["value"]
            if self.is_factor(subject) and (test.function in ("==", "!=") or self._is_by_order(test, name, value)):
                codes, levels = self.codes(name)
                position = np.array(factors.position_of(value, levels, name))
                return [codes if part is subject else position for part in test.arguments]
            if self.learnt.kinds[name] == "date" and isinstance(value, str):
                day = as_numbers(pd.Series([value], name=name), "date", self.learnt.zones.get(name))
                return [self.numbers(part) if part is subject else day for part in test.arguments]
        return [self.numbers(argument) for argument in test.arguments]

    def _is_by_order(self, test: Expression, name: str, value: Hashable) -> bool:
        """Whether `test` compares by the order of a factor's levels, which new rows need not carry."""
        if self.learning and test.function in ("<", "<=", ">", ">="):
            if getattr(self.frame[name].dtype, "ordered", False):
                self.learnt.states[test.key] = True
            elif isinstance(value, str):
                raise ModelError(
                    f"{test.label} needs an order, and the levels of {name!r} have none. List those that count, as in "
                    f"I({name} %in% c({value!r}, ...)), or make the column an ordered categorical."
                )
        return test.key in self.learnt.states

    def _statistic(self, name: str, x: np.ndarray) -> float:
        if name == "mean":
            return float(np.average(x, weights=self.weights))
        if name in ("sd", "std"):
            return self._root_mean_square(x - self._statistic("mean", x), ddof=name == "sd")
        return float(getattr(np, name)(x))

    def _root_mean_square(self, x: np.ndarray, ddof: int) -> float:
        count = np.float64(self.n_observations)
        return float(np.sqrt(np.average(x**2, weights=self.weights) * count / (count - ddof)))

    def _standardisation(self, expression: Expression, x: np.ndarray) -> list[float]:
        shift = self._statistic("mean", x) if expression.options.get("center", True) else 0.0
        if expression.function == "center" or not expression.options.get("scale", True):
            return [shift, 1.0]
        spread = self._root_mean_square(x - shift, ddof=1)
        if x.min() == x.max() or not 0 < spread < np.inf:
            raise DataError(f"{expression.label} has no usable spread in the rows used. Remove or rescale it.")
        return [shift, spread]


def _require_as_in_r(values: pd.Series) -> None:
    """Refuse ``as.numeric`` where R would give other numbers than the column's own."""
    name = values.name
    if isinstance(values.dtype, pd.CategoricalDtype):
        raise ModelError(
            f"In R, as.numeric({name}) numbers a factor's levels. For that, add data[{name!r}].cat.codes + 1 to the "
            f"table as a column. For levels that are themselves numbers, write I({name})."
        )
    if values.dtype.kind == "M" and (values.dt.tz is not None or (values != values.dt.normalize()).any()):
        raise ModelError(f"In R, as.numeric({name}) counts seconds. Write I({name} * 86400), or {name} for days.")
