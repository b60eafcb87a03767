"""The priors as densities of linear functionals of a fit's coordinates."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from unitreg.compiler.cache import program_for
from unitreg.compiler.formulas import Inputs, Outputs
from unitreg.compiler.program import Program
from unitreg.families import NUMPY, Namespace
from unitreg.inference.optimise.newton import Expansion
from unitreg.inference.problem import Problem
from unitreg.priors.placement import OnSmallest, PlacedPrior, batches
from unitreg.priors.prior import Prior
from unitreg.regression import Regression


def density(xp: Namespace, variable: Inputs, name: str, keys: tuple[str, ...], placement: type[PlacedPrior]) -> Outputs:
    logp = placement.log_density(xp, name, {key: variable(key) for key in keys}, variable("value"))
    return Outputs({"logp": logp}, ("value",), curvature=True)


def density_program(prior: Prior, placement: type[PlacedPrior] = PlacedPrior) -> Program:
    return program_for(density, prior.name, tuple(sorted(prior.arguments)), placement)


def log_prior(regression: Regression, values: np.ndarray) -> dict[str, np.ndarray]:
    """Each prior's log density at `values` (..., size), on the scale on which it is declared."""
    found = {}
    for label, placed in regression.priors.items():
        quantity, _ = placed.domain.natural(NUMPY, placed.linked(values, [placed.index], regression.smallest)[..., 0])
        logp = density_program(placed.prior).bind(placed.prior.arguments, ["logp"])({"value": quantity})["logp"]
        found[label] = logp + np.zeros(values.shape[:-1])
    return found


@dataclass(frozen=True)
class Densities:
    """A batch of priors, each on one of `functionals`."""

    program: Program
    functionals: np.ndarray
    arguments: dict[str, np.ndarray]


@dataclass(frozen=True)
class Constraint:
    """The support of a prior on `functional`, which entry `index` is moved to stay within."""

    index: int
    functional: np.ndarray
    lower: float
    upper: float


class PriorDensity:
    """Normal priors are rows of `whitening`, with `whitening @ x - centres` standard normal. The rest are batches."""

    def __init__(self, problem: Problem) -> None:
        self.layout, priors = problem.layout, problem.regression.priors.values()
        self.on_smallest = next((placed.prior for placed in priors if isinstance(placed, OnSmallest)), None)
        linear = {
            p: p.linked(problem.to_raw.T, [p.index], _not_linear)[:, 0] for p in priors if not isinstance(p, OnSmallest)
        }
        normals = {placed: normal for placed in linear if (normal := placed.normal)}
        self.whitening = np.array([linear[p] / sd for p, (_, sd) in normals.items()]).reshape(-1, self.layout.n_global)
        self.centres = np.array([mean / sd for mean, sd in normals.values()])
        scaled = [linear[placed] / sigma for placed in linear if (sigma := placed.prior.arguments.get("sigma"))]
        self.rough_whitening = np.array(scaled).reshape(-1, self.layout.n_global)  # with a t prior taken as normal
        # An intercept's functional involves the slopes, so its constraint must come after theirs.
        others = sorted(linear.keys() - normals.keys(), key=lambda placed: -placed.index)
        self.constraints = [Constraint(p.index, linear[p], *p.support) for p in others if np.isfinite(p.support).any()]
        self.batches = [
            Densities(
                density_program(batch.first.prior, type(batch.first)),
                np.array([linear[placed] for placed in batch.members]),
                batch.arguments,
            )
            for batch in batches(others)
        ]

    def inside_support(self, x: np.ndarray) -> np.ndarray:
        """`x`, with each coefficient moved a little way inside its prior's support."""
        x = x.copy()
        for each in self.constraints:
            value, slope = each.functional @ x[: len(each.functional)], each.functional[each.index]
            margin = min(0.01 * slope, (each.upper - each.lower) / 4)
            x[each.index] += (np.clip(value, each.lower + margin, each.upper - margin) - value) / slope
        return x

    def values(self, points: np.ndarray) -> np.ndarray:
        """The log density at each row of `points`, up to a constant."""
        total = -0.5 * np.square(points @ self.whitening.T - self.centres).sum(axis=-1)
        for batch in self.batches:
            value = points @ batch.functionals.T
            total += (batch.program.bind(batch.arguments, ["logp"])({"value": value})["logp"] + 0 * value).sum(axis=-1)
        return total

    @np.errstate(all="ignore")
    def of_coefficients(self, x: np.ndarray, positive: tuple[np.ndarray, np.ndarray] | None) -> Expansion:
        """The log density of the coefficients `x`, with log barriers for the constraints.

        `positive` holds further functionals and offsets whose sums must be positive.
        """
        count = len(x)
        residuals = self.whitening[:, :count] @ x - self.centres * self.whitening[:, :count].any(axis=1)
        pieces: list[tuple[np.ndarray, ...]] = [
            (self.whitening, -0.5 * residuals**2, -residuals, -np.ones(len(residuals)))
        ]
        for batch in self.batches:
            if (chosen := batch.functionals[:, :count].any(axis=1)).any():
                outputs = ("logp", "d:value", "d:value:value")
                program = batch.program.bind({key: value[chosen] for key, value in batch.arguments.items()}, outputs)
                found = program({"value": batch.functionals[chosen, :count] @ x})
                pieces.append((batch.functionals[chosen], *(found[name] * np.ones(chosen.sum()) for name in outputs)))
        barriers: list[tuple[np.ndarray, np.ndarray | float]] = [positive] if positive else []
        for each in (each for each in self.constraints if each.index < count):
            sides = (side for side in ((1, each.lower), (-1, each.upper)) if np.isfinite(side[1]))
            barriers += [(sign * each.functional[None], -sign * end) for sign, end in sides]
        for functionals, offsets in barriers:
            gaps = functionals[:, :count] @ x + offsets
            pieces.append((functionals, np.log(gaps), 1 / gaps, -1 / gaps**2))
        rows, values, first, second = (np.concatenate(arrays) for arrays in zip(*pieces, strict=True))
        rows = rows[:, :count]
        return Expansion(x, values.sum(), first @ rows, -(rows.T * second) @ rows)


def _not_linear(values: np.ndarray) -> NoReturn:
    raise TypeError("the smallest predictor is not a linear functional")
