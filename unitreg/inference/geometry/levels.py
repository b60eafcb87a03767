"""What the data say of each group or smooth term, as a normal likelihood for each level's effects.

Terms are ordered from the fewest effects to the most. Each is conditioned on the coefficients and on the
terms before it, with those after it integrated out at the spreads of the mode. Any approximation here
changes the sampler's coordinates alone, never the posterior.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from unitreg.inference.optimise.mode import LogPosterior
from unitreg.inference.optimise.newton import Local
from unitreg.regression import Term


@dataclass(frozen=True)
class Evidence:
    """Level j's effects b have the likelihood exp(s'b − b' information[j] b / 2), where s = score + coupling @ x."""

    term: Term
    information: np.ndarray  # (levels, effects, effects)
    score: np.ndarray  # in the order of the term's coefficients
    coupling: Any  # sparse, (the term's coefficients, the whole flat vector)


def evidence_by_term(posterior: LogPosterior, mode: Local) -> list[Evidence]:
    if not posterior.layout.terms:
        return []
    from scipy import sparse

    precisions = posterior.precisions(mode.x)
    curvature = sparse.csr_array(mode.curvature - sparse.diags_array(precisions))
    earlier = np.ones(len(mode.x))
    found = []
    for term in sorted(posterior.layout.terms, key=lambda term: -len(term.levels) * len(term.effects)):
        where, count = term.coefficients, len(term.effects)
        earlier[where] = 0
        coupling = sparse.csr_array(curvature[where] * earlier)
        coupling.eliminate_zeros()
        # The entries of each level's own block, as (levels, effects, effects).
        positions = np.arange(where.stop - where.start).reshape(count, -1).T
        rows, columns = (a.ravel() for a in np.broadcast_arrays(positions[:, :, None], positions[:, None, :]))
        eigenvalues, vectors = np.linalg.eigh(curvature[where][:, where][rows, columns].reshape(-1, count, count))
        information = (vectors * np.maximum(eigenvalues, 0)[:, None, :]) @ vectors.mT
        total = information + precisions[where][positions][:, :, None] * np.eye(count)
        # At the mode the conditional mean, total⁻¹ score, must be the mode's own effects.
        score = np.matvec(total, mode.x[where][positions]).T.ravel() + coupling @ mode.x
        found.append(Evidence(term, information, score, -coupling))
        if len(found) < len(posterior.layout.terms):
            inverse = sparse.csr_array((np.linalg.inv(total).ravel(), (rows, columns)))
            curvature = sparse.csr_array(curvature - coupling.T @ inverse @ coupling)
    return found[::-1]
