"""What a study records of a fitted model, and the true values that those are held against."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from unitreg.families import NUMPY, TEXTBOOK
from unitreg.families.domains import Domain, Real
from unitreg.regression import Regression, Reported
from unitreg.regression.layout import prefix
from unitreg.results.distribution_fit import converted
from unitreg.studies.candidate import Candidate
from unitreg.studies.truth import Truth
from unitreg.validation.likelihood_tests import related


@dataclass(frozen=True)
class Quantities:
    """A model's parameters as its summary gives them, except those that depend on the sample."""

    labels: tuple[str, ...]
    of: Callable[[np.ndarray], np.ndarray]  # from flat vectors, along the last axis
    domains: tuple[Domain, ...]  # on whose linked scales Wald intervals are made
    textbook: str | None

    @classmethod
    def for_model(cls, candidate: Candidate, regression: Regression) -> "Quantities":
        if candidate.textbook is None:
            rows = _recorded(regression)
            domains = tuple(row.domain for row in rows)
            return cls(tuple(row.label for row in rows), partial(_reported, regression), domains, None)
        form = TEXTBOOK[candidate.textbook]
        of = partial(converted, form, regression.likelihood.link)
        return cls(form.parameters, of, (Real,) * len(form.parameters), candidate.textbook)


def true_values(truth: Truth, true: Regression, candidate: Candidate, regression: Regression) -> list[float]:
    """The true value of each of a fitted model's quantities, or NaN where it means something else."""
    if candidate.textbook is not None:
        same = related(true.likelihood, regression.likelihood)
        names = TEXTBOOK[candidate.textbook].parameters
        return [truth.textbook_values.get(name, math.nan) if same else math.nan for name in names]
    return [_true_value(truth, true, regression, row) for row in _recorded(regression)]


def _true_value(truth: Truth, true: Regression, fitted: Regression, row: Reported) -> float:
    ours, theirs = true.likelihood, fitted.likelihood
    if row.predictor == "mu":
        comparable = ours.link.name == theirs.link.name and (ours.tau or 0.5) == (theirs.tau or 0.5)
        comparable = comparable and ours.bounds == theirs.bounds
    else:
        comparable = row.predictor in ours.masses or (row.predictor in ours.predictors and related(ours, theirs))
    if not comparable:
        return math.nan
    if row.label in truth.parameters:
        return truth.parameters[row.label]
    if row.role != "coefficient":
        return math.nan
    if row.predictor in true.layout.constant_shapes:
        constant = ours.auxiliary[row.predictor].domain.linked(NUMPY, truth.parameters[row.predictor])
        return constant if row.label == f"{prefix(row.predictor)}Intercept" else 0.0
    # A term that the truth lacks has the value 0, provided that it does not stand in for a missing one.
    labels = (set(model.design.blocks[row.predictor].labels) for model in (true, fitted))
    return 0.0 if set.issubset(*labels) else math.nan


def _recorded(regression: Regression) -> list[Reported]:
    return [row for row in regression.layout.reported if row.role != "derived"]


def _reported(regression: Regression, values: np.ndarray) -> np.ndarray:
    return regression.report(values)[..., [row.role != "derived" for row in regression.layout.reported]]
