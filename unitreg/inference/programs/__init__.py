"""Elementwise formulas and their derivatives, as straight-line programs that NumPy or the machine can run."""

from unitreg.inference.programs.cache import program_for
from unitreg.inference.programs.program import Program

__all__ = ["Program", "program_for"]
