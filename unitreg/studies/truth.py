"""The model that a study draws its data from."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypedDict

import numpy as np
import pandas as pd

from unitreg.errors import ModelError, require_choice, some
from unitreg.families import LINKS, NUMPY, TEXTBOOK, get_family
from unitreg.regression import Prior, RandomEffects, Regression
from unitreg.regression.likelihood import MASSES
from unitreg.regression.response import checked_likelihood
from unitreg.regression.specification import named_parameters
from unitreg.studies.candidate import Candidate, stackable
from unitreg.studies.covariates import Covariates, Source
from unitreg.studies.textbook import link_values


class Changes(TypedDict, total=False):
    """How a fitted model differs from the true one."""

    formula: str | Sequence[str]
    family: str
    tau: float | None
    link: str | None
    shapes: str | None
    priors: Mapping[str, Prior | str]


class Truth:
    """A regression with known parameters.

    Parameters
    ----------
    formula, family, tau, link, shapes, bounds
        As for ``Model``. The response is a plain name.
    parameters : dict
        The true values by summary label, such as ``{"Intercept": 0.5, "x": 1, "theta": 5}``.
        ``zero_Intercept`` or ``one_Intercept`` adds a point mass at that bound.
    covariates : callable or table, optional
        ``covariates(rng, n)`` returns a dict of columns, and is called afresh for each replicate.
        A table is held fixed, and a sample of n uses its first n rows.
    """

    def __init__(
        self,
        formula: str | Sequence[str],
        family: str,
        parameters: Mapping[str, float],
        covariates: Source = None,
        *,
        tau: float | None = None,
        link: str | None = None,
        shapes: str | None = None,
        bounds: tuple[float, float] | None = None,
    ) -> None:
        self.parameters = _checked(parameters)
        masses = tuple(mass for mass in MASSES if f"{mass}_Intercept" in self.parameters)
        shapes = checked_likelihood(
            family, tau, link, bounds, shapes, named_parameters(formula, parameters)
        ).family.form
        self.model = Candidate(formula, family, tau, link, bounds, masses=masses, shapes=shapes)
        if math.isinf(self.model.likelihood.bounds[1]) and "one" in masses:
            raise ModelError(f"The {family} family has no upper bound, so leave out one_Intercept.")
        self.covariates = Covariates(covariates)
        self.textbook_values: dict[str, float] = {}

    @classmethod
    def distribution(cls, name: str, **parameters: float) -> "Truth":
        """One sample of a textbook distribution, as in ``Truth.distribution("lep", alpha=2, beta=2)``.

        The names are those of ``fit_distribution``, and the study reports the textbook's parameters.
        """
        require_choice("distribution", name, TEXTBOOK)
        form, given = TEXTBOOK[name], _checked(parameters)
        if set(given) != set(form.parameters):
            raise ModelError(f"The {name} distribution takes {some(form.parameters)}, not {some(list(given))}.")
        link = "log" if math.isinf(form.family.upper) else "logit"
        location, *shapes = link_values(form, LINKS[link], given)
        values = {shape.name: math.exp(value) for shape, value in zip(form.family.shapes, shapes, strict=True)}
        truth = cls("y ~ 1", form.family.name, {"Intercept": location} | values, link=link)
        truth.model, truth.textbook_values = replace(truth.model, textbook=name), given
        return truth

    def candidate(self, options: str | Changes) -> Candidate:
        """A model to fit: a family's name, or a dict of what differs from the true model."""
        changes: Changes = {"family": options} if isinstance(options, str) else options
        if not isinstance(changes, Mapping):
            raise ModelError(f"A fitted model is a family's name or a dict of options, not {options!r}.")
        own, true = self.model, self.model.likelihood
        allowed = ("family", "priors") if own.textbook else Changes.__annotations__
        for option in changes:
            require_choice("option of a fitted model", option, allowed)
        name = changes.get("family", own.textbook or own.family)
        if own.textbook:
            require_choice("distribution", name, TEXTBOOK)
        family = TEXTBOOK[name].family if own.textbook else get_family(name)
        if family.upper < true.family.upper:
            raise ModelError(f"The {family.name} family cannot be fitted to responses that have no upper bound.")
        found = replace(
            own,
            formula=changes.get("formula", own.formula),
            family=family.name if own.textbook else name,
            tau=changes.get("tau", true.tau if family.has_tau else None),
            link=changes.get("link", true.link.name if true.link.name in family.links else None),
            shapes=changes.get("shapes", family.form if own.textbook else own.shapes if name == own.family else None),
            bounds=own.bounds if math.isfinite(family.upper) else None,
            priors=changes.get("priors", own.priors),
            textbook=name if own.textbook else None,
        )
        if found.response != own.response:
            raise ModelError(f"Every fitted formula must have the simulated response, {own.response!r}.")
        return found

    def values(self, regression: Regression) -> np.ndarray:
        """The flat vector of the true model's `regression`, with group effects left at zero."""
        layout = regression.layout
        if any(not term.grouped for term in layout.terms):
            raise ModelError("A true model has no penalised smooth. Write the curve itself, such as sin(x).")
        labels = [row.label for row in layout.reported if row.role != "derived"]
        if set(labels) != set(self.parameters):
            raise ModelError(
                f"The true model has the parameters {', '.join(labels)}, but values are given for "
                f"{', '.join(self.parameters)}."
            )
        values = np.zeros(layout.size)
        for row in (row for row in layout.reported if row.index is not None):
            if not row.domain.lower < (value := self.parameters[row.label]) < row.domain.upper:
                raise ModelError(f"{row.label} must be {row.domain.words}, not {value:g}.")
            values[row.index] = row.domain.linked(NUMPY, value)
        for term in layout.terms:
            values[term.correlations] = self._partial_correlation_logits(term)
        return values

    def simulate(
        self, rng: np.random.Generator, n: int, count: int
    ) -> tuple[pd.DataFrame, Regression | None, np.ndarray]:
        """The covariates of `count` replicates, the true model on them, and the responses (count, n).

        Covariates that cannot carry the true model, as when they lack a factor's level, get NaN responses.
        """
        frame = self.covariates.draw(rng, n, count)
        whole = self._template(frame)
        if whole is None or self.covariates.fixed:
            y = self._responses(whole, count, n, rng)
        elif stackable(whole):
            y = self._responses(whole, 1, n * count, rng)
        else:
            parts = (frame.iloc[start : start + n] for start in range(0, n * count, n))
            y = np.array([self._responses(self._template(part), 1, n, rng) for part in parts])
        return frame, whole, y.reshape(count, n)

    def _template(self, frame: pd.DataFrame) -> Regression | None:
        regression = self.model.template_if_possible(frame)
        return regression if regression and self.parameters.keys() <= set(regression.layout.labels) else None

    def _responses(self, regression: Regression | None, count: int, n: int, rng: np.random.Generator) -> np.ndarray:
        if regression is None:
            return np.full((count, n), np.nan)
        values = np.tile(self.values(regression), (count, 1))
        law = regression.conditional(values, groups="new", seed=int(rng.integers(2**63)))
        if law.undefined.any():
            raise ModelError(
                f"The {regression.likelihood.link.name} link needs a positive predictor, and the true one "
                "is not on some rows. Raise the intercept, bound the covariates, or use link='log'."
            )
        return np.array(law.sample(rng))

    def _partial_correlation_logits(self, term: RandomEffects) -> list[float]:
        matrix = np.eye(len(term.effects))
        for label, (i, j) in zip(term.correlation_labels, term.structure.pairs, strict=True):
            matrix[i, j] = matrix[j, i] = self.parameters[label]
        if np.linalg.eigvalsh(matrix)[0] <= 0:
            raise ModelError(f"The true {some(term.correlation_labels)} are not possible correlations.")
        return term.structure.logits(NUMPY, [matrix[pair] for pair in term.structure.pairs])


def _checked(parameters: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(parameters, Mapping) or not all(
        isinstance(value, numbers.Real) and math.isfinite(value) for value in parameters.values()
    ):
        raise ModelError(f"The true parameters must be finite numbers by label, not {parameters!r}.")
    return {label: float(value) for label, value in parameters.items()}
