"""What the caller has said of a file."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple


class Request(NamedTuple):
    """The arguments of `read_table`, checked."""

    columns: Collection[str] | None
    sheet: str | None
    header: int | None
    skip: Sequence[int]
    delimiter: str | None
    encoding: str | None
    decimal: str | None
    dayfirst: bool | None
    missing: Sequence[str]
    labels: Mapping[str, Sequence[Hashable]]
    text: Sequence[str]

    def needs(self, name: str) -> bool:
        return bool(name) and (self.columns is None or name in self.columns)
