"""Simulation studies: how estimates behave on data drawn from a known model."""

from unitreg.studies.study import Study
from unitreg.studies.truth import Truth

__all__ = ["Study", "Truth"]
