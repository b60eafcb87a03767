"""The penalised part of ``s(x)``: a natural cubic spline, in coordinates where its penalty is the identity.

Such a spline is, up to a straight line, its second derivative: piecewise linear and zero at the end
knots. Working from that keeps the penalty well conditioned however unevenly the knots fall.
"""

from typing import Any

import numpy as np

from unitreg.errors import DataError

DEFAULT_KNOTS = 10


def learn_smooth(name: str, x: np.ndarray, n_knots: int, weights: np.ndarray | None) -> dict[str, Any]:
    """What `smooth_basis` needs to know about the fitted rows, as plain JSON values."""
    distinct = np.unique(x)
    start, span = distinct[0], distinct[-1] - distinct[0]
    knots = np.unique(np.quantile((distinct - start) / span, np.linspace(0, 1, min(n_knots, len(distinct)))))
    if len(knots) < 3 or not np.isfinite(span) or np.diff(knots).min() < 1e-100:
        raise DataError(f"{name} needs at least 3 well-separated values. Use a plain term or a transform.")
    gaps = np.diff(knots)
    penalty = np.diag((gaps[:-1] + gaps[1:]) / 3) + np.diag(gaps[1:-1] / 6, 1) + np.diag(gaps[1:-1] / 6, -1)
    curvature = np.pad(np.linalg.inv(np.linalg.cholesky(penalty)).T, ((1, 1), (0, 0)))

    unit = (x - start) / span
    share = np.full(len(x), 1 / len(x)) if weights is None else weights / weights.sum()
    basis = _integrate_twice(knots, curvature, unit)
    centre = share @ unit
    level = share @ basis
    basis -= level
    slope = (share * (unit - centre)) @ basis / (share @ (unit - centre) ** 2)
    basis -= np.outer(unit - centre, slope)
    basis *= np.sqrt(share)[:, None]
    variances, rotation = np.linalg.eigh(basis.T @ basis)
    rotation = rotation[:, ::-1] / np.sqrt(variances.sum())
    rotation *= np.copysign(1, rotation[0])  # an eigenvector's sign is arbitrary
    return {
        "start": float(start),
        "span": float(span),
        "knots": knots.tolist(),
        "curvature": (curvature @ rotation).tolist(),
        "line": (np.array([level - centre * slope, slope]) @ rotation).tolist(),
    }


def smooth_basis(x: np.ndarray, state: dict[str, Any]) -> np.ndarray:
    """The n x q penalised basis at `x`."""
    unit = (x - state["start"]) / state["span"]
    level, slope = np.array(state["line"], dtype=float)
    basis = _integrate_twice(np.array(state["knots"]), np.array(state["curvature"]), unit)
    basis -= level
    basis -= np.outer(unit, slope)
    return np.asfortranarray(basis)


def _integrate_twice(knots: np.ndarray, curvature: np.ndarray, unit: np.ndarray) -> np.ndarray:
    from scipy.interpolate import make_interp_spline

    spline = make_interp_spline(knots, curvature, k=1).antiderivative(2)
    inside = np.clip(unit, 0, 1)
    values = spline(inside)
    beyond = unit != inside
    values[beyond] += spline(inside[beyond], nu=1) * (unit - inside)[beyond, None]
    return values
