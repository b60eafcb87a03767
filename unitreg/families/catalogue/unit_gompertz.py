"""Unit Gompertz: −log Y is Gompertz."""

from unitreg.families import bases, scales
from unitreg.families.quantile import QuantileFamily

FAMILY = QuantileFamily("unit_gompertz", "UnitGompertz", bases.Gumbel, scales.PowerLogit, centre=1.0)
