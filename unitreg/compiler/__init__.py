"""Elementwise formulas and their derivatives, as straight-line programs that NumPy or machine code can run."""
