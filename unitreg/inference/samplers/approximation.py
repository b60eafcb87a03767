"""Sample with a polynomial in place of the rows, wherever the exact density at the draws bears it out."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from unitreg.errors import ModelError
from unitreg.inference.geometry.coordinates import Geometry
from unitreg.inference.geometry.polynomial import MOST_ERROR, design_points, fit_polynomial, worth_trying
from unitreg.inference.geometry.whitened import Whitened, straightened
from unitreg.inference.outcomes import Draws

_ORDINARY, _FARTHEST = 100, 8  # draws to check, beside the least and greatest of each coordinate
_CHUNK = 4000  # rows
_EXTREME_SHARE = 0.05  # several times their true one, since they stand for the tails beyond them too


class Rejected(Exception):
    """A polynomial is too far from the exact density."""


def sample_quickly(sample: Callable[[Whitened], Draws], geometry: Geometry) -> Draws:
    """`sample` of an approximation if there is one that holds, and otherwise of the rows."""
    if worth_trying(geometry) and (approximate := approximated(geometry)):
        # After a ModelError the rows themselves say whether anything is wrong with the model.
        with suppress(Rejected, ModelError):
            return sample(approximate)
    return sample(straightened(geometry, native=True))


def approximated(geometry: Geometry) -> Whitened | None:
    maps = Whitened(geometry, rows=False)
    polynomial = fit_polynomial(geometry, maps.tape.values(maps.x)(design_points(geometry)))
    return Whitened(geometry, polynomial=polynomial) if polynomial else None


@np.errstate(invalid="ignore")
def checked_error(whitened: Whitened, x: np.ndarray) -> float | None:
    """The standard deviation of any polynomial's error at some of its draws `x`, with the most extreme among them."""
    if (polynomial := whitened.polynomial) is None:
        return None
    x, problem = x.reshape(-1, x.shape[-1]), whitened.problem
    white = np.linalg.qr(x - x.mean(axis=0)).Q
    farthest = np.argsort(-np.vecdot(white, white))[:_FARTHEST]
    extreme = np.unique([*x.argmin(axis=0), *x.argmax(axis=0), *farthest])
    chosen = x[[*extreme, *np.linspace(0, len(x) - 1, _ORDINARY).astype(int)]]
    shares = np.repeat([_EXTREME_SHARE / len(extreme), (1 - _EXTREME_SHARE) / _ORDINARY], [len(extreme), _ORDINARY])
    errors = whitened.geometry.posterior.rows.values(chosen) - polynomial(chosen)
    error = float(np.sqrt(shares @ np.square(errors - shares @ errors)))
    if not error < MOST_ERROR:
        raise Rejected(f"its error is {error:.2g}")
    if len(polynomial.lowest):
        chunks = (problem.whole.take(polynomial.lowest), *problem.whole.chunks(_CHUNK))
        assumed, *others = (chunk.predictors(x[extreme])["mu"].min(axis=1) for chunk in chunks)
        if not np.allclose(assumed, np.min(others, axis=0), 1e-3, 0):
            raise Rejected("another row has the least predictor")
    return error
