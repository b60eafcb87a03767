"""A prior on one number: a PyMC distribution's name with constant arguments."""

import ast
import math
import numbers
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from unitreg.distributions.pytensor_setup import float64
from unitreg.errors import ModelError, suggestion, wording
from unitreg.families.namespace import Array
from unitreg.families.special import log_ndtr

if TYPE_CHECKING:
    from pymc import Continuous

_LONGEST = 500
# Those of the default priors, which are known without loading PyMC.
_SUPPORTS: dict[tuple[str, ...], tuple[float, float]] = {
    ("Beta", "alpha", "beta"): (0.0, 1.0),
    ("Exponential", "lam"): (0.0, math.inf),
    ("LogNormal", "mu", "sigma"): (0.0, math.inf),
    ("Normal", "mu", "sigma"): (-math.inf, math.inf),
    ("StudentT", "mu", "nu", "sigma"): (-math.inf, math.inf),
    ("HalfStudentT", "nu", "sigma"): (0.0, math.inf),
}
_UNUSABLE = {
    "Interpolated": "its arguments are not single numbers",
    "LogitNormal": "PyMC declares no support for it",
    "PolyaGamma": "its density has no derivative in PyMC",
    "Rice": "its density has no second derivative in PyMC",
}


class Prior:
    """A prior on one parameter.

    Parameters
    ----------
    name
        A continuous PyMC distribution, such as ``"Normal"``, ``"StudentT"`` or ``"Gamma"``.
    **arguments
        Its arguments under PyMC's names, as plain numbers.

    Examples
    --------
    ``Prior("Normal", mu=0, sigma=1)`` is the same as the string ``"Normal(0, 1)"``.
    """

    def __init__(self, name: str, /, **arguments: float) -> None:
        for key, value in arguments.items():
            if not isinstance(value, numbers.Real) or math.isnan(value):
                raise ModelError(f"The argument {key} of the prior {name} must be a number, not {value!r}.")
        self.name = str(name)
        self.arguments = {key: float(value) for key, value in arguments.items()}

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{key}={value:.4g}' for key, value in self.arguments.items())})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prior) and (self.name, self.arguments) == (other.name, other.arguments)

    def __hash__(self) -> int:
        return hash((self.name, frozenset(self.arguments.items())))

    @property
    def support(self) -> tuple[float, float]:
        """The interval that the prior covers. Raises `ModelError` if the prior is not valid."""
        known = _SUPPORTS.get((self.name, *sorted(self.arguments)))
        if known and all(math.isfinite(value) and (value > 0 or key == "mu") for key, value in self.arguments.items()):
            return known
        return _checked_support(self)

    def normal(self, name: str) -> tuple[float, float] | None:
        """(mu, sigma) if this is `name` with just those arguments: such priors need no PyMC."""
        if self.name == name and self.arguments.keys() == {"mu", "sigma"}:
            return self.arguments["mu"], self.arguments["sigma"]
        return None


def as_prior(given: Prior | str) -> Prior:
    """A `Prior` from itself or from text such as "Normal(0, 1)". The text is parsed, never run."""
    if isinstance(given, Prior):
        return given
    try:
        call = ast.parse(given.strip() if len(given) < _LONGEST else "", mode="eval").body
        if isinstance(call, ast.Name):
            return Prior(call.id)
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise ValueError
        positional = [ast.literal_eval(node) for node in call.args]
        named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (AttributeError, SyntaxError, TypeError, ValueError):
        raise ModelError(
            f"{given!r} is not a prior. Write one as 'Normal(0, 1)'"
            + wording(" or ur.Prior('Normal', mu=0, sigma=1)", "")
            + "."
        ) from None
    name = call.func.id
    keys = _argument_names(name)[: len(positional)] if positional else []
    if len(keys) < len(positional) or named.keys() & set(keys):
        raise ModelError(f"The prior {given!r} has too many arguments: {name} takes {_listed(name)}.")
    return Prior(name, **dict(zip(keys, positional, strict=True)), **named)


@float64()
def pymc_class(name: str) -> "type[Continuous]":
    from pymc.distributions import continuous

    names = set(continuous.__all__) - set(_UNUSABLE)
    if name in _UNUSABLE:
        raise ModelError(f"{name} cannot be a prior here, since {_UNUSABLE[name]}. Choose another distribution.")
    if name not in names:
        raise ModelError(
            f"{name!r} is not a prior that unitreg knows.{suggestion(name, names)} "
            f"Choose from PyMC's {', '.join(sorted(names))}."
        )
    return getattr(continuous, name)


def _argument_names(name: str) -> list[str]:
    import inspect

    parameters = inspect.signature(pymc_class(name).dist).parameters.values()
    return [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def _listed(name: str) -> str:
    return ", ".join(_argument_names(name)) or "no arguments"


@float64()
def log_density(name: str, arguments: Mapping[str, Array], value: Array) -> Array:
    """The graph of a prior's log density. It is PyMC's, except where that is approximate or its gradient is NaN."""
    from unitreg.families.symbolic import PYTENSOR as xp

    if name == "StudentT" and arguments.keys() == {"mu", "nu", "sigma"}:  # the default, for which PyMC is not loaded
        nu, z = xp.asarray(arguments["nu"]), (value - arguments["mu"]) / arguments["sigma"]
        constant = xp.gammaln((nu + 1) / 2) - xp.gammaln(nu / 2) - xp.log(xp.sqrt(nu * math.pi) * arguments["sigma"])
        return constant - (nu + 1) / 2 * xp.log1p(z * z / nu)
    import pymc as pm

    variable = pymc_class(name).dist(**arguments)
    if name == "ExGaussian":  # PyMC's is the normal density when nu is small
        mu, sigma, nu = map(xp.asarray, variable.owner.op.dist_params(variable.owner))
        return (mu - value) / nu + (sigma / nu) ** 2 / 2 - xp.log(nu) + log_ndtr(xp, (value - mu) / sigma - sigma / nu)
    if name == "Triangular":  # PyMC's divides by zero when the peak is at an end
        lower, peak, upper = map(xp.asarray, variable.owner.op.dist_params(variable.owner))
        end = xp.where((value < peak) | (peak >= upper), lower, upper)
        inside = xp.log(2 * (value - end) / ((upper - lower) * (peak - end)))
        return xp.where((value >= lower) & (value <= upper), inside, -np.inf)
    if name == "TruncatedNormal":  # PyMC's normalising constant is NaN when a bound that is not constant is infinite
        mu, sigma, lower, upper = map(xp.asarray, variable.owner.op.dist_params(variable.owner))
        far = 1e100 * sigma
        variable = pm.TruncatedNormal.dist(mu, sigma, lower=xp.maximum(lower, -far), upper=xp.minimum(upper, far))
    return pm.logp(variable, value)


@cache
@float64()
@np.errstate(all="ignore")
def _checked_support(prior: Prior) -> tuple[float, float]:
    import pymc as pm
    import pytensor
    from pymc.distributions.distribution import support_point

    if not prior.arguments.keys() <= set(_argument_names(prior.name)):
        raise ModelError(f"The prior {prior} has an unknown argument: {prior.name} takes {_listed(prior.name)}.")
    uncompiled = pytensor.Mode(linker="py", optimizer=None)
    arguments = {key: pytensor.tensor.constant(np.float64(value)) for key, value in prior.arguments.items()}
    try:
        variable = pymc_class(prior.name).dist(**arguments)
        used = set(pytensor.graph.ancestors([variable]))
        if ignored := [key for key, value in arguments.items() if value not in used]:
            raise ValueError(f"the other arguments leave no part for {' or '.join(ignored)}")
        lower, inner, upper = _support_and_inner_point(prior, variable, uncompiled)
        points = np.array([inner, support_point(variable).eval(mode=uncompiled)])
        pm.logp(variable, points).eval(mode=uncompiled)  # for PyMC's checks of the arguments
        if not (lower < upper and np.isfinite(log_density(prior.name, arguments, points).eval(mode=uncompiled)).any()):
            raise ValueError("it has no density")
    except (AssertionError, NotImplementedError, TypeError, ValueError, pm.logprob.utils.ParameterValueError) as error:
        reason = str(error).splitlines()[0]
        raise ModelError(
            f"The prior {prior} is not valid ({reason}). {prior.name} takes {_listed(prior.name)}."
        ) from None
    return lower, upper


def _support_and_inner_point(prior: Prior, variable: Array, mode: object) -> tuple[float, float, float]:
    """The lower end, a point inside and the upper end, from PyMC's transform where that has them."""
    from pymc.distributions.transforms import _default_transform

    if prior.name == "VonMises":
        return -math.pi, 0.0, math.pi
    transform, points = _default_transform(variable.owner.op, variable), np.array([-np.inf, 0.0, np.inf])
    if prior.name == "TruncatedNormal":
        lower, upper = prior.arguments.get("lower", -math.inf), prior.arguments.get("upper", math.inf)
        return lower, min(max(0.0, lower), upper), upper
    if transform is not None:
        points = np.sort(transform.backward(points, *variable.owner.inputs).eval(mode=mode))
    lower, inner, upper = (points + (prior.arguments.get("alpha", 0.0) if prior.name == "Wald" else 0.0)).tolist()
    return lower, inner, upper
