"""Maximum likelihood, with optima at a boundary told apart from regular ones and from failures."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from unitreg.errors import ModelError, some, wording
from unitreg.inference.optimise.log_likelihood import LogLikelihood
from unitreg.inference.optimise.newton import Expansion, NewtonResult, inverse_root, newton
from unitreg.inference.optimise.start import starting_point
from unitreg.inference.outcomes import Optimum
from unitreg.inference.problem import Problem
from unitreg.regression import Regression

_TOLERANCE = 1e-9
# At a regular optimum the next Newton step is 3e-5 standard errors at most. On the way to a limit the
# likelihood flattens exponentially, and the steps stay of order 1 however little they gain.
_RUNAWAY_STEP = 0.02
_WEAK_STARTS = (0.0, -4.0, 4.0)  # a weak shape's likelihood can peak at both ends
_BARRIERS = (1e-2, 1e-4, 1e-6, 1e-8)


def maximise(regression: Regression) -> Optimum:
    """The maximum of the likelihood."""
    _require_estimable(regression)
    objective = LogLikelihood(Problem(regression))
    start = starting_point(objective.problem)
    result, binding = best_ascent(objective, start)
    if not result.converged:
        result, binding = best_ascent(objective, starting_point(objective.problem, every_row=True))
    return _optimum(objective, result, binding)


def maximise_many(
    regression: Regression, y: np.ndarray, columns: Mapping[str, np.ndarray] | None = None
) -> list[Optimum]:
    """The maximum for each row of `y`, and of `columns`' design matrices. No row may be censored or at a bound."""
    _require_estimable(regression)
    problem = Problem(regression, y, columns)
    start = starting_point(problem)
    found: dict[int, Optimum] = {}
    if not (regression.likelihood.link.positive or problem.weak_entries()):
        objective = LogLikelihood(problem)
        result = newton(objective, start, tolerance=_TOLERANCE, iterations=15)
        regular = result.converged & (np.abs(result.step).max(axis=-1) < _RUNAWAY_STEP)
        top = objective(result.at.x + np.where(regular[:, None], result.step, 0))
        regular &= _concave(top.curvature)
        values, roots = problem.raw(top.x), problem.to_raw @ inverse_root(top.curvature)
        logliks = (top.value + problem.log_jacobian).tolist()
        found = {i: Optimum(values[i], roots[i], logliks[i]) for i in np.flatnonzero(regular).tolist()}
    for i in (i for i in range(len(y)) if i not in found):
        objective = LogLikelihood(
            Problem(regression, y[i], {name: matrices[i] for name, matrices in (columns or {}).items()})
        )
        found[i] = _optimum(objective, *best_ascent(objective, start[i]))
    return [found[i] for i in range(len(y))]


def best_ascent(
    objective: LogLikelihood, start: np.ndarray, basis: np.ndarray | None = None
) -> tuple[NewtonResult, bool]:
    """The best ascent from `start` within `basis`, and whether it ended against η = 0."""
    starts = [start]
    for entry, shape in objective.problem.weak_entries().items():
        if basis is None or np.abs(basis[entry]).max(initial=0) > 0.999:
            centre = shape.ordinary(objective.problem.regression.typical)
            starts = [np.where(np.arange(len(start)) == entry, centre + shift, start) for shift in _WEAK_STARTS]
    ascents = [_ascent(objective, point, basis) for point in starts]
    return max(ascents, key=lambda ascent: ascent[0].at.value + 1e-6 * ascent[0].converged)


def _ascent(objective: LogLikelihood, start: np.ndarray, basis: np.ndarray | None) -> tuple[NewtonResult, bool]:
    ascend = partial(newton, tolerance=_TOLERANCE, basis=basis)
    if not objective.positive:
        return ascend(objective, start), False
    result = ascend(partial(objective, barrier=0.3), start, tolerance=1e-2)
    gaps = [objective.location(result.at.x).min()]
    for barrier in _BARRIERS:
        result = ascend(partial(objective, barrier=barrier), result.at.x, tolerance=min(barrier / 10, 1e-4))
        gaps.append(objective.location(result.at.x).min())
        if gaps[-1] > 0.8 * gaps[-2]:  # the barrier no longer holds it up
            return ascend(objective, result.at.x), False
    return NewtonResult(result.at._replace(value=objective(result.at.x).value), result.step, result.converged), True


@np.errstate(all="ignore")
def _optimum(objective: LogLikelihood, result: NewtonResult, binding: bool) -> Optimum:
    problem, layout, here = objective.problem, objective.layout, result.at
    names = {row.index: row for row in layout.reported}
    drift = problem.to_raw @ result.step / np.linalg.norm(problem.to_raw, axis=1)
    top = objective(here.x + result.step) if result.converged and not binding else here
    flat = _flattening(here, top)
    carried = np.linalg.norm(problem.to_raw @ flat, axis=1) > 1e-4 * np.linalg.norm(problem.to_raw, axis=1)
    running = np.flatnonzero(carried | (np.abs(drift) > _RUNAWAY_STEP))
    limits = {int(i): float(np.copysign(np.inf, drift[i])) for i in running}
    boundaries = {}
    for index, limit in limits.items():
        end = f"{names[index].natural(limit):g}".replace("inf", "infinity").replace("-", "minus ")
        boundaries[index] = f"the likelihood keeps rising as {names[index].label} goes to {end}"
    constrained = range(layout.size)[layout.fixed["mu"] if binding else slice(0)]
    boundaries |= dict.fromkeys(constrained, "the maximum lies where the link's predictor reaches 0 on some row")
    here = here if boundaries else top
    values, loglik = problem.raw(here.x), float(here.value) + problem.log_jacobian
    # Coefficients that run off together can have a finite sum, which must stay free to vary.
    held = [index for index in boundaries if not carried[index]]
    free = complement_basis(np.vstack([flat.T, problem.to_raw[held]]))
    curvature = free.T @ here.curvature @ free
    if not (result.converged and _concave(curvature)):
        return _failure(problem, here, values, loglik)
    root = problem.to_raw @ free @ inverse_root(curvature)
    root[held], root[constrained] = 0.0, np.nan
    return Optimum(values, root, loglik, boundaries, limits)


def _flattening(here: Expansion, top: Expansion) -> np.ndarray:
    """Orthonormal directions in which a last Newton step still lowers the curvature: those towards a limit."""
    if not np.isfinite(top.curvature).all():
        return np.empty((len(here.x), 0))
    root = inverse_root(here.curvature)
    changes, vectors = np.linalg.eigh(root.T @ (top.curvature - here.curvature) @ root)
    return np.linalg.qr(root @ vectors[:, changes < -0.1]).Q


def _failure(problem: Problem, here: Expansion, values: np.ndarray, loglik: float) -> Optimum:
    far = [row.label for row in problem.layout.reported if row.index is not None and abs(here.x[row.index]) > 15]
    reason = (
        f"{some(far)} ran far out, so the likelihood may have no maximum" if far else "it is flat or irregular there"
    )
    problems = (
        f"The search for the likelihood's maximum failed: {reason}. Try fewer terms, another "
        + wording("family, or fit()", "family, or leaving out --mle")
        + ".",
    )
    return Optimum(values, np.full((len(values), len(values)), np.nan), loglik, problems=problems)


def complement_basis(rows: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span the directions in which the independent functionals `rows` stay fixed."""
    return np.linalg.qr(rows.T, mode="complete").Q[:, len(rows) :]


@np.errstate(all="ignore")
def _concave(curvature: np.ndarray) -> np.ndarray:
    sizes = np.sqrt(np.linalg.diagonal(curvature))[..., None]
    scaled = curvature / sizes / sizes.mT
    return (np.linalg.eigvalsh(np.where(np.isfinite(scaled), scaled, 0.0)) > 1e-14).all(axis=-1)


def _require_estimable(regression: Regression) -> None:
    if regression.layout.terms:
        terms = some(list(dict.fromkeys(term.name for term in regression.layout.terms)))
        raise ModelError(
            wording("fit_mle()", "--mle")
            + f" does not fit group effects or penalised smooths ({terms}). "
            + wording("Use fit().", "Leave out --mle.")
        )
    if regression.aliased:
        raise ModelError(
            f"These terms are combinations of the terms before them, so they have no maximum-likelihood estimate: "
            f"{some(regression.aliased)}. Remove them, or "
            + wording("use fit(), whose priors", "leave out --mle, so that priors")
            + " keep them finite."
        )
    rows, count = len(regression.design), len(regression.design.blocks["mu"].labels)
    if rows <= count:
        raise ModelError(
            f"{count} coefficients fit {rows} rows exactly, so the likelihood has no maximum. "
            "Use fewer "
            + wording("terms, or fit(), whose priors", "terms, or leave out --mle, so that priors")
            + " keep the spread finite."
        )
