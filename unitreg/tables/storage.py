"""Levels and frames as JSON and plain arrays, for saved fits. Reading them back runs no code."""

import datetime
import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NotRequired, TypedDict

import numpy as np
import pandas as pd

from unitreg.errors import DataError

type Json = bool | int | float | str | Sequence[Json] | Mapping[str, Json] | None


class _Description(TypedDict):
    """What turns a plain array back into a column."""

    dtype: str
    zone: NotRequired[str | None]
    levels: NotRequired[list[Json]]
    ordered: NotRequired[bool]


@contextmanager
def damaged(what: str) -> Iterator[None]:
    """Report any failure in reading a saved `what` as a DataError: the file could hold anything."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:
        raise DataError(f"The saved {what} is damaged or not unitreg's: {error}") from error


def to_plain(value: object) -> Json:
    """A level or label as a JSON value. One of an unknown type becomes its text."""
    match value:
        case np.number() | np.bool_():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case _ if value is pd.NA or value is pd.NaT:
            return None
        case tuple():
            return {"tuple": [to_plain(item) for item in value]}
        case pd.Interval():
            return {"interval": [to_plain(value.left), to_plain(value.right), value.closed]}
        case pd.Period():
            return {"period": [value.ordinal, value.freqstr]}
        case datetime.datetime():
            return {"time": [value.isoformat(), str(value.tzinfo) if value.tzinfo else None]}
        case datetime.date():
            return {"date": value.isoformat()}
        case datetime.timedelta():
            return {"duration": pd.Timedelta(value).isoformat()}
    return str(value)


def from_plain(saved: object) -> Hashable:
    """The inverse of `to_plain`."""
    match saved:
        case None | bool() | int() | float() | str():
            return saved
        case {"tuple": items}:
            return tuple(map(from_plain, items))
        case {"interval": [left, right, closed]}:
            return pd.Interval(from_plain(left), from_plain(right), closed)
        case {"period": [ordinal, frequency]}:
            return pd.Period(ordinal=ordinal, freq=frequency)
        case {"time": [text, zone]}:
            return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)
        case {"date": text}:
            return datetime.date.fromisoformat(text)
        case {"duration": text}:
            return pd.Timedelta(text)
    raise ValueError(f"{saved!r:.80} is not a level")


def frame_to_arrays(frame: pd.DataFrame) -> tuple[dict[str, np.ndarray], str]:
    """A design's frame as numeric arrays of its length, and JSON that describes them.

    The keys are ``column_0``, ... and ``index_0``, ..., which are safe in any file format.
    """
    index = frame.index
    parts = {f"column_{i}": pd.Index(frame[name]) for i, name in enumerate(frame.columns)}
    parts |= {f"index_{i}": index.get_level_values(i) for i in range(index.nlevels)}
    arrays, layout = {}, {}
    for key, values in parts.items():
        arrays[key], description = _encode(values)
        layout[key] = {"name": to_plain(values.name), **description}
    return arrays, json.dumps(layout)


def frame_from_arrays(arrays: Mapping[str, np.ndarray], layout: str) -> pd.DataFrame:
    """The inverse of `frame_to_arrays`."""
    with damaged("table"):
        parts = {
            key: _decode(np.asarray(arrays[key]), description).rename(from_plain(description["name"]))
            for key, description in json.loads(layout).items()
        }
        levels = [values for key, values in parts.items() if key.startswith("index_")]
        index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
        columns = {values.name: values.array for key, values in parts.items() if key.startswith("column_")}
        return pd.DataFrame(columns, index=index)


def _encode(values: pd.Index) -> tuple[np.ndarray, _Description]:
    if isinstance(values, pd.DatetimeIndex | pd.TimedeltaIndex):
        zone = getattr(values, "tz", None)
        naive = f"{values.dtype.kind}8[{values.unit}]"
        return values.array.view("i8"), {"dtype": naive, "zone": zone and str(zone)}
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiub":
        return values.to_numpy(dtype=np.int8 if values.dtype.kind == "b" else None), {"dtype": str(values.dtype)}
    if isinstance(values, pd.CategoricalIndex):
        levels = [to_plain(level) for level in values.categories]
        return values.codes, {"dtype": str(values.categories.dtype), "levels": levels, "ordered": bool(values.ordered)}
    codes, distinct = values.factorize()
    return codes, {"dtype": str(values.dtype), "levels": [to_plain(level) for level in distinct]}


def _decode(array: np.ndarray, description: _Description) -> pd.Index:
    if "levels" not in description:
        if np.dtype(description["dtype"]).kind not in "fiubMm":
            raise ValueError("a column is not numeric")
        values = pd.Index(array.astype(description["dtype"]))
        return values.tz_localize("UTC").tz_convert(description["zone"]) if description.get("zone") else values
    dtype = pd.api.types.pandas_dtype(description["dtype"])
    levels = pd.Index(list(map(from_plain, description["levels"])), dtype=dtype, tupleize_cols=False)
    coded = pd.CategoricalIndex(pd.Categorical.from_codes(array, levels, description.get("ordered", False)))
    return coded if "ordered" in description else coded.astype(dtype)
