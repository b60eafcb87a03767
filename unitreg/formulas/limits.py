"""The largest formulas and designs accepted. docs/formulas.md states them for users."""

from unitreg.errors import ModelError

FORMULA_CHARACTERS = 20_000
BRACKET_DEPTH = 20
EXPRESSION_DEPTH = 100
TERMS = 2_000
EXPANSION_STEPS = 2_500_000
INTERACTION_ORDER = 6
COLUMNS = 2_000
CELLS = 200_000_000
CORRELATED_EFFECTS = 8
DEGREE = 20
SPLINE_SIZE = 100


def require_within(count: int, limit: int, what: str, remedy: str = "Simplify the formula.") -> None:
    """Refuse a `count` of `what` that is above `limit`."""
    if count > limit:
        raise ModelError(f"Too many {what}: at least {count:,}, and the limit is {limit:,}. {remedy}")


def require_room(n_rows: int, n_columns: int) -> None:
    """Refuse a design of this shape before it is allocated."""
    remedy = "Drop terms, or give a factor with many levels a group effect such as (1|g)."
    require_within(n_columns, COLUMNS, "design columns", remedy)
    require_within(n_rows * n_columns, CELLS, "design cells (rows times columns)", remedy)
