"""Collect a program's steps, with each distinct step once and the clutter of a gradient graph removed.

PyTensor's own rewrites take seconds and reorder arithmetic that the families order on purpose.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from unitreg.compiler.program import Program, Step, function


class Value(NamedTuple):
    """A step's result, or its negative: signs are carried along so that they cancel."""

    position: int
    negated: bool = False

    def __neg__(self) -> "Value":
        return Value(self.position, not self.negated)


_SYNONYMS = {"bitwise_and": "multiply", "bitwise_or": "maximum", "true_divide": "divide", "psi": "digamma"}


class Builder:
    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._positions: dict[Step, int] = {}

    def program(self, outputs: dict[str, Value]) -> Program:
        positions = {name: self._plain(value) for name, value in outputs.items()}
        return Program(tuple(self._steps), positions)

    def input(self, name: str) -> Value:
        return self._step("input", name)

    def constant(self, number: float) -> Value:
        return -self.constant(-number) if number < 0 else self._step("constant", number + 0.0)

    def apply(self, name: str, *arguments: Value) -> Value:
        name = _SYNONYMS.get(name, name)
        if name in ("add", "multiply"):
            return reduce(self._add if name == "add" else self._multiply, arguments)
        if (simpler := self._simplified(name, *arguments)) is not None:
            return simpler
        return self._call(name, *arguments)

    def _simplified(self, name: str, x: Value, *others: Value) -> Value | None:
        apply, zero, one = self.apply, self.constant(0.0), self.constant(1.0)
        match name, others:
            case (("identity" | "cast"), ()):
                return x
            case "second", (y,):
                return y
            case "negative", ():
                return -x
            case "subtract", (y,):
                return self._add(x, -y)
            case "invert", ():
                return self._add(one, -x)
            case (("square" | "sqr"), ()):
                return self._multiply(x, x)
            case "reciprocal", ():
                return apply("divide", one, x)
            case "divide", (y,):
                return self._divide(x, y)
            case "abs", ():
                return self._call("abs", Value(x.position))
            case "where", (y, z) if y == z or self._number(x) is not None:
                return y if self._number(x) else z
            case "power", (y,):
                return self._power(x, y)
            case "softplus", ():
                return self._add(apply("maximum", x, zero), apply("log1p", apply("exp", -apply("abs", x))))
            case "expit", ():
                small = apply("exp", -apply("abs", x))
                return apply("divide", apply("where", apply("less", x, zero), small, one), self._add(one, small))
            case "log1mexp", ():
                far, near = apply("log1p", -apply("exp", x)), apply("log", -apply("expm1", x))
                return apply("where", apply("less", x, self.constant(-math.log(2))), far, near)
        return None

    def _add(self, x: Value, y: Value) -> Value:
        if self._number(x) == 0 or self._number(y) == 0:
            return y if self._number(x) == 0 else x
        if x == -y:
            return self.constant(0.0)
        first, second = sorted((x, y))
        name = "add" if x.negated == y.negated else "subtract"
        total = self._call(name, Value(first.position), Value(second.position))
        return -total if first.negated else total

    def _multiply(self, x: Value, y: Value) -> Value:
        factors = sorted(Value(v.position) for v in (x, y))
        if any(self._number(factor) == 0 for factor in factors):
            return self.constant(0.0)
        factors = [factor for factor in factors if self._number(factor) != 1] or factors[:1]
        product = self._call("multiply", *factors) if len(factors) == 2 else factors[0]
        return -product if x.negated != y.negated else product

    def _divide(self, x: Value, y: Value) -> Value:
        if self._number(x) == 0 or self._number(y) in (1, -1):
            return self._multiply(x, y)
        name, *operands = self._steps[y.position]
        if name == "multiply" and operands[0] == operands[1]:  # a square can overflow where the quotient does not
            quotient = self._divide(self._divide(Value(x.position), Value(operands[0])), Value(operands[0]))
        else:
            quotient = self._call("divide", Value(x.position), Value(y.position))
        return -quotient if x.negated != y.negated else quotient

    def _power(self, x: Value, y: Value) -> Value | None:
        exponent = self._number(y)
        if exponent not in (-3, -2, -1, 0, 1, 2, 3, 4):
            return None
        product = reduce(self._multiply, [x] * abs(int(exponent)), self.constant(1.0))
        return product if exponent >= 0 else self._divide(self.constant(1.0), product)

    @np.errstate(all="ignore")
    def _call(self, name: str, *arguments: Value) -> Value:
        numbers, evaluate = [self._number(argument) for argument in arguments], function(name)
        if None not in numbers:
            return self.constant(float(evaluate(*numbers)))
        return self._step(name, *(self._plain(argument) for argument in arguments))

    def _plain(self, value: Value) -> int:
        if not value.negated:
            return value.position
        number = self._number(value)
        step = (
            ("multiply", value.position, self._step("constant", -1.0).position)
            if number is None
            else ("constant", number)
        )
        return self._step(*step).position

    def _number(self, value: Value) -> float | None:
        name, number, *_ = self._steps[value.position]
        return (-number if value.negated else number) if name == "constant" else None

    def _step(self, *step: object) -> Value:
        if step not in self._positions:
            self._positions[step] = len(self._steps)
            self._steps.append(step)
        return Value(self._positions[step])
