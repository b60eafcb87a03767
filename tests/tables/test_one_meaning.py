"""A column means the same in every container, and a saved fit keeps the meaning that it was given."""

import decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import unitreg as ur
from tests.formulas.tables import assert_same_blocks, block, design

N, LEVELS = 24, 4
STEP = np.arange(LEVELS)
DAYS = pd.Timestamp("2024-03-13") + pd.to_timedelta(6 * STEP, "D")
SIZES = ["low", "mid", "high", "top"]
IDS = 1_234_567_890_123_456_789 + STEP


def ordered(levels):
    return pd.Categorical(levels, levels, ordered=True)


# A column's four values in order, a term that is true for the last two, and the containers that cannot hold it.
COLUMNS = {
    "float": ([-1.5, 0.1, 1 / 3, 2.0], "v > 0.1", ""),
    "float32": (np.float32([-1.5, 0.1, 0.7, 2.0]), "v > 0.1", ""),
    "integer": (pd.array([-3, 2, 10, 11], "Int64"), "v >= 10", ""),
    "identifier": (pd.array(IDS, "Int64"), None, "xlsx"),
    "unsigned identifier": (pd.array(IDS.astype("u8") * 10, "UInt64"), None, "xlsx"),
    "decimal": ([decimal.Decimal(v) for v in ("0.10", "0.30", "1.15", "7.00")], "v > 0.3", ""),
    "text": (["east", "north", "south", "west"], "v %in% c('south', 'west')", ""),
    "categorical": (pd.Categorical(["east", "north", "south", "west"]), "v == 'south' | v == 'west'", ""),
    "ordered": (ordered(SIZES), "v >= 'high'", "csv xlsx"),
    "categorical numbers": (pd.Categorical([1, 2, 3, 10]), "v > 2", "csv xlsx polars"),
    "date": (DAYS.date, "v >= '2024-03-25'", ""),
    "date as text": (DAYS.strftime("%Y-%m-%d"), "v >= '2024-03-25'", ""),
    "day first as text": (DAYS.strftime("%d/%m/%Y"), "v >= '2024-03-25'", ""),
    "Tokyo time": (DAYS.tz_localize("Asia/Tokyo"), "v >= '2024-03-25'", "xlsx"),
    "Paris time": ((DAYS + pd.Timedelta(days=7)).tz_localize("Europe/Paris"), "v >= '2024-04-01'", "xlsx"),
    "duration": (pd.to_timedelta([1.5, 2, 36, 50], "h"), "v > 1", ""),
}


def as_polars(table):
    frame = pl.from_pandas(table)
    if isinstance(table.v.dtype, pd.CategoricalDtype) and table.v.cat.categories.dtype == "str":
        kind = pl.Enum(list(table.v.cat.categories)) if table.v.cat.ordered else pl.Categorical
        return frame.with_columns(pl.col("v").cast(pl.String).cast(kind))
    return frame.cast({pl.Int64: pl.Int128})


def as_arrow(table):
    arrow = pa.Table.from_pandas(table).replace_schema_metadata()
    return arrow.set_column(1, "v", arrow["v"].cast(pa.string_view())) if table.v.dtype == "str" else arrow


def as_dict(table):
    keeps_type = isinstance(table.v.dtype, pd.CategoricalDtype) or table.v.dtype == np.float32
    return {"y": table.y.tolist(), "v": table.v.array if keeps_type else table.v.tolist()}


def as_workbook(table, path):
    book = openpyxl.Workbook()
    book.active.append(list(table))
    values = table.v.astype(str).astype(float) if table.v.dtype == np.float32 else table.v
    for y, value in zip(table.y, values.astype(object), strict=True):
        book.active.append([y, None if pd.isna(value) else value])
    book.save(path)
    return path


CONTAINERS = {
    "pandas": lambda table, _: table,
    "pandas on Arrow": lambda table, _: pa.Table.from_pandas(table).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda table, _: as_polars(table),
    "Arrow": lambda table, _: as_arrow(table),
    "dict": lambda table, _: as_dict(table),
    "dict of Arrow": lambda table, _: {name: as_arrow(table)[name] for name in table},
    "csv": lambda table, path: table.to_csv(path, index=False) or path,
    "xlsx": as_workbook,
    "Parquet": lambda table, path: table.to_parquet(path) or path,
    "Parquet by Arrow": lambda table, path: pq.write_table(as_arrow(table), path) or path,
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_means_the_same_in_every_container(kind, tmp_path):
    levels, test, unable = COLUMNS[kind]
    rng = np.random.default_rng(list(COLUMNS).index(kind))
    codes = np.concatenate([[LEVELS - 1], rng.permutation(np.arange(N) % LEVELS), [-1]])
    table = pd.DataFrame({"y": rng.random(N + 2).round(6), "v": pd.Series(levels).array.take(codes, allow_fill=True)})
    formula = ["y ~ (1|v)", "y ~ C(v)", *([f"y ~ v + I({test})"] if test else [])]
    grouped, factor, *plain = expected = [design(text, table) for text in formula]
    np.testing.assert_array_equal(grouped.blocks["mu"].groups[0].codes, codes[:-1])
    np.testing.assert_array_equal(factor.blocks["mu"].X[:, 1:], codes[:-1, None] == STEP[1:])
    for found in plain:
        np.testing.assert_array_equal(found.blocks["mu"].X[:, -1], codes[:-1] >= 2)
        assert (found.blocks["mu"].X.shape[1] > 3) == (kind.split()[0] in ("text", "categorical", "ordered"))
    for name, convert in CONTAINERS.items():
        data = convert(table, tmp_path / name) if name not in unable.split() else None
        for text, reference in zip(formula, expected, strict=True) if data is not None else ():
            try:
                found = design(text, data)
                assert_same_blocks(found.blocks, reference.blocks, 1e-15)
                assert_same_blocks(found.recipe.apply(table).blocks, reference.blocks, 1e-15)
                assert_same_blocks(reference.recipe.apply(data).blocks, reference.blocks, 1e-15)
            except Exception as error:
                error.add_note(f"{text} from {name}")
                raise


UTC = DAYS.tz_localize("UTC")


@pytest.mark.parametrize("term", ["(1|v)", "C(v)"])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        (UTC, UTC.tz_convert("Europe/Paris")),
        (UTC.tz_convert("dateutil/Asia/Tokyo"), UTC.as_unit("s")),
        (pd.Categorical(UTC), UTC.tz_convert("Asia/Tokyo").astype(str)),
        (DAYS, DAYS.date),
        ([0.1, 1 / 3, np.pi, 4], np.float32([0.1, 1 / 3, np.pi, 4])),
        ([1, 2, 3, 4], pd.Categorical([1.0, 2.0, 3.0, 4.0], [4.0, 3.0, 2.0, 1.0])),
        ([False, True], [0, 1]),
        (IDS, [decimal.Decimal(int(number)) for number in IDS]),
        ([10**30 + int(step) for step in STEP], pl.Series([10**30 + int(step) for step in STEP], dtype=pl.Int128)),
    ],
)
def test_levels_match_by_value(term, one, other):
    for fitted, new in [(one, other), (other, one)]:
        found = design(f"y ~ {term}", {"y": 0.5, "w": 9, "v": fitted}, weights="w")
        recipe = type(found.recipe).from_json(found.recipe.to_json())
        assert_same_blocks(recipe.apply({"v": new}).blocks, found.blocks)


def test_whole_numbers_past_64_bits_are_numbers():
    found = design("y ~ v", pl.DataFrame({"y": 0.5, "v": pl.Series([10**25, 10**30], dtype=pl.Int128)}))
    assert found.frame["v"].tolist() == found.blocks["mu"].X[:, 1].tolist() == [1e25, 1e30]


def test_doubles_that_only_round_alike_are_different_groups():
    recipe = design("y ~ (1|v)", {"y": 0.5, "v": [0.123456789, 2] * 2}).recipe
    assert recipe.apply({"v": 0.1234567891}).blocks["mu"].groups[0].codes.tolist() == [2]


def test_a_new_time_without_a_zone_is_in_the_fitted_zone():
    found = design("y ~ v", {"y": 0.5, "v": DAYS.tz_localize("Asia/Tokyo")})
    for new in (DAYS, DAYS.astype(str)):
        assert_same_blocks(found.recipe.apply({"v": new}).blocks, found.blocks)


@pytest.mark.parametrize(
    ("term", "values", "message"),
    [
        ("(1|v)", IDS * 1.0 + 1024 * STEP, "keep every digit"),
        ("v", ["01/02/2024", "03/04/2024"], "day or the month first"),
        ("v", ["2024-01-31", "2024-02-01", "soon"], r"'soon' in row 2.*C\(v\)"),
        ("I(v >= 'mid')", SIZES, "%in%"),
        ("as.numeric(v)", ordered(SIZES), "cat.codes"),
        ("as.numeric(v)", pd.Categorical([10, 20, 50]), r"write I\(v\)"),
        ("as.numeric(v)", UTC, "seconds"),
        *((f"I({sum} %in% c(1, 2))", STEP, "needs brackets") for sum in ("1 + v", "2 * v", "v > 0 & v - 1")),
        ("I(v %in% c(1, 2) * 3)", STEP, "needs brackets"),
    ],
)
def test_what_could_be_misread_is_refused_with_the_spelling_to_use(term, values, message):
    with pytest.raises((ur.DataError, ur.ModelError), match=message):
        design(f"y ~ {term}", {"y": 0.5, "v": values})


@pytest.mark.parametrize(
    ("values", "bounds", "period"),
    [
        (np.arange(1, 13), "", 12),
        (np.arange(0, 24, 3), "", 24),
        (np.delete(np.arange(1, 13), 6), "", 12),
        (np.arange(1, 13), ", lower_bound=0", 12),
        (np.arange(13) / 12, "", 1),
    ],
)
def test_a_cycle_of_whole_numbers_closes_one_step_after_the_last(values, bounds, period):
    found = design(f"y ~ cc(v, df=5{bounds})", {"y": 0.5, "v": values})
    assert_same_blocks(found.recipe.apply({"v": values + period}).blocks, found.blocks, 1e-12)
    assert np.allclose(*found.blocks["mu"].X[[0, -1]]) == (period == 1)


@pytest.mark.parametrize(
    "term", ["cr(x, df=1)", "cr(x)", "cc(x, knots=[])", "cr(x, knots=[])", "bs(x, df=2)", "bs(x, df=4, knots=[2])"]
)
def test_a_spline_of_no_possible_size_is_refused(term):
    with pytest.raises(ur.ModelError, match="df"):
        block(f"y ~ {term}")


@pytest.mark.parametrize("terms", [". - id - g", ". + (1|g) - id", "x + id - id + (z + offset(x))", "x + (1|g) - 1"])
def test_the_shape_of_each_quantile_has_the_terms_of_the_main_formula(terms):
    from unitreg.regression.specification import at_quantile

    rng = np.random.default_rng(0)
    data = {name: rng.random(N) for name in "yxz"} | {"id": np.arange(N), "g": np.arange(N) % 3}
    blocks = at_quantile(ur.Model(f"y ~ {terms}", data, "qlep").regression, 0.2, {}, False).design.blocks
    assert blocks["theta"].labels == blocks["mu"].labels and "id" not in blocks["mu"].labels
    assert blocks["theta"].offset is None and not blocks["theta"].groups


FIRST_FORMULA = (
    "y ~ day + cc(month, df=2) + I(t >= '2024-03-02') + I(x <= 0.1) + as.numeric(dose) + I(rank > 1)"
    " + I(month + month %in% c(2, 4, 6))"
)


def first_release_table():
    """What 0.1.0 fitted `FIRST_FORMULA` to, by `fit_mle` with the lognormal family, and saved as meanings-1.nc."""
    row = np.arange(36)
    return pd.DataFrame(
        {
            "y": np.exp(np.sin(row**2)),
            "day": np.array(["2024-03-01", "2024-03-02", "2024-03-09"])[row // 2 % 3],
            "month": row % 12 + 1,
            "t": pd.date_range("2024-03-01 12:00", periods=36, freq="h", tz="Asia/Tokyo"),
            "x": np.float32(row % 5 / 10),
            "dose": pd.Categorical(np.array([10, 20, 50])[row % 7 % 3]),
            "rank": pd.Categorical(row % 11 % 3, [2, 1, 0], ordered=True),
        }
    )


def test_a_fit_saved_by_the_first_release_keeps_its_meaning(tmp_path):
    """The figures are those that 0.1.0 gave."""
    first = ur.load(Path(__file__).with_name("meanings-1.nc"))
    first.save(tmp_path / "again.nc")
    for fit in (first, ur.load(tmp_path / "again.nc")):
        for new in (None, first_release_table()):
            assert fit.predict(new)["estimate"] @ np.arange(36) == pytest.approx(747.2503744059211, rel=1e-9)
        assert fit.prediction_error(refit=True) == pytest.approx(1.0389909, rel=1e-6)
