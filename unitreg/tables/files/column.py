"""One column of text cells as numbers, dates, truth values or labels."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unitreg.errors import DataError
from unitreg.tables.files import dates, numerals
from unitreg.tables.files.grid import Grid

# Not "None" or "-": the first is a common label, and both can mean zero.
MISSING = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "."]
_MAY_BE_TYPED = rf"^[^\pL]*\d|{dates.PATTERN}|^(?i:true|false)$"
_MEASUREMENT = r"^[-−(<>]?\d[\d.,]*( ?[\pL°][\pL/²³]*|[-)*]+)?$"


class Column:
    """A column's cells, and the numbers that they would be under each decimal mark.

    `levels` is None unless the column is known to hold labels, and empty if which ones is not known.
    """

    def __init__(
        self,
        name: str,
        cells: pa.Array,
        body: Grid,
        missing: Sequence[str] = (),
        marks: str = ".,",
        as_text: bool = False,
        levels: Sequence[Any] | None = None,
    ) -> None:
        self.name, self.raw, self.body, self.marks, self.as_text = name, cells, body, marks, as_text
        self.na_is_missing = body.quotes_text or "NA" in missing
        self.levels, self.words = levels, [level for level in levels or () if isinstance(level, str)]
        usual = [] if as_text else [mark for mark in MISSING if mark not in self.words]
        absent = pc.is_in(cells, pa.array(["", *missing, *usual]))
        self.cells = pc.if_else(absent, None, cells) if absent.true_count else cells
        self.readings = {} if as_text or self.words else numerals.readings(self.cells, marks)
        if levels is not None and not levels and self._are_codes():
            self.readings = {}

    def _are_codes(self) -> bool:
        """Whether numbers would lose what the labels say: the zeros of 007, or 1.10 beside 1.1."""
        return bool(self.readings) and (
            pc.match_substring_regex(self.cells, r"^0\d").true_count > 0
            or all(len(values.unique()) < len(self.cells.unique()) for values in self.readings.values())
        )

    def convert(self, proven_marks: set[str], dayfirst: bool | None) -> pd.Series:
        """The column's values. `proven_marks` are the decimal marks that other columns clearly use."""
        if self.as_text:
            return self.cells.to_pandas()
        if self.words:
            return self._labels()
        if self.readings:
            return self._numbers(proven_marks)
        # Spare a long column of names the search for its distinct values.
        spread = self.cells[:: max(1, len(self.cells) // 1000)].drop_null()
        if len(spread) and not pc.match_substring_regex(spread, _MAY_BE_TYPED).true_count:
            return self._labels()
        encoded = self.cells.dictionary_encode()
        labels, codes = encoded.dictionary, encoded.indices
        if len(labels) <= 6 and {label.lower() for label in labels.to_pylist()} <= {"true", "false"}:
            truth = pc.equal(pc.utf8_lower(labels), "true").take(codes).to_pandas()
            return truth.astype("boolean" if codes.null_count else bool)
        is_date = pc.match_substring_regex(labels, dates.PATTERN)
        if _prevails(is_date, codes) and (self.levels is None or not is_date.false_count):
            found = dates.readings(labels, labels[pc.index(is_date, True).as_py()].as_py(), dayfirst)
            if found:
                return self._dates(found, codes)
        if self.levels is None:
            self._refuse_strays(labels, codes)
        return self._labels()

    def _numbers(self, proven_marks: set[str]) -> pd.Series:
        values = self.readings[self._decimal_mark(proven_marks)]
        if self.body.delimiter is None and len(self.marks) > 1:
            # A sheet's real numbers say nothing of the marks in the cells that it stores as text.
            doubtful = pc.match_substring_regex(self.cells, r"^\D*[1-9]\d{0,2},\d{3}\D*$")
            if 0 < doubtful.true_count == pc.match_substring(self.cells, ",").true_count:
                raise self._two_ways(doubtful)
        if numerals.may_have_symbols(self.cells):
            signs = pc.if_else(pc.equal(values, 0), None, numerals.symbols(self.cells))
            if len(signs.drop_null().unique()) > 1:
                odd = pc.not_equal(signs, signs.to_pandas().mode()[0])
                raise self._error(odd, "is not in the unit of the other cells. Write them all alike.")
        # Long identifiers would lose their last digits as floats, and so run together.
        is_float = pa.types.is_floating(values.type) or values.null_count
        is_long = is_float and (pc.max(values).as_py() or 0) > 2**53
        if is_long and pc.all(pc.ascii_is_decimal(self.cells)).as_py():
            return self.cells.to_pandas()
        return values.to_pandas()

    def _decimal_mark(self, proven: set[str]) -> str:
        if len(self.readings) == 1 or self.readings["."].equals(self.readings[","]):
            return next(iter(self.readings))
        differs = pc.not_equal(self.readings["."], self.readings[","])
        written = "." if "." in self.cells[pc.index(differs, True).as_py()].as_py() else ","
        customary = {",": ".", None: ".", ";": ","}.get(self.body.delimiter)
        if len(proven) == 1:
            (mark,) = proven
            if mark == written or customary in (None, mark):
                return mark
        elif written == customary:
            return written
        # Between tabs 1.234 is a decimal, unless numbers like 987 beside it hint at thousands.
        has_hundreds = pc.match_substring_regex(self.cells, r"^-?\d{2,3}$").true_count
        if len(proven) != 1 and (written, customary) == (".", None) and not has_hundreds:
            return written
        raise self._two_ways(differs)

    def _dates(self, found: list[pd.Series], codes: pa.Array) -> pd.Series:
        best, *others = sorted(found, key=lambda values: values.isna().sum())
        if best.hasnans:
            raise self._stray(pa.array(best.isna()).take(codes), "date")
        for other in others:
            if not other.hasnans and (other != best).any():
                raise self._error(
                    pa.array(other != best).take(codes),
                    "could have the day or the month first. Pass dayfirst=True or dayfirst=False.",
                )
        return pa.array(best).take(codes).to_pandas()

    def _refuse_strays(self, labels: pa.Array, codes: pa.Array) -> None:
        fits = {mark: pc.match_substring_regex(labels, pattern) for mark, pattern in numerals.PATTERNS.items()}
        is_number = max((fits[mark] for mark in self.marks), key=lambda fit: fit.true_count)
        # A few values such as "10 mg" are the levels of a factor; many are measurements.
        is_measured = len(labels) > 12 and _prevails(pc.match_substring_regex(labels, _MEASUREMENT), codes)
        either = pc.or_(*fits.values())
        if either.false_count == 0:
            raise self._error(
                pc.invert(is_number).take(codes),
                "has another decimal mark than the one in use. Write all cells alike, or pass the right one "
                "as decimal='.' or decimal=','.",
            )
        if is_measured or _prevails(either, codes):
            raise self._stray(pc.invert(either).take(codes), "number")

    def _labels(self) -> pd.Series:
        if self.cells.null_count and not self.na_is_missing and "NA" not in self.words:
            is_na = pc.equal(self.raw, "NA")
            if is_na.true_count and not pc.match_substring_regex(self.cells, "^[A-Z]{2,5}$").false_count:
                raise self._error(
                    is_na,
                    "could be a code like the others (Namibia, North America) or a missing value. "
                    f"Pass text=[{self.name!r}] to keep it, or missing=['NA'].",
                )
        text = self.cells.to_pandas()
        if pc.all(pc.string_is_ascii(self.cells)).as_py():
            return text
        # Labels that look the same must not make two levels.
        known = pd.Series(self.words, dtype="str")
        spellings = known.set_axis(_normalised(known))
        text = _normalised(text)
        return text.map(spellings[~spellings.index.duplicated()]).fillna(text).astype("str") if self.words else text

    def _two_ways(self, where: pa.Array) -> DataError:
        return self._error(where, "could have a decimal or a thousands mark. Pass decimal='.' or decimal=','.")

    def _stray(self, where: pa.Array, kind: str) -> DataError:
        row = pc.index(where, True).as_py()
        only_words = not any(map(numerals.is_number, chain(*self.body[row : row + 1].rows())))
        hint = f" If that row is the header, pass header={self.body.lines[row]}." if only_words else ""
        return self._error(
            where,
            f"is not a {kind}. Correct it, or pass missing=[{_shown(self.raw[row])}] if it marks a missing "
            f"value, skip=[{self.body.lines[row]}] to leave the row out, or labels=[{self.name!r}] if the "
            f"column holds labels.{hint}",
        )

    def _error(self, where: pa.Array, problem: str) -> DataError:
        row = pc.index(where, True).as_py()
        more = f" (and {where.true_count - 1:,} more)" if where.true_count > 1 else ""
        return DataError(f"In column {self.name!r}, {_shown(self.raw[row])} on {self.body.place(row)}{more} {problem}")


def _normalised(text: pd.Series) -> pd.Series:
    return text.str.normalize("NFC").str.replace("\u00a0", " ")


def _prevails(fits: pa.Array, codes: pa.Array) -> bool:
    """Whether most of the distinct values fit, or at least half of the cells."""
    if not fits.true_count:
        return False
    by_cell = fits.take(codes)
    return bool(fits.true_count > fits.false_count or by_cell.true_count >= by_cell.false_count)


def _shown(cell: pa.Scalar) -> str:
    return repr(cell.as_py()[:60])
