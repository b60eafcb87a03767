"""Families under named plain parameters, defined on the whole real line."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from unitreg.errors import ModelError, some
from unitreg.families import FAMILIES, Family, Namespace, Point
from unitreg.families.family import Shapes
from unitreg.families.namespace import Array
from unitreg.families.textbook import lep_as_qlep


@dataclass(frozen=True)
class Parameter:
    """A parameter that lies in (0, `upper`)."""

    name: str
    meaning: str
    upper: float = np.inf
    default: Array = inspect.Parameter.empty

    @property
    def domain(self) -> str:
        return "positive and finite" if self.upper == np.inf else f"strictly between 0 and {self.upper:g}"

    def holds(self, value: Array) -> Array:
        return (value > 0.0) & (value < self.upper)

    def checked(self, value: ArrayLike) -> np.ndarray:
        """`value` as an array of its own, or a `ModelError`."""
        try:
            array = np.array(value, dtype=np.float64)
        except (TypeError, ValueError):
            raise ModelError(f"{self.name} must be a number or an array of numbers, not {value!r}.") from None
        outside = array[~self.holds(array)]
        if outside.size:
            raise ModelError(f"{self.name} must be {self.domain}, not {some(outside)}.")
        return array


TAU = Parameter("tau", "Which quantile `mu` is", upper=1.0, default=0.5)


@dataclass(frozen=True, eq=False)
class Form:
    """A family under one set of parameters.

    ``arguments(xp, *values)`` gives the family's `mu`, `shapes` and `tau` for plain parameter values.
    """

    title: str
    family: Family
    parameters: tuple[Parameter, ...]
    arguments: Callable[..., tuple[Point, Shapes, Array]]

    def signature(self, *leading: str) -> inspect.Signature:
        """The signature of a function of `leading` and then the parameters."""
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        named = [inspect.Parameter(p.name, kind, default=p.default) for p in self.parameters]
        return inspect.Signature([*(inspect.Parameter(name, kind) for name in leading), *named])

    def bind(self, *args: Array, **kwargs: Array) -> tuple[Array, ...]:
        """The values of the parameters in a user's call, in order."""
        try:
            call = self.signature().bind(*args, **kwargs)
        except TypeError as error:
            raise ModelError(f"The parameters are {self.title}{self.signature()}: {error}.") from None
        call.apply_defaults()
        return call.args

    def docstring(self, purpose: str) -> str:
        """A NumPy-style docstring for this form's class."""
        support = "(0, 1)" if self.family.upper == 1.0 else "(0, ∞)"
        lines = [f"The {self.title} distribution on {support}, {purpose}.", "", "Parameters", "----------"]
        for parameter in self.parameters:
            lines += [f"{parameter.name} : array_like", f"    {parameter.meaning}; {parameter.domain}."]
        return "\n".join(lines)

    def logpdf(self, xp: Namespace, y: Array, values: Sequence[Array]) -> Array:
        return self._extended(self.family.logpdf, xp, y, values, below=-np.inf, above=-np.inf)

    def logcdf(self, xp: Namespace, y: Array, values: Sequence[Array]) -> Array:
        return self._extended(self.family.logcdf, xp, y, values, below=-np.inf, above=0.0)

    def logccdf(self, xp: Namespace, y: Array, values: Sequence[Array]) -> Array:
        return self._extended(self.family.logccdf, xp, y, values, below=0.0, above=-np.inf)

    def icdf(self, xp: Namespace, u: Point, values: Sequence[Array]) -> Array:
        """The quantile function: a bound of the support at 0 and 1, and NaN beyond them."""
        inside = (u.value > 0.0) & (u.complement > 0.0)
        safe = Point.of(xp, xp.where(inside, u.value, 0.5), xp.where(inside, u.complement, 0.5))
        y = xp.where(inside, self.family.icdf(xp, safe, *self.arguments(xp, *values)), np.nan)
        y = xp.where((u.value >= 0.0) & (u.value <= 0.0), 0.0, y)
        return xp.where((u.complement >= 0.0) & (u.complement <= 0.0), self.family.upper, y)

    def _extended(
        self,
        function: Callable[..., Array],
        xp: Namespace,
        y: Array,
        values: Sequence[Array],
        below: float,
        above: float,
    ) -> Array:
        mu, shapes, tau = self.arguments(xp, *values)
        y = xp.asarray(y)
        is_below, is_above = y <= 0.0, y >= self.family.upper
        # Outside the support the formula sees y = mu, where its derivatives are finite.
        inside = function(xp, Point.of(xp, xp.where(is_below | is_above, mu.value, y)), mu, shapes, tau)
        return xp.where(is_below, below, xp.where(is_above, above, inside))


def regression_form(family: Family, tau: float | None = None) -> Form:
    """`family` under `mu`, its shapes and, unless it is fixed here, `tau`."""
    meaning = "`tau`-quantile" if family.has_tau else family.location
    parameters = [Parameter("mu", f"The {meaning}", family.upper)]
    parameters += [Parameter(shape.name, "A shape parameter", shape.domain.upper) for shape in family.shapes]
    count = len(parameters)
    if family.has_tau and tau is None:
        parameters.append(TAU)

    def arguments(xp: Namespace, *values: Array) -> tuple[Point, Shapes, Array]:
        mu, *shapes = (Point.of(xp, value) for value in values[:count])
        return mu, tuple(shapes), values[count] if len(values) > count else tau

    return Form(family.title, family, tuple(parameters), arguments)


_LEP_PARAMETERS = (
    Parameter("alpha", "The factor in F(x) = exp(1 − exp(alpha (−log x)^beta))"),
    Parameter("beta", "The exponent"),
)

FORMS: dict[str, Form] = {
    form.title: regression_form(form) for family in FAMILIES.values() for form in (family, *family.other_forms)
}
FORMS["LEP"] = Form("LEP", FAMILIES["qlep"], _LEP_PARAMETERS, lep_as_qlep)
