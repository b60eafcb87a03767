"""A regression, fully specified: its rows, likelihood, parameters and priors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unitreg.errors import ModelError, option
from unitreg.families import NUMPY
from unitreg.formulas.shared_terms import same_terms
from unitreg.priors.placement import OnSmallest, PlacedPrior
from unitreg.regression.conditional import Conditional
from unitreg.regression.default_priors import GivenPriors, place_priors
from unitreg.regression.design import Design, build_design
from unitreg.regression.layout import Layout, prefix, split
from unitreg.regression.likelihood import MASSES, Likelihood
from unitreg.regression.response import checked_likelihood, with_masses
from unitreg.tables.censoring import Censored
from unitreg.tables.sources import Table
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
        layout = Layout(likelihood, design.blocks)
        return cls(
            design, likelihood, layout, scalings, place_priors(priors, design, layout, scalings, typical), typical
        )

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

    @np.errstate(over="ignore", invalid="ignore")
    def report(self, values: np.ndarray) -> np.ndarray:
        """The quantities of `layout.reported` on their natural scales, along the last axis."""
        found = {}
        if self.likelihood.family.derived:
            at_means = [values[..., self.layout.fixed[n]] @ self.scalings[n].means for n in self.likelihood.shape_names]
            for name, function in self.likelihood.family.derived.items():
                found[name] = function(self.typical, *np.exp(at_means))
        for term in self.layout.terms:
            correlations = term.structure.correlations(NUMPY, split(values, term.correlations, 1))
            found |= {label: r[..., 0] for label, r in zip(term.correlation_labels, correlations, strict=True)}
        for row in self.layout.reported:
            if row.index is not None:
                entry = values[..., row.index]
                found[row.label] = entry if row.role == "coefficient" else np.exp(entry)
        return np.stack([found[label] for label in self.layout.labels], axis=-1)

    @property
    def truncated(self) -> bool:
        """Whether the priors are cut off where `mu`'s predictor is not positive, and do not ensure it themselves."""
        return self.likelihood.link.positive and not any(isinstance(p, OnSmallest) for p in self.priors.values())

    @cached_property
    def aliased(self) -> list[str]:
        """The labels of the coefficients that the data cannot tell from the ones before them."""
        interior = self.likelihood.inside(self.design.y) if self.likelihood.masses else slice(None)
        return [
            prefix(name) + block.labels[column]
            for name, block in self.design.blocks.items()
            if block.modelled
            for column in np.flatnonzero(self.scalings[name].aliased(block.X if name in MASSES else block.X[interior]))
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


def specify(
    formula: str | Sequence[str],
    data: Table,
    family: str,
    *,
    tau: float | None = None,
    link: str | None = None,
    priors: GivenPriors | None = None,
    bounds: tuple[float, float] | None = None,
    inflated: bool = False,
    weights: str | None = None,
    censored: Censored = None,
) -> Regression:
    """Check a user's description of a model, and build it."""
    likelihood = checked_likelihood(family, tau, link, bounds)
    if inflated not in (True, False):
        raise ModelError(f"inflated must be True or False, not {inflated!r}.")
    submodels = (*likelihood.shape_names, *(MASSES if inflated else ()))
    design = build_design(formula, data, submodels=submodels, weights=weights, censored=censored)
    regression = Regression.of(design, with_masses(likelihood, design, inflated), priors)
    if likelihood.link.positive:
        _ = regression.rising  # refuses a design that no coefficients make positive
    return regression


def at_quantile(regression: Regression, tau: float, priors: GivenPriors, constant_shape: bool) -> Regression:
    """The same model for another quantile, with `mu`'s terms in the shape too unless it is to be constant."""
    design, recipe, likelihood = regression.design, regression.design.recipe, regression.likelihood
    tau = checked_likelihood(likelihood.family.name, tau, None, None).tau or 0.5
    shape = likelihood.shape_names[0]
    if not (constant_shape or design.blocks[shape].modelled):
        rebuilt = recipe.with_formula(same_terms(shape, recipe.formulas[0]), design.frame)
        design = replace(rebuilt, n_dropped=design.n_dropped, kept=design.kept)
        if shape in priors:
            raise ModelError(
                f"fit_quantiles gives {shape} a sub-model, so the prior on a constant {shape} does not apply. "
                "Leave it out, or pass constant_shape=True."
            )
    return Regression.of(design, replace(likelihood, tau=tau), priors)
