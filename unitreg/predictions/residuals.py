"""Residuals, from where each response lies in its own fitted distribution."""

import sys

import numpy as np
import pandas as pd
from scipy import special

from unitreg.errors import require_choice
from unitreg.predictions.arguments import Seed, generator
from unitreg.predictions.blocks import conditional_on, row_blocks
from unitreg.regression import Regression


def residuals(regression: Regression, point: np.ndarray, kind: str, seed: Seed) -> pd.Series:
    require_choice("kind of residual", kind, ("quantile", "cox_snell"))
    below, above = log_tails(regression, point, seed)
    values = normal_scores(below, above) if kind == "quantile" else -above
    return pd.Series(values, index=regression.design.index, name=kind)


def normal_scores(log_below: np.ndarray, log_above: np.ndarray) -> np.ndarray:
    """The normal quantiles with these tails, each taken from the smaller and more accurate one."""
    return np.copysign(special.ndtri_exp(np.minimum(log_below, log_above)), log_below - log_above)


@np.errstate(all="ignore")
def log_tails(regression: Regression, values: np.ndarray, seed: Seed = 0) -> tuple[np.ndarray, np.ndarray]:
    """log F and log (1 - F) at each fitted row, finite, with shape (..., rows) for `values` (..., size).

    A row at a point mass or censored stands for a range of F, and gets a uniform draw from that range.
    """
    design, (lower, upper) = regression.design, regression.likelihood.bounds
    censoring = np.zeros(len(design.y)) if design.censoring is None else design.censoring
    from_bottom, to_top = (design.y == lower) | (censoring < 0), (design.y == upper) | (censoring > 0)
    uniform = generator(seed).random(len(design.y))
    below, above = np.empty((2, *values.shape[:-1], len(design.y)))
    for block in row_blocks(len(design.y), values.size // values.shape[-1]):
        law, y = conditional_on(regression, values, design.blocks, block), design.y[block]
        left, right = law.logcdf(y), law.logccdf(y)
        if (y == upper).any():
            right = np.where(y == upper, law.log_mass(y), right)
            left = np.where(y == upper, np.log(-np.expm1(right)), left)
        if (ranged := from_bottom[block] | to_top[block]).any():
            width = np.where(from_bottom[block], left, np.where(ranged, right, -np.inf))
            left = np.logaddexp(np.where(from_bottom[block], -np.inf, left), width + np.log(uniform[block]))
            right = np.logaddexp(np.where(to_top[block], -np.inf, right), width + np.log1p(-uniform[block]))
        below[..., block], above[..., block] = left, right
    return np.clip(below, -sys.float_info.max, 0.0), np.clip(above, -sys.float_info.max, 0.0)
