"""Differentiate a formula with PyTensor, and flatten the graph into a `Program`."""

import dataclasses
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile.ops import ViewOp
from pytensor.gradient import disconnected_grad
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Sum

from unitreg.families.symbolic import PYTENSOR
from unitreg.inference.programs.builder import Builder, Value
from unitreg.inference.programs.formulas import Piece
from unitreg.inference.programs.program import Program

_PASS_ON_SCALARS = (CheckAndRaise, ViewOp, Alloc, DimShuffle, Sum)
_STENCIL = ((-2, 1 / 12), (-1, -8 / 12), (1, 8 / 12), (2, -1 / 12))


def trace(formula: Callable[..., Piece], form: tuple[Any, ...]) -> Program:
    """The formula's results, and the derivatives of logp + Σ result × "bar:result" by its parameters."""
    with pytensor.config.change_flags(floatX="float64", traceback__limit=0):
        variable = cache(pt.dscalar)
        incomplete = {
            name: partial(_with_differences, getattr(PYTENSOR, name)) for name in ("betainc", "gammainc", "gammaincc")
        }
        piece = formula(dataclasses.replace(PYTENSOR, **incomplete), variable, *form)
        outputs = {name: pt.as_tensor(result, dtype="float64") for name, result in piece.results.items()}
        total = sum(result if name == "logp" else result * variable(f"bar:{name}") for name, result in outputs.items())

        def derivatives(of: Any, names: tuple[str, ...]) -> dict[str, Any]:
            found = pytensor.grad(of, [variable(name) for name in names], disconnected_inputs="ignore")
            return dict(zip(names, found, strict=True))

        for position, (first, slope) in enumerate(derivatives(total, piece.parameters).items()):
            outputs[f"d:{first}"] = slope
            if piece.curvature:
                for second, bend in derivatives(slope, piece.parameters[position:]).items():
                    outputs[f"d:{first}:{second}"] = outputs[f"d:{second}:{first}"] = bend
        return _flatten(outputs)


def _with_differences(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function`, with first and second derivatives from fourth-order differences of its logarithm.

    PyTensor differentiates the incomplete beta and gamma functions by a loop, and only once. The factor
    here is 1 in value, and its Taylor coefficients are those derivatives, good to about 1e-9.
    """
    at = [disconnected_grad(pt.as_tensor(argument, dtype="float64")) for argument in arguments]
    steps = [3e-3 * pt.minimum(value, pt.sqrt(value)) for value in at]

    @cache
    def log_at(offsets: tuple[int, ...]) -> Any:
        return pt.log(function(*(value + k * step for value, k, step in zip(at, offsets, steps, strict=True))))

    def difference(axes: tuple[int, ...], offsets: tuple[int, ...] = (0,) * len(at)) -> Any:
        if not axes:
            return log_at(offsets)
        moved = [(tuple(o + k * (i == axes[0]) for i, o in enumerate(offsets)), w) for k, w in _STENCIL]
        return sum(np.float64(weight) * difference(axes[1:], to) for to, weight in moved) / steps[axes[0]]

    # The first two arguments are the shapes, or the shape and the point; betainc's third is data.
    a, b = (arguments[i] - at[i] for i in (0, 1))
    terms = {(0,): a, (1,): b, (0, 0): a * a / 2, (0, 1): a * b, (1, 1): b * b / 2}
    return function(*at) * pt.exp(sum(difference(axes) * term for axes, term in terms.items()))


def _flatten(outputs: dict[str, Any]) -> Program:
    builder = Builder()
    values: dict[Any, Value] = {}

    def value_of(variable: Any) -> Value:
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


def _name(scalar_op: Any) -> str:
    specification = getattr(scalar_op, "nfunc_spec", None)
    return specification[0].rpartition(".")[2] if specification else type(scalar_op).__name__.lower()
