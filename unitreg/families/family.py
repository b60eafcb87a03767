"""What every response distribution provides."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from unitreg.errors import ModelError, require_choice
from unitreg.families.domains import Domain, Positive
from unitreg.families.namespace import NUMPY, Array, Namespace, quiet
from unitreg.families.point import Point

type Shapes = tuple[Point, ...]

type Random = Callable[..., Array]
"""``random("normal", 0, 1)``: independent draws from a law that NumPy and PyTensor both know by that name."""


@dataclass(frozen=True)
class Shape:
    """A parameter other than `mu`.

    Attributes
    ----------
    name : str
    centre, width : float
        Mean and standard deviation of the default normal prior on its linear predictor.
    in_response_units : bool
        Whether it scales with the response, so that the prior is on log(shape / median response).
    weak : bool
        Whether data usually say little about it.
    domain : Domain
        Where it lies, which sets its link.
    """

    name: str
    centre: float
    width: float = 3.0
    in_response_units: bool = False
    weak: bool = False
    domain: Domain = Positive

    def ordinary(self, typical: float) -> float:
        """Its linear predictor where it is of ordinary size, for a median response of `typical`."""
        return self.centre + self.in_response_units * math.log(typical)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Family(ABC):
    """A response distribution on (0, `upper`).

    The methods take `y`, `mu` and `shapes` as points strictly inside their domains, and `tau` as a plain
    value or None. They check nothing, and everything broadcasts.

    Attributes
    ----------
    name : str
        What ``family=`` calls it.
    title : str
        The name of its distribution classes.
    upper : float
        1 or infinity.
    links : tuple of str
        The links for `mu`, the default first.
    location : str
        What `mu` is: "quantile", "mean", "median" or "location".
    shapes : tuple of Shape
    derived : mapping
        Further quantities to report, as functions of the plain values of `mu` and the shapes.
    limits : mapping
        The families that this one tends to, each with the shape whose boundary leads there.
    form : str or None
        What ``shapes=`` calls this one of a family's parameterisations.
    other_forms : tuple of Family
    default_links : tuple of str
        The links under which another form is the default.
    """

    name: str
    title: str
    upper: float
    links: tuple[str, ...]
    location: str
    shapes: tuple[Shape, ...]
    derived: Mapping[str, Callable[..., Array]] = field(default_factory=dict)
    limits: Mapping[str, str] = field(default_factory=dict)
    form: str | None = None
    other_forms: tuple["Family", ...] = ()
    default_links: tuple[str, ...] = ()

    def __init_subclass__(cls) -> None:
        for method in ("logpdf", "logcdf", "logccdf", "mean"):
            if method in vars(cls):
                setattr(cls, method, quiet(vars(cls)[method]))

    def __repr__(self) -> str:
        return f"<Family {self.name}>"

    def __reduce__(self) -> tuple[Callable[..., "Family"], tuple[str, str | None]]:
        return get_family, (self.name, self.form)

    @property
    def has_tau(self) -> bool:
        """Whether `mu` is a quantile of the user's choice."""
        return self.location == "quantile"

    @abstractmethod
    def logpdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        """The log density at `y`."""

    @abstractmethod
    def logcdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        """log P(Y ≤ y)."""

    @abstractmethod
    def logccdf(self, xp: Namespace, y: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        """log P(Y > y)."""

    @abstractmethod
    def mean(self, mu: Point, shapes: Shapes, tau: Array) -> np.ndarray:
        """The expected response, for NumPy points."""

    @quiet
    def icdf(self, xp: Namespace, u: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        """The `u`-quantile, as a plain value inside the support."""
        return clamp(xp, self._quantile(xp, u, mu, shapes, tau), self.upper)

    @quiet
    def draw(self, xp: Namespace, random: Random, mu: Point, shapes: Shapes, tau: Array) -> Array:
        """Draws inside the support, made from those of `random`, which sets their size."""
        return clamp(xp, self._draw(xp, random, mu, shapes, tau), self.upper)

    def sample(
        self, rng: np.random.Generator, mu: Point, shapes: Shapes, tau: Array, size: int | tuple[int, ...] | None = None
    ) -> np.ndarray:
        """Independent draws inside the support: `size` in all, or one per element of the parameters."""
        if size is None:
            size = broadcast_shape(mu, shapes, tau)

        def random(law: str, *args: Array, **kwargs: Array) -> Array:
            return getattr(rng, law)(*args, **kwargs, size=size)

        return self.draw(NUMPY, random, mu, shapes, tau)

    @abstractmethod
    def _quantile(self, xp: Namespace, u: Point, mu: Point, shapes: Shapes, tau: Array) -> Array:
        """The `u`-quantile, which may have rounded to a bound."""

    def _draw(self, xp: Namespace, random: Random, mu: Point, shapes: Shapes, tau: Array) -> Array:
        return self._quantile(xp, Point.of(xp, random("uniform", 0.0, 1.0)), mu, shapes, tau)


FAMILIES: dict[str, Family] = {}
"""By name. The catalogue fills it."""


def get_family(name: str, form: str | None = None) -> Family:
    """The family called `name`, in its textbook form unless another is named."""
    require_choice("family", name, FAMILIES)
    forms = {family.form: family for family in (FAMILIES[name], *FAMILIES[name].other_forms)}
    if form is not None and len(forms) == 1:
        raise ModelError(f"The {name} family has one form, so leave out shapes.")
    require_choice(f"form of the {name} family's shapes", form or FAMILIES[name].form, forms)
    return forms[form or FAMILIES[name].form]


def clamp(xp: Namespace, x: Array, upper: float) -> Array:
    """The number in (0, `upper`) nearest to x."""
    # Subnormal numbers are left out: their reciprocals overflow, and JAX reads them as zero.
    return xp.minimum(xp.maximum(x, sys.float_info.min), math.nextafter(upper, 0.0))


def broadcast_shape(mu: Point, shapes: Shapes, tau: Array) -> tuple[int, ...]:
    """The common shape of NumPy parameters."""
    return np.broadcast_shapes(np.shape(tau), *(np.shape(point.value) for point in (mu, *shapes)))


def spread(value: Array, mu: Point, shapes: Shapes) -> np.ndarray:
    """`value` with the common shape of the parameters, some of which it may not depend on."""
    return np.broadcast_to(value, broadcast_shape(mu, shapes, None)).copy()
