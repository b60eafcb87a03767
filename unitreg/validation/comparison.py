"""Tables that rank models, with each one's distance from the best and the noise in it."""

import warnings
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from unitreg.errors import ModelError, joined, require_choice, require_count
from unitreg.errors import rows as named_rows
from unitreg.predictions.observed import Observed
from unitreg.validation.bootstrap import Bootstrap
from unitreg.validation.gof import criteria
from unitreg.validation.likelihood_tests import TESTS, Maximum, TestResult, compare_pair
from unitreg.validation.prediction_error import PredictionError, mean_error

if TYPE_CHECKING:
    from unitreg.validation.elpd import LOO, KFold

_REPLICATES = 999
_SMALL_ELPD = 4.0  # below this a difference's standard error is itself unreliable (ArviZ's rule)
_STANDARD_ERRORS = 2.0
_FEW = 100


def elpd_table(results: Mapping[Hashable, "LOO | KFold"]) -> pd.DataFrame:
    """ArviZ's comparison of LOO or K-fold results, with its paired columns made to allow for weights."""
    from arviz_stats import compare

    observed, rows = _shared_rows(results)
    with warnings.catch_warnings(action="ignore"):  # the verdicts say what these would
        table = compare(dict(results), method="pseudo-BMA", round_to="none")
    scores = {name: results[name].elpd_i.values / observed.weights for name in table.index}
    best, *rest = table.index
    # A subsample's best mixture can be far from that of all the rows.
    table["weight"] = _stacking(np.array(list(scores.values())), observed.weights) if rows.all() else np.nan
    table["verdict"] = "best"
    for name in rest:
        behind, gap, sampling = scores[name] - scores[best], table.loc[name, "elpd_diff"], 0.0
        if rows.all():
            _, error = observed.total(behind, ddof=0 if observed.clusters is None else 1)
        else:
            approximate = (results[name].elpd_loo_approx - results[best].elpd_loo_approx).values / observed.weights
            _, error, sampling = observed.estimated_total(behind, approximate)
        noise = np.hypot(error, sampling)
        table.loc[name, ["dse", "p_worse"]] = error, special.ndtr(-gap / noise) if noise else np.nan
        table.loc[name, "verdict"] = _verdict(-gap if -gap >= _SMALL_ELPD else 0.0, noise)
        small = "|elpd_diff| < 4" if -gap < _SMALL_ELPD else ""
        table.loc[name, "diag_diff"] = f"N < {_FEW}" if observed.weights.sum() < _FEW else small
    return table


def error_table(results: Mapping[Hashable, PredictionError]) -> pd.DataFrame:
    """Mean squared errors on the rows that every model predicts, and their ratios to the smallest."""
    observed = next(iter(results.values())).observed
    squares = np.array([result.squared_errors for result in results.values()])
    squares[:, np.isnan(squares).any(axis=0)] = np.nan
    table = pd.DataFrame([mean_error(observed, row) for row in squares], list(results), ["mse", "mse_se"])
    best = int(table["mse"].argmin())
    gaps = [mean_error(observed, row - squares[best]) for row in squares]
    table[["mse_diff", "mse_dse"]] = gaps
    table["mse_ratio"] = table["mse"] / table["mse"].min()
    table["undefined"] = [len(result.undefined) for result in results.values()]
    table["verdict"] = ["best" if place == best else _verdict(*gap) for place, gap in enumerate(gaps)]
    return _ranked(table, "mse")


def information_table(
    maxima: Mapping[Hashable, Maximum], criterion: str, test: str | None, bootstrap: Bootstrap
) -> pd.DataFrame:
    """Information criteria, and each model's test against the best."""
    if test is not None:
        require_choice("test", test, TESTS)
    if not require_count("bootstrap", bootstrap.replicates, 0) and test == "bootstrap":
        bootstrap = bootstrap._replace(replicates=_REPLICATES)
    rows = []
    for name, (regression, optimum) in maxima.items():
        if optimum.problems:
            raise ModelError(f"{name!r} has no maximum to compare. " + joined(optimum.problems))
        rows.append({"parameters": regression.layout.size} | criteria(regression, optimum.values))
    table = _ranked(pd.DataFrame(rows, list(maxima)), criterion)
    table[f"{criterion}_diff"] = behind = table[criterion] - table[criterion].iloc[0]
    table["weight"] = special.softmax(-behind / 2)
    best, *rest = table.index
    tests = [compare_pair(maxima[name], maxima[best], f"{name!r} and {best!r}", test, bootstrap) for name in rest]
    return table.join(pd.DataFrame([TestResult(""), *tests], table.index))


def _ranked(table: pd.DataFrame, column: str) -> pd.DataFrame:
    table = table.sort_values(column, kind="stable")
    table.insert(0, "rank", range(len(table)))
    return table


def _verdict(behind: float, noise: float) -> str:
    return "worse" if behind > _STANDARD_ERRORS * noise else "within noise"


def _shared_rows(results: Mapping[Hashable, "LOO | KFold"]) -> tuple[Observed, np.ndarray]:
    """The responses, and which of them were scored, if that is the same for all."""
    (first, reference), *_ = results.items()
    rows, clusters = ~np.isnan(reference.elpd_i.values), np.asarray(reference.observed.clusters)
    for name, result in results.items():
        if (lost := np.isinf(result.elpd_i.values)).any():
            raise ModelError(
                f"{name!r} gives no density to {named_rows(result.observed.index[lost])} when held out, so "
                "its elpd is -inf and it is the worst. Compare the others without it."
            )
        if not np.array_equal(rows, ~np.isnan(result.elpd_i.values)):
            raise ModelError(f"{first!r} and {name!r} were scored on different rows. Use one subsample.")
        if not np.array_equal(clusters, np.asarray(result.observed.clusters)):
            raise ModelError(f"{first!r} and {name!r} held out different groups. Give both the same by=.")
    return reference.observed, rows


def _stacking(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mixture of the models (models, rows) that predicts best.

    ArviZ's takes no weights, and stays at equal shares if a row's densities underflow.
    """
    from scipy.optimize import minimize

    densities, counts = np.exp(scores - scores.max(axis=0)), weights / weights.sum()

    def loss(shares: np.ndarray) -> tuple[float, np.ndarray]:
        # Adding the shares' sum makes it 1 at the minimum, with no constraint.
        mixed = shares @ densities
        return shares.sum() - counts @ np.log(mixed), 1 - densities @ (counts / mixed)

    start, bounds = np.full(len(scores), 1 / len(scores)), [(1e-12, 1)] * len(scores)
    shares = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-15, "gtol": 1e-10}).x
    return shares / shares.sum()
