"""The inverse Gaussian law, with mean mu and variance mu³ / lam."""

import math

from unitreg.families.family import Shapes
from unitreg.families.namespace import Array
from unitreg.families.point import Point
from unitreg.families.wald import LAM, WALD_LINKS, WaldMixture


class InverseGaussian(WaldMixture):
    def weights(self, mu: Point, shapes: Shapes) -> tuple[Array, Array]:
        return mu.xp.asarray(0.0), mu.xp.asarray(1.0)


FAMILY = InverseGaussian(
    name="inverse_gaussian", title="InverseGaussian", upper=math.inf, links=WALD_LINKS, location="mean", shapes=(LAM,)
)
