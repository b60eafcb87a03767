"""Sample with a polynomial in place of the rows, wherever the exact density at the draws bears it out."""

from collections.abc import Callable

import numpy as np

from unitreg.errors import ModelError
from unitreg.inference.geometry.polynomial import MOST_ERROR, design_points, fit_polynomial, worth_trying
from unitreg.inference.geometry.whitened import Whitened
from unitreg.inference.outcomes import Draws

_ORDINARY, _FARTHEST = 100, 8  # draws to check, beside the least and greatest of each coordinate
_EXTREME_SHARE = 0.05  # several times their true one, since they stand for the tails beyond them too


class Rejected(Exception):
    """A polynomial is too far from the exact density."""


def sample_quickly(sample: Callable[[Whitened], Draws], exact: Whitened) -> Draws:
    """`sample` of an approximation if there is one that holds, and otherwise of `exact`."""
    if worth_trying(exact.geometry) and (approximate := approximated(exact)):
        try:
            return sample(approximate)
        except (Rejected, ModelError):  # the rows themselves then say whether anything is wrong with the model
            pass
    return sample(exact)


def approximated(exact: Whitened) -> Whitened | None:
    polynomial = fit_polynomial(exact.geometry, *exact.log_likelihood(design_points(exact.geometry)))
    return polynomial and exact.with_polynomial(polynomial)


def checked_error(whitened: Whitened, z: np.ndarray) -> float | None:
    """The standard deviation of a polynomial's error at some of its draws `z`, with the most extreme among them."""
    if whitened.exact is None:
        return None
    standard = (z - z.mean(axis=0)) / np.maximum(z.std(axis=0), 1e-300)
    farthest = np.argsort(-np.vecdot(standard, standard))[:_FARTHEST]
    extreme = np.unique([*standard.argmin(axis=0), *standard.argmax(axis=0), *farthest])
    chosen = z[[*extreme, *np.linspace(0, len(z) - 1, _ORDINARY).astype(int)]]
    shares = np.repeat([_EXTREME_SHARE / len(extreme), (1 - _EXTREME_SHARE) / _ORDINARY], [len(extreme), _ORDINARY])
    with np.errstate(invalid="ignore"):
        errors = whitened.exact.heights(chosen) - whitened.heights(chosen)
        error = float(np.sqrt(shares @ np.square(errors - shares @ errors)))
    if not error < MOST_ERROR:
        raise Rejected(f"its error is {error:.2g}")
    return error
