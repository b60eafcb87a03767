"""New responses drawn from a fitted model."""

from collections.abc import Mapping

import numpy as np

from unitreg.errors import require_count
from unitreg.predictions.arguments import NewRows, Seed, generator, require_room
from unitreg.predictions.blocks import conditional_on, row_blocks
from unitreg.predictions.predict import rows_for, warn_of_undefined
from unitreg.predictions.uncertainty import Uncertainty
from unitreg.regression import Regression
from unitreg.terms.blocks import Block
from unitreg.threads import one_blas_thread


def simulate(
    regression: Regression, uncertainty: Uncertainty, new: NewRows, draws: int, seed: Seed, groups: str
) -> np.ndarray:
    require_count("draws", draws, 1)
    rng = generator(seed)
    table = rows_for(regression, new, groups)
    require_room(draws, max(len(table.index), regression.layout.size), "Ask for fewer draws, or pass fewer rows.")
    result = np.full((draws, len(table.index)), np.nan)
    places = np.flatnonzero(table.complete)
    groups = "new" if groups == "average" else groups
    replicate(regression, uncertainty.for_simulation(draws, rng), table.blocks, rng, result, places, groups)
    if regression.likelihood.link.positive:
        undefined = table.complete & np.isnan(result.sum(axis=0))
        warn_of_undefined(regression.likelihood, table.index[undefined], "where those draws are NaN", "is not always")
    return result


@one_blas_thread()
def replicate(
    regression: Regression,
    values: np.ndarray,
    blocks: Mapping[str, Block],
    rng: np.random.Generator,
    result: np.ndarray,
    places: np.ndarray,
    groups: str = "known",
) -> None:
    """Fill the columns `places` of `result` (draws, ...) with responses for the rows of `blocks`."""
    seed = int(rng.integers(2**63))  # one for all blocks, so that the rows of a fresh group share its effect
    for block in row_blocks(len(places), len(result)):
        law = conditional_on(regression, values, blocks, block, groups, seed)
        result[:, places[block]] = law.sample(rng, (len(result), block.stop - block.start))
