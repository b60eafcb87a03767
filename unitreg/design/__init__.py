"""Formulas and a table in, checked arrays out."""

from unitreg.design.blocks import Block, GroupTerm, Rows, SmoothTerm
from unitreg.design.recipe import Design, Recipe, build_design
from unitreg.design.sources import as_frame
from unitreg.design.storage import frame_from_arrays, frame_to_arrays

__all__ = [
    "Block",
    "Design",
    "GroupTerm",
    "Recipe",
    "Rows",
    "SmoothTerm",
    "as_frame",
    "build_design",
    "frame_from_arrays",
    "frame_to_arrays",
]
