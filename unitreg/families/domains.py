"""The sets that a parameter can lie in, each with its map from the whole line."""

import math

from unitreg.families.namespace import Array, Namespace


class Real:
    link, lower, upper, words = "identity", -math.inf, math.inf, "finite"

    @staticmethod
    def natural(xp: Namespace, linked: Array) -> tuple[Array, Array]:
        """The parameter, and the log Jacobian."""
        return linked, 0.0

    @staticmethod
    def linked(xp: Namespace, natural: Array) -> Array:
        return natural


class Positive(Real):
    link, lower, words = "log", 0.0, "positive"

    @staticmethod
    def natural(xp: Namespace, linked: Array) -> tuple[Array, Array]:
        return xp.exp(linked), linked

    @staticmethod
    def linked(xp: Namespace, natural: Array) -> Array:
        return xp.log(natural)


class Share(Real):
    link, lower, upper, words = "logit", 0.0, 1.0, "between 0 and 1"

    @staticmethod
    def natural(xp: Namespace, linked: Array) -> tuple[Array, Array]:
        return xp.expit(linked), -xp.softplus(linked) - xp.softplus(-linked)

    @staticmethod
    def linked(xp: Namespace, natural: Array) -> Array:
        return xp.log(natural) - xp.log1p(-natural)


type Domain = type[Real]
