import numpy as np
import pandas as pd
import pytest

from tests import shared
from unitreg import datasets
from unitreg.errors import ModelError

SHAPES = {"attenu": (182, 5), "engel": (235, 3), "flood": (20, 1), "statecrime": (51, 7)}


def test_every_column_is_described_and_every_set_credited():
    assert datasets.names() == list(SHAPES)
    for name, shape in SHAPES.items():
        data, description = datasets.load(name), datasets.describe(name)
        assert data.shape == shape and "Public domain" in description
        assert all(f"\n{column} " in description for column in data.columns)


@pytest.mark.parametrize("name", ["engel", "statecrime"])
def test_values_are_statsmodels(name):
    source = pytest.importorskip(f"statsmodels.datasets.{name}").load_pandas().data
    np.testing.assert_array_equal(datasets.load(name)[source.columns], source)


def test_flood_is_the_papers():
    pd.testing.assert_frame_equal(datasets.load("flood"), shared.table("flood"))


def test_known_facts():
    engel, attenu = datasets.load("engel"), datasets.load("attenu")
    np.testing.assert_array_equal(engel.food_share, engel.foodexp / engel.income)
    assert set(attenu.query("event == 19").mag) == {6.5} and attenu.station.isna().sum() == 16
    assert datasets.load("statecrime").loc["Kansas"].notna().all()


def test_a_misspelt_name():
    with pytest.raises(ModelError, match="Did you mean 'engel'"):
        datasets.load("engle")
