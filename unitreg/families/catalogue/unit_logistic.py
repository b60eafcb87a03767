"""Unit logistic: logit Y is logistic."""

from unitreg.families import bases, scales
from unitreg.families.quantile import QuantileFamily

FAMILY = QuantileFamily("unit_logistic", "UnitLogistic", bases.Logistic, scales.Logit, centre=1.0)
