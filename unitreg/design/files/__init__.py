"""Users' files in, typed tables out."""

from unitreg.design.files.reader import read_table

__all__ = ["read_table"]
