"""Small public-domain data sets to try the models on."""

from importlib.resources import files

import pandas as pd

from unitreg.errors import require_choice

_DESCRIPTIONS = {
    "attenu": """\
Peak ground acceleration in 182 records of 23 Californian earthquakes.

event    the earthquake, 1 to 23; 19 is Imperial Valley, 1979
mag      its moment magnitude
station  the recording station's code; missing in 16 records
dist     distance to the station, km
accel    peak horizontal acceleration, g

Joyner, Boore and Porcella (1981), US Geological Survey Open-File Report 81-365, as R distributes it.
Public domain.""",
    "engel": """\
Income and spending on food in 235 Belgian households.

income      yearly income, Belgian francs
foodexp     yearly spending on food, Belgian francs
food_share  foodexp / income

Ernst Engel's data, from Koenker and Bassett (1982), Econometrica 50, 43-61, as statsmodels distributes it.
Public domain.""",
    "flood": """\
Twenty maximum flood levels of the Susquehanna River at Harrisburg, Pennsylvania.

flood_level  the maximum flow, millions of cubic feet per second

As printed in "The Log Exponential-Power Distribution: Properties, Estimations and Quantile Regression
Model", Mathematics 9 (2021). Public domain.""",
    "statecrime": """\
Poverty, schooling and crime in the 50 US states and the District of Columbia, 2009.

state    the state's name, which is the index
violent  violent crimes per 100,000 people
murder   murders per 100,000 people
hs_grad  percent of people who finished high school
poverty  percent of people below the poverty line
single   percent of family households whose householder has no spouse present
white    percent of people who are white alone
urban    percent of people in urbanised areas of 50,000 or more, 2010

US Census Bureau (Statistical Abstract, American Community Survey, 2010 Census), as statsmodels
distributes it. Public domain.""",
}


def names() -> list[str]:
    """The names of the shipped data sets."""
    return list(_DESCRIPTIONS)


def describe(name: str) -> str:
    """What a data set holds, column by column, and whom to credit for it."""
    require_choice("data set", name, _DESCRIPTIONS)
    return _DESCRIPTIONS[name]


def load(name: str) -> pd.DataFrame:
    """A fresh copy of a shipped data set.

    Parameters
    ----------
    name
        ``"attenu"``, ``"engel"``, ``"flood"`` or ``"statecrime"``. `describe` explains the columns.
    """
    require_choice("data set", name, _DESCRIPTIONS)
    with (files(__name__) / f"{name}.csv").open("rb") as file:
        table = pd.read_csv(file)
    return table.set_index("state") if "state" in table else table
