"""A straight-line program of elementwise steps, and its evaluation in NumPy."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.special

from unitreg.families.namespace import Array

Step = tuple
"""("input", name), ("constant", number), or a ufunc's name and the positions of its arguments."""


@dataclass(frozen=True, eq=False)
class Program:
    """Steps in order of evaluation. Outputs are named; a derivative of `logp` is "d:x" or "d:x:y"."""

    steps: tuple[Step, ...]
    outputs: Mapping[str, int]

    def plan(self, data: Iterable[str], outputs: Iterable[str]) -> "Plan":
        """The steps that `outputs` need, given the names of the inputs that are fixed."""
        return _plan(self, frozenset(data), tuple(outputs))

    def bind(self, data: Mapping[str, Array], outputs: Iterable[str]) -> "Bound":
        """Do once the steps that `outputs` need and that depend on `data` alone."""
        plan = self.plan(data, outputs)
        values = _run(
            plan.fixed, {plan.inputs[name]: data[name] for name in data if name in plan.inputs} | plan.constants
        )
        return Bound(plan, {position: values[position] for position in plan.frontier})


Call = tuple[int, str, tuple[int, ...], tuple[int, ...]]
"""A step's position, function and arguments, and the positions that no later step reads."""


@dataclass(frozen=True, eq=False)
class Plan:
    """A program's steps, divided into those that the data fix and those that remain."""

    inputs: Mapping[str, int]
    constants: dict[int, float]
    fixed: tuple[Call, ...]
    frontier: tuple[int, ...]  # the fixed values that remaining steps or outputs read
    remaining: tuple[Call, ...]
    outputs: Mapping[str, int]


@dataclass(frozen=True)
class Bound:
    """A program with its data in place."""

    plan: Plan
    known: Mapping[int, Array]

    def __call__(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        given = {self.plan.inputs[name]: inputs[name] for name in inputs if name in self.plan.inputs}
        values = _run(self.plan.remaining, {**self.known, **given})
        return {name: values[position] for name, position in self.plan.outputs.items()}


@np.errstate(all="ignore")
def _run(calls: Iterable[Call], values: dict[int, Array]) -> dict[int, Array]:
    for position, name, arguments, finished in calls:
        values[position] = function(name)(*[values[argument] for argument in arguments])
        for argument in finished:
            del values[argument]
    return values


@cache
def _plan(program: Program, data: frozenset[str], outputs: tuple[str, ...]) -> Plan:
    wanted = {name: program.outputs[name] for name in outputs}
    needed = set(wanted.values())
    for position, (name, *arguments) in reversed(list(enumerate(program.steps))):
        if position in needed and name not in ("input", "constant"):
            needed.update(arguments)
    inputs, constants, varying = {}, {}, set()
    fixed: list[int] = []
    remaining: list[int] = []
    for position in sorted(needed):
        name, *arguments = program.steps[position]
        if name == "constant":
            constants[position] = arguments[0]
        elif name == "input":
            inputs[arguments[0]] = position
            if arguments[0] not in data:
                varying.add(position)
        elif varying.isdisjoint(arguments):
            fixed.append(position)
        else:
            varying.add(position)
            remaining.append(position)
    results = set(wanted.values())
    frontier = results.union(*(program.steps[position][1:] for position in remaining)) - varying
    calls = _calls(program, fixed, frontier), _calls(program, remaining, results)
    return Plan(inputs, constants, calls[0], tuple(sorted(frontier)), calls[1], wanted)


def _calls(program: Program, positions: list[int], keep: set[int]) -> tuple[Call, ...]:
    calls, read_later = [], set(keep)
    for position in reversed(positions):
        name, *arguments = program.steps[position]
        calls.append((position, name, tuple(arguments), tuple(set(arguments) - read_later)))
        read_later.update(arguments)
    return tuple(reversed(calls))


@cache
def function(name: str) -> Callable[..., Array]:
    """The NumPy form of a step."""
    if name == "where":
        return np.where
    if name == "trigamma":
        return _trigamma
    for library in (np, scipy.special):
        if isinstance(found := getattr(library, name, None), np.ufunc):
            return found
    raise NotImplementedError(f"{name} is not an elementwise function")


def _trigamma(x: Array) -> Array:
    """For x > 0, to 1e-12. SciPy's goes through the zeta function, and took most of a beta regression's time."""
    inverse = 1 / (x + 8)
    series = np.polyval([-691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6], inverse * inverse)
    return inverse * (1 + inverse * (0.5 + inverse * series)) + sum(1 / np.square(x + k) for k in range(8))
