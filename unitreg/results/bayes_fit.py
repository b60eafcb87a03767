"""A posterior."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unitreg.errors import require_count
from unitreg.inference import Draws, log_prior
from unitreg.predictions.uncertainty import PosteriorDraws
from unitreg.regression import Regression
from unitreg.results import idata, posterior_summary
from unitreg.results.fit import Fit
from unitreg.threads import on_threads, one_blas_thread
from unitreg.validation import checks

if TYPE_CHECKING:
    import xarray as xr


class BayesFit(Fit):
    """The result of `Model.fit`: a `Fit` whose `draws` are from the posterior."""

    def __init__(self, regression: Regression, draws: Draws) -> None:
        super().__init__(regression, draws)
        self.draws, self.samples = draws, draws.values.reshape(-1, regression.layout.size)
        self.uncertainty = PosteriorDraws(self.samples, None if draws.exact else regression)

    @cached_property
    def point(self) -> np.ndarray:  # type: ignore[override]
        """The posterior medians, unless those of a predictor's coefficients are not plausible together.

        With nearly collinear columns the medians' small errors can put them off the posterior's ridge, or
        make a predictor negative that must not be. The means, which do neither, then take their place.
        """
        point, regression = _medians(self.samples), self.regression
        for where in regression.layout.fixed.values():
            draws = self.samples[:, where]
            if draws.shape[1] > 1 and _distance(point[where], draws) > 0.5:
                point[where] = draws.mean(axis=0)
        if regression.likelihood.link.positive and regression.conditional(point).undefined.any():
            return self.samples.mean(axis=0)
        return point

    @property
    def retries(self) -> tuple[str, ...]:
        """What was wrong with each run that the sampler discarded before it ran again with more care."""
        return self.draws.retries

    @property
    def polynomial_error(self) -> float | None:
        """None if the sampler ran on the rows. Where a polynomial stood in for them, its measured error: no posterior
        mean is shifted by more than this many standard deviations."""
        return self.draws.polynomial_error

    def group_effects(self, level: float = 0.95, interval: str | None = None) -> pd.DataFrame:
        """Each group's departure from the coefficients, on the link scale, indexed by (group, effect, level).

        The arguments and the columns ``estimate``, ``se``, ``lower`` and ``upper`` are those of `summary`.
        """
        return posterior_summary.group_effects(self.regression, self.samples, level, interval)

    def to_idata(self, per_row: bool = True, thin: int = 1) -> "xr.DataTree":
        """A new DataTree of every `thin`-th draw, with the groups of draws by rows if `per_row`."""
        require_count("thin", thin, 1)
        regression, values = self.regression, self.draws.values[:, ::thin]
        groups = self._saved_groups(thin)
        groups["log_prior"] = idata.parameters(regression.layout, log_prior(regression, values))
        return idata.tree(groups | (self._row_groups(values, self.draws.seed) if per_row else {}))

    def _saved_groups(self, thin: int = 1) -> dict[str, "xr.Dataset"]:
        groups = idata.parameter_groups(self.regression, self.draws.values[:, ::thin], "posterior")
        if self.draws.stats:
            groups["sample_stats"] = idata.by_draw({name: v[:, ::thin] for name, v in self.draws.stats.items()})
        return groups | idata.data_groups(self.regression.design)

    def _table(self, level: float, interval: str | None) -> pd.DataFrame:
        return posterior_summary.summary(self.regression, self.draws, level, interval)

    def _heading(self) -> tuple[str, dict[str, list[str]]]:
        chains, draws, _ = self.draws.values.shape
        nuts = "NUTS" if self.draws.backend == "native" else "PyMC's NUTS"
        how = nuts if self.draws.method == "nuts" else "the importance-corrected Laplace approximation"
        source = "from PyMC" if self.draws.method == "external" else f"by {how}, seed {self.draws.seed}"
        discarded = [f"run {number} was discarded: {why}" for number, why in enumerate(self.retries, 1)]
        error = self.polynomial_error
        checked = [] if error is None else [f"of a polynomial in place of the rows, whose error is {error:.1g} sd"]
        return "Bayesian regression", {
            "Priors": [f"{label} ~ {prior}" for label, prior in self.regression.priors.items()],
            "Draws": [f"{chains} × {draws:,} {source}", *checked, *discarded],
        }

    def _undetermined(self) -> list[str]:
        return checks.aliasing(self.regression)

    def _convergence_note(self) -> str:
        found = self.draws.diagnostics
        size = f"at least {np.fmin(found['ess_bulk'], found['ess_tail']).min():,.0f} effective draws"
        if self.draws.pareto_k is not None:
            return f"The approximation holds: Pareto k is {self.draws.pareto_k:.2f}, with {size}."
        if len(self.draws.values) == 1:
            return f"The chain mixed, with {size}. R-hat needs two chains or more."
        return f"The chains converged: R-hat is at most {found['r_hat'].max():.3f}, with {size}."


def _medians(draws: np.ndarray) -> np.ndarray:
    """Sorting a contiguous copy, which NumPy vectorises, is several times quicker than its `median`."""
    middle = [(len(draws) - 1) // 2, len(draws) // 2]
    blocks = np.split(draws.T, range(64, draws.shape[1], 64))
    return np.concatenate(on_threads(lambda block: np.sort(block.copy())[:, middle].mean(axis=1), blocks))


@one_blas_thread()
def _distance(point: np.ndarray, draws: np.ndarray) -> float:
    """The Mahalanobis distance of `point` from the mean of `draws`."""
    centre, scale = draws.mean(axis=0), np.maximum(np.ptp(draws, axis=0), 1e-300)
    root = np.linalg.qr((draws - centre) / scale, mode="r") / np.sqrt(len(draws))
    return float(np.linalg.norm(np.linalg.lstsq(root.T, (point - centre) / scale)[0]))
