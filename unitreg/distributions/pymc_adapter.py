"""A family as a PyMC distribution."""

from collections.abc import Callable
from functools import cache, reduce
from typing import ClassVar

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.distributions.dist_math import check_icdf_parameters, check_parameters
from pymc.distributions.shape_utils import _change_dist_size, rv_size_is_none
from pymc.logprob.abstract import _icdf, _logccdf
from pytensor.graph import Op, Variable

from unitreg.distributions.forms import Form
from unitreg.distributions.pytensor_setup import float64
from unitreg.families import Point
from unitreg.families.family import clamp
from unitreg.families.namespace import Array
from unitreg.families.symbolic import PYTENSOR
from unitreg.families.wald import WaldMixture


class _BirnbaumSaunders(transforms.Transform):
    """√y − 1 / √y, in which an inverse Gaussian's tails are normal. In log y they are so steep that NUTS diverges."""

    name = "root"

    def forward(self, value: Array, *inputs: Array) -> Array:
        return 2 * pt.sinh(pt.log(value) / 2)

    def backward(self, value: Array, *inputs: Array) -> Array:
        return pt.exp(2 * pt.arcsinh(value / 2))

    def log_jac_det(self, value: Array, *inputs: Array) -> Array:
        return 2 * pt.arcsinh(value / 2) - pt.log1p(value**2 / 4) / 2


class _Distribution(pm.Distribution):
    """A `pm.CustomDist` with what it has no argument for: an upper tail, quantiles and a transform."""

    form: ClassVar[Form]

    def __new__(cls, name: str, *args: Array, **kwargs: object) -> Array:
        # The missing part of an observed variable is of a type of PyMC's own, which has no default transform.
        if kwargs.get("observed") is not None and "transform" not in kwargs:
            wald = isinstance(cls.form.family, WaldMixture)
            kwargs.setdefault("default_transform", _BirnbaumSaunders() if wald else cls._transform())
        return super().__new__(cls, name, *args, **kwargs)

    @classmethod
    def _transform(cls) -> transforms.Transform:
        return transforms.logodds if cls.form.family.upper == 1.0 else transforms.log

    @classmethod
    @float64()
    def _create(cls, *args: Array, **kwargs: object) -> Array:
        form = cls.form
        named = {p.name: kwargs.pop(p.name) for p in form.parameters if p.name in kwargs}
        values = [
            PYTENSOR.asarray(value if isinstance(value, Variable) else parameter.checked(value))
            for parameter, value in zip(form.parameters, form.bind(*args, **named), strict=True)
        ]
        created = pm.CustomDist.dist(
            *values,
            dist=cls._draw,
            logp=cls._checked(form.logpdf),
            logcdf=cls._checked(form.logcdf),
            support_point=cls._support_point,
            class_name=form.title,
            **kwargs,
        )
        cls._register(type((created[1] if isinstance(created, tuple) else created).owner.op))
        return created

    @classmethod
    def _register(cls, op_type: type) -> None:
        form, count = cls.form, len(cls.form.parameters)
        logccdf = cls._checked(form.logccdf)
        icdf = cls._checked(lambda xp, u, values: form.icdf(xp, Point.of(xp, u), values), check_icdf_parameters)

        def resize(op: Op, rv: Array, new_size: tuple[Array, ...], expand: bool) -> Array:
            # CustomDist's own goes back to the parameters it was made with, undoing any graph replacement.
            size = (*new_size, *rv.shape) if expand else new_size
            return cls._create(*rv.owner.inputs[1 : count + 1], size=size)

        _logccdf.register(op_type, lambda op, y, size, *inputs, **_: logccdf(y, *inputs[:count]))
        _icdf.register(op_type, lambda op, u, size, *inputs, **_: icdf(u, *inputs[:count]))
        transforms._default_transform.register(op_type, lambda op, rv: cls._transform())
        _change_dist_size.register(op_type, resize)

    @classmethod
    def _checked(
        cls, function: Callable[..., Array], check: Callable[..., Array] = check_parameters
    ) -> Callable[..., Array]:
        parameters = cls.form.parameters
        message = ", ".join(f"{parameter.name} {parameter.domain}" for parameter in parameters)

        @float64()
        def checked(y: Array, *values: Array) -> Array:
            conditions = (parameter.holds(value) for parameter, value in zip(parameters, values, strict=True))
            return check(function(PYTENSOR, y, values), *conditions, msg=message)

        return checked

    @classmethod
    @float64()
    def _draw(cls, *inputs: Array) -> Array:
        *values, size = inputs
        if rv_size_is_none(size):
            size = pt.broadcast_shape(*values)

        rng = pt.random.shared_rng(seed=None)

        def random(law: str, *args: Array, **kwargs: Array) -> Array:
            nonlocal rng  # one generator for all the draws, since pm.Truncated updates only one
            rng, draws = getattr(pt.random, law)(*args, **kwargs, size=size, rng=rng, return_next_rng=True)
            return draws

        # A parameter that has rounded to a bound of its domain still has draws; one beyond it has none.
        pairs = list(zip(cls.form.parameters, values, strict=True))
        valid = reduce(pt.and_, ((value >= 0.0) & (value <= parameter.upper) for parameter, value in pairs))
        inside = (clamp(PYTENSOR, value, parameter.upper) for parameter, value in pairs)
        return pt.where(valid, cls.form.family.draw(PYTENSOR, random, *cls.form.arguments(PYTENSOR, *inside)), pt.nan)

    @classmethod
    @float64()
    def _support_point(cls, rv: Array, size: Array, *values: Array) -> Array:
        mu = cls.form.arguments(PYTENSOR, *values)[0]
        shape = pt.broadcast_shape(*values) if rv_size_is_none(size) else size
        return pt.full(shape, clamp(PYTENSOR, mu.value, cls.form.family.upper))


@cache
def distribution_class(form: Form) -> type:
    """The class, used as any of PyMC's: ``Cls(name, mu=..., observed=...)`` or ``Cls.dist(mu=...)``."""

    def dist(cls: type[_Distribution], *args: Array, **kwargs: object) -> Array:
        """An unnamed random variable, for `pm.draw`, `pm.logp`, `pm.Censored` and the like."""
        return cls._create(*args, **kwargs)

    dist.__signature__ = form.signature("cls")  # type: ignore[attr-defined]  # Bambi reads it
    members = {"form": form, "dist": classmethod(dist), "__doc__": form.docstring("for PyMC models")}
    return type(form.title, (_Distribution,), {**members, "__module__": "unitreg"})
