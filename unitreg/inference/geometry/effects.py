"""Coordinates for a random term's effects, from a normal approximation to each level's likelihood.

Terms are ordered from the fewest effects to the most. Each is conditioned on the coefficients and on the
terms before it, with those after it integrated out at the spreads of the mode. That couples its levels, so
they are rotated to the eigenvectors of their information, which leaves an exchangeable prior as it is. Any
approximation here changes the sampler's coordinates alone, never the posterior.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np

from unitreg.compiler.formulas import Inputs, Outputs
from unitreg.families import Namespace
from unitreg.families.namespace import Array
from unitreg.inference.geometry.log_posterior import LogPosterior, level_entries, level_precisions, semidefinite
from unitreg.inference.optimise.newton import Expansion
from unitreg.regression import RandomEffects
from unitreg.terms.structure import Factor, Structure, coloured, log_determinant, standardised

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_ROTATED = 1500  # levels; a rotation costs their square in each gradient
_DENSE = 0.02  # the share of entries from which a dense product is the quicker


class ConditionalEffects:
    """A level's effects b, from coordinates z that are near standard normal at any covariance.

    With the likelihood taken as exp(score'b - b'Ib/2), and b = Su for the covariance's `factor` S, the
    posterior of u is normal with precision 1 + S'IS = CC'. So u = C^-T (C^-1 S'score + z). This is the
    non-centred form where the data say little and the centred one where they say much.
    """

    def __init__(
        self, xp: Namespace, factor: Factor, information: Sequence[Sequence[Array]], score: Sequence[Array]
    ) -> None:
        span = self._span = range(len(factor))
        weighted = [[sum(information[i][m] * factor[m][j] for m in span[j:]) for j in span] for i in span]
        root: Factor = [[] for _ in span]
        for i in span:
            for j in span[: i + 1]:
                rest = sum(factor[m][i] * weighted[m][j] for m in span[i:])
                rest = rest - sum(root[i][m] * root[j][m] for m in span[:j])
                root[i].append(xp.sqrt(1 + rest) if i == j else rest / root[j][j])
        self._root, self.log_jacobian = root, -log_determinant(xp, root)
        self._centre = standardised(root, [sum(factor[m][i] * score[m] for m in span[i:]) for i in span])

    @property
    def log_evidence(self) -> Array:
        """The likelihood, integrated over the prior."""
        return self.log_jacobian + 0.5 * sum(each * each for each in self._centre)

    def standard(self, z: Sequence[Array]) -> list[Array]:
        """u, which is standard normal under the prior."""
        root, u = self._root, dict[int, Array]()
        for i in reversed(self._span):
            u[i] = (self._centre[i] + z[i] - sum(root[m][i] * u[m] for m in u)) / root[i][i]
        return [u[i] for i in self._span]

    def coordinates(self, u: Sequence[Array]) -> list[Array]:
        return [sum(self._root[m][i] * u[m] for m in self._span[i:]) - self._centre[i] for i in self._span]


def effects(xp: Namespace, variable: Inputs, structure: Structure) -> Outputs:
    """One level's effects, with their prior density."""
    z, scores = ([f"{kind}{i}" for i in range(structure.n_effects)] for kind in ("z", "score"))
    factor, conditional = _conditional(xp, variable, structure)
    u = conditional.standard([*map(variable, z)])
    results = {f"effect{i}": effect for i, effect in enumerate(coloured(factor, u))}
    results["logp"] = conditional.log_jacobian - 0.5 * sum(each * each for each in u)
    return Outputs(results, (*structure.parameters, *z, *scores))


def marginal(xp: Namespace, variable: Inputs, structure: Structure) -> Outputs:
    """One level's likelihood of the spreads."""
    return Outputs({"logp": _conditional(xp, variable, structure)[1].log_evidence}, structure.parameters)


def _conditional(xp: Namespace, variable: Inputs, structure: Structure) -> tuple[Factor, ConditionalEffects]:
    span, factor = range(structure.n_effects), structure.factor_of(xp, variable)
    information = [[variable(f"information{min(i, j)},{max(i, j)}") for j in span] for i in span]
    return factor, ConditionalEffects(xp, factor, information, [variable(f"score{i}") for i in span])


@dataclass(frozen=True)
class EffectLikelihood:
    """Level j's effects b have the likelihood exp(s'b − b' information[j] b / 2), where s = score + coupling @ x.

    With a `rotation`, that holds of its columns in place of the levels, for b @ rotation and s @ rotation.
    """

    term: RandomEffects
    information: np.ndarray  # (levels, effects, effects)
    score: np.ndarray  # in the order of the term's coefficients
    coupling: "csr_array"  # (the term's coefficients, the whole flat vector)
    rotation: np.ndarray | None

    @property
    def data(self) -> dict[str, np.ndarray]:
        """The fixed inputs of the formulas above."""
        pairs = combinations_with_replacement(range(len(self.term.effects)), 2)
        return {f"information{i},{j}": self.information[:, i, j] for i, j in pairs} | {**self.term.structure.constants}

    def scores(self, x: np.ndarray) -> np.ndarray:
        """s at the point `x`, rotated: (effects, levels)."""
        return _rotated(self.score + self.coupling @ x, self.rotation).reshape(len(self.term.effects), -1)


def effect_likelihoods(posterior: LogPosterior, mode: Expansion) -> list[EffectLikelihood]:
    if not posterior.layout.terms:
        return []
    from scipy import sparse

    curvature = sparse.csr_array(mode.curvature - posterior.prior_curvature(mode.x, np.zeros((0, 0))))
    earlier = np.ones(len(mode.x))
    found: list[EffectLikelihood] = []
    for term in sorted(posterior.layout.terms, key=lambda term: -len(term.levels) * len(term.effects)):
        where, count, levels = term.coefficients, len(term.effects), len(term.levels)
        earlier[where] = 0
        coupling = sparse.csr_array(curvature[where] * earlier)
        coupling.eliminate_zeros()
        own, rotation, entries = curvature[where][:, where], None, level_entries(term)
        if own.nnz > len(entries[0]) and levels <= _MOST_ROTATED and not term.structure.constants:
            own = own.toarray()
            rotation = np.linalg.eigh(own[:levels, :levels]).eigenvectors
            own = _rotated(_rotated(own, rotation).T, rotation)
        information = semidefinite(own[entries].reshape(-1, count, count))
        total = information + level_precisions(term, mode.x)
        # At the mode the conditional mean, total⁻¹ score, must be the mode's own effects.
        score = np.matvec(total, _rotated(mode.x[where], rotation).reshape(count, -1).T).T.ravel()
        score = _rotated(score, None if rotation is None else rotation.T) + coupling @ mode.x
        found.append(EffectLikelihood(term, information, score, -coupling, rotation))
        if len(found) < len(posterior.layout.terms):
            inverse = sparse.csr_array((np.linalg.inv(total).ravel(), entries))
            used = np.unique(coupling.indices)
            turned = coupling[:, used]
            if rotation is not None or turned.nnz > _DENSE * math.prod(turned.shape):
                turned = _rotated(turned.toarray().T, rotation).T
            lost = sparse.coo_array(turned.T @ (inverse @ turned))
            curvature -= sparse.csr_array((lost.data, (used[lost.row], used[lost.col])), shape=curvature.shape)
    return found[::-1]


def _rotated(values: np.ndarray, rotation: np.ndarray | None) -> np.ndarray:
    """Along the last axis, which holds a term's coefficients."""
    return values if rotation is None else (values.reshape(-1, len(rotation)) @ rotation).reshape(values.shape)
