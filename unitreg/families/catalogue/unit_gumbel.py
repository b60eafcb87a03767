"""Unit Gumbel: logit Y is Gumbel."""

from unitreg.families import bases, scales
from unitreg.families.quantile import QuantileFamily

FAMILY = QuantileFamily("unit_gumbel", "UnitGumbel", bases.Gumbel, scales.Logit, centre=0.6)
