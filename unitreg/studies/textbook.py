"""Between a one-sample model's flat vector and its textbook parameters."""

from collections.abc import Mapping

import numpy as np

from unitreg.errors import ModelError
from unitreg.families import Link
from unitreg.families.textbook import Textbook
from unitreg.results.distribution_fit import converted


def link_values(form: Textbook, link: Link, given: Mapping[str, float]) -> np.ndarray:
    """The inverse of `converted`, found numerically so that each form is written only once."""
    from scipy.optimize import least_squares

    wanted = np.array([given[name] for name in form.parameters])
    # The others change sign at the middle of the link's range.
    positive = (converted(form, link, np.outer([-1.0, 1.0], np.ones(len(wanted)))) > 0).all(axis=0)

    def working(values: np.ndarray) -> np.ndarray:
        return np.where(positive, np.log(values), np.arcsinh(values))

    def misses(values: np.ndarray) -> np.ndarray:
        return working(converted(form, link, values)) - working(wanted)

    if (wanted[positive] > 0).all():
        with np.errstate(all="ignore"):
            found = least_squares(misses, np.zeros(len(wanted)), "3-point", xtol=1e-15, ftol=1e-15, gtol=1e-15)
        if np.abs(found.fun).max() < 1e-9:
            return found.x
    raise ModelError(f"The distribution is undefined, or beyond floating point, at {dict(given)}.")
