"""Levels of a factor that may be one level typed in different ways."""

import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from unitreg.errors import DataWarning, some, warn


def warn_of_lookalikes(levels_by_column: Mapping[str, Sequence[Hashable]]) -> None:
    """They can also be meant, as the genotypes "Aa" and "aa" are, so they are neither merged nor refused."""
    for column, levels in levels_by_column.items():
        alike = defaultdict(list)
        for level in (level for level in levels if isinstance(level, str)):
            alike[unicodedata.normalize("NFKC", level).casefold().strip(" .,;")].append(repr(level))
        if found := [" and ".join(spellings) for spellings in alike.values() if len(spellings) > 1]:
            warn(
                f"In column {column!r}, {some(found)} differ only in case, width or punctuation, and are fitted "
                "as different levels. If they are the same, spell them alike.",
                DataWarning,
            )
