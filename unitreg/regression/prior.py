"""A prior on one number: a PyMC distribution's name with constant arguments."""

import ast
import math
import numbers
from functools import cache
from typing import Any

import numpy as np

from unitreg.errors import ModelError, suggestion

_LONGEST = 500
_UNUSABLE = {"Interpolated", "LogitNormal", "PolyaGamma", "Rice"}  # no second derivative, or no declared support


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
        normal = self.normal("Normal") or self.normal("LogNormal")
        if normal and math.isfinite(normal[0]) and 0 < normal[1] < math.inf:
            return (-math.inf if self.name == "Normal" else 0.0, math.inf)
        return _checked_support(self)

    def normal(self, name: str) -> tuple[float, float] | None:
        """(mu, sigma) if this is `name` with just those arguments: such priors need no PyMC."""
        if self.name == name and self.arguments.keys() == {"mu", "sigma"}:
            return self.arguments["mu"], self.arguments["sigma"]
        return None


def as_prior(given: Any) -> Prior:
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
            f"{given!r} is not a prior. Write one as 'Normal(0, 1)' or ur.Prior('Normal', mu=0, sigma=1)."
        ) from None
    name = call.func.id
    keys = _argument_names(name)[: len(positional)] if positional else []
    if len(keys) < len(positional) or named.keys() & set(keys):
        raise ModelError(f"The prior {given!r} has too many arguments: {name} takes {_listed(name)}.")
    return Prior(name, **dict(zip(keys, positional, strict=True)), **named)


def pymc_class(name: str) -> Any:
    from pymc.distributions import continuous

    names = set(continuous.__all__) - _UNUSABLE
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


@cache
@np.errstate(all="ignore")
def _checked_support(prior: Prior) -> tuple[float, float]:
    import pymc as pm
    from pymc.distributions.transforms import _default_transform
    from pytensor.compile.mode import Mode

    uncompiled = Mode(linker="py", optimizer=None)
    if not prior.arguments.keys() <= set(_argument_names(prior.name)):
        raise ModelError(f"The prior {prior} has an unknown argument: {prior.name} takes {_listed(prior.name)}.")
    try:
        variable = pymc_class(prior.name).dist(**{k: np.float64(v) for k, v in prior.arguments.items()})
        transform = _default_transform(variable.owner.op, variable)
        probes = np.array([-np.inf, 0.0, np.inf])
        if transform is not None:
            probes = transform.backward(probes, *variable.owner.inputs).eval(mode=uncompiled)
        if math.isnan(pm.logp(variable, probes[1]).eval(mode=uncompiled)) or not probes[0] != probes[2]:
            raise ValueError("it has no density")
    except (AssertionError, TypeError, ValueError, pm.logprob.utils.ParameterValueError) as error:
        reason = str(error).splitlines()[0]
        raise ModelError(
            f"The prior {prior} is not valid ({reason}). {prior.name} takes {_listed(prior.name)}."
        ) from None
    return float(min(probes[0], probes[2])), float(max(probes[0], probes[2]))
