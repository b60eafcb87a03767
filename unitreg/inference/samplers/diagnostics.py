"""R-hat, effective sample sizes and divergences, which nutpie does not check, and a verdict in plain words."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtri

from unitreg.errors import some, wording
from unitreg.regression import Regression

_MORE_DRAWS = wording("Take more draws", "Take more with --draws")
MOST_R_HAT, LEAST_ESS = 1.01, 400
_EFFECTS_CHECKED = 6
_TAIL = 0.89  # ArviZ's default


def assess(
    regression: Regression, values: np.ndarray, stats: Mapping[str, np.ndarray]
) -> tuple[dict[str, np.ndarray], tuple[str, ...]]:
    """The diagnostics of the summary's rows, and what is wrong with them or with those of the slowest effects."""
    layout, effects = regression.layout, values[..., regression.layout.n_global :]
    chosen = slowest(effects) if layout.terms else np.arange(0)
    found = diagnose(np.concatenate([regression.report(values), effects[..., chosen]], axis=-1))
    labels = [*layout.labels, *np.array(layout.effect_labels, dtype=object)[chosen]]
    problems = problems_of(labels, found, int(np.sum(stats.get("diverging", 0))))
    return {name: column[: len(layout.labels)] for name, column in found.items()}, problems


@np.errstate(all="ignore")
def diagnose(draws: np.ndarray) -> dict[str, np.ndarray]:
    """ArviZ's rank-normalised diagnostics for each quantity in `draws` (chain, draw, quantity)."""
    from arviz_stats.base import array_stats

    by_quantity = np.ascontiguousarray(np.moveaxis(draws, -1, 0))
    scores = _normal_scores(by_quantity)
    r_hat = np.full(len(scores), np.nan)
    if len(draws) > 1:
        folded = np.abs(by_quantity - np.median(by_quantity, axis=(1, 2), keepdims=True))
        r_hat = np.maximum(*(array_stats.rhat(z, method="split") for z in (scores, _normal_scores(folded))))
    return {
        "ess_bulk": array_stats.ess(scores, method="mean"),
        "ess_tail": array_stats.ess(by_quantity, method="tail", prob=_TAIL),
        "r_hat": r_hat,
    }


def _normal_scores(by_quantity: np.ndarray) -> np.ndarray:
    """Each quantity's ranks as normal quantiles. ArviZ's own way, one call at a time, is a third of a small fit."""
    scores = np.empty(by_quantity.shape)
    for draws, target in zip(by_quantity, scores, strict=True):
        _, positions, ties = np.unique(draws, return_inverse=True, return_counts=True)
        ranks = np.cumsum(ties) - (ties - 1) / 2
        target[...] = ndtri((ranks - 3 / 8) / (draws.size + 1 / 4))[positions]
    return scores


def slowest(draws: np.ndarray) -> np.ndarray:
    """The few quantities whose batch means differ most: those worth full diagnostics among thousands of effects."""
    length = max(draws.shape[1] // 10, 1)
    batches = draws[:, : draws.shape[1] // length * length].reshape(-1, length, draws.shape[-1])
    between = batches.mean(axis=1).var(axis=0)
    return np.argsort(-between / (between + batches.var(axis=1).mean(axis=0) + 1e-300))[:_EFFECTS_CHECKED]


def problems_of(
    labels: Sequence[str], found: Mapping[str, np.ndarray], divergences: int, least_ess: float = LEAST_ESS
) -> tuple[str, ...]:
    names, problems = np.array(labels, dtype=object), []
    if divergences:
        problems.append(
            f"{divergences:,} of the draws diverged, even with small steps, so part of the posterior may be missing. "
            "Firmer priors, fewer terms or another link or family usually help."
        )
    if (unmixed := found["r_hat"] > MOST_R_HAT).any():
        problems.append(
            f"The chains disagree on {some(names[unmixed])}: R-hat is up to {found['r_hat'][unmixed].max():.3f}, "
            f"and should be at most {MOST_R_HAT}. " + _MORE_DRAWS + "; if that does not help, simplify the model."
        )
    ess = np.nan_to_num(np.fmin(found["ess_bulk"], found["ess_tail"]))
    if (scarce := ess < least_ess).any():
        problems.append(
            f"There are too few effective draws of {some(names[scarce])}: down to {ess.min():.0f}, "
            f"where {least_ess:.0f} are needed for reliable intervals. " + _MORE_DRAWS + "."
        )
    return tuple(problems)
