"""Unit generalised half-normal, type X: (Y / (1 − Y))^θ is half-normal."""

from unitreg.families import bases, scales
from unitreg.families.quantile import QuantileFamily

FAMILY = QuantileFamily("unit_half_normal_x", "UnitHalfNormalX", bases.LogHalfNormal, scales.Logit, centre=0.5)
