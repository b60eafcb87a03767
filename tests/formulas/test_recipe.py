import json
import pickle

import numpy as np
import pandas as pd
import pytest

from tests.formulas.tables import assert_same_blocks, design, table
from unitreg.errors import DataError
from unitreg.regression.design import Recipe
from unitreg.tables.storage import frame_from_arrays, frame_to_arrays

FORMULAS = [
    "log(y) ~ scale(x) * a + poly(z, 2) + C(k) + flag + s(day) + offset(z - mean(z)) + (x|a/b)",
    "theta ~ bs(x, df=4) + cr(z, df=3) + cc(x, df=3) + band + C(z > 0) + I(a == 'q')",
]


@pytest.fixture(scope="module")
def data():
    return table().assign(band=lambda d: pd.cut(d.x, [0, 2, 3, 9]))


@pytest.fixture(scope="module")
def fitted(data):
    return design(FORMULAS, data, weights="k", censored={"right": "flag"})


@pytest.mark.parametrize("positions", [[17], [5, 3, 3], slice(10, 20), np.arange(60) % 7 == 0])
def test_some_rows_alone_equal_those_rows_of_the_whole(fitted, data, positions):
    part, before = fitted.take(positions), fitted.recipe.to_json()
    assert_same_blocks(fitted.recipe.apply(data.iloc[positions].drop(columns="y")).blocks, part.blocks, 1e-12)
    rebuilt = fitted.recipe.rebuild(part.frame)
    assert_same_blocks(rebuilt.blocks, part.blocks, 1e-12)
    for name in ("y", "weights", "censoring", "index"):
        np.testing.assert_array_equal(getattr(rebuilt, name), getattr(part, name))
    assert part.blocks["mu"].X.flags.f_contiguous and fitted.recipe.to_json() == before


def test_incomplete_new_rows_keep_their_place(fitted, data):
    new = data.iloc[:3].assign(x=[2.0, None, 3.0]).set_axis(["i", "i", "j"])
    rows = fitted.recipe.apply(new)
    assert (list(rows.index), rows.complete.tolist()) == (["i", "i", "j"], [True, False, True])
    assert len(rows.blocks["theta"].X) == 2
    assert fitted.recipe.apply(new.assign(a=None)).blocks["theta"].X.shape[0] == 0


def test_levels_keep_their_types_and_can_be_fed_back(fitted, data):
    levels = fitted.recipe.levels
    assert levels.keys() == {"a", "b", "k", "flag", "band"}
    assert (levels["k"][0], levels["flag"], levels["band"][0]) == (2000, (False, True), pd.Interval(0, 2))
    for name, found in levels.items():
        row = int(np.flatnonzero(data[name] == found[1])[0])
        rows = fitted.recipe.apply(data.iloc[[row]].assign(**{name: found[1]}))
        assert_same_blocks(rows.blocks, fitted.take([row]).blocks, 1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": "s"}, "'a' has the unseen level 's' in rows 0, 1"),
        ({"k": 1999}, "'k' has the unseen level 1999"),
        ({"a": 1}, "levels are text"),
        ({"x": "high"}, "'x' should hold numbers"),
        ({"x": np.inf}, "infinite"),
        ({"x": 50.0}, "no reliable value"),
        ({"day": 3}, "held dates"),
        ({"day": "soon"}, "must hold dates"),
    ],
)
def test_mistakes_in_new_rows(fitted, data, change, message):
    with pytest.raises(DataError, match=message):
        fitted.recipe.apply(data.iloc[:2].assign(**change))


def test_single_values_make_one_row_and_dates_may_be_text():
    rows = design("y ~ day + b").recipe.apply({"day": "1970-01-11", "b": "v"})
    assert rows.blocks["mu"].X.tolist() == [[1, 10, 1]]


def test_round_trips_are_exact(fitted):
    recipe = Recipe.from_json(fitted.recipe.to_json())
    assert recipe == fitted.recipe
    assert_same_blocks(recipe.rebuild(frame_from_arrays(*frame_to_arrays(fitted.frame))).blocks, fitted.blocks)
    assert_same_blocks(pickle.loads(pickle.dumps(fitted)).blocks, fitted.blocks)


DAYS = pd.date_range("2021-03-27", periods=4, tz="Europe/Paris")


@pytest.mark.parametrize(
    "values",
    [
        pd.RangeIndex(4),
        pd.Index([1.5, np.nan, 1.5, 2]),
        pd.Index([True, False, True, True]),
        pd.Index(["é/", None, "", "é/"]),
        pd.Index([1, "a", (2, "b"), 2.5], tupleize_cols=False),
        pd.Index([1, None, 3, 4], dtype="Int64"),
        pd.CategoricalIndex([3, 1, 3, 2], categories=[3, 2, 1], ordered=True),
        pd.CategoricalIndex(pd.cut([1, 2, 3, 4], 2)),
        pd.CategoricalIndex(DAYS),
        pd.Index(DAYS.date),
        pd.period_range("2020Q1", periods=4, freq="Q"),
        DAYS,
        DAYS.tz_localize(None).as_unit("s"),
        DAYS - DAYS[0],
    ],
)
def test_frames_survive_as_arrays(values):
    for index in (values.rename("row"), pd.MultiIndex.from_arrays([values, list("aabb")], names=[None, 1])):
        frame = pd.DataFrame({"a/b": values.array, "index_0": 1.0}, index=index)
        arrays, layout = frame_to_arrays(frame)
        assert all(key.isidentifier() and array.dtype.kind in "fiu" for key, array in arrays.items())
        pd.testing.assert_frame_equal(frame_from_arrays(arrays, layout), frame, check_freq=False)


@pytest.mark.parametrize("text", ["", "[]", "{}", "null", '{"learnt": 3}', "[" * 100_000], ids=lambda t: t[:9])
def test_garbage_is_refused(text):
    with pytest.raises(DataError, match="damaged"):
        Recipe.from_json(text)
    with pytest.raises(DataError, match="damaged"):
        frame_from_arrays({}, text)


def test_a_loaded_formula_runs_no_code(fitted, tmp_path):
    saved = json.loads(fitted.recipe.to_json())
    saved["formulas"] = [f"y ~ I(x + open({str(tmp_path / 'written')!r}, 'w'))"]
    with pytest.raises(DataError, match="not among the functions"):
        Recipe.from_json(json.dumps(saved))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("part", ["kinds", "levels", "states"])
@pytest.mark.parametrize("junk", ["removed", None, "text", [], {}, [[1.0]], 1e308])
def test_damaged_state_gives_a_data_error_or_finite_columns(fitted, data, part, junk):
    text = fitted.recipe.to_json()
    for key in json.loads(text)["learnt"][part]:
        saved = json.loads(text)
        saved["learnt"][part][key] = junk
        if junk == "removed":
            del saved["learnt"][part][key]
        try:
            rows = Recipe.from_json(json.dumps(saved)).apply(data)
        except DataError:
            continue
        assert all(np.isfinite(found.X).all() for found in rows.blocks.values())
