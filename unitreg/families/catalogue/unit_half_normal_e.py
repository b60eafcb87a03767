"""Unit generalised half-normal, type E: (−log Y)^θ is half-normal."""

from unitreg.families import bases, scales
from unitreg.families.quantile import QuantileFamily

FAMILY = QuantileFamily(
    "unit_half_normal_e", "UnitHalfNormalE", bases.reflected(bases.LogHalfNormal), scales.LogEll, centre=0.8
)
