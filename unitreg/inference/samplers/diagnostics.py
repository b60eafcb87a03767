"""R-hat, effective sample sizes and divergences, which nutpie does not check, and a verdict in plain words."""

from collections.abc import Mapping, Sequence

import numpy as np

from unitreg.errors import some, wording
from unitreg.inference.samplers.mixing import diagnose
from unitreg.regression import Regression

_MORE_DRAWS = wording("Take more draws", "Take more with --draws")
MOST_R_HAT, LEAST_ESS = 1.01, 400
_EFFECTS_CHECKED = 6


def assess(
    regression: Regression, values: np.ndarray, stats: Mapping[str, np.ndarray]
) -> tuple[dict[str, np.ndarray], tuple[str, ...]]:
    """The diagnostics of the summary's rows, and what is wrong with them or with those of the slowest effects."""
    layout, effects = regression.layout, values[..., regression.layout.n_global :]
    chosen = slowest(effects) if layout.terms else np.arange(0)
    found = diagnose(np.concatenate([regression.report(values), effects[..., chosen]], axis=-1))
    labels = [*layout.labels, *map(layout.effect_labels.__getitem__, chosen)]
    problems = problems_of(labels, found, int(np.sum(stats.get("diverging", 0))))
    return {name: column[: len(layout.labels)] for name, column in found.items()}, problems


def slowest(draws: np.ndarray) -> np.ndarray:
    """The few quantities whose batch means differ most: those worth full diagnostics among thousands of effects."""
    length = max(draws.shape[1] // 10, 1)
    batches = draws[:, : draws.shape[1] // length * length].reshape(-1, length, draws.shape[-1])
    means = batches.mean(axis=1)
    total = np.einsum("ijk,ijk->k", batches, batches) / (len(batches) * length) - means.mean(axis=0) ** 2
    return np.argsort(-means.var(axis=0) / np.maximum(total, 1e-300))[:_EFFECTS_CHECKED]


def problems_of(labels: Sequence[str], found: Mapping[str, np.ndarray], divergences: int) -> tuple[str, ...]:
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
    if (scarce := ess < LEAST_ESS).any():
        problems.append(
            f"There are too few effective draws of {some(names[scarce])}: down to {ess.min():.0f}, "
            f"where {LEAST_ESS} are needed for reliable intervals. " + _MORE_DRAWS + "."
        )
    return tuple(problems)
