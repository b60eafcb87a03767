"""Users' files in, typed tables out."""

from unitreg.tables.files.reader import read_table

__all__ = ["read_table"]
