"""What the user has said of a file's cells."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class CellOptions(NamedTuple):
    """The options of `read_table` that say what the cells mean."""

    decimal: str | None
    dayfirst: bool | None
    missing: Sequence[str]
    labels: Mapping[str, Sequence[Any]]
    text: Sequence[str]
