"""R's point estimates, timed inside R."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks.processes import output_of


class PointEstimate(NamedTuple):
    seconds: float
    loglik: float
    coefficient: float
    error: float


def point_estimate(
    tool: str, formula: str, table: pd.DataFrame, family: str, repeats: int, coefficient: str = "(Intercept)"
) -> PointEstimate:
    """A fit by betareg, glmmTMB or mgcv, of the family "beta" or "gamma"."""
    script = str(Path(__file__).with_name("point_estimate.R"))
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(csv := f"{folder}/table.csv", index=False)
        printed = output_of(["Rscript", script, csv, tool, family, formula, str(repeats), coefficient])
    return PointEstimate(*map(float, printed.split()))
