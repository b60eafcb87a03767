"""Elementwise formulas and their derivatives, as straight-line programs that NumPy or the machine can run."""

from unitreg.compiler.cache import program_for
from unitreg.compiler.program import Program

__all__ = ["Program", "program_for"]
