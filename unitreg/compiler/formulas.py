"""The elementwise pieces of a log posterior.

Each takes an array namespace, a `variable(name)` that declares an input, and its form, and returns named
results. "logp" is added to the log density; any other result is an output that later pieces read.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from unitreg.families import LINKS, Point, get_family
from unitreg.regression import Likelihood
from unitreg.regression.layout import covariance_factor
from unitreg.regression.prior import log_density

Variable = Callable[[str], Any]


class Piece(NamedTuple):
    results: dict[str, Any]
    parameters: tuple[str, ...]  # the inputs to differentiate by
    curvature: bool = False  # whether second derivatives are wanted


def row(xp: Any, variable: Variable, family: str, link: str, masses: tuple[str, ...], kind: str) -> Piece:
    """A row's weighted log-likelihood in its linear predictors."""
    likelihood = Likelihood(get_family(family), LINKS[link], None, (0.0, 1.0), masses)
    eta = {name: variable(name) for name in likelihood.predictors}
    y = Point.of(xp, variable("y"), variable("complement"))
    logp = likelihood.row(xp, kind, y, eta, variable("tau") if likelihood.family.has_tau else None)
    return Piece({"logp": variable("weight") * logp}, likelihood.predictors, curvature=True)


def prior(xp: Any, variable: Variable, name: str, arguments: tuple[str, ...], on: str) -> Piece:
    """PyMC's log density of a quantity, its exp or its expit, with the Jacobian of the last two."""
    value = natural = variable("value")
    jacobian = 0.0
    if on == "positive":
        natural, jacobian = xp.exp(value), value
    elif on == "share":
        natural, jacobian = xp.expit(value), -xp.softplus(value) - xp.softplus(-value)
    logp = log_density(name, {argument: variable(argument) for argument in arguments}, natural)
    return Piece({"logp": logp + jacobian}, ("value",), curvature=True)


def standard_normal(xp: Any, variable: Variable) -> Piece:
    """Up to its constant."""
    return Piece({"logp": -0.5 * variable("value") * variable("value")}, ("value",))


def identity(xp: Any, variable: Variable) -> Piece:
    return Piece({"result": variable("value")}, ("value",))


def soft_walls(xp: Any, variable: Variable) -> Piece:
    """The shift that bends the whole line into (lower, upper), and is nil more than a few widths inside."""
    value, width = variable("value"), variable("width")
    up, down = (xp.softplus((variable("lower") - value) / width), xp.softplus((value - variable("upper")) / width))
    return Piece({"shift": width * (up - down), "logp": -up - down}, ("value",))


def ramp(xp: Any, variable: Variable) -> Piece:
    """A line that starts at a knot, with its corner rounded, and its slope."""
    past = (variable("value") - variable("knot")) / variable("width")
    return Piece({"height": variable("width") * xp.softplus(past), "slope": xp.expit(past)}, ("value",))


def non_centred(xp: Any, variable: Variable) -> Piece:
    """The shift that divides a distance by the root of a precision, which is floor + exp(exponent)."""
    log_floor = xp.log(variable("floor"))
    log_scale = -0.5 * (log_floor + xp.softplus(variable("exponent") - log_floor))
    return Piece({"shift": variable("distance") * xp.expm1(log_scale), "logp": log_scale}, ("distance", "exponent"))


def log_jacobian(xp: Any, variable: Variable) -> Piece:
    return Piece({"logp": xp.log(variable("slope"))}, ("slope",))


def effects(xp: Any, variable: Variable, count: int) -> Piece:
    """One level's `count` normal effects, from coordinates `z` that are near standard normal at any covariance.

    With the likelihood taken as exp(score'b - b'Ib/2), and b = Su for the covariance's factor S, the
    posterior of u is normal with precision 1 + S'IS = CC'. So u = C^-T (C^-1 S'score + z). This is the
    non-centred form where the data say little and the centred one where they say much.
    """
    span = range(count)
    log_sds = [f"log_sd{i}" for i in span]
    correlations = [f"correlation{i}" for i in range(count * (count - 1) // 2)]
    factor = covariance_factor(xp, [variable(name) for name in log_sds], [variable(name) for name in correlations])
    weighted = [
        [sum(variable(f"information{min(i, m)},{max(i, m)}") * factor[m][j] for m in span[j:]) for j in span]
        for i in span
    ]
    root: dict[tuple[int, int], Any] = {}
    solved: list[Any] = []
    for i in span:
        for j in span[: i + 1]:
            rest = sum(factor[m][i] * weighted[m][j] for m in span[i:]) - sum(root[i, m] * root[j, m] for m in span[:j])
            root[i, j] = xp.sqrt(1 + rest) if i == j else rest / root[j, j]
        score = sum(factor[m][i] * variable(f"score{m}") for m in span[i:])
        solved.append((score - sum(root[i, m] * solved[m] for m in span[:i])) / root[i, i])
    u: dict[int, Any] = {}
    for i in reversed(span):
        u[i] = (solved[i] + variable(f"z{i}") - sum(root[m, i] * u[m] for m in span[i + 1 :])) / root[i, i]
    results = {f"effect{i}": sum(factor[i][j] * u[j] for j in span[: i + 1]) for i in span}
    results["logp"] = -sum(0.5 * u[i] * u[i] + xp.log(root[i, i]) for i in span)
    return Piece(results, (*log_sds, *correlations, *(f"{name}{i}" for name in ("z", "score") for i in span)))
