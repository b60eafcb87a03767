"""One column of cells as numbers, times, truth values or labels."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitreg.errors import DataError, option
from unitreg.tables import times
from unitreg.tables.files import numerals
from unitreg.tables.files.grid import Grid, is_text, joined_bytes
from unitreg.tables.files.request import Request

# Not "None" or "-": the first is a common label, and both can mean zero.
MISSING = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "."]
_TRUTH = ["true", "false"]
_HUNDREDS = r"^-?\d{2,3}$"
_MEASUREMENT = r"[-−(<>]?\d[\d.,]*( ?[\pL°][\pL/²³]*|[-)*]+)?"
_EITHER_MARK = option("decimal", ".") + " or " + option("decimal", ",")


class Column:
    """A column's cells, and the numbers that they would be under each decimal mark."""

    def __init__(self, name: str, cells: pa.Array, body: Grid, request: Request) -> None:
        self.name, self.raw, self.cells, self.body, self.request = name, cells, cells, body, request
        self.words = [level for level in request.labels.get(name, ()) if isinstance(level, str)]
        self.readings = {}
        if not is_text(cells):
            self.readings = dict.fromkeys("." if pa.types.is_floating(cells.type) else ".,", cells)
            return
        usual = [] if name in request.text else [mark for mark in MISSING if mark not in self.words]
        letters = joined_bytes(cells)
        marks = [mark for mark in (*request.missing, *usual) if all(byte in letters for byte in mark.encode())]
        absent = pc.is_in(cells, pa.array(["", *marks])) if marks else pc.equal(cells, "")
        self.cells = pc.if_else(absent, None, cells) if absent.true_count else cells
        if name not in request.text and not self.words:
            self.readings = numerals.readings(self.cells, request.decimal or ".,")

    def convert(self, proven_marks: set[str]) -> pd.Series:
        """The column's values. `proven_marks` are the decimal marks that other columns clearly use."""
        if not is_text(self.cells):
            return _as_series(self.cells)
        text, is_factor = self.cells.to_pandas(), self.name in self.request.labels
        if self.name in self.request.text or (self.readings and self._are_codes(is_factor)):
            return text
        if self.readings:
            return self._numbers(proven_marks)
        if self.words:
            return self._labels(text)
        sample = times.spread_sample(text)
        if sample.str.lower().isin(_TRUTH).all() and text.dropna().str.lower().isin(_TRUTH).all():
            return _as_series(pc.equal(pc.utf8_lower(self.cells), "true"))
        found = times.find_times(text, self.request.dayfirst)
        if found and not (is_factor and (found.stray | found.ambiguous).any() and self.request.dayfirst is None):
            if found.stray.any():
                raise self._stray(found.stray, "date" if found.values.dtype.kind == "M" else "duration")
            if found.ambiguous.any():
                either = option("dayfirst", True) + " or " + option("dayfirst", False)
                raise self._error(found.ambiguous, "could have the day or the month first. Pass " + either + ".")
            return found.values.copy()
        if not is_factor:
            self._refuse_strays(text, sample)
        return self._labels(text)

    def _are_codes(self, is_factor: bool) -> bool:
        """Whether numbers would lose what the cells say: a long identifier's digits, or a label's zeros."""
        values = next(iter(self.readings.values()))
        if pa.types.is_floating(values.type) and (pc.max(values).as_py() or 0) > 2**53:
            return not pc.ascii_is_decimal(self.cells).false_count
        if not is_factor or self.request.labels[self.name]:
            return False
        labels = self.cells.unique()
        return pc.match_substring_regex(labels, r"^0\d").true_count > 0 or len(values.unique()) < len(labels)

    def _numbers(self, proven_marks: set[str]) -> pd.Series:
        values, data = self.readings[self._decimal_mark(proven_marks)], joined_bytes(self.cells)
        if any(symbol.encode()[-1:] in data for symbol in numerals.SYMBOLS):
            units = pc.replace_substring_regex(self.cells, f"[^{numerals.SYMBOLS}]+", "").to_pandas()
            units = units.mask(values.to_pandas() == 0)
            if units.nunique() > 1:
                odd = units.notna() & (units != units.mode()[0])
                raise self._error(odd, "is not in the unit of the other cells. Write them all alike.")
        return _as_series(values)

    def _decimal_mark(self, proven: set[str]) -> str:
        problem = "could have a decimal or a thousands mark. Pass " + _EITHER_MARK + "."
        if self.body.delimiter is None and not self.request.decimal:
            # A sheet's real numbers say nothing of the marks in the cells that it stores as text.
            doubtful = pc.match_substring_regex(self.cells, r"^\D*[1-9]\d{0,2},\d{3}\D*$")
            if 0 < doubtful.true_count == pc.match_substring(self.cells, ",").true_count:
                raise self._error(doubtful.fill_null(False), problem)
        if len(self.readings) == 1 or self.readings["."].equals(self.readings[","]):
            return next(iter(self.readings))
        differs = np.asarray(pc.not_equal(self.readings["."], self.readings[","]).fill_null(False))
        written = "." if "." in self.cells[differs.argmax()].as_py() else ","
        customary = {",": ".", None: ".", ";": ","}.get(self.body.delimiter)
        # Between tabs 1.234 is a decimal, unless numbers like 987 beside it hint at thousands.
        if customary is None and len(proven) != 1 and not pc.match_substring_regex(self.cells, _HUNDREDS).true_count:
            customary = "."
        (mark,) = proven if len(proven) == 1 else [customary]
        if mark == written or (len(proven) == 1 and customary in (None, mark)):
            return str(mark)
        raise self._error(differs, problem)

    def _refuse_strays(self, text: pd.Series, sample: pd.Series) -> None:
        is_measured = sample.nunique() > times.MOST_LABELS_WITH_UNITS and times.mostly(sample, _MEASUREMENT)
        if not (is_measured or times.mostly(sample, numerals.ANY_NUMBER)):
            return
        unfit = {mark: text.notna() & ~text.str.match(pattern) for mark, pattern in numerals.PATTERNS.items()}
        if (words := unfit["."] & unfit[","]).any():
            raise self._stray(words, "number")
        raise self._error(
            min((unfit[mark] for mark in self.request.decimal or ".,"), key=np.sum),
            "has another decimal mark than the one in use. Write all cells alike, or pass the right one "
            "as " + _EITHER_MARK + ".",
        )

    def _labels(self, text: pd.Series) -> pd.Series:
        if self.cells.null_count and not (self.body.quotes_text or "NA" in [*self.request.missing, *self.words]):
            is_na = pc.equal(self.raw, "NA")
            if is_na.true_count and not pc.match_substring_regex(self.cells, "^[A-Z]{2,5}$").false_count:
                raise self._error(
                    is_na,
                    "could be a code like the others (Namibia, North America) or a missing value. "
                    "Pass " + option("text", [self.name]) + " to keep it, or " + option("missing", ["NA"]) + ".",
                )
        if joined_bytes(self.cells).isascii():
            return text
        # Labels that look the same must not make two levels.
        known = pd.Series(self.words, dtype="str")
        spellings = known.set_axis(_normalised(known))
        text = _normalised(text)
        return text.map(spellings[~spellings.index.duplicated()]).fillna(text).astype("str") if self.words else text

    def _stray(self, where: np.ndarray | pd.Series, kind: str) -> DataError:
        row = int(np.argmax(where))
        line, cell = int(self.body.lines[row]), self.raw[row].as_py()[:60]
        missing, skip, labels = option("missing", [cell]), option("skip", [line]), option("labels", [self.name])
        only_words = not any(map(numerals.is_number, self.body[row : row + 1].rows()[0]))
        hint = " If that row is the header, pass " + option("header", line) + "." if only_words else ""
        return self._error(
            where,
            f"is not a {kind}. Correct it, or pass "
            + missing
            + " if it marks a missing value, "
            + skip
            + " to leave the row out, or "
            + labels
            + " if the column holds labels."
            + hint,
        )

    def _error(self, where: np.ndarray | pd.Series | pa.Array, problem: str) -> DataError:
        row, *others = np.flatnonzero(where).tolist()
        more = f" (and {len(others):,} more)" if others else ""
        cell = self.raw[row].as_py()[:60]
        return DataError(f"In column {self.name!r}, {cell!r} on {self.body.place(row)}{more} " + problem)


def _as_series(values: pa.Array) -> pd.Series:
    """With gaps, whole numbers become floats, unless they are too long for that."""
    is_long = values.type == pa.int64() and values.null_count and (pc.max(pc.abs(values)).as_py() or 0) > 2**53
    nullable = {pa.int64(): pd.Int64Dtype()} if is_long else {pa.bool_(): pd.BooleanDtype()}
    if values.null_count or values.type == pa.bool_():
        return values.to_pandas(types_mapper=nullable.get if values.null_count else None)
    # to_pandas() would give a read-only view, and a copy of it costs a tenth of the whole reading.
    shared = np.frombuffer(values.buffers()[1], values.type.to_pandas_dtype(), len(values), 8 * values.offset)
    return pd.Series(shared, copy=not shared.flags.writeable)


def _normalised(text: pd.Series) -> pd.Series:
    return text.str.normalize("NFC").str.replace("\u00a0", " ")
