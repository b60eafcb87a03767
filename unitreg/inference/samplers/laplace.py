"""Draws from the normal approximation in the whitened coordinates, corrected by importance sampling."""

import numpy as np

from unitreg.errors import ModelError, wording
from unitreg.inference.geometry.whitened import Whitened
from unitreg.inference.outcomes import Draws
from unitreg.inference.samplers.approximation import checked_error
from unitreg.inference.samplers.diagnostics import problems_of
from unitreg.progress import Progress

_MOST_K = 0.7
_FEWEST_PROPOSALS = 1000  # for Pareto k to mean something
_BATCH = 250


def sample_laplace(whitened: Whitened, draws: int, chains: int, seed: int, progress: Progress) -> Draws:
    from arviz_stats.base import array_stats

    problem, layout = whitened.problem, whitened.layout
    rng, wanted = np.random.default_rng(seed), chains * draws
    z = rng.standard_normal((max(wanted, _FEWEST_PROPOSALS), layout.size))
    evaluate = whitened.log_density(whitened.x)
    batches = []
    progress.begin("Weighting", len(z), "draws")
    for batch in np.split(z, range(_BATCH, len(z), _BATCH)):
        batches.append(evaluate(batch))
        progress.done += len(batch)
    logp, points = np.split(np.concatenate(batches), [1], axis=1)
    ratios = logp[:, 0] + np.square(z).sum(axis=1) / 2
    ratios = np.where(np.isfinite(ratios), ratios, -np.inf)
    with np.errstate(all="ignore"):
        log_weights, k = array_stats.psislw(-np.maximum(ratios - ratios.max(), -700), r_eff=1.0)
    if not k <= _MOST_K:
        raise ModelError(
            f"The Laplace approximation is too far from this posterior to be corrected: Pareto k is {k:.2f}, "
            f"above {_MOST_K}. "
            + wording("Use fit(), which samples by NUTS", "Leave out --method to sample by NUTS")
            + "."
        )
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    # Systematic resampling repeats as few draws as the weights allow.
    chosen = np.minimum(np.searchsorted(np.cumsum(weights), (rng.random() + np.arange(wanted)) / wanted), len(z) - 1)
    ess = np.full(len(layout.labels), wanted**2 / np.square(np.bincount(chosen)).sum())
    chosen = rng.permutation(chosen).reshape(chains, draws)
    found = {"ess_bulk": ess} | {name: np.full(len(ess), np.nan) for name in ("ess_tail", "r_hat")}
    problems = problems_of(layout.labels, found, 0)
    values, error = problem.raw(points[chosen]), checked_error(whitened, points[chosen])
    return Draws(values, {"lp": logp[chosen, 0]}, found, problems, "laplace", seed, float(k), polynomial_error=error)
