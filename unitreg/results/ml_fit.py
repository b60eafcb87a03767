"""A maximum of the likelihood."""

from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unitreg.errors import ModelError, require_choice, require_count
from unitreg.families import NUMPY
from unitreg.families.domains import Real
from unitreg.inference import Optimum, profile_interval, profile_loglik
from unitreg.predictions.arguments import Numbers, checked_numbers
from unitreg.predictions.uncertainty import DeltaMethod
from unitreg.regression import Regression
from unitreg.results import idata, ml_summary
from unitreg.results.fit import Fit
from unitreg.validation import checks

if TYPE_CHECKING:
    import xarray as xr

_REPLICATES = 1000
PROFILE_POINTS = 41
PROFILE_LEVEL = 0.995
_OPEN_REACH = 6.0  # how far a profile is drawn, on the link scale, on a side where its interval has no end


class MLFit(Fit):
    """The result of `Model.fit_mle`: a `Fit` at the `optimum` of the likelihood. The priors play no part."""

    uncertainty: DeltaMethod

    def __init__(self, regression: Regression, optimum: Optimum) -> None:
        super().__init__(regression, optimum)
        self.optimum, self.point = optimum, optimum.values
        self.uncertainty = DeltaMethod.at(regression.design, optimum)
        self._profile_interval = cache(partial(profile_interval, regression, optimum))

    @property
    def loglik(self) -> float:
        """The log-likelihood at the maximum, in the response's units."""
        return self.optimum.loglik

    @cached_property
    def samples(self) -> np.ndarray:  # type: ignore[override]
        return self.uncertainty.normal_draws()

    def profile(self, label: str, points: Numbers | None = None) -> pd.Series:
        """The profile log-likelihood of one parameter: the most that the others can reach with it held fixed.

        Parameters
        ----------
        label
            A row of `summary`.
        points
            The values to hold it at, on the summary's scale. By default they span its 99.5% interval.

        Returns
        -------
        Series
            Log-likelihoods, indexed by `points`.
        """
        if not self.converged:
            raise ModelError("The fit did not converge, so it has no profile likelihood.")
        values, logliks = self._profile(label, None if points is None else checked_numbers("points", points).ravel())
        return pd.Series(logliks, pd.Index(values, name=label), name="loglik")

    def to_idata(self, per_row: bool = True, thin: int = 1) -> "xr.DataTree":
        """A new DataTree with `estimates` and, if `per_row`, responses simulated at them for ArviZ's checks.

        There is no posterior. The 1000 / `thin` simulated data sets are in `posterior_predictive`.
        """
        values = np.tile(self.point, (1, _REPLICATES, 1))[:, :: require_count("thin", thin, 1)]
        return idata.tree(self._saved_groups() | (self._row_groups(values, 0) if per_row else {}))

    def _saved_groups(self) -> dict[str, "xr.Dataset"]:
        table = self._table(0.95, "wald")[["estimate", "se"]].rename_axis("parameter")
        estimates = table.set_axis(table.index.astype(object)).to_xarray()
        return {"estimates": estimates} | idata.data_groups(self.regression.design)

    def _profile(self, label: str, points: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        rows = {row.label: row for row in self.regression.layout.reported if row.index is not None}
        require_choice("parameter to profile", label, rows)
        index, domain = self._labels.index(label), rows[label].domain
        if points is None:
            linked = self._profile_grid(index)
            points = rows[label].natural(linked)
        elif ((points > domain.lower) & (points < domain.upper)).all():
            linked = domain.linked(NUMPY, points)
        else:
            raise ModelError(f"points for {label} must be finite{'' if domain is Real else f' and {domain.words}'}.")
        return points, profile_loglik(self.regression, self.optimum, index, linked)

    def _profile_grid(self, index: int) -> np.ndarray:
        lower, upper = self._profile_interval(index, PROFILE_LEVEL)
        centre = self.point[index]
        if index in self.optimum.limits:  # the estimate is far out, so start from where the likelihood moves
            row = next(row for row in self.regression.layout.reported if row.index == index)
            shape = self.regression.likelihood.auxiliary.get(row.predictor)
            ordinary = shape.ordinary(self.regression.typical) if shape else 0.0
            centre = next((end for end in (lower, upper) if np.isfinite(end)), ordinary)
        first, last = np.nan_to_num([lower, upper], neginf=centre - _OPEN_REACH, posinf=centre + _OPEN_REACH)
        return np.linspace(first, last, PROFILE_POINTS)

    @property
    def _labels(self) -> list[str]:
        """The summary's label of each entry of `point`."""
        return [row.label for row in self.regression.layout.reported if row.index is not None]

    def _table(self, level: float, interval: str | None) -> pd.DataFrame:
        return ml_summary.summary(self.regression, self.optimum, level, interval, self._profile_interval)

    def _heading(self) -> tuple[str, dict[str, list[str]]]:
        return "Maximum-likelihood regression", {"Priors": ["none: maximum likelihood ignores them"]}

    def _undetermined(self) -> list[str]:
        return checks.boundaries(self._labels, self.optimum)

    def _convergence_note(self) -> str:
        return f"The search converged, at a log-likelihood of {self.loglik:.4f}."
