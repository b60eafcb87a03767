"""A model's description, apart from any data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from unitreg.errors import DataError, ModelError, rows
from unitreg.families import get_family
from unitreg.formulas.parsing import UNKNOWN_OTHERS, as_texts, parse_formulas
from unitreg.priors.prior import as_prior
from unitreg.regression import Likelihood, Prior, Regression, specify
from unitreg.regression.likelihood import MASSES
from unitreg.regression.response import checked_likelihood
from unitreg.regression.specification import named_parameters


@dataclass(frozen=True)
class Candidate:
    """The arguments of ``Model``. `masses` are the bounds that occur; `textbook` names a one-sample form."""

    formula: str | Sequence[str]
    family: str
    tau: float | None = None
    link: str | None = None
    bounds: tuple[float, float] | None = None
    priors: Mapping[str, Prior | str] = field(default_factory=dict)
    masses: tuple[str, ...] = ()
    textbook: str | None = None
    shapes: str | None = None

    @cached_property
    def likelihood(self) -> Likelihood:
        """The likelihood, without its point masses."""
        return checked_likelihood(
            self.family, self.tau, self.link, self.bounds, self.shapes, named_parameters(self.formula, self.priors)
        )

    @cached_property
    def response(self) -> str:
        submodels = (*self.likelihood.shape_names, *MASSES)
        response = parse_formulas(as_texts(self.formula), submodels, UNKNOWN_OTHERS).response
        if response.function != "column":
            raise ModelError(f"A study simulates the response, so give it a plain name, not {response.label}.")
        return response.label

    def on(self, covariates: pd.DataFrame, y: np.ndarray) -> Regression:
        """The regression that ``Model`` would build."""
        return specify(
            self.formula,
            covariates.assign(**{self.response: y}),
            self.family,
            tau=self.tau,
            link=self.link,
            shapes=self.shapes,
            priors=self.priors,
            bounds=self.bounds,
            inflated=bool(self.masses),
            constant_masses=True,  # so that every replicate has the same parameters
        )

    def template(self, covariates: pd.DataFrame) -> Regression:
        """The regression on stand-in responses, for its columns and parameters."""
        lower, upper = self.likelihood.bounds
        y = lower + self.likelihood.width * np.linspace(0.25, 0.75, len(covariates))
        y[: len(self.masses)] = [(lower, upper)[MASSES.index(mass)] for mass in self.masses]
        regression = self.on(covariates, y)
        if regression.design.n_dropped:
            missing = covariates.index.difference(regression.design.index)
            raise DataError(f"A study's covariates must be complete, but values are missing in {rows(missing)}.")
        return regression

    def template_if_possible(self, covariates: pd.DataFrame) -> Regression | None:
        try:
            return self.template(covariates)
        except (DataError, ModelError):
            return None

    def describe(self) -> dict[str, object]:
        """Plain values that identify it."""
        likelihood, priors = self.likelihood, {label: as_prior(text) for label, text in self.priors.items()}
        return {
            "formula": as_texts(self.formula),
            "family": self.textbook or self.family,
            "tau": likelihood.tau,
            "link": likelihood.link.name,
            "bounds": likelihood.bounds,
            "priors": {label: [prior.name, prior.arguments] for label, prior in priors.items()},
            "masses": self.masses,
        } | ({} if likelihood.family is get_family(self.family) else {"shapes": likelihood.family.form})


def stackable(regression: Regression, fitting: bool = False) -> bool:
    """Whether each row's columns depend on that row alone, so that many replicates can share one table.

    For `fitting` them together, they cannot have offsets of their own either.
    """
    offsets = fitting and any(block.offset is not None for block in regression.design.blocks.values())
    return not (regression.design.recipe.learnt.states or regression.layout.terms or offsets)
