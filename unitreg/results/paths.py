"""Separate fits at several quantiles."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import pandas as pd

from unitreg.errors import FitWarning, UnitregWarning, rows, some
from unitreg.predictions.arguments import NewRows
from unitreg.results.display import Page, Result, model_facts
from unitreg.results.fit import Fit


class QuantilePaths(Result, Mapping[float, Fit]):
    """The result of `Model.fit_quantiles`: a mapping from each `tau`, in rising order, to its own fit."""

    def __init__(self, fits: Mapping[float, Fit]) -> None:
        self._fits = {float(tau): fits[tau] for tau in sorted(fits)}

    def __getitem__(self, tau: float) -> Fit:
        return self._fits[tau]

    def __iter__(self) -> Iterator[float]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def summary(self, level: float = 0.95, interval: str | None = None) -> pd.DataFrame:
        """The coefficient paths: every fit's summary, indexed by (tau, term)."""
        tables = {tau: fit.summary(level, interval) for tau, fit in self.items()}
        table = pd.concat(tables, names=["tau", "term"])
        table.attrs = {"level": level, "notes": [f"Warning: {concern}" for concern in self._own_concerns()]}
        return table

    def predict(self, new: NewRows = None, level: float = 0.95, groups: str = "known") -> pd.DataFrame:
        """Each fit's prediction of its own quantile, indexed by (row, tau). See `Fit.predict`."""
        tables = [fit.predict(new, q=[tau], level=level, groups=groups) for tau, fit in self.items()]
        by_row = pd.RangeIndex(len(tables[0]) * len(tables)).to_numpy().reshape(len(tables), -1).T.ravel()
        table = pd.concat(tables).iloc[by_row]
        return table.rename_axis([*table.index.names[:-1], "tau"])

    def crossings(self, new: NewRows = None, groups: str = "known") -> pd.DataFrame:
        """The rows at which a fit predicts less than the fit at the next lower `tau`.

        Returns
        -------
        DataFrame
            One line for each such row and pair: ``tau`` and ``estimate``, then ``next_tau`` and
            ``next_estimate``. It is empty if no quantiles cross.
        """
        estimates = {tau: fit.predict(new, groups=groups).estimate for tau, fit in self.items()}
        found = [
            pd.DataFrame({"tau": tau, "estimate": low, "next_tau": next_tau, "next_estimate": high})[high < low]
            for (tau, low), (next_tau, high) in pairwise(estimates.items())
        ]
        return pd.concat(found) if found else pd.DataFrame(columns=["tau", "estimate", "next_tau", "next_estimate"])

    def concerns(self) -> list[UnitregWarning]:
        """Each fit's own warnings, and one for quantiles that cross on the fitted rows."""
        found, crossed = self._own_concerns(), self.crossings()
        if len(crossed):
            pairs = dict.fromkeys(f"{a:g} and {b:g}" for a, b in zip(crossed.tau, crossed.next_tau, strict=True))
            found.append(
                FitWarning(
                    f"The fitted quantiles at tau {some(list(pairs))} cross in "
                    f"{rows(crossed.index.unique())}; crossings() lists them. Quantiles from one "
                    "fit, as in predict(q=[0.1, 0.5, 0.9]), never cross."
                )
            )
        return found

    def _own_concerns(self) -> list[UnitregWarning]:
        return [type(found)(f"At tau {tau:g}: {found}") for tau, fit in self.items() for found in fit.concerns()]

    def _page(self) -> Page:
        regression = next(iter(self.values())).regression
        family = f"{regression.likelihood.family.name}, with the {regression.likelihood.link.name} link"
        notes = [f"Warning: {concern}" for concern in self.concerns()]
        facts = model_facts(regression) | {"Family": [family]}
        return Page(
            f"Fits at {len(self)} quantiles", facts, self.summary(), notes or ["No fit warns, and no quantiles cross."]
        )
