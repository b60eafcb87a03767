"""What is wrong with a fit, in plain words."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import special

from unitreg.errors import some, wording
from unitreg.inference import Optimum
from unitreg.predictions.blocks import conditional_on, row_blocks
from unitreg.regression import Conditional, Regression

_BAND = 0.99


@dataclass(frozen=True)
class Calibration:
    """The `share` of `count` observations of the continuous part that lie below its fitted `tau`-quantile."""

    tau: float
    share: float
    count: float

    @property
    def fails(self) -> bool:
        """Whether the share is outside the binomial band, and also far enough off to matter."""
        if not abs(self.share - self.tau) > min(0.05, min(self.tau, 1 - self.tau) / 4):
            return False
        share, tau = (self.share, self.tau) if self.share > self.tau else (1 - self.share, 1 - self.tau)
        as_extreme = special.betainc(share * self.count, (1 - share) * self.count + 1, tau)
        return bool(as_extreme < (1 - _BAND) / 2)

    def describe(self, regression: Regression) -> str:
        which = "the rows between the bounds" if regression.likelihood.masses else "the rows"
        found = f"{100 * self.share:.3g}% of {which} lie below the fitted {self.tau:g}-quantile"
        if not self.fails:
            return f"{found}, which is in keeping with {100 * self.tau:.3g}%."
        return (
            f"{found}, where {100 * self.tau:.3g}% should, so the {regression.likelihood.family.name} family "
            "does not fit this quantile. Fit other families and rank them with "
            + wording("ur.compare", "'unitreg compare'")
            + ", or give the shape a sub-model."
        )


@np.errstate(all="ignore")
def calibration(regression: Regression, point: np.ndarray) -> Calibration:
    """For a family with `tau`. A censored row counts by its chance, under the fit, of lying below."""
    design, likelihood = regression.design, regression.likelihood
    assert likelihood.tau is not None
    lower, upper = likelihood.bounds
    totals = np.zeros(2)
    for block in row_blocks(len(design.y), 1):
        law, y = conditional_on(regression, point, design.blocks, block), design.y[block]
        inside, fitted = (y > lower) & (y < upper), law.location()
        counts = np.array([inside & (y <= fitted), inside], dtype=float)
        if design.censoring is not None:
            sides = design.censoring[block]
            for side, expected in _censored_counts(law, y, fitted).items():
                counts = np.where(sides == side, expected, counts)
        totals += counts.sum(axis=1) if design.weights is None else counts @ design.weights[block]
    return Calibration(likelihood.tau, float(totals[0] / totals[1]), float(totals[1]))


def _censored_counts(law: Conditional, y: np.ndarray, fitted: np.ndarray) -> dict[int, np.ndarray]:
    """The chances of (inside and below `fitted`, inside), given a value at most `y` (-1) or above it (1)."""

    def share(log_part: np.ndarray, log_whole: np.ndarray) -> np.ndarray:
        return np.where(log_part == -np.inf, 0.0, np.exp(np.minimum(log_part - log_whole, 0)))

    left, right = law.logcdf(y), law.logccdf(y)
    lower, upper = law.likelihood.bounds
    at_lower, at_upper = share(law.log_mass(lower), left), share(law.log_mass(upper), right)
    return {
        -1: np.array([share(law.logcdf(fitted), left) - at_lower, 1 - at_lower]),
        1: np.array([1 - share(law.logccdf(fitted), right), 1 - at_upper]),
    }


def aliasing(regression: Regression) -> list[str]:
    if not regression.aliased:
        return []
    return [
        f"The data cannot tell {some(regression.aliased)} from the terms before: the prior alone separates "
        "them. Remove the repeated or constant columns."
    ]


def boundaries(labels: list[str], optimum: Optimum) -> list[str]:
    """One sentence for each reason that entries, called `labels`, have no standard error."""
    by_reason = defaultdict(list)
    for index, reason in optimum.boundaries.items():
        by_reason[reason.rstrip(".")].append(labels[index])
    return [
        f"There is no standard error for {some(found)}, at a boundary: {reason}." for reason, found in by_reason.items()
    ]
