"""A family at given parameter values."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from unitreg.distributions.forms import Form
from unitreg.families import NUMPY, Point
from unitreg.families.namespace import Array
from unitreg.stats.distribution import Distribution, common_shape


class Parametric(Distribution):
    """The base of the classes in `unitreg.stats`. Each parameter is also an attribute."""

    _form: ClassVar[Form]

    def __init__(self, *args: ArrayLike, **kwargs: ArrayLike) -> None:
        given = zip(self._form.parameters, self._form.bind(*args, **kwargs), strict=True)
        for parameter, value in given:
            setattr(self, parameter.name, parameter.checked(value)[()])
        self._shape = common_shape(*(value.shape for value in self._values))

    @property
    def _values(self) -> list[Array]:
        return [getattr(self, parameter.name) for parameter in self._form.parameters]

    def __repr__(self) -> str:
        listed = ", ".join(f"{p.name}={getattr(self, p.name)}" for p in self._form.parameters)
        return f"{self._form.title}({listed})"

    def support(self) -> tuple[float, float]:
        return 0.0, self._form.family.upper

    def logpdf(self, x: ArrayLike) -> Array:
        return self._form.logpdf(NUMPY, x, self._values)[()]

    def logcdf(self, x: ArrayLike) -> Array:
        return self._form.logcdf(NUMPY, x, self._values)[()]

    def logccdf(self, x: ArrayLike) -> Array:
        return self._form.logccdf(NUMPY, x, self._values)[()]

    def mean(self) -> Array:
        if self._form.family.has_tau:  # the family's own quadrature trades digits for speed
            return super().mean()
        return self._form.family.mean(*self._form.arguments(NUMPY, *self._values))[()]

    def _quantile(self, u: Point) -> Array:
        return self._form.icdf(NUMPY, u, self._values)[()]

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self._form.family.sample(rng, *self._form.arguments(NUMPY, *self._values), size)[()]


def distribution_class(form: Form) -> type[Parametric]:
    """The class that `unitreg.stats` has for `form`."""
    members = {
        "_form": form,
        "__doc__": form.docstring("with the methods of `Distribution`"),
        "__module__": "unitreg.stats",
        "__signature__": form.signature(),
    }
    return type(form.title, (Parametric,), members)
