"""Checks of the arguments that a fit's methods share."""

import numbers
from collections.abc import Sequence

import numpy as np

from unitreg.errors import ModelError, option, require_choice, require_count
from unitreg.regression import Likelihood

MOST_CELLS = 500_000_000  # 4 GB an array

type Numbers = float | Sequence[float] | np.ndarray
type Seed = int | np.random.Generator | None
type NewRows = object
"""Any table that `Model` takes, or None for the fitted rows."""


def checked_level(level: float) -> float:
    if not (isinstance(level, numbers.Real) and 0 < float(level) < 1):
        raise ModelError(f"level must be a number strictly between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)


def median_and_ends(level: float) -> np.ndarray:
    """The probabilities of the median, and of the two ends of an equal-tailed interval at `level`."""
    return np.array([0.5, (1 - level) / 2, (1 + level) / 2])


def fixed_seed(seed: int | None) -> int:
    """For what must be alike from model to model unless the user says otherwise."""
    return 0 if seed is None else require_count("seed", seed, 0)


def generator(seed: Seed) -> np.random.Generator:
    if isinstance(seed, numbers.Number | str):
        require_count("seed", seed, 0)
    return np.random.default_rng(seed)


def checked_numbers(name: str, given: Numbers) -> np.ndarray:
    """A number or a list of numbers, as an array with no or one dimension."""
    values = np.asarray(given, dtype=object)
    if values.ndim > 1 or not values.size or not all(isinstance(v, numbers.Real) and v == v for v in values.flat):
        raise ModelError(f"{name} must be a number or a list of numbers, not {given!r}.")
    return values.astype(float)


def checked_kind(
    likelihood: Likelihood, kind: str | None, q: Numbers | None, kinds: tuple[str, ...]
) -> tuple[str, np.ndarray]:
    """The kind of prediction, and the levels that a "quantile" is to be taken at."""
    if kind is None:
        kind = "quantile" if likelihood.family.has_tau or q is not None else "mean"
    require_choice("kind of prediction here", kind, kinds)
    if q is not None and kind != "quantile":
        raise ModelError(
            "q chooses quantiles, so it does not go with " + option("kind", kind) + ". Leave one of them out."
        )
    levels = checked_numbers("q", (likelihood.tau or 0.5) if q is None else q)
    if not ((levels > 0) & (levels < 1)).all():
        raise ModelError(f"q must be strictly between 0 and 1, such as 0.5 for the median, not {q!r}.")
    return kind, levels


def require_room(n_draws: int, n_rows: int, remedy: str) -> None:
    if n_draws * n_rows > MOST_CELLS:
        raise ModelError(
            f"{n_draws:,} draws of {n_rows:,} rows are more than the limit of {MOST_CELLS:,} values. {remedy}"
        )
