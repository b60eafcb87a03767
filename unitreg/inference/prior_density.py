"""The priors as densities of linear functionals of a fit's coordinates."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from unitreg.compiler import Program, formulas, program_for
from unitreg.inference.optimise.newton import Local
from unitreg.inference.problem import Problem
from unitreg.regression import Prior
from unitreg.regression.placed_priors import PlacedPrior


def density_program(prior: Prior, on: str = "coefficient") -> Program:
    scale = on if on in ("positive", "share") else "coefficient"
    return program_for(formulas.prior, prior.name, tuple(sorted(prior.arguments)), scale)


@dataclass(frozen=True)
class Batch:
    """Priors that differ only in their arguments."""

    program: Program
    functionals: np.ndarray
    arguments: dict[str, np.ndarray]


@dataclass(frozen=True)
class Wall:
    """A prior's support, which entry `index` is moved to stay within."""

    index: int
    functional: np.ndarray
    lower: float
    upper: float


class PriorDensity:
    """Normal priors are rows of `whitening`, with `whitening @ x - centres` standard normal. The rest are batches."""

    def __init__(self, problem: Problem) -> None:
        self.layout = problem.layout
        self.on_minimum: Prior | None = None
        self.walls: list[Wall] = []
        normals: list[tuple[np.ndarray, float]] = []
        others: dict[Program, list[tuple[np.ndarray, Prior]]] = defaultdict(list)
        # An intercept's functional involves the slopes, so its wall must come after theirs.
        for placed in sorted(problem.regression.priors.values(), key=lambda placed: -placed.index):
            functional = problem.to_raw[placed.index]
            if placed.on == "centre":
                functional = np.where(np.arange(len(functional)) == placed.index, functional, 0.0)
            if placed.on == "minimum":
                self.on_minimum = placed.prior
            elif normal := placed.prior.normal("LogNormal" if placed.on == "positive" else "Normal"):
                normals.append((functional / normal[1], normal[0] / normal[1]))
            else:
                others[density_program(placed.prior, placed.on)].append((functional, placed.prior))
                if np.isfinite(ends := link_support(placed)).any():
                    self.walls.append(Wall(placed.index, functional, *ends))
        self.whitening = np.array([row for row, _ in normals]).reshape(-1, self.layout.n_global)
        self.centres = np.array([centre for _, centre in normals])
        self.batches = [
            Batch(
                program,
                np.array([functional for functional, _ in members]),
                {key: np.array([prior.arguments[key] for _, prior in members]) for key in members[0][1].arguments},
            )
            for program, members in others.items()
        ]

    def admit(self, x: np.ndarray) -> np.ndarray:
        """`x`, with each coefficient moved a little way inside its prior's support."""
        x = x.copy()
        for wall in self.walls:
            value, slope = wall.functional @ x[: len(wall.functional)], wall.functional[wall.index]
            margin = min(0.01 * slope, (wall.upper - wall.lower) / 4)
            x[wall.index] += (np.clip(value, wall.lower + margin, wall.upper - margin) - value) / slope
        return x

    @np.errstate(all="ignore")
    def of_coefficients(self, x: np.ndarray, faces: tuple[np.ndarray, np.ndarray] | None) -> Local:
        """The log density of the coefficients `x`, with a log barrier at each wall and each of `faces`."""
        count = len(x)
        residuals = self.whitening[:, :count] @ x - self.centres * self.whitening[:, :count].any(axis=1)
        pieces: list[tuple[Any, ...]] = [(self.whitening, -0.5 * residuals**2, -residuals, -np.ones(len(residuals)))]
        for batch in self.batches:
            if (chosen := batch.functionals[:, :count].any(axis=1)).any():
                outputs = ("logp", "d:value", "d:value:value")
                program = batch.program.bind({key: value[chosen] for key, value in batch.arguments.items()}, outputs)
                found = program({"value": batch.functionals[chosen, :count] @ x})
                pieces.append((batch.functionals[chosen], *(found[name] * np.ones(chosen.sum()) for name in outputs)))
        edges: list[tuple[np.ndarray, Any]] = [faces] if faces else []
        for wall in (wall for wall in self.walls if wall.index < count):
            sides = (side for side in ((1, wall.lower), (-1, wall.upper)) if np.isfinite(side[1]))
            edges += [(sign * wall.functional[None], -sign * end) for sign, end in sides]
        for functionals, offsets in edges:
            gaps = functionals[:, :count] @ x + offsets
            pieces.append((functionals, np.log(gaps), 1 / gaps, -1 / gaps**2))
        rows, values, slopes, bends = (np.concatenate(arrays) for arrays in zip(*pieces, strict=True))
        rows = rows[:, :count]
        return Local(x, values.sum(), slopes @ rows, -(rows.T * bends) @ rows)


@np.errstate(divide="ignore")
def link_support(placed: PlacedPrior) -> np.ndarray:
    """A prior's support, on the scale of the flat vector."""
    if placed.on == "share" or (placed.on == "positive" and placed.prior.name == "HalfStudentT"):
        return np.array([-np.inf, np.inf])  # the defaults, known without loading PyMC
    return np.log(placed.prior.support) if placed.on == "positive" else np.array(placed.prior.support)
