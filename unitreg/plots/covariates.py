"""The covariate values at which curves are drawn."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unitreg.errors import ModelError, require_choice
from unitreg.plots.canvas import is_skewed, shown, spaced
from unitreg.predictions.observed import row_weights
from unitreg.regression.design import Design

_GRID = 101
_GROUPS = {"new": "a new group", "average": "the mixture over groups", "none": "group effects of 0"}

type At = Mapping[str, Hashable]
"""One value for each of some covariates."""


def levels_of(design: Design, column: str) -> list[Hashable] | None:
    """The levels of a factor, a grouping or a column of 0 and 1; None for a column that is a scale."""
    if column in design.recipe.levels:
        return list(design.recipe.levels[column])
    values = design.frame[column]
    return [0, 1] if values.dtype.kind in "fiu" and values.isin([0, 1]).all() else None


def on_log_scale(design: Design, column: str) -> bool:
    """Whether a column is skewed, and a formula takes its logarithm."""
    logged = re.search(rf"log\d*\(\s*`?{re.escape(column)}`?\s*\)", " ".join(design.recipe.formulas))
    values = design.frame[column]
    return bool(logged) and values.dtype.kind in "fiu" and is_skewed(values.to_numpy())


def grid(design: Design, column: str) -> pd.Index:
    """A column's levels, or evenly spaced values through its range."""
    if (levels := levels_of(design, column)) is not None:
        return pd.Index(levels)
    low, high = design.frame[column].min(), design.frame[column].max()
    if design.frame[column].dtype.kind in "mM":
        return pd.Index([low + (high - low) * share for share in np.linspace(0, 1, _GRID)])
    return pd.Index(spaced(low, high, _GRID, on_log_scale(design, column)))


def observed_quantile(design: Design, column: str, q: float) -> Hashable:
    """The least value of a column that has a share `q` of the observations at or below it."""
    values = design.frame[column]
    order = values.argsort().to_numpy()
    total = np.cumsum(row_weights(design)[order])
    return values.iloc[order[np.searchsorted(total, q * total[-1])]]


def typical(design: Design, column: str) -> Hashable:
    """A column's median, or its commonest level."""
    if levels_of(design, column) is None:
        return observed_quantile(design, column, 0.5)
    codes, levels = pd.factorize(design.frame[column], sort=True)
    return levels[np.bincount(codes, design.weights).argmax()]


@dataclass(frozen=True)
class Setting:
    """Values of the covariates that a figure holds fixed, and how it treats group effects."""

    values: dict[str, Hashable]
    groups: str
    caption: str

    @classmethod
    def of(cls, design: Design, at: At | None, varied: tuple[str, ...] = (), groups: str | None = None) -> "Setting":
        """`at`, and typical values for the rest. By default group effects are 0 unless a grouping is named."""
        recipe, at = design.recipe, {} if at is None else at
        if not isinstance(at, Mapping) or any(pd.api.types.is_list_like(value) for value in at.values()):
            raise ModelError(
                f"at must give one value for each column that it names, as in {{'age': 40}}, not {at!r:.60}."
            )
        for name in (*varied, *at):
            require_covariate(design, name)
        for name, value in at.items():
            if name in varied:
                raise ModelError(f"{name!r} varies in this figure, so leave it out of at.")
            if pd.isna(value):
                raise ModelError(f"at gives a missing value for {name!r}.")
        held = [name for name in recipe.covariates if name not in varied]
        values = {name: at[name] if name in at else typical(design, name) for name in held}
        if groups is None:
            groups = "known" if any(name in recipe.grouping_columns for name in (*varied, *at)) else "none"
        require_choice("value of groups", groups, ("known", *_GROUPS))
        known = groups == "known"
        said = [f"{n} = {shown(v)}" for n, v in values.items() if known or n in at or n not in recipe.grouping_columns]
        said += [_GROUPS[groups]] if recipe.grouping_columns and not known else []
        return cls(values, groups, f"At {', '.join(said)}" if said else "")

    def table(self, varied: Mapping[str, Hashable | pd.Index], count: int) -> pd.DataFrame:
        """`count` rows with these values, and those of `varied`."""
        return pd.DataFrame({**self.values, **varied}, index=range(count))


def require_covariate(design: Design, column: str) -> None:
    if not design.recipe.covariates:
        raise ModelError("This model has no covariates. plots.distribution(fit) shows it beside the data.")
    require_choice("covariate of this model", column, design.recipe.covariates)


def first_covariate(design: Design) -> str:
    """The first covariate that is a scale, or else the first factor, or else the first grouping."""
    names, groupings = design.recipe.covariates, design.recipe.grouping_columns
    return min(names, key=lambda name: (name in groupings, levels_of(design, name) is not None), default="")
