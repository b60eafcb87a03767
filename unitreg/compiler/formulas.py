"""What a formula is, and the plainest ones.

A formula takes an array namespace, a `variable(name)` that declares an input, and plain values that choose its form. It
returns named results: "logp" is added to the log density, and any other is an output that later formulas read.
"""

from collections.abc import Callable
from typing import NamedTuple

from unitreg.families import Namespace
from unitreg.families.namespace import Array

type Inputs = Callable[[str], Array]


class Outputs(NamedTuple):
    results: dict[str, Array]
    parameters: tuple[str, ...]  # the inputs to differentiate by
    curvature: bool = False  # whether second derivatives are wanted


def identity(xp: Namespace, variable: Inputs) -> Outputs:
    return Outputs({"result": variable("value")}, ("value",))


def standard_normal(xp: Namespace, variable: Inputs) -> Outputs:
    """Up to its constant."""
    return Outputs({"logp": -0.5 * variable("value") * variable("value")}, ("value",))


def log_jacobian(xp: Namespace, variable: Inputs) -> Outputs:
    return Outputs({"logp": xp.log(variable("slope"))}, ("slope",))
