"""ArviZ's leave-one-out results, which here also say how many rows have no Pareto k."""

import numpy as np
from arviz_stats.utils import ELPDData, ELPDDataLOO, ELPDDataLOOSubsample


class LOO(ELPDDataLOO):
    def _footer(self) -> str:
        missing = int(self.pareto_k.isnull().sum())
        footer = ELPDData._footer(self) if missing == self.pareto_k.size else super()._footer()
        scored = np.count_nonzero(self.pareto_k.isnull() & self.elpd_i.notnull())
        note = (
            f"\n\nNo Pareto k is needed for {scored:,} of the rows: they were refitted, or have nearly equal weights."
        )
        return footer.rstrip() + note if scored else footer


class SubsampledLOO(LOO, ELPDDataLOOSubsample):
    pass
