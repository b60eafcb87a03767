"""A maximum of the likelihood."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from unitreg import inference
from unitreg.errors import ModelError, require_choice, require_count
from unitreg.inference.outcomes import Optimum
from unitreg.predictions.arguments import checked_numbers, require_room
from unitreg.predictions.observed import row_weights
from unitreg.predictions.uncertainty import DeltaMethod
from unitreg.regression import Regression
from unitreg.results import idata, ml_summary
from unitreg.results.fit import Fit
from unitreg.validation import checks

if TYPE_CHECKING:
    import xarray as xr

_SAMPLES = 4000
_REPLICATES = 1000
PROFILE_POINTS = 41
PROFILE_LEVEL = 0.995
_OPEN_REACH = 6.0  # how far a profile is drawn, on the link scale, on a side where its interval has no end


class MLFit(Fit):
    """The result of `Model.fit_mle`: a `Fit` at the `optimum` of the likelihood. The priors play no part."""

    def __init__(self, regression: Regression, optimum: Optimum) -> None:
        self.regression, self.optimum, self.problems = regression, optimum, optimum.problems
        self.point = optimum.values
        self._profile_intervals: dict[tuple[int, float], tuple[float, float]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.regression, self.optimum)

    @property
    def loglik(self) -> float:
        """The log-likelihood at the maximum, in the response's units."""
        return self.optimum.loglik

    @cached_property
    def samples(self) -> np.ndarray:  # type: ignore[override]
        root = self.optimum.root
        return self.point + np.random.default_rng(0).standard_normal((_SAMPLES, root.shape[1])) @ root.T

    @cached_property
    def uncertainty(self) -> DeltaMethod:  # type: ignore[override]
        design = self.regression.design
        count = float(row_weights(design).sum())
        return DeltaMethod.at(self.point, self.optimum.root, count, len(design.blocks["mu"].labels))

    @property
    def irregular(self) -> set[int]:
        """The entries whose Wald intervals cannot be trusted: those at a boundary, and weak shapes."""
        layout, shapes = self.regression.layout, self.regression.likelihood.family.shapes
        weak = {layout.fixed[s.name].start for s in shapes if s.weak and s.name in layout.constant_shapes}
        return weak | set(self.optimum.boundaries)

    def profile(self, label: str, points: Any = None) -> pd.Series:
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

    def profile_interval(self, index: int, level: float) -> tuple[float, float]:
        """The profile-likelihood interval of an entry of `point`, on the link scale."""
        if (index, level) not in self._profile_intervals:
            found = inference.profile_interval(self.regression, self.optimum, index, level)
            self._profile_intervals[index, level] = found
        return self._profile_intervals[index, level]

    def to_idata(self, per_row: bool = True, thin: int = 1) -> "xr.DataTree":
        """A new DataTree with `estimates` and, if `per_row`, responses simulated at them for ArviZ's checks.

        There is no posterior. The 1000 / `thin` simulated data sets are in `posterior_predictive`.
        """
        require_count("thin", thin, 1)
        design, groups = self.regression.design, self.own_groups()
        if per_row:
            count, values = idata.n_observations(design), np.tile(self.point, (1, _REPLICATES, 1))[:, ::thin]
            require_room(values.shape[1], count, "Pass thin=10 or more.")
            rows = idata.observations(design, count)
            groups["posterior_predictive"] = idata.predictive(self.regression, values, rows, np.random.default_rng(0))
            groups |= idata.data_groups(design, rows)
        return idata.tree(groups)

    def own_groups(self) -> dict[str, "xr.Dataset"]:
        table = self._table(0.95, "wald")[["estimate", "se"]].rename_axis("parameter")
        estimates = table.set_axis(table.index.astype(object)).to_xarray()
        return {"estimates": estimates} | idata.data_groups(self.regression.design)

    def simulation_values(self, draws: int, rng: np.random.Generator) -> np.ndarray:
        return self.point[None]

    def _profile(self, label: str, points: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        rows = {row.label: row for row in self.regression.layout.reported if row.index is not None}
        require_choice("parameter to profile", label, rows)
        index, logged = self._labels.index(label), rows[label].role == "shape"
        if points is None:
            linked = self._profile_grid(index)
            points = np.exp(linked) if logged else linked
        elif not (np.isfinite(points) & ((points > 0) | (not logged))).all():
            raise ModelError(f"points for {label} must be finite{' and positive' if logged else ''}.")
        linked = np.log(points) if logged else points
        return points, inference.profile_loglik(self.regression, self.optimum, index, linked)

    def _profile_grid(self, index: int) -> np.ndarray:
        lower, upper = self.profile_interval(index, PROFILE_LEVEL)
        centre = self.point[index]
        if index in self.optimum.limits:  # the estimate is far out, so start from where the likelihood moves
            row = next(row for row in self.regression.layout.reported if row.index == index)
            shape = {s.name: s for s in self.regression.likelihood.family.shapes}.get(row.predictor)
            ordinary = shape.centre + shape.in_response_units * np.log(self.regression.typical) if shape else 0.0
            centre = next((end for end in (lower, upper) if np.isfinite(end)), ordinary)
        first, last = np.nan_to_num([lower, upper], neginf=centre - _OPEN_REACH, posinf=centre + _OPEN_REACH)
        return np.linspace(first, last, PROFILE_POINTS)

    @property
    def _labels(self) -> list[str]:
        """The summary's label of each entry of `point`."""
        return [row.label for row in self.regression.layout.reported if row.index is not None]

    def _table(self, level: float, interval: str | None) -> pd.DataFrame:
        return ml_summary.summary(self, level, interval)

    def _heading(self) -> tuple[str, dict[str, list[str]]]:
        return "Maximum-likelihood regression", {"Priors": ["none: maximum likelihood ignores them"]}

    def _doubts(self) -> list[str]:
        return checks.boundaries(self._labels, self.optimum)

    def _success(self) -> str:
        return f"The search converged, at a log-likelihood of {self.loglik:.4f}."
