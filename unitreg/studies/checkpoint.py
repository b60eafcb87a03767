"""A study's finished batches in an SQLite file, which a kill at any moment leaves whole."""

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

import numpy as np

from unitreg.errors import DataError

_APPLICATION = int.from_bytes(b"urs1")  # marks the file as ours, and its format


class Checkpoint:
    """Arrays of floats by batch number, for one design."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def load(self) -> dict[int, np.ndarray]:
        """The batches so far, flattened."""
        rows = self._connection.execute("SELECT number, numbers FROM batches")
        return {number: np.frombuffer(blob, "<f8") for number, blob in rows}

    def add(self, number: int, values: np.ndarray) -> None:
        row = (number, values.astype("<f8").tobytes())
        self._connection.execute("INSERT OR REPLACE INTO batches VALUES (?, ?)", row)


@contextmanager
def opened(path: str | os.PathLike[str] | None, design: Mapping[str, object]) -> Iterator[Checkpoint]:
    """The checkpoint of `design` at `path`, started if there is none; in memory if `path` is None."""
    where = ":memory:" if path is None else os.path.abspath(os.path.expanduser(path))
    try:
        with closing(sqlite3.connect(where, isolation_level=None, timeout=60)) as connection:
            _require_design(connection, where, json.dumps(design))
            yield Checkpoint(connection)
    except sqlite3.DatabaseError as error:
        raise DataError(f"{where} cannot serve as a checkpoint: {error}. Give another path.") from None


def _require_design(connection: sqlite3.Connection, where: str, design: str) -> None:
    connection.execute("BEGIN IMMEDIATE")
    # By size, because SQLite takes a file of one byte for an empty database.
    if where == ":memory:" or not os.path.getsize(where):
        connection.execute(f"PRAGMA application_id = {_APPLICATION}")
        connection.execute("CREATE TABLE design (json TEXT)")
        connection.execute("CREATE TABLE batches (number INTEGER PRIMARY KEY, numbers BLOB)")
        connection.execute("INSERT INTO design VALUES (?)", (design,))
        connection.execute("COMMIT")
    else:
        connection.execute("ROLLBACK")
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise DataError(f"{where} is not a study's checkpoint. Give another path.")
    stored = json.loads(connection.execute("SELECT json FROM design").fetchone()[0])
    differing = [key for key, value in json.loads(design).items() if stored.get(key) != value]
    if differing:
        raise DataError(
            f"{where} is the checkpoint of another study, which differs in: {', '.join(differing)}. "
            "Give another path, or delete the file to start again."
        )
