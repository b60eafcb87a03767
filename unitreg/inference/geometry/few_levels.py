"""Scale the coefficients that rest on a few groups, such as an intercept, by their spread given the groups'.

The mean of five groups is as uncertain as their standard deviation makes it, and five groups say little of that. So the
two form a funnel, which this undoes.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from unitreg.compiler.formulas import Inputs, Outputs
from unitreg.families import Namespace
from unitreg.inference.geometry.log_posterior import level_precisions
from unitreg.regression import RandomEffects
from unitreg.terms.structure import Structure

_LOOSE = 0.05  # a standard deviation of the log of a direction's spread, below which it hardly varies


def variance(xp: Namespace, variable: Inputs, structure: Structure) -> Outputs:
    """What a term adds to a direction's variance: its covariance, summed with `weight`s."""
    factor = structure.factor_of(xp, variable)
    total = sum(
        variable(f"weight{i},{j}") * sum(a * b for a, b in zip(factor[i], factor[j], strict=False))
        for i, j in product(range(len(factor)), repeat=2)
    )
    return Outputs({"variance": total}, structure.parameters)


def rescale(xp: Namespace, variable: Inputs) -> Outputs:
    """The shift that multiplies a distance by the root of a variance."""
    spread = xp.sqrt(variable("variance"))
    return Outputs({"shift": variable("distance") * (spread - 1), "logp": xp.log(spread)}, ("distance", "variance"))


@dataclass(frozen=True)
class GroupMeans:
    """Each direction's distance from the mode is `functionals` @ (x − mode). At the mode's spreads its variance is 1,
    of which `floor` is owed to no term."""

    functionals: np.ndarray  # (directions, the coefficients)
    directions: np.ndarray  # the same shape; each raises its own distance by 1, and no other
    floor: np.ndarray
    weights: dict[RandomEffects, dict[str, np.ndarray]]


def find_group_means(
    looseness: dict[RandomEffects, float], x: np.ndarray, covariance: np.ndarray, free: np.ndarray
) -> GroupMeans | None:
    """Among the coefficients `free`, given the others. `covariance` has the coefficients' columns of the mode's, and
    `looseness` the posterior standard deviation of each term's log spread."""
    terms = [term for term, loose in looseness.items() if term.grouped and loose > _LOOSE]
    if not (terms and len(free)):
        return None
    count = covariance.shape[1]
    held = np.delete(np.arange(count), free)
    given = covariance[:, free] - covariance[:, held] @ np.linalg.solve(
        covariance[held][:, held], covariance[held][:, free]
    )
    sizes, axes = np.linalg.eigh(given[free])
    if not sizes[0] > 0:
        return None
    whitened, shares, loadings = given @ axes / np.sqrt(sizes), {}, {}
    for term in terms:
        by_level = whitened[term.coefficients].reshape(len(term.effects), len(term.levels), -1).swapaxes(0, 1)
        loadings[term] = level_precisions(term, x) @ by_level  # the weight of each effect in each direction's estimate
        shares[term] = np.einsum("lik,lim->km", by_level, loadings[term])
    variations, turn = np.linalg.eigh(sum(looseness[term] * share for term, share in shares.items()))
    turn = turn[:, variations > _LOOSE]
    if not turn.size:
        return None
    functionals, directions = np.zeros((2, turn.shape[1], count))
    functionals[:, free], directions[:, free] = (axes / np.sqrt(sizes) @ turn).T, (axes * np.sqrt(sizes) @ turn).T
    floor = 1 - sum(np.vecdot(turn.T, turn.T @ share) for share in shares.values())
    weights = {}
    for term, loading in loadings.items():
        sums = np.einsum("lik,ljk->ijk", loading @ turn, loading @ turn)
        weights[term] = {f"weight{i},{j}": sums[i, j] for i, j in np.ndindex(sums.shape[:2])}
    return GroupMeans(functionals, directions, np.maximum(floor, 1e-4), weights)
