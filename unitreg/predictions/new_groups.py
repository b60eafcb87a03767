"""Integrals over the effects of groups that the fit has not seen.

Given a draw, a row's predictors are independent and normal. Where groups are far apart and tight within, or in a
far tail, the integrand fills a small part of that normal, so the nodes for `mu` are moved there. They form a
lattice with a random shift for each draw: the rule is unbiased for any integrand, steps included, and the errors
of the draws cancel. A row's nodes are doubled until the two halves of its rule agree.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from unitreg.predictions.blocks import log_sum_exp, row_blocks
from unitreg.predictions.interpolation import Predictors
from unitreg.regression import Conditional, Likelihood, Regression
from unitreg.terms.blocks import Block

type LogIntegrand = Callable[[Conditional, np.ndarray], np.ndarray]
"""The log of a density or probability under a law, whose last axis holds the rows at the given positions."""

_FEWEST_NODES = 4
_MOST_NODES = 2**21  # of a row, over all the draws, whose errors cancel
_GENERATOR = 17797  # of a Korobov lattice that is even at each power of two
_MEAN_ERROR = 4e-3  # relative, of a rule with half the nodes
_DRAW_ERROR = 2e-2
_PILOT_DRAWS, _PILOT_NODES, _PILOT_ROUNDS = 16, 33, 12
_REACH = 40.0  # standard deviations, beyond which the normal density underflows
_NEGLIGIBLE = 12.0  # on the log scale


@dataclass(frozen=True)
class Marginal:
    """Rows' predictors at each draw: `means` (draws, rows or 1), and `sds` for those that have new groups."""

    likelihood: Likelihood
    means: Predictors
    sds: Predictors

    @classmethod
    def of(cls, regression: Regression, blocks: Mapping[str, Block], values: np.ndarray) -> "Marginal":
        layout = regression.layout
        return cls(regression.likelihood, layout.predictors(blocks, values, "seen"), layout.new_sds(blocks, values))

    @property
    def rows(self) -> np.ndarray:
        """The positions of the rows that a new group's effect reaches."""
        return np.flatnonzero(np.any([sd.any(axis=0) for sd in self.sds.values()], axis=0))

    def log_draws(self, integrand: LogIntegrand, rows: np.ndarray, each: bool = False) -> np.ndarray:
        """The log integrals (draws, `rows`), accurate on average over the draws, or one by one if `each`."""
        n_draws = len(self.means["mu"])
        result = np.empty((n_draws, len(rows)))
        for block in row_blocks(len(rows), n_draws):
            result[:, block] = self._integrate(integrand, rows[block], each)
        return result

    def log_tail(self, y: np.ndarray, rows: np.ndarray, above: np.ndarray) -> np.ndarray:
        """For each of `rows`, log P(Y > y) where `above` and log P(Y <= y) elsewhere, over all the draws.

        Predictors outside the link's range are left out.
        """
        result = np.empty(len(rows))
        for tail, chosen in ((Conditional.logccdf, above), (Conditional.logcdf, ~above)):
            means, sds = columns(self.means, rows[chosen]), columns(self.sds, rows[chosen])
            part, at = Marginal(self.likelihood, means, sds), y[chosen]
            found = part.log_draws(lambda law, some: tail(law, at[some]), np.arange(len(at)))  # noqa: B023
            defined = len(found)
            if self.likelihood.link.positive:
                with np.errstate(divide="ignore"):
                    defined = special.ndtr(means["mu"] / sds.get("mu", 0.0)).sum(axis=0)
            result[chosen] = log_sum_exp(found) - np.log(np.maximum(defined, 1e-300))
        return np.minimum(result, 0.0)

    @np.errstate(all="ignore")
    def _integrate(self, integrand: LogIntegrand, rows: np.ndarray, each: bool) -> np.ndarray:
        means, sds = columns(self.means, rows), columns(self.sds, rows)
        # The same shifts for every row and call, so that a row's result depends on that row alone.
        rng = np.random.default_rng(0)
        shifts = rng.random((len(means["mu"]), len(means)))
        centre, scale = np.zeros((1, len(rows))), np.ones((1, len(rows)))
        if "mu" in sds:
            precision, pull, middle = self._pilot(integrand, rows)
            scale = 1 / np.sqrt(1 + precision * sds["mu"] ** 2)
            centre = sds["mu"] * (pull - precision * (means["mu"] - middle)) * scale**2

        def rule(points: np.ndarray, some: np.ndarray) -> np.ndarray:
            own_means, own_sds, moved = columns(means, some), columns(sds, some), (centre[:, some], scale[:, some])
            found = []
            for block in row_blocks(len(points), len(shifts) * len(some)):
                eta, log_weights = self._nodes(own_means, own_sds, points[block], shifts, *moved)
                found.append(log_sum_exp(self._evaluate(integrand, eta, rows[some]) + log_weights))
            return log_sum_exp(np.array(found)) - math.log(len(points))

        count, pending = _FEWEST_NODES, np.arange(len(rows))
        result = rule(np.arange(count) / count, pending)
        while len(pending) and count < max(_MOST_NODES // len(shifts), 256):
            # Two halves of one lattice share the errors that mix its axes, and would agree in spite of them.
            shifts[:, 1:] = rng.random(shifts[:, 1:].shape)
            old, new = result[:, pending], rule((np.arange(count) + 0.5) / count, pending)
            result[:, pending] = both = np.logaddexp(old, new) - math.log(2)
            errors = np.nan_to_num(np.tanh((new - old) / 2))  # each half's, relative to the whole
            if each:  # leaving a row out weighs each draw by the inverse of its integral
                rough = (np.exp(-both - log_sum_exp(-both)) * errors**2).sum(axis=0) > _DRAW_ERROR**2
            else:
                rough = np.linalg.norm(np.exp(both - log_sum_exp(both)) * errors, axis=0) > _MEAN_ERROR
            count, pending = 2 * count, pending[rough]
        return result

    def _nodes(
        self,
        means: Predictors,
        sds: Predictors,
        points: np.ndarray,
        shifts: np.ndarray,
        centre: np.ndarray | float = 0.0,
        scale: np.ndarray | float = 1.0,
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The predictors at lattice `points`, and the log weights: (points, draws, rows)."""
        eta, log_weights = dict(means), np.zeros((len(points), 1, 1))
        for axis, name in enumerate(self.likelihood.predictors):
            if name in sds:
                u = (points[:, None, None] * pow(_GENERATOR, axis, _MOST_NODES) + shifts[:, axis, None]) % 1
                # Tails far heavier than the normal's forgive a poor centre or scale.
                t = special.logit(u) / 3
                z, slope = 2.1 * np.sinh(t), 0.7 * np.cosh(t) / (u * (1 - u) * math.sqrt(2 * math.pi))
                if name == "mu":
                    z = centre + scale * z
                    log_weight = np.log(slope) + np.log(scale) - z**2 / 2
                else:
                    log_weight = np.log(slope) - z**2 / 2
                eta[name] = means[name] + sds[name] * z
                log_weights = log_weights + np.where(sds[name] > 0, log_weight, 0.0)
        return eta, log_weights

    def _evaluate(self, integrand: LogIntegrand, eta: Predictors, rows: np.ndarray) -> np.ndarray:
        found = integrand(Conditional(self.likelihood, eta), rows)
        return np.where(found < np.inf, found, -np.inf)  # what has no density, or overflows far out, counts as zero

    def _pilot(self, integrand: LogIntegrand, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's integrand along `mu` as exp(pull d - precision d² / 2), where d is the distance from `middle`.

        It matches the moments under the widest of the draws' normals, found on a grid that closes in on the mass.
        """
        means, sds = columns(self.means, rows), columns(self.sds, rows)
        middle, widest = means["mu"].mean(axis=0), np.maximum(sds["mu"].max(axis=0), 1e-100)
        few = np.linspace(0, len(means["mu"]) - 1, _PILOT_DRAWS).astype(int)
        others, log_weights = self._nodes(
            {name: value[few] for name, value in means.items()},
            {name: value[few] for name, value in sds.items() if name != "mu"},
            np.zeros(1),
            np.repeat((np.arange(_PILOT_DRAWS)[:, None] + 0.5) / _PILOT_DRAWS, len(means), axis=1),
        )
        ends, each = np.outer([-_REACH, _REACH], np.ones(len(rows))), np.arange(len(rows))
        for _ in range(_PILOT_ROUNDS):
            z = np.linspace(ends[0], ends[1], _PILOT_NODES)
            found = self._evaluate(integrand, others | {"mu": (middle + widest * z)[:, None]}, rows) + log_weights
            heights = log_sum_exp(found.swapaxes(0, 1)) - z**2 / 2
            matters = heights >= heights.max(axis=0) - _NEGLIGIBLE
            first, last = matters.argmax(axis=0), _PILOT_NODES - 1 - matters[::-1].argmax(axis=0)
            coarse = last - first < _PILOT_NODES // 3
            if not coarse.any():
                break
            ends = np.where(coarse, z[np.clip([first - 1, last + 1], 0, _PILOT_NODES - 1), each], ends)
        shares = np.exp(heights - log_sum_exp(heights))
        mean = (shares * z).sum(axis=0)
        variance = np.minimum((shares * (z - mean) ** 2).sum(axis=0) + (z[1] - z[0]) ** 2 / 12, 1)
        return np.nan_to_num((1 / variance - 1) / widest**2), np.nan_to_num(mean / variance / widest), middle


def columns(eta: Predictors, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Some rows of predictors (draws, rows or 1)."""
    return {name: value[:, rows] if value.shape[1] > 1 else value for name, value in eta.items()}


def in_new_group(blocks: Mapping[str, Block], rows: slice | np.ndarray) -> np.ndarray:
    """Which of `rows` have a level that the fit has not seen."""
    result = np.zeros(len(blocks["mu"].X[rows, :0]), dtype=bool)
    for block in blocks.values():
        for term in block.groups:
            result |= term.codes[rows] >= len(term.levels)
    return result
