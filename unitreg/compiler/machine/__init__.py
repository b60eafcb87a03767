"""Programs as SIMD machine code, through llvmlite, and their chaining into a log density with its gradient."""

from unitreg.compiler.machine.ports import Dense, Each, Gather, Least, Offset, Uniform
from unitreg.compiler.machine.tape import Compiled, Tape

__all__ = ["Compiled", "Dense", "Each", "Gather", "Least", "Offset", "Tape", "Uniform"]
