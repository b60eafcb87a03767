"""Coordinates for a random term's effects, from a normal approximation to each level's likelihood.

Terms are ordered from the fewest effects to the most. Each is conditioned on the coefficients and on the
terms before it, with those after it integrated out at the spreads of the mode. That couples its levels, so
they are rotated to the eigenvectors of their information, which leaves an exchangeable prior as it is. Any
approximation here changes the sampler's coordinates alone, never the posterior.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from unitreg.compiler.formulas import Inputs, Outputs
from unitreg.families import Namespace
from unitreg.families.namespace import Array
from unitreg.inference.geometry.mode import LogPosterior
from unitreg.inference.optimise.newton import Expansion
from unitreg.regression import RandomEffects
from unitreg.terms.structure import Factor, Structure, coloured, log_determinant, standardised

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_ROTATED = 1500  # levels; a rotation costs their square in each gradient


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
    span = range(structure.n_effects)
    counts = {"log_sd": structure.n_sds, "logit": len(structure.pairs), "z": len(span), "score": len(span)}
    names = {kind: [f"{kind}{i}" for i in range(count)] for kind, count in counts.items()}
    log_sds, logits, z, score = ([variable(name) for name in own] for own in names.values())
    factor = structure.factor(xp, log_sds, logits, variable)
    information = [[variable(f"information{min(i, j)},{max(i, j)}") for j in span] for i in span]
    conditional = ConditionalEffects(xp, factor, information, score)
    u = conditional.standard(z)
    results = {f"effect{i}": effect for i, effect in enumerate(coloured(factor, u))}
    results["logp"] = conditional.log_jacobian - 0.5 * sum(each * each for each in u)
    return Outputs(results, tuple(name for own in names.values() for name in own))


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


def effect_likelihoods(posterior: LogPosterior, mode: Expansion) -> list[EffectLikelihood]:
    if not posterior.layout.terms:
        return []
    from scipy import sparse

    precisions = posterior.precisions(mode.x)
    curvature = sparse.csr_array(mode.curvature - sparse.diags_array(precisions))
    earlier = np.ones(len(mode.x))
    found: list[EffectLikelihood] = []
    for term in sorted(posterior.layout.terms, key=lambda term: -len(term.levels) * len(term.effects)):
        where, count = term.coefficients, len(term.effects)
        earlier[where] = 0
        coupling = sparse.csr_array(curvature[where] * earlier)
        coupling.eliminate_zeros()
        own, rotation, levels = curvature[where][:, where], None, len(term.levels)
        turn = sparse.eye_array(count * levels, format="csr")
        if found and levels <= _MOST_ROTATED and not term.structure.constants:
            rotation = np.linalg.eigh(own[:levels, :levels].toarray()).eigenvectors
            turn = np.kron(np.eye(count), rotation)
        own = turn.T @ (own @ turn)
        # The entries of each level's own block, as (levels, effects, effects).
        positions = np.arange(count * levels).reshape(count, -1).T
        rows, columns = (a.ravel() for a in np.broadcast_arrays(positions[:, :, None], positions[:, None, :]))
        eigenvalues, vectors = np.linalg.eigh(own[rows, columns].reshape(-1, count, count))
        information = (vectors * np.maximum(eigenvalues, 0)[:, None, :]) @ vectors.mT
        total = information + precisions[where][positions][:, :, None] * np.eye(count)
        # At the mode the conditional mean, total⁻¹ score, must be the mode's own effects.
        score = turn @ np.matvec(total, (mode.x[where] @ turn)[positions]).T.ravel() + coupling @ mode.x
        found.append(EffectLikelihood(term, information, score, -coupling, rotation))
        if len(found) < len(posterior.layout.terms):
            inverse, turned = sparse.csr_array((np.linalg.inv(total).ravel(), (rows, columns))), turn.T @ coupling
            turned = sparse.csr_array(turned)
            curvature = sparse.csr_array(curvature - turned.T @ inverse @ turned)
    return found[::-1]
