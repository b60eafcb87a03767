"""Tests between two maximum-likelihood fits, each used only where its theory holds."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from unitreg.errors import ModelError, option
from unitreg.inference import Optimum
from unitreg.predictions.blocks import pointwise
from unitreg.predictions.observed import Observed
from unitreg.regression import Likelihood, Regression
from unitreg.terms.blocks import Block
from unitreg.validation.bootstrap import Bootstrap, maximise_each, p_values, simulable

TESTS = ("lr", "vuong", "bootstrap")
_REASONS = {
    "nested": "one is a special case of the other",
    "boundary": "one is a special case of the other, and a parameter lies at a boundary",
    "overlapping": "neither contains the other, but they share distributions",
    "separate": "neither contains the other",
}
_USUAL = {"nested": "lr", "separate": "vuong"}
_SAME_FIT = 1e-5  # in every row's log-likelihood


class Maximum(NamedTuple):
    regression: Regression
    optimum: Optimum


class TestResult(NamedTuple):
    test: str
    statistic: float = math.nan
    p_value: float = math.nan


def compare_pair(model: Maximum, reference: Maximum, names: str, test: str | None, bootstrap: Bootstrap) -> TestResult:
    """Test `model` against `reference` by `test`, or by whichever is valid."""
    null, other = (reference, model) if _within(reference.regression, model.regression) else (model, reference)
    before, after = (pointwise(regression, optimum.values, slice(None)) for regression, optimum in (null, other))
    gains = after - before
    extra = other.regression.layout.size - null.regression.layout.size
    if not extra and np.abs(gains).max() < _SAME_FIT:
        return TestResult("same model")
    relation = _relation(null, other)
    usual = _USUAL.get(relation)
    if test not in (None, "bootstrap", usual):
        choice = option("test", usual) + " or " if usual else ""
        raise ModelError(
            option("test", test)
            + f" is not valid for {names}: {_REASONS[relation]}. Use "
            + choice
            + option("test", "bootstrap")
            + "."
        )
    gain, error = Observed.of(model.regression).total(gains)
    ratio = max(2 * gain, 0.0) if relation in ("nested", "boundary") else 2 * gain
    if test == "bootstrap" or (usual is None and bootstrap.replicates):
        small, large = simulable(null.regression), simulable(other.regression)
        statistic = partial(_ratios, small, large)
        chance, _ = p_values(small, null.optimum.values, statistic, np.array([ratio]), bootstrap)
        return TestResult("bootstrap", ratio, float(chance[0]))
    if usual == "lr":
        return TestResult("lr", ratio, float(special.chdtrc(extra, ratio)))
    if usual == "vuong":
        z = (gain - extra) / error  # with AIC's correction for the numbers of parameters
        return TestResult("vuong", z, float(2 * special.ndtr(-abs(z))))
    return TestResult("needs bootstrap", ratio)


def related(first: Likelihood, second: Likelihood) -> bool:
    """Whether they are of one family, or one's family is a limit of the other's."""
    a, b = first.family, second.family
    return a.name == b.name or a.name in b.limits or b.name in a.limits


def _relation(null: Maximum, other: Maximum) -> str:
    small, large = null.regression.likelihood, other.regression.likelihood
    if _within(null.regression, other.regression):
        regular = small.family is large.family and not (null.optimum.boundaries or other.optimum.boundaries)
        return "nested" if regular else "boundary"
    return "overlapping" if related(small, large) and small.bounds == large.bounds else "separate"


def _within(small: Regression, large: Regression) -> bool:
    """Whether `large` can give every distribution that `small` can, if only in a limit."""
    inner, outer = small.likelihood, large.likelihood
    if inner.bounds != outer.bounds or not set(inner.predictors) <= set(outer.predictors):
        return False
    if inner.family is not outer.family and inner.family.name not in outer.family.limits:
        return False
    blocks = small.design.blocks
    if (inner.link.name, inner.tau) != (outer.link.name, outer.tau):
        # One law for all the rows is the same under any link, and whichever quantile describes it.
        moved = ("mu",) if inner.tau == outer.tau else ("mu", *inner.shape_names)
        offsets = any(model.design.blocks[name].offset is not None for model in (small, large) for name in moved)
        if offsets or any(np.ptp(blocks[name].X, axis=0).any() for name in moved):
            return False
    return all(_spans(large, name, blocks[name]) for name in inner.predictors)


def _spans(large: Regression, name: str, inner: Block) -> bool:
    outer = large.design.blocks[name]
    offsets = [np.zeros(len(outer.X)) if block.offset is None else block.offset for block in (inner, outer)]
    wanted = np.column_stack([inner.X, offsets[0] - offsets[1]])
    if outer.has_intercept:
        wanted = wanted - wanted[0]  # so that a column's level does not hide its variation
    basis = np.linalg.qr(large.scalings[name].standardise(outer.X)).Q
    left = wanted - basis @ (basis.T @ wanted)
    return bool((np.linalg.norm(left, axis=0) <= 1e-6 * np.linalg.norm(wanted, axis=0)).all())


def _ratios(small: Regression, large: Regression, responses: np.ndarray, _: np.random.Generator) -> np.ndarray:
    null, other = (
        np.array([np.nan if optimum is None else optimum.loglik for optimum in maximise_each(model, responses)])
        for model in (small, large)
    )
    return 2 * (other - null)[:, None]
