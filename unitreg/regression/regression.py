"""A regression, fully specified: its rows, likelihood, parameters and priors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unitreg.errors import ModelError, option
from unitreg.families import NUMPY, Namespace
from unitreg.families.namespace import Array
from unitreg.priors.placement import OnSmallest, PlacedPrior
from unitreg.regression.conditional import Conditional
from unitreg.regression.default_priors import GivenPriors, linked_spread, place_priors
from unitreg.regression.design import Design
from unitreg.regression.layout import Layout, prefix, split
from unitreg.regression.likelihood import MASSES, Likelihood
from unitreg.terms.blocks import Block
from unitreg.terms.scaling import Scaling, median

_NUMBERS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Regression:
    """Everything that inference and results need to know of a model. `values` are flat vectors of `layout`."""

    design: Design
    likelihood: Likelihood
    layout: Layout
    scalings: Mapping[str, Scaling]
    priors: Mapping[str, PlacedPrior]
    typical: float  # the median of the interior responses, on the family's own scale
    spread: float  # how much mu's predictor may vary: that of the linked responses, or an ordinary amount if more

    @classmethod
    def of(cls, design: Design, likelihood: Likelihood, priors: GivenPriors | None = None) -> "Regression":
        interior = likelihood.inside(design.y)
        weights = None if design.weights is None else design.weights[interior]
        typical = float(likelihood.rescale(median(design.y[interior], weights))[0])
        unit = float(likelihood.link.forward(np.float64(typical))) if likelihood.link.positive else 1.0
        scalings = {
            name: Scaling.of(block.X, block.has_intercept, unit if name == "mu" else 1.0, design.weights)
            for name, block in design.blocks.items()
            if name in likelihood.predictors
        }
        size = linked_spread(design, likelihood, scalings["mu"])
        layout = Layout(likelihood, design.blocks)
        placed = place_priors(priors, design, layout, scalings, typical, size)
        return cls(design, likelihood, layout, scalings, placed, typical, size)

    def take(self, positions: np.ndarray) -> "Regression":
        """The same model and priors on some of the rows."""
        return replace(self, design=self.design.take(positions))

    def with_response(self, y: np.ndarray, censoring: np.ndarray | None = None) -> "Regression":
        """The same model and priors for other responses."""
        return replace(self, design=replace(self.design, y=y, censoring=censoring))

    def conditional(
        self, values: np.ndarray, blocks: Mapping[str, Block] | None = None, groups: str = "known", seed: int = 0
    ) -> Conditional:
        """The response's distribution, with shape (..., rows), on `blocks` or on the fitted rows."""
        blocks = self.design.blocks if blocks is None else blocks
        eta = self.layout.predictors(blocks, values, groups, seed)
        return Conditional(self.likelihood, eta)

    def derived(self, xp: Namespace, values: Array) -> dict[str, Array]:
        """The likelihood's derived quantities, at the covariates' means."""
        names = self.likelihood.auxiliary if self.likelihood.derived_names else {}
        at_means = {name: values[..., self.layout.fixed[name]] @ self.scalings[name].means for name in names}
        return self.likelihood.derived(xp, at_means, self.typical) if names else {}

    @np.errstate(over="ignore", invalid="ignore")
    def report(self, values: np.ndarray) -> np.ndarray:
        """The quantities of `layout.reported` on their natural scales, along the last axis."""
        found = self.derived(NUMPY, values)
        for term in self.layout.terms:
            correlations = term.structure.correlations(NUMPY, split(values, term.correlations, 1))
            found |= {label: r[..., 0] for label, r in zip(term.correlation_labels, correlations, strict=True)}
        for row in self.layout.reported:
            if row.index is not None:
                found[row.label] = row.natural(values[..., row.index])
        return np.stack([found[label] for label in self.layout.labels], axis=-1)

    @property
    def truncated(self) -> bool:
        """Whether the priors are cut off where `mu`'s predictor is not positive, and do not ensure it themselves."""
        return self.likelihood.link.positive and not any(isinstance(p, OnSmallest) for p in self.priors.values())

    @cached_property
    def aliased(self) -> list[str]:
        """The labels of the coefficients that the data cannot tell from the ones before them."""
        interior = self.likelihood.inside(self.design.y)
        whole = MASSES if self.likelihood.masses else self.design.blocks
        return [
            prefix(name) + block.labels[column]
            for name, block in self.design.blocks.items()
            if block.modelled
            for column in np.flatnonzero(self.scalings[name].aliased(block.X if name in whole else block.X[interior]))
        ]

    def smallest(self, values: np.ndarray) -> np.ndarray:
        """The least of `mu`'s predictor over the rows, for each of `values`."""
        least, step = np.full(values.shape[:-1], np.inf), max(_NUMBERS_AT_ONCE // values[..., 0].size, 1)
        for first in range(0, len(self.design), step):
            blocks = self.design.take(slice(first, first + step)).blocks
            least = np.minimum(least, self.layout.predictors(blocks, values)["mu"].min(axis=-1))
        return least

    @cached_property
    def rising(self) -> np.ndarray:
        """Raw coefficients of `mu` that raise its predictor on every row, by 1 where the columns allow."""
        scaling, columns = self.scalings["mu"], self.design.blocks["mu"].X
        if (columns @ scaling.level).min() > 1e-6:
            return scaling.level
        from scipy.optimize import linprog

        scaled = columns / scaling.spreads
        found = (
            linprog(scaled.mean(axis=0), -scaled, -np.ones(len(scaled)), bounds=(None, None)) if scaled.size else None
        )
        if found is None or not found.success:
            raise ModelError(
                f"The {self.likelihood.link.name} link needs a positive linear predictor on every row, and no "
                "coefficients give one. Keep the intercept in the formula, or use " + option("link", "log") + "."
            )
        return found.x / scaling.spreads / (scaled @ found.x).mean()
