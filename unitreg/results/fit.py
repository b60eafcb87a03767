"""What Bayesian and maximum-likelihood fits have in common."""

import os
from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unitreg.errors import ConvergenceWarning, FitWarning, UnitregWarning, joined, message_of, some
from unitreg.inference import Draws, Optimum
from unitreg.parallel import Runner
from unitreg.predictions.arguments import NewRows, Numbers, require_room
from unitreg.predictions.effects import By, effects
from unitreg.predictions.predict import exceedance, predict
from unitreg.predictions.residuals import residuals
from unitreg.predictions.simulate import simulate
from unitreg.predictions.uncertainty import Uncertainty
from unitreg.regression import Regression
from unitreg.results import idata, saving
from unitreg.results.display import Page, Result, model_facts
from unitreg.validation import checks
from unitreg.validation.bootstrap import Bootstrap
from unitreg.validation.gof import gof
from unitreg.validation.kfold import Clusters, kfold
from unitreg.validation.loo import loo
from unitreg.validation.prediction_error import PredictionError, prediction_error

if TYPE_CHECKING:
    import xarray as xr
    from distributed import Client

    from unitreg.validation.elpd import LOO, KFold


class Fit(Result):
    """A fitted regression. `Model.fit` gives a `BayesFit`, and `Model.fit_mle` an `MLFit`.

    Attributes
    ----------
    regression
        The model and its rows.
    point : ndarray
        The parameters at the maximum of the likelihood, or at their posterior medians, on the link scale.
    samples : ndarray
        Draws by parameters: the posterior, chain by chain, or the normal approximation at the maximum.
    converged : bool
    problems : tuple of str
        Why the fit did not converge, in plain words.
    """

    point: np.ndarray
    samples: np.ndarray
    uncertainty: Uncertainty

    def __init__(self, regression: Regression, outcome: Draws | Optimum) -> None:
        self.regression, self.outcome, self.problems = regression, outcome, outcome.problems

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), self._state

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def share_below(self) -> float | None:
        """The share of the rows below the fitted quantile, which should be near `tau`; None without one."""
        return None if self._calibration is None else self._calibration.share

    def summary(self, level: float = 0.95, interval: str | None = None) -> pd.DataFrame:
        """The parameters, with their standard errors and intervals.

        Parameters
        ----------
        level
            The intervals' probability or confidence.
        interval
            For a Bayesian fit ``"eti"`` (equal tails, the default) or ``"hdi"`` (highest density). For
            maximum likelihood ``"wald"`` or ``"profile"``; the default is Wald's, but the profile's for a
            parameter at a boundary and for a shape that the data say little about. On all but small data,
            coefficients held by a link's positivity constraint are profiled only on request.

        Returns
        -------
        DataFrame
            ``estimate`` and ``se`` (the posterior median and scaled MAD, or the maximum and its standard
            error), ``lower`` and ``upper``; then ``ess_bulk``, ``ess_tail`` and ``r_hat``, or ``z`` and
            ``p_value``. ``attrs["notes"]`` holds what the printed fit says below the table.
        """
        table = self._table(level, interval)
        table.attrs["notes"] = self._notes(table)
        return table

    def predict(
        self,
        new: NewRows = None,
        kind: str | None = None,
        q: Numbers | None = None,
        level: float = 0.95,
        groups: str = "known",
    ) -> pd.DataFrame:
        """Predictions in the response's units, with intervals. Under inflation they are the whole mixture's.

        Parameters
        ----------
        new
            A table of covariates; by default the fitted rows. A row with a missing value gives NaN.
        kind
            ``"quantile"`` (the default for a quantile family, or if `q` is given), ``"mean"`` (the default
            otherwise), or ``"response"`` for the median and interval of a new observation.
        q
            The quantile's level, by default `tau` or 0.5. A list gives a (row, q) index.
        level
            The intervals' probability or confidence.
        groups
            ``"known"`` uses each fitted group's effect and draws an unseen group's afresh, ``"new"`` draws
            them all afresh, and ``"none"`` sets them to zero. ``"average"`` integrates them out, for the mean or
            quantile of the whole population. The estimate of a fresh group's mean is the mean over groups too.
            Only ``"known"`` needs the grouping columns.

        Returns
        -------
        DataFrame
            ``estimate`` (a posterior median, or the value at the maximum), ``lower`` and ``upper``.
        """
        return predict(self.regression, self.uncertainty, new, kind, q, level, groups)

    def exceedance(
        self, threshold: Numbers, new: NewRows = None, level: float = 0.95, groups: str = "known"
    ) -> pd.DataFrame:
        """The chance that a new observation lies above `threshold`, with an interval for that chance.

        A list of thresholds gives a (row, threshold) index. The other arguments are those of `predict`.
        """
        return exceedance(self.regression, self.uncertainty, threshold, new, level, groups)

    def effects(
        self,
        column: str,
        kind: str | None = None,
        q: Numbers | None = None,
        by: By = None,
        level: float = 0.95,
        groups: str = "average",
    ) -> pd.DataFrame:
        """How a prediction changes with one column, averaged over the fitted rows, in the response's units.

        Parameters
        ----------
        column
            A column of the table, wherever the formulas use it. A number gives its average slope. A factor,
            a boolean or a column of 0 and 1 gives each level's average difference from the first.
            A slope leaves out the jumps of terms such as ``I(x > 40)``.
        kind, q
            The ``"quantile"`` or the ``"mean"``, as in `predict`.
        by
            Average within groups: a column that the model uses, a Series on the table's index, or a list.
        level
            The intervals' probability or confidence.
        groups
            ``"average"`` integrates the group effects out, so that the result speaks of the population; a grouping
            that `by` names keeps its own. ``"known"`` uses the fitted groups' effects, and ``"none"`` zero.

        Returns
        -------
        DataFrame
            ``estimate``, ``lower`` and ``upper``.
        """
        return effects(self.regression, self.uncertainty, column, kind, q, by, level, groups)

    def simulate(
        self, new: NewRows = None, draws: int = 1000, seed: int | None = None, groups: str = "known"
    ) -> np.ndarray:
        """New responses, draws by rows, before any censoring.

        A Bayesian fit draws from the posterior predictive distribution, and a maximum-likelihood fit from the
        model at its estimate. `new` and `groups` are as in `predict`. The rows of a fresh group share its effect,
        and under ``"average"`` each row is a group of its own.
        """
        return simulate(self.regression, self.uncertainty, new, draws, seed, groups)

    def residuals(self, kind: str = "quantile", seed: int | None = 0) -> pd.Series:
        """Residuals at the point estimate: standard normal (``"quantile"``) or exponential (``"cox_snell"``).

        Those of censored rows and of point masses are drawn, with `seed`, from the range that the row allows.
        """
        return residuals(self.regression, self.point, kind, seed)

    def gof(
        self,
        bootstrap: int = 0,
        *,
        seed: int | None = None,
        progress: bool = True,
        client: "Client | None" = None,
        workers: int | None = None,
    ) -> pd.Series:
        """Measures of how well the model fits, at its maximum-likelihood estimate or posterior median.

        Parameters
        ----------
        bootstrap
            How many data sets to simulate and refit for p-values. Textbook p-values are not given, because they
            are too large once parameters are estimated.
        seed
            Makes the bootstrap reproducible, and places rows at a point mass or censored within their interval.
        progress, client, workers
            As in `loo`.

        Returns
        -------
        Series
            ``loglik``, ``aic``, ``aicc``, ``bic``, ``hqic``, ``ks``, ``anderson_darling`` and
            ``cramer_von_mises``; with a bootstrap also ``ks_p_value`` and so on, and the ``replicates`` used.
            The criteria are NaN under group effects or smooths, which have no fixed number of parameters.
        """
        runner = Runner(progress, client, workers)
        return gof(self.regression, self.outcome, self.point, Bootstrap(bootstrap, seed, runner))

    def loo(
        self,
        refit: bool = False,
        subsample: int | None = None,
        *,
        progress: bool = True,
        client: "Client | None" = None,
        workers: int | None = None,
    ) -> "LOO":
        """The expected log predictive density of a Bayesian fit, by Pareto-smoothed importance sampling.

        Parameters
        ----------
        refit
            Refit the model without each row whose Pareto k is too high, and use the exact value.
        subsample
            Evaluate only this many rows, the same ones for every model, and estimate the total from them.
            Up to as many again are evaluated because the fit leans on them. ``p`` is then NaN.
        progress
            Show a progress bar.
        client, workers
            A Dask client, or a number of local processes.

        Returns
        -------
        arviz_stats.utils.ELPDDataLOO
            With ``elpd``, ``se``, ``p``, and by row ``elpd_i`` and ``pareto_k``. Under weights one observation
            is left out at a time, and ``elpd_i`` is the sum over a row's observations. ``pareto_k`` is NaN
            where none was computed: for a refitted row, and for weights that are all but equal.
        """
        return loo(self.regression, self.outcome, refit, subsample, Runner(progress, client, workers))

    def kfold(
        self,
        k: int = 10,
        by: Clusters | None = None,
        *,
        seed: int | None = None,
        progress: bool = True,
        client: "Client | None" = None,
        workers: int | None = None,
    ) -> "KFold":
        """The expected log predictive density, from `k` refits that each hold out a part of the data.

        A maximum-likelihood fit is scored by its density at each refit's estimate.

        Parameters
        ----------
        k
            The number of folds. With fewer groups or observations than that, each is a fold.
        by
            Hold out whole groups: the name of a column that the model uses, a Series on the table's index, or a
            label for each row used. A held-out group's effects are integrated out, and the standard error treats
            groups as the units.
        seed
            Picks the folds. The default is fixed, so that all models get the same ones.
        progress, client, workers
            As in `loo`.

        Returns
        -------
        arviz_stats.utils.ELPDDataLOOKFold
            With ``elpd``, ``se``, ``p``, and by row ``elpd_i`` and ``folds``, the last fold that held it out.
        """
        return kfold(self.regression, self.outcome, k, by, seed, Runner(progress, client, workers))

    def prediction_error(
        self,
        *,
        refit: bool = False,
        subsample: int | None = None,
        progress: bool = True,
        client: "Client | None" = None,
        workers: int | None = None,
    ) -> PredictionError:
        """The mean squared error of predicting each observation from all the others.

        A row's prediction is the mean of its response. For a Bayesian fit that is the median of that mean over
        the leave-one-out posterior, found by importance sampling. A maximum-likelihood fit is refitted for each
        row. The arguments are those of `loo`.

        Returns
        -------
        PredictionError
            A float. Censored rows, and rows whose refit gives no prediction, are left out with a warning.
        """
        return prediction_error(self.regression, self.outcome, refit, subsample, Runner(progress, client, workers))

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The DataTree that ArviZ takes. Beyond 5,000 observations its per-row groups need `to_idata`."""
        return self.to_idata(per_row=idata.n_observations(self.regression.design) <= idata.AUTOMATIC_ROWS)

    @abstractmethod
    def to_idata(self, per_row: bool = True, thin: int = 1) -> "xr.DataTree":
        """A new DataTree of every `thin`-th draw, with the groups of draws by rows if `per_row`."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit and its rows to one netCDF file for `unitreg.load`, replacing any earlier file."""
        saving.save(saving.State(*self._state), self._saved_groups(), path)

    def concerns(self) -> list[UnitregWarning]:
        """The warnings that the fit calls for."""
        failed = ["The fit did not converge. " + joined(self.problems)] if self.problems else []
        misfits = self._undetermined()
        if self._calibration is not None and self._calibration.fails:
            misfits.append(self._calibration.describe(self.regression))
        return [*map(ConvergenceWarning, failed), *map(FitWarning, misfits)]

    @property
    def _state(self) -> tuple:
        """The constructor's arguments."""
        return self.regression, self.outcome

    @abstractmethod
    def _saved_groups(self) -> dict[str, "xr.Dataset"]:
        """The groups of `idata` that need no computing, and that a saved file holds for ArviZ."""

    def _row_groups(self, values: np.ndarray, seed: int) -> dict[str, "xr.Dataset"]:
        """The groups of `idata` that have a value for each observation at each of `values` (chain, draw, size)."""
        design = self.regression.design
        count = idata.n_observations(design)
        require_room(values[..., 0].size, count, "Pass thin=10 or more. Cross-validation needs none of these groups.")
        rows, groups = idata.observations(design, count), {}
        if isinstance(self.outcome, Draws):
            groups["log_likelihood"] = idata.log_likelihood(self.regression, values, rows)
        groups["posterior_predictive"] = idata.predictive(self.regression, values, rows, np.random.default_rng(seed))
        return groups | idata.data_groups(design, rows)

    @abstractmethod
    def _table(self, level: float, interval: str | None) -> pd.DataFrame: ...

    @abstractmethod
    def _heading(self) -> tuple[str, dict[str, list[str]]]:
        """The printed title, and the facts that follow the model's."""

    @abstractmethod
    def _undetermined(self) -> list[str]:
        """What the data leave undetermined."""

    @abstractmethod
    def _convergence_note(self) -> str: ...

    @cached_property
    def _calibration(self) -> checks.Calibration | None:
        return None if self.regression.likelihood.tau is None else checks.calibration(self.regression, self.point)

    def _notes(self, table: pd.DataFrame) -> list[str]:
        methods, likelihood = table.attrs["interval"], self.regression.likelihood
        notes = [_describe_intervals(table.attrs["level"], methods)]
        if likelihood.masses:
            notes.append(
                "mu and its coefficients describe the continuous part alone; predictions are of the whole mixture."
            )
        if likelihood.masses and not likelihood.ordered:
            rows = " and ".join(f"{mass}_*" for mass in likelihood.masses)
            notes[-1] += f" The rows {rows} are log odds of a point mass against that part."
        notes += [f"{name} is taken at the median response." for name in likelihood.family.derived if name in methods]
        if self.converged:
            notes.append(self._convergence_note())
        if self._calibration is not None and not self._calibration.fails:
            notes.append(self._calibration.describe(self.regression))
        return notes + ["Warning: " + message_of(concern) for concern in self.concerns()]

    def _page(self) -> Page:
        table, (title, facts) = self.summary(), self._heading()
        return Page(title, model_facts(self.regression) | facts, table, table.attrs["notes"])


def _describe_intervals(level: float, methods: dict[str, str]) -> str:
    names = {"eti": "equal-tailed", "hdi": "highest-density", "wald": "Wald", "profile": "profile-likelihood"}
    used = set(methods.values())
    if len(used) == 1:
        return f"Intervals: {100 * level:g}% {names[used.pop()]}."
    profiled = [label for label, method in methods.items() if method == "profile"]
    return f"Intervals: {100 * level:g}% Wald, but profile-likelihood for {some(profiled)}."
