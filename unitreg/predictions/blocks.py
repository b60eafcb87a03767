"""Work on draws by rows, a block of rows at a time, so that memory does not grow with their product."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from unitreg.regression import Conditional, Regression
from unitreg.terms.blocks import Block, GroupTerm

_CELLS = 2**17  # a megabyte an array, so that a formula's temporaries stay in cache
_FEWEST_ROWS = 8


def row_blocks(n_rows: int, n_draws: int) -> Iterator[slice]:
    """Consecutive slices that cover `n_rows` rows, each of a good size to evaluate at `n_draws` draws."""
    step = max(_CELLS // max(n_draws, 1), _FEWEST_ROWS)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


@np.errstate(divide="ignore", invalid="ignore")
def log_sum_exp(values: np.ndarray) -> np.ndarray:
    """Over the first axis. SciPy's checks its input at several times the cost of the sum."""
    top = np.nan_to_num(values.max(axis=0), neginf=0.0)
    return top + np.log(np.exp(values - top).sum(axis=0))


def take(blocks: Mapping[str, Block], rows: slice | np.ndarray) -> dict[str, Block]:
    return {name: block.take(rows) for name, block in blocks.items()}


def recoded(blocks: Mapping[str, Block], codes: Callable[[GroupTerm], np.ndarray]) -> dict[str, Block]:
    """The same blocks, with other `codes` for the levels of each group term."""
    return {name: block.recoded(codes) for name, block in blocks.items()}


def conditional_on(
    regression: Regression,
    values: np.ndarray,
    blocks: Mapping[str, Block],
    rows: slice | np.ndarray,
    groups: str = "known",
    seed: int = 0,
) -> Conditional:
    """The response's distribution on some `rows` of `blocks`: shape (..., rows) for `values` (..., size)."""
    return regression.conditional(values, take(blocks, rows), groups, seed)


def pointwise(regression: Regression, values: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
    """The log-likelihood of one observation of each of the fitted `rows`, unweighted, shape (..., rows)."""
    design = regression.design
    censoring = None if design.censoring is None else design.censoring[rows]
    return conditional_on(regression, values, design.blocks, rows).pointwise(design.y[rows], censoring)
