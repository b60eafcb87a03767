"""ArviZ's results of cross-validation, with the responses that were scored. Importing this loads ArviZ."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDData, ELPDDataLOO, ELPDDataLOOKFold, ELPDDataLOOSubsample

from unitreg.predictions.observed import Observed


@dataclass(kw_only=True, repr=False)
class KFold(ELPDDataLOOKFold):
    observed: Observed
    bayesian: bool
    folds: xr.DataArray


@dataclass(kw_only=True, repr=False)
class LOO(ELPDDataLOO):
    """It also says how many rows have no Pareto k."""

    observed: Observed
    bayesian: bool = True

    def _footer(self) -> str:
        missing = int(self.pareto_k.isnull().sum())
        footer = ELPDData._footer(self) if missing == self.pareto_k.size else super()._footer()
        scored = np.count_nonzero(self.pareto_k.isnull() & self.elpd_i.notnull())
        note = (
            f"\n\nNo Pareto k is needed for {scored:,} of the rows: they were refitted, or have nearly equal weights."
        )
        return footer.rstrip() + note if scored else footer


@dataclass(kw_only=True, repr=False)
class SubsampledLOO(LOO, ELPDDataLOOSubsample):
    pass
