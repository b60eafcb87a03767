"""A formula's text as checked expressions, and their values on a table's rows."""
