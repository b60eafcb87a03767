"""Tables of a posterior's parameters."""

import numpy as np
import pandas as pd

from unitreg.errors import ModelError, require_choice
from unitreg.inference import Draws
from unitreg.predictions.arguments import checked_level, median_and_ends
from unitreg.regression import Regression
from unitreg.regression.layout import prefix

DIAGNOSTICS = ("ess_bulk", "ess_tail", "r_hat")
_NORMAL_MAD = 1.482602218505602  # makes the median absolute deviation a normal law's standard deviation


def summary(regression: Regression, draws: Draws, level: float, interval: str | None) -> pd.DataFrame:
    reported = regression.report(draws.values.reshape(-1, regression.layout.size))
    table = table_of_draws(reported, pd.Index(regression.layout.labels), level, interval)
    return table.assign(**{name: draws.diagnostics[name] for name in DIAGNOSTICS})


def group_effects(regression: Regression, samples: np.ndarray, level: float, interval: str | None) -> pd.DataFrame:
    terms = [term for term in regression.layout.terms if term.grouped]
    if not terms:
        raise ModelError("This model has no group effects. Add a term such as (1|g) to its formula.")
    labels = [(t.name, prefix(t.predictor) + e, name) for t in terms for e in t.effects for name in t.levels]
    index = pd.MultiIndex.from_tuples(labels, names=["group", "effect", "level"])
    return table_of_draws(np.hstack([samples[:, term.coefficients] for term in terms]), index, level, interval)


@np.errstate(invalid="ignore", over="ignore")
def table_of_draws(draws: np.ndarray, index: pd.Index, level: float, interval: str | None) -> pd.DataFrame:
    level, interval = checked_level(level), "eti" if interval is None else interval
    require_choice("interval for a Bayesian fit", interval, ("eti", "hdi"))
    draws = np.sort(draws.T, axis=1)
    estimate, lower, upper = np.quantile(draws, median_and_ends(level), axis=1)
    if interval == "hdi":
        from arviz_stats.base import array_stats

        lower, upper = array_stats.hdi(draws, level, axis=-1).T
    se = _NORMAL_MAD * np.median(np.abs(draws - estimate[:, None]), axis=1)
    table = pd.DataFrame({"estimate": estimate, "se": se, "lower": lower, "upper": upper}, index)
    table.attrs = {"level": level, "interval": dict.fromkeys(index, interval) if index.nlevels == 1 else interval}
    return table
