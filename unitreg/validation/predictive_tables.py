"""Tables of cross-validated scores, with each model's distance from the best and the noise in it."""

import warnings
from typing import Any

import numpy as np
from scipy import special

from unitreg import errors
from unitreg.predictions.observed import Observed
from unitreg.validation.comparison import Comparison
from unitreg.validation.prediction_error import PredictionError, mean_error

_SMALL_ELPD = 4.0  # below this a difference's standard error is itself unreliable (ArviZ's rule)
_STANDARD_ERRORS = 2.0
_FEW = 100


def elpd_table(results: dict[Any, Any]) -> Comparison:
    """ArviZ's comparison of LOO or K-fold results, with its paired columns made to allow for weights."""
    from arviz_stats import compare

    observed, rows = _shared_rows(results)
    with warnings.catch_warnings(action="ignore"):  # the verdicts say what these would
        table = compare(results, method="pseudo-BMA", round_to="none")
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
            rough = (results[name].elpd_loo_approx - results[best].elpd_loo_approx).values / observed.weights
            _, error, sampling = observed.estimated_total(behind, rough)
        noise = np.hypot(error, sampling)
        table.loc[name, ["dse", "p_worse"]] = error, special.ndtr(-gap / noise) if noise else np.nan
        table.loc[name, "verdict"] = _verdict(-gap if -gap >= _SMALL_ELPD else 0.0, noise)
        small = "|elpd_diff| < 4" if -gap < _SMALL_ELPD else ""
        table.loc[name, "diag_diff"] = f"N < {_FEW}" if observed.weights.sum() < _FEW else small
    return Comparison(table)


def error_table(results: dict[Any, PredictionError]) -> Comparison:
    """Mean squared errors on the rows that every model predicts, and their ratios to the smallest."""
    observed = next(iter(results.values())).observed
    squares = np.array([result.squared_errors for result in results.values()])
    squares[:, np.isnan(squares).any(axis=0)] = np.nan
    means = np.array([mean_error(observed, row) for row in squares])
    order, names = np.argsort(means[:, 0], kind="stable"), list(results)
    rows = []
    for rank, place in enumerate(order):
        gap, noise = mean_error(observed, squares[place] - squares[order[0]])
        rows.append(
            {
                "rank": rank,
                "mse": means[place, 0],
                "mse_se": means[place, 1],
                "mse_diff": gap,
                "mse_dse": noise,
                "mse_ratio": means[place, 0] / means[order[0], 0],
                "undefined": len(results[names[place]].undefined),
                "verdict": _verdict(gap, noise) if rank else "best",
            }
        )
    return Comparison(rows, [names[place] for place in order])


def _verdict(behind: float, noise: float) -> str:
    return "worse" if behind > _STANDARD_ERRORS * noise else "within noise"


def _shared_rows(results: dict[Any, Any]) -> tuple[Observed, np.ndarray]:
    """The responses, and which of them were scored, if that is the same for all."""
    (first, reference), *_ = results.items()
    rows, clusters = ~np.isnan(reference.elpd_i.values), reference.observed.clusters
    for name, result in results.items():
        if (lost := np.isinf(result.elpd_i.values)).any():
            raise errors.ModelError(
                f"{name!r} gives no density to {errors.rows(result.observed.index[lost])} when held out, so "
                "its elpd is -inf and it is the worst. Compare the others without it."
            )
        if not np.array_equal(rows, ~np.isnan(result.elpd_i.values)):
            raise errors.ModelError(f"{first!r} and {name!r} were scored on different rows. Use one subsample.")
        if not np.array_equal(clusters, result.observed.clusters):
            raise errors.ModelError(f"{first!r} and {name!r} held out different groups. Give both the same by=.")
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
