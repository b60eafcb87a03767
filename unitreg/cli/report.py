"""The folder that ``unitreg fit --out`` writes."""

import re
from pathlib import Path

from unitreg.cli.messages import spelt
from unitreg.cli.output import as_csv, write_text
from unitreg.errors import DataError, FitWarning, ModelError, message_of, warn
from unitreg.regression.design import Recipe
from unitreg.results import Fit

SAVED_FIT = "fit.nc"
_MOST_COVARIATES = 20


def paths(recipe: Recipe, folder: Path) -> list[Path]:
    """Every file that `write` makes."""
    return [folder / name for name in (SAVED_FIT, "summary.csv", "summary.txt", *_figures(recipe))]


def write(fit: Fit, folder: Path, overwrite: bool) -> None:
    from unitreg import plots

    write_text(as_csv(fit.summary().rename_axis("term").reset_index()), folder / "summary.csv", overwrite)
    write_text(f"{fit.printed(spelt)}\n", folder / "summary.txt", overwrite)
    fit.save(folder / SAVED_FIT)
    for name, (plot, *arguments) in _figures(fit.regression.design.recipe).items():
        try:
            figure = getattr(plots, plot)(fit, *arguments)
        except (DataError, ModelError) as error:
            warn(f"{name} was not drawn. " + message_of(error), FitWarning)
        else:
            figure.savefig(folder / name, dpi=150)


def _figures(recipe: Recipe) -> dict[str, tuple[str, ...]]:
    """The plot and its arguments, by file name."""
    figures: dict[str, tuple[str, ...]] = {
        f"{plot}.png": (plot,) for plot in ("residuals", "predictive", "distribution")
    }
    columns = [name for name in recipe.covariates if name not in recipe.grouping_columns]
    for column in columns[:_MOST_COVARIATES]:
        stem = "quantiles-" + re.sub(r"\W+", "_", column.casefold())[:50]
        while f"{stem}.png" in figures:
            stem += "_"
        figures[f"{stem}.png"] = ("quantiles", column)
    return figures
