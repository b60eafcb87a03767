"""Differentiate a formula with PyTensor, and flatten the graph into a `Program`."""

import dataclasses
from collections.abc import Callable, Hashable
from functools import cache, partial
from itertools import combinations_with_replacement

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile.ops import ViewOp
from pytensor.gradient import NullTypeGradError, disconnected_grad
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Sum

from unitreg.compiler.builder import Builder, Value
from unitreg.compiler.formulas import Outputs
from unitreg.compiler.program import Program
from unitreg.errors import ModelError
from unitreg.families.namespace import Array, Primitive
from unitreg.families.symbolic import PYTENSOR

_PASS_ON_SCALARS = (CheckAndRaise, ViewOp, Alloc, DimShuffle, Sum)
_STENCIL = ((-2, 1 / 12), (-1, -8 / 12), (1, 8 / 12), (2, -1 / 12))


def trace(formula: Callable[..., Outputs], form: tuple[Hashable, ...]) -> Program:
    """The formula's results, and the derivatives of logp + Σ result × "bar:result" by its parameters."""
    with pytensor.config.change_flags(traceback__limit=0):
        variable = cache(pt.dscalar)
        traced = formula(_NAMESPACE, variable, *form)
        outputs = {name: pt.as_tensor(result, dtype="float64") for name, result in traced.results.items()}
        total = sum(result if name == "logp" else result * variable(f"bar:{name}") for name, result in outputs.items())

        def derivatives(of: Array, names: tuple[str, ...]) -> dict[str, Array]:
            try:
                found = pytensor.grad(of, [variable(name) for name in names], disconnected_inputs="ignore")
            except NullTypeGradError as error:
                raise ModelError(f"A function in the density has no derivative. {error}") from error
            return dict(zip(names, found, strict=True))

        for position, (first, slope) in enumerate(derivatives(total, traced.parameters).items()):
            outputs[f"d:{first}"] = slope
            if traced.curvature:
                for second, second_derivative in derivatives(slope, traced.parameters[position:]).items():
                    outputs[f"d:{first}:{second}"] = outputs[f"d:{second}:{first}"] = second_derivative
        return _flatten(outputs)


def _beta_density(a: Array, b: Array, x: Array) -> Array:
    return pt.exp((a - 1) * pt.log(x) + (b - 1) * pt.log1p(-x) + pt.gammaln(a + b) - pt.gammaln(a) - pt.gammaln(b))


def _gamma_density(a: Array, x: Array) -> Array:
    return pt.exp((a - 1) * pt.log(x) - x - pt.gammaln(a))


def _twice_differentiable(integral: Primitive, integrand: Primitive, *arguments: Array) -> Array:
    """An incomplete beta or gamma function of its shapes and its limit, which PyTensor differentiates only once.

    What is multiplied in and added here changes no value, and has the first and second derivatives as its Taylor
    coefficients. Those in the shapes are fourth-order differences of the logarithm, good to about 1e-9. Those
    in the limit are exact: they come from the midpoint rule for the `integrand`.
    """
    *shapes, limit = (pt.as_tensor(argument, dtype="float64") for argument in arguments)
    *at, end = (disconnected_grad(argument) for argument in (*shapes, limit))
    steps = [3e-3 * pt.minimum(value, pt.sqrt(value)) for value in at]

    @cache
    def log_at(offsets: tuple[int, ...]) -> Array:
        return pt.log(integral(*(value + k * step for value, k, step in zip(at, offsets, steps, strict=True)), end))

    def difference(axes: tuple[int, ...], offsets: tuple[int, ...] = (0,) * len(at)) -> Array:
        if not axes:
            return log_at(offsets)
        moved = [(tuple(o + k * (i == axes[0]) for i, o in enumerate(offsets)), w) for k, w in _STENCIL]
        return sum(np.float64(weight) * difference(axes[1:], to) for to, weight in moved) / steps[axes[0]]

    moves = [shape - value for shape, value in zip(shapes, at, strict=True)]
    series = sum(difference((i,)) * move for i, move in enumerate(moves))
    for i, j in combinations_with_replacement(range(len(at)), 2):
        series += difference((i, j)) * (moves[i] * moves[j] / (1 + (i == j)))
    return integral(*at, end) * pt.exp(series) + (limit - end) * integrand(*shapes, end + (limit - end) / 2)


_NAMESPACE = dataclasses.replace(
    PYTENSOR,
    betainc=partial(_twice_differentiable, pt.betainc, _beta_density),
    gammainc=partial(_twice_differentiable, pt.gammainc, _gamma_density),
    gammaincc=partial(_twice_differentiable, pt.gammaincc, lambda a, x: -_gamma_density(a, x)),
)


def _flatten(outputs: dict[str, Array]) -> Program:
    builder = Builder()
    values: dict[Array, Value] = {}

    def value_of(variable: Array) -> Value:
        if variable.owner is not None:
            return values[variable]
        if isinstance(variable, pytensor.graph.Constant):
            return builder.constant(float(variable.data))
        return builder.input(variable.name)

    for node in toposort(list(outputs.values())):
        passes_first = isinstance(node.op, _PASS_ON_SCALARS)
        operands = node.inputs[:1] if passes_first else node.inputs
        if node.outputs[0].ndim or any(v.ndim or (v.owner and v not in values) for v in operands):
            continue  # only checks of arguments, which were made before, are not scalar
        arguments = [value_of(operand) for operand in operands]
        if passes_first:
            values[node.outputs[0]] = arguments[0]
        elif isinstance(node.op, Elemwise):
            values[node.outputs[0]] = builder.apply(_name(node.op.scalar_op), *arguments)
    return builder.program({name: value_of(variable) for name, variable in outputs.items()})


def _name(scalar_op: pytensor.scalar.ScalarOp) -> str:
    specification = getattr(scalar_op, "nfunc_spec", None)
    return specification[0].rpartition(".")[2] if specification else type(scalar_op).__name__.lower()
