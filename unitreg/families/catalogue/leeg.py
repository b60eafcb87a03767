"""Log-extended exponential-geometric: logit(Y^θ) is logistic."""

from unitreg.families import bases, scales
from unitreg.families.quantile import QuantileFamily

FAMILY = QuantileFamily("leeg", "LEEG", bases.Logistic, scales.PowerLogit, centre=1.2)
