"""Non-centred coordinates for coefficients of `mu` that rest on so few rows that they can fit them exactly.

Such a coefficient is as tight as its rows' shape makes it, and the data say little of that shape. So the
posterior is a funnel, with its mode in the neck, where no step size works. Here each such direction is scaled
about the exact fit by its spread given the shape.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from unitreg.compiler.cache import program_for
from unitreg.compiler.formulas import Inputs, Outputs
from unitreg.families import Namespace
from unitreg.inference.optimise.newton import Expansion
from unitreg.inference.problem import Problem, Segment
from unitreg.regression.layout import Part

_LEVERAGE = 0.3  # a level of up to three rows, or under three rows a coefficient
_ROWS_A_COEFFICIENT, _FEW_ROWS, _STEP = 40, 500, 0.05
_LOOSE, _TIGHT = 6.0, 3.0  # moves of a shape's predictor at which the information has reached its limiting form


def non_centred(xp: Namespace, variable: Inputs) -> Outputs:
    """The shift that divides a distance by the root of a precision, which is floor + exp(exponent)."""
    log_floor = xp.log(variable("floor"))
    log_scale = -0.5 * (log_floor + xp.softplus(variable("exponent") - log_floor))
    return Outputs({"shift": variable("distance") * xp.expm1(log_scale), "logp": log_scale}, ("distance", "exponent"))


@dataclass(frozen=True)
class Funnel:
    """For each direction, the distance from the exact fit is `residual` @ x − `anchor`.

    Its precision is proportional to `floor` + exp(`exponent` @ x − `reference`), with 1 at the mode.
    """

    directions: np.ndarray  # (directions, mu's coefficients); each raises its own distance by 1, and no other
    residual: np.ndarray  # (directions, the flat vector), as is `exponent`
    anchor: np.ndarray
    exponent: np.ndarray
    reference: np.ndarray
    floor: np.ndarray

    def log_volume(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        """What integrating these directions out adds to the log density, and its gradient."""
        scaling = program_for(non_centred).bind({"floor": self.floor}, ["logp", "d:exponent"])
        found = scaling({"exponent": self.exponent @ x - self.reference, "distance": 0.0, "bar:shift": 0.0})
        return found["logp"].sum(), found["d:exponent"] @ self.exponent

    def centred_at(self, x: np.ndarray) -> "Funnel":
        """The same funnel, whose scaling leaves `x` where it is."""
        total = self.floor + np.exp(self.exponent @ x - self.reference)
        return replace(self, reference=self.reference + np.log(total), floor=self.floor / total)

    def slope(self, x: np.ndarray, count: int) -> np.ndarray:
        """The Jacobian of the scaling among the first `count` entries, at the point `x` where it is centred."""
        result = np.eye(count)
        rates = (self.residual @ x - self.anchor) * (self.floor - 1) / 2
        result[: self.directions.shape[1]] += (self.directions.T * rates) @ self.exponent[:, :count]
        return result


@np.errstate(all="ignore")
def find_funnel(problem: Problem, x: np.ndarray, prior_precision: np.ndarray) -> Funnel | None:
    """The funnel as it is near the point `x`, or None where every direction rests on enough rows."""
    likelihood, rows = problem.regression.likelihood, problem.segments[0]
    shape, columns = likelihood.shape_names[0], rows.columns
    constant = shape in problem.layout.constant_shapes
    if not len(columns) or problem.kinds.min() or (constant and len(columns) < _LEVERAGE * rows.rows):
        return None
    if not constant and _leverage(columns).max() < _LEVERAGE:
        return None

    linked = likelihood.link.forward(rows.data["y"])
    information, floor, power = _information(rows, x, linked, shape)
    if not np.isfinite(np.log(information) + power + linked).all():
        return None

    # In the prior's own units, the singular vectors are independent under both the prior and the likelihood.
    prior_root = np.linalg.inv(np.linalg.cholesky(prior_precision)).T
    loadings, sizes, axes = np.linalg.svd((columns * np.sqrt(information)).T @ prior_root, full_matrices=False)
    rank = np.count_nonzero(sizes > 1e-9 * sizes[0])
    loadings, directions = loadings[:, :rank], axes[:rank] / sizes[:rank, None] @ prior_root.T
    if not constant:
        # A direction that moves rows of one shape alone is an eigenvector of this, whatever that shape is.
        arbitrary = rows.predictors(np.random.default_rng(0).standard_normal(len(x)))[shape]
        rotation = np.linalg.eigh((loadings.T * arbitrary) @ loadings).eigenvectors
        loadings, directions = loadings @ rotation, rotation.T @ directions
    chosen = np.square(loadings).sum(axis=1) @ np.square(loadings) >= _LEVERAGE
    if not chosen.any():
        return None

    directions, shares = directions[chosen], np.square(loadings[:, chosen])
    weighted, powers = loadings[:, chosen] * np.sqrt(information)[:, None], shares * power[:, None]
    exponent = _functionals(rows.parts, shape, powers, len(x))
    return Funnel(
        directions,
        _functionals(rows.parts, "mu", weighted, len(x)),
        (linked - rows.offset("mu")) @ weighted,
        exponent,
        exponent @ x,
        (floor / information) @ shares + np.vecdot(directions @ prior_precision, directions),
    )


@np.errstate(all="ignore")
def funnel_about_mode(problem: Problem, posterior: Callable[[np.ndarray], Expansion], mode: Expansion) -> Funnel | None:
    """The mild one of any small table: its shape is loose, and sets how tight all of `mu`'s coefficients are."""
    layout, x = problem.layout, mode.x
    shape, where = layout.likelihood.shape_names[0], layout.fixed["mu"]
    if shape not in layout.constant_shapes or problem.whole.rows >= min(_ROWS_A_COEFFICIENT * where.stop, _FEW_ROWS):
        return None
    along, units = np.eye(len(x))[layout.fixed[shape].start], np.eye(len(x))[where]
    ratio = np.mean(posterior(x + _STEP * along).curvature.diagonal()[where] / mode.curvature.diagonal()[where])
    if not ratio > 0:
        return None
    exponent = np.tile(np.clip(np.log(ratio) / _STEP, -2, 2) * along, (len(units), 1))
    return Funnel(units[:, where], units, x[where], exponent, exponent @ x, np.full(len(units), 0.05)).centred_at(x)


def _leverage(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", np.linalg.pinv(columns @ columns.T, 1e-12, hermitian=True) @ columns, columns)


def _information(rows: Segment, x: np.ndarray, linked: np.ndarray, shape: str) -> tuple[np.ndarray, ...]:
    """Each row's information on `mu` at an exact fit, its least over the shape, and its power of the shape."""
    program = rows.program.bind(rows.data, ["d:mu", "d:mu:mu"])
    eta = rows.predictors(x) | {"mu": linked}

    def at(move: np.ndarray | float) -> np.ndarray:
        found = program(eta | {shape: eta[shape] + move})
        return np.abs(found["d:mu:mu"]) + np.square(found["d:mu"]) / rows.data["weight"] + 0 * linked

    here = at(0.0)
    tighter = np.where(at(-1.0) > at(1.0), -1.0, 1.0)
    power = np.nan_to_num(np.log(at(tighter * (_TIGHT + 1)) / at(tighter * _TIGHT)), nan=2.0).clip(0, 2)
    return here, np.fmin(at(-tighter * _LOOSE), here), tighter * power


def _functionals(parts: tuple[Part, ...], predictor: str, weights: np.ndarray, size: int) -> np.ndarray:
    """Sums of a predictor over the rows, with each column of `weights`, as functionals of the flat vector."""
    result = np.zeros((weights.shape[1], size))
    for part in parts:
        if part.predictor == predictor:
            result[:, part.where] = (part.matrix.columns @ weights).T
    return result
