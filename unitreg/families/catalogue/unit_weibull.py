"""Unit Weibull: −log Y is Weibull."""

from unitreg.families import bases, scales
from unitreg.families.quantile import QuantileFamily

FAMILY = QuantileFamily("unit_weibull", "UnitWeibull", bases.Gumbel, scales.LogEll, centre=1.0)
