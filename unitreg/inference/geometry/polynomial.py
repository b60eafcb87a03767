"""A cubic polynomial that stands in for the log-likelihood of many rows, at a cost that is free of their number.

It is fitted by least squares to the exact gradient at points spread as the posterior is, which leaves less error there
than the Taylor polynomial does. A weak shape is too loose for a cubic. So the polynomial is in the distance from that
shape's ridge, and its coefficients are Chebyshev series in the position along it.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import expit

from unitreg.compiler.cache import program_for
from unitreg.compiler.formulas import Inputs, Outputs
from unitreg.compiler.machine.operands import Vector
from unitreg.compiler.machine.tape import Tape
from unitreg.families import NUMPY, Namespace
from unitreg.inference.geometry.coordinates import Geometry

MOST_ERROR = 0.005
"""The standard deviation of a polynomial's error bounds the shift of any posterior mean, in posterior standard
deviations. The Monte Carlo error of 4,000 draws is about 0.016."""

_FEWEST_ROWS, _ROWS_A_PAIR, _MOST_ENTRIES = 2000, 25, 48  # with fewer rows it would fail, or save no time
# Along a ridge: the degree of its height, and those of the coefficients of each order, on fewer rows and on more.
_DEGREE, _DEGREES, _LOWER_DEGREES, _MANY_ROWS = 12, (8, 4, 2), (7, 3, 1), 80_000
_RIDGE_DEGREE, _RIDGE_REACH = 4, 5.5
_LOWEST = 64  # rows


def monomial(xp: Namespace, variable: Inputs) -> Outputs:
    factors = ("series", "first", "second", "rest")
    series, first, second, rest = map(variable, factors)
    return Outputs({"logp": series * first * second * rest}, factors)


def chebyshev(xp: Namespace, variable: Inputs) -> Outputs:
    """The polynomials of a weak shape, on a scale that is finite at both of its limits."""
    share = (xp.expit(variable("entry") - variable("middle")) - variable("shift")) * variable("stretch")
    position = xp.clip(share, -1.0, 1.0)
    terms = [1.0 + 0.0 * position, position]
    while len(terms) <= _DEGREE:
        terms.append(2 * position * terms[-1] - terms[-2])
    return Outputs({f"T{degree}": term for degree, term in enumerate(terms)}, ("entry",))


@dataclass(frozen=True)
class Polynomial:
    """With T the Chebyshev terms (or just 1) and e = `whitening` @ x + `centring` @ T, whose first entry is 1, this
    is the sum over `monomials` (m, i, j) of T[m] e[i] e[j] (`coefficients` @ e)."""

    weak: int | None  # the entry of the weak shape
    scale: dict[str, float]  # of `chebyshev`
    whitening: np.ndarray
    centring: np.ndarray
    monomials: np.ndarray
    coefficients: np.ndarray
    lowest: np.ndarray  # under a link that needs it, the rows among which the least predictor is sought

    def __call__(self, x: np.ndarray) -> np.ndarray:
        series = _series(x, self.weak, self.scale)
        e = x @ self.whitening.T + series @ self.centring.T
        return np.vecdot(_terms(self.monomials, series, e) @ self.coefficients, e)

    def add_to(self, tape: Tape, x: Vector) -> None:
        series = tape.reserve(self.centring.shape[1])
        if self.weak is None:
            tape.add(1, np.ones(1), series)
        else:
            outputs = {f"T{degree}": series[degree : degree + 1] for degree in range(series.length)}
            tape.stage(program_for(chebyshev), 1, {"entry": x[self.weak : self.weak + 1]}, outputs, **self.scale)
        e = tape.stored(len(self.whitening), x @ self.whitening.T + series @ self.centring.T)
        degree, i, j = self.monomials.T
        inputs = {"series": series[degree], "first": e[i], "second": e[j], "rest": e @ self.coefficients.T}
        tape.stage(program_for(monomial), len(self.monomials), inputs)


def worth_trying(geometry: Geometry) -> bool:
    """Whether the rows are many for the parameters, and nothing in the geometry rules a polynomial out."""
    problem, count = geometry.posterior.problem, len(_entries(geometry))
    ridges = [ridge.entry for ridge in geometry.ridges]
    if geometry.near_bound or geometry.funnel or ridges not in ([], [*problem.weak_entries()][:1]):
        return False
    return count <= _MOST_ENTRIES and problem.whole.rows >= max(_FEWEST_ROWS, _ROWS_A_PAIR * count**2)


def design_points(geometry: Geometry) -> np.ndarray:
    """Where to evaluate the likelihood, in the sampler's coordinates.

    Opposite points part the odd orders from the even. On many rows the error is small enough without them.
    """
    weak, monomials = _weak(geometry), _monomials(geometry)
    paired = geometry.posterior.problem.whole.rows <= _MANY_ROWS
    unknowns = np.count_nonzero((monomials[:, 1] > 0) == (monomials[:, 2] > 0)) if paired else len(monomials)
    z = np.random.default_rng(0).standard_normal((int(1.12 * unknowns) + 16, geometry.posterior.layout.size))
    if weak is not None:
        z[:, weak] = np.linspace(-_RIDGE_REACH, _RIDGE_REACH, len(z))
    return np.vstack([z, np.where(np.arange(z.shape[1]) == weak, z, -z)]) if paired else z


def fit_polynomial(geometry: Geometry, x: np.ndarray) -> Polynomial | None:
    """From the log-likelihood at the `design_points`, which lie at `x`. None if it misses them by too much."""
    found = geometry.posterior.rows(x)
    if not np.isfinite(found).all():
        return None
    loglik, gradient = found[:, 0], found[:, 1:]
    weak, entries, scale = _weak(geometry), _entries(geometry), {}
    if weak is not None:
        problem = geometry.posterior.problem
        middle = float(problem.weak_entries()[weak].ordinary(problem.regression.typical))
        low, high = expit(np.array([x[:, weak].min(), x[:, weak].max()]) - middle)
        scale = {"middle": middle, "shift": (high + low) / 2, "stretch": 2 / (high - low)}
    series = _series(x, weak, scale)
    along = series[:, : _RIDGE_DEGREE + 1]
    ridge = np.linalg.lstsq(along, x[:, entries])[0]
    distances, root = np.linalg.qr(x[:, entries] - along @ ridge)
    root /= np.sqrt(len(x))
    whitening, centring = np.zeros((len(entries) + 1, x.shape[1])), np.zeros((len(entries) + 1, series.shape[1]))
    whitening[1:, entries] = np.linalg.inv(root).T
    centring[0, 0], centring[1:, : len(ridge)] = 1.0, -whitening[1:, entries] @ ridge.T
    e = np.column_stack([np.ones(len(x)), distances * np.sqrt(len(x))])

    monomials = _monomials(geometry)
    terms = _terms(monomials, series, e)
    gram = terms.T @ terms
    slopes = np.linalg.solve(gram + 1e-13 * np.diag(gram.diagonal()), terms.T @ (gradient[:, entries] @ root.T))
    # The integral of that gradient along the line from the ridge. The rest is the height of the ridge itself.
    slopes /= 1 + np.count_nonzero(monomials[:, 1:], axis=1, keepdims=True)
    rest = loglik - np.vecdot(terms @ slopes, e[:, 1:])
    heights = np.linalg.lstsq(series, rest)[0]
    if not np.std(rest - series @ heights) < 2 * MOST_ERROR:
        return None
    coefficients = np.zeros((len(heights) + len(slopes), e.shape[1]))
    coefficients[: len(heights), 0], coefficients[len(heights) :, 1:] = heights, slopes
    on_ridge = np.outer(np.arange(len(heights)), [1, 0, 0])
    rows, lowest = geometry.posterior.likelihood, np.arange(0)
    if rows.positive:
        lowest = np.argpartition(rows.location(geometry.mode.x), _LOWEST)[:_LOWEST]
    return Polynomial(weak, scale, whitening, centring, np.vstack([on_ridge, monomials]), coefficients, lowest)


def _series(x: np.ndarray, weak: int | None, scale: dict[str, float]) -> np.ndarray:
    if weak is None:
        return np.ones((len(x), 1))
    return np.column_stack([*chebyshev(NUMPY, {"entry": x[:, weak], **scale}.__getitem__).results.values()])


def _terms(monomials: np.ndarray, series: np.ndarray, e: np.ndarray) -> np.ndarray:
    return series[:, monomials[:, 0]] * e[:, monomials[:, 1]] * e[:, monomials[:, 2]]


def _weak(geometry: Geometry) -> int | None:
    return geometry.ridges[0].entry if geometry.ridges else None


def _entries(geometry: Geometry) -> np.ndarray:
    """Those that the likelihood depends on, but for a weak shape."""
    layout = geometry.posterior.layout
    return np.concatenate([geometry.linear_entries, np.arange(layout.n_global, layout.size)])


def _monomials(geometry: Geometry) -> np.ndarray:
    """Those of the gradient: the degree along the ridge, and two entries of e."""
    degrees = _LOWER_DEGREES if geometry.posterior.problem.whole.rows > _MANY_ROWS else _DEGREES
    pairs, along = combinations_with_replacement(range(len(_entries(geometry)) + 1), 2), _weak(geometry) is not None
    found = [(m, i, j) for i, j in pairs for m in range(1 + along * degrees[(i > 0) + (j > 0)])]
    return np.random.default_rng(0).permutation(found)  # additions to one word wait for each other
