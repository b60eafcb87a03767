"""Damped Newton ascent, of one objective or of a batch of independent ones at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from unitreg.terms.matrices import WIDE

if TYPE_CHECKING:
    from scipy.sparse import csc_array

type DenseOrSparse = np.ndarray | csc_array

_LONGEST_STEP = 4.0  # in standardised coefficients, unless they are already larger
_BACKTRACKS = 30
_NEGLIGIBLE = 1e-5  # a partial correlation
_MOST_FACTORISED = 1500  # beyond it, the factors of crossed groups fill in and take cubic time


class Expansion(NamedTuple):
    """An objective to second order at a point. The curvature is minus the Hessian, dense or sparse."""

    x: np.ndarray
    value: np.ndarray
    gradient: np.ndarray
    curvature: DenseOrSparse


@dataclass(frozen=True)
class NewtonResult:
    """Where an ascent ended, and the Newton step that it would have taken next."""

    at: Expansion
    step: np.ndarray
    converged: np.ndarray


@np.errstate(all="ignore")
def newton(
    objective: Callable[[np.ndarray], Expansion],
    start: np.ndarray,
    *,
    tolerance: float,
    basis: DenseOrSparse | None = None,
    limited: slice = slice(None),
    iterations: int = 200,
) -> NewtonResult:
    """Ascend until a full step promises under `tolerance` / 2, moving only in the span of `basis`'s columns.

    `limited` picks the entries, of order 1, that set the limit on a step's length.
    """
    here = objective(start)
    stuck, stretch = ~_usable(here), np.ones(start.shape[:-1])
    for remaining in reversed(range(iterations + 1)):
        if basis is None:
            step = solve(here.curvature, here.gradient)
        else:
            step = solve(basis.T @ here.curvature @ basis, here.gradient @ basis) @ basis.T
        promise = np.vecdot(step, here.gradient)
        active = ~stuck & (promise > tolerance)
        if not (active.any() and remaining):
            break
        reach = np.maximum(_LONGEST_STEP, np.abs(here.x[..., limited]).max(axis=-1) / 2)
        length = np.where(active, np.minimum(stretch, reach / np.abs(step[..., limited]).max(axis=-1)), 0)
        rounding = 1e-14 * (np.abs(here.value) + 100)
        for attempt in range(_BACKTRACKS + 1):
            trial = objective(here.x + np.where(length[..., None] > 0, length[..., None] * step, 0))
            gain = trial.value - here.value
            refused = (length > 0) & ~(_usable(trial) & (gain >= 1e-4 * length * promise - rounding))
            if not refused.any():
                break
            length = np.where(refused, length / 3 * (attempt < _BACKTRACKS - 1), length)
        stuck = stuck | (active & (length == 0))
        # Down the side of an exponential Newton's steps have a fixed size, and gain more than they promise.
        stretch = np.where((promise > 100) & (gain > 0.6 * promise), 2 * stretch, 1.0)
        here = trial
    # Rounding in a large sum can end the search just short of the tolerance.
    return NewtonResult(here, step, _usable(here) & (promise <= np.where(stuck, max(tolerance, 1e-6), tolerance)))


def _usable(expansion: Expansion) -> np.ndarray:
    curvature = expansion.curvature
    total = curvature.sum(axis=(-1, -2)) if isinstance(curvature, np.ndarray) else curvature.data.sum()
    return np.isfinite(expansion.value + expansion.gradient.sum(axis=-1) + total)


def solve(curvature: DenseOrSparse, gradient: np.ndarray) -> np.ndarray:
    """The Newton step, turned uphill where the objective is not concave."""
    if isinstance(curvature, np.ndarray):
        root = inverse_root(curvature)
        return np.matvec(root, np.vecmat(gradient, root))
    return solve_sparse(curvature, gradient[:, None])[:, 0]


def inverse_root(curvature: np.ndarray) -> np.ndarray:
    """A root R with R R' the inverse of `curvature`, its eigenvalues made positive."""
    curvature = np.where(np.isfinite(curvature), curvature, 0.0)
    sizes = np.sqrt(np.abs(np.linalg.diagonal(curvature)))[..., None]
    sizes = np.where(sizes > 1e-100, sizes, 1.0)
    scaled = curvature / sizes / sizes.mT
    if curvature.ndim == 2 and len(curvature) > WIDE and (root := _triangular_root(scaled)) is not None:
        return root / sizes
    eigenvalues, vectors = np.linalg.eigh(scaled)
    return vectors / sizes / np.sqrt(np.maximum(np.abs(eigenvalues), 1e-15))[..., None, :]


def _triangular_root(correlation: np.ndarray) -> np.ndarray | None:
    """For a definite matrix, in a tenth of the time. It is as sparse as the matrix of a large factor allows."""
    from scipy.linalg import lapack

    order = np.argsort(np.count_nonzero(np.abs(correlation) > _NEGLIGIBLE, axis=0), kind="stable")
    upper, failed = lapack.dpotrf(correlation[np.ix_(order, order)], clean=True)
    if failed or upper.diagonal().min() < 1e-6:
        return None
    return lapack.dtrtri(upper)[0][np.ix_(*[np.argsort(order)] * 2)]


def sparse_root(precision: np.ndarray) -> np.ndarray:
    """Nearly `inverse_root`, with zeros between the levels of a large factor, which only a weak prior connects."""
    sizes = np.sqrt(np.abs(precision.diagonal()))
    kept = np.abs(precision) > _NEGLIGIBLE * np.outer(sizes, sizes)
    return inverse_root(precision * kept if len(precision) > WIDE and kept.mean() < 0.25 else precision)


def solve_sparse(curvature: DenseOrSparse, targets: np.ndarray) -> np.ndarray:
    """The inverse of a sparse curvature times `targets`, with as much added to its diagonal as makes it definite."""
    from scipy import sparse
    from scipy.sparse.linalg import cg, splu

    curvature = sparse.csc_array(curvature)
    curvature.data[~np.isfinite(curvature.data)] = 0
    if curvature.shape[0] > _MOST_FACTORISED and (curvature.diagonal() > 0).all():
        scaling = sparse.diags_array(1 / curvature.diagonal())
        solutions, failed = zip(*(cg(curvature, b, rtol=1e-8, M=scaling, maxiter=2000) for b in targets.T), strict=True)
        if not any(failed) and (np.vecdot(solutions, targets.T) > 0).all():
            return np.transpose(solutions)
    # The emptiest columns first, which are the levels of the largest term: SuperLU's own ordering takes longer.
    order = np.argsort(np.diff(curvature.indptr), kind="stable")
    curvature = curvature[order][:, order]
    sizes = sparse.diags_array(np.abs(curvature).sum(axis=0) * 1e-3 + np.abs(curvature.diagonal()) + 1e-100)
    for damping in (1e-13, 1e-4, 1e-2, 0.1, 1.0, 10.0, 1e4):  # the last makes it diagonally dominant
        damped = sparse.csc_array(curvature + damping * sizes)
        factors = splu(damped, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
        if (factors.U.diagonal() > 0).all():
            break
    return factors.solve(targets[order])[np.argsort(order)]
