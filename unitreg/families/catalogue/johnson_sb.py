"""Johnson's SB: logit Y is normal."""

from unitreg.families import bases, scales
from unitreg.families.quantile import QuantileFamily

FAMILY = QuantileFamily("johnson_sb", "JohnsonSB", bases.Normal, scales.Logit, centre=0.4)
