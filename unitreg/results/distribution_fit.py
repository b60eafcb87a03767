"""One sample's distribution, by maximum likelihood and in the textbook's parameters."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import special

from unitreg.errors import DataError, DataWarning, ModelError, require_choice, warn
from unitreg.families import LINKS, NUMPY, TEXTBOOK, Link
from unitreg.families.textbook import Textbook
from unitreg.inference import Optimum, maximise, profile_loglik
from unitreg.predictions.arguments import Numbers, checked_level
from unitreg.predictions.blocks import pointwise
from unitreg.regression import Regression, specify
from unitreg.results import ml_summary
from unitreg.results.ml_fit import PROFILE_LEVEL, PROFILE_POINTS, MLFit

_SEARCH = 2.0 ** np.arange(-2, 12)  # steps outwards in search of a sign change


def fit_distribution(values: Sequence[float] | np.ndarray | pd.Series, name: str) -> "DistributionFit":
    """Fit a distribution to one sample by maximum likelihood.

    Parameters
    ----------
    values
        The sample: a list, an array or a Series. Missing values are left out, with a warning.
    name
        ``"lep"``, ``"beta"``, ``"kumaraswamy"``, ``"johnson_sb"``, ``"unit_birnbaum_saunders"``, ``"wig"``,
        ``"inverse_gaussian"``, ``"lognormal"`` or ``"gamma"``.

    Returns
    -------
    DistributionFit
        An `MLFit` whose `summary` and `profile` are in the textbook's parameters, such as `alpha` and `beta`.
    """
    require_choice("distribution", name, TEXTBOOK)
    if isinstance(values, pd.DataFrame) or np.asarray(values, dtype=object).ndim != 1:
        raise DataError("values must be one column of numbers: a list, an array or a Series such as data['y'].")
    dtype = None if hasattr(values, "dtype") else object
    sample = values if isinstance(values, pd.Series) else pd.Series(np.asarray(values, dtype=dtype))
    column = sample.name if isinstance(sample.name, str) and sample.name.isidentifier() else "y"
    family = TEXTBOOK[name].family
    link = next(link for link in family.links if not LINKS[link].positive)
    regression = specify(f"`{column}` ~ 1", sample.to_frame(column), family.name, link=link, shapes=family.form)
    if regression.design.n_dropped:
        warn(f"{regression.design.n_dropped:,} of the values are missing and were left out.", DataWarning)
    fit = DistributionFit(regression, maximise(regression), name)
    fit.warn()
    return fit


@np.errstate(all="ignore")
def converted(form: Textbook, link: Link, values: np.ndarray) -> np.ndarray:
    """The textbook parameters of flat vectors, both along the last axis."""
    location, *shapes = np.moveaxis(values, -1, 0)
    return np.stack(form.convert(link.inverse(NUMPY, location).value, *np.exp(shapes)), axis=-1)


class DistributionFit(MLFit):
    """The result of `fit_distribution`: an `MLFit` of the distribution `name`, in its textbook parameters."""

    def __init__(self, regression: Regression, optimum: Optimum, name: str) -> None:
        super().__init__(regression, optimum)
        self.name, self.textbook = name, TEXTBOOK[name]

    @property
    def _state(self) -> tuple:
        return self.regression, self.optimum, self.name

    def _convert(self, values: np.ndarray) -> np.ndarray:
        return converted(self.textbook, self.regression.likelihood.link, values)

    def _entries(self, number: int) -> list[int]:
        """The entries of `point` that a textbook parameter depends on."""
        probe = np.full(len(self.point), 0.3)
        moved = self._convert(probe + np.eye(len(probe)))[:, number] / self._convert(probe)[number]
        return np.flatnonzero(np.abs(moved - 1) > 1e-9).tolist()

    def _along(self, number: int, index: int, linked: Numbers) -> np.ndarray:
        """A textbook parameter as the entry `index` takes the values `linked`."""
        chosen = np.arange(len(self.point)) == index
        return self._convert(np.where(chosen, np.asarray(linked)[..., None], self.point))[..., number]

    def _table(self, level: float, interval: str | None) -> pd.DataFrame:
        level = checked_level(level)
        ml_summary.checked_interval(interval)
        limits = np.array([self.optimum.limits.get(index, value) for index, value in enumerate(self.point)])
        estimates = self._convert(limits)
        errors = np.linalg.norm(ml_summary.slopes(self._convert, self.point, self.optimum.root), axis=0)
        rows, methods, irregular = {}, {}, ml_summary.irregular(self.regression, self.optimum)
        for number, label in enumerate(self.textbook.parameters):
            entries, estimate = self._entries(number), estimates[number]
            se = errors[number] if self.optimum.boundaries.keys().isdisjoint(entries) else math.nan
            half = special.ndtri((1 + level) / 2) * se
            # In a small sample the likelihood is far from symmetric in these parameters.
            skewed = len(self.regression.design.y) <= 1000 or not irregular.isdisjoint(entries)
            methods[label] = interval or ("profile" if skewed else "wald")
            profiled = methods[label] == "profile" and self.converged
            ends = self._interval(number, level) if profiled else (estimate - half, estimate + half)
            rows[label] = estimate, se, *ends
        return ml_summary.tabulate(rows, [False] * len(rows), level, methods)

    def _interval(self, number: int, level: float) -> np.ndarray:
        """A parameter's range over the region that a likelihood-ratio test at `level` keeps."""
        from scipy.optimize import minimize_scalar

        first, *others = self._entries(number)
        if not others:
            return np.sort(self._along(number, first, self._profile_interval(first, level)))
        floor = self.loglik - special.ndtri((1 + level) / 2) ** 2 / 2
        axes = np.linalg.qr(self.optimum.root.T, mode="r").T

        def on_contour(angle: float, sign: float) -> float:
            step = axes @ [math.cos(angle), math.sin(angle)]
            radius = _root(lambda r: self._loglik(self.point + r * step) - floor, 0.0, 8 * _SEARCH)
            return sign * self._convert(self.point + radius * step)[number]

        gradient = self._convert(self.point + 1e-4 * axes.T)[:, number] - self._convert(self.point)[number]
        uphill = math.atan2(gradient[1], gradient[0])
        lower, upper = (
            minimize_scalar(on_contour, bounds=(angle - 1.5, angle + 1.5), args=(sign,), options={"xatol": 1e-5}).fun
            for sign, angle in ((1.0, uphill + math.pi), (-1.0, uphill))
        )
        return np.array([lower, -upper])

    def _profile(self, label: str, points: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        require_choice("parameter to profile", label, self.textbook.parameters)
        number = self.textbook.parameters.index(label)
        first, *others = self._entries(number)
        if points is None and others:
            lower, upper = self._interval(number, PROFILE_LEVEL)
            points = np.linspace(lower, upper, PROFILE_POINTS)
        elif points is None:
            points = np.sort(self._along(number, first, self._profile_grid(first)))
        if others:
            found = np.array([self._best_with(number, value) for value in points])
        else:
            found = np.array([self._solve(number, first, value, self.point) for value in points])
        if np.isnan(found).any():
            raise ModelError(f"{label} cannot be {points[np.isnan(found)][0]:g}.")
        return points, found if others else profile_loglik(self.regression, self.optimum, first, found)

    @np.errstate(all="ignore")
    def _best_with(self, number: int, value: float) -> float:
        """The greatest log-likelihood at which a function of both `mu` and the shape is `value`, or NaN."""
        from scipy.optimize import minimize_scalar

        def at(shape: float) -> np.ndarray:
            return np.array([self._solve(number, 0, value, np.array([self.point[0], shape])), shape])

        shapes = self.point[1] + np.r_[0, np.outer(_SEARCH[:7], [1, -1]).ravel()]
        start = next((shape for shape in shapes if np.isfinite(at(shape)[0])), None)
        if start is None:
            return math.nan
        bracket = start, start + 0.1 * self.optimum.standard_errors[1]
        return -minimize_scalar(lambda shape: -self._loglik(at(shape)), bracket, options={"xtol": 1e-7}).fun

    def _solve(self, number: int, index: int, value: float, values: np.ndarray) -> float:
        """The entry `index` at which a parameter, monotone in it, is `value`; NaN if there is none."""
        chosen = np.arange(len(values)) == index

        def gap(entry: float) -> float:
            return self._convert(np.where(chosen, entry, values))[number] - value

        start = float(values[index])
        found = _root(gap, start, _SEARCH)
        return _root(gap, start, -_SEARCH) if math.isnan(found) else found

    def _loglik(self, values: np.ndarray) -> float:
        """Finite everywhere, for the searches."""
        return float(np.nan_to_num(pointwise(self.regression, values, slice(None)).sum(), nan=-1e100, neginf=-1e100))

    def _heading(self) -> tuple[str, dict[str, list[str]]]:
        return f"The {self.name} distribution, by maximum likelihood", {"Family": [self.name]}


def _root(function: Callable[[float], float], start: float, steps: np.ndarray) -> float:
    """The zero of `function` before the first of `start + steps` at which its sign has changed, or NaN."""
    from scipy.optimize import brentq

    sign = np.sign(function(start))
    for end in start + steps:
        value = function(end)
        if math.isfinite(value) and value != 0 and np.sign(value) != sign:
            return brentq(function, start, end, xtol=1e-12)
    return math.nan
