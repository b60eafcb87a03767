"""What each command does: a few calls to the library."""

import warnings
from argparse import Namespace
from collections.abc import Iterable, Sequence
from typing import cast

import pandas as pd

from unitreg.cli import output, report
from unitreg.cli.messages import NotConverged, UsageError, flag, spelt
from unitreg.cli.options import COMPARING, MODEL, PREDICTING, READING, SAMPLING, given
from unitreg.errors import ConvergenceWarning, DataWarning, FitWarning, Option, joined, message_of, rows, warn
from unitreg.families import get_family
from unitreg.model import Model
from unitreg.results import Fit, load
from unitreg.tables.frames import require_columns
from unitreg.tables.sources import KnownLevels, ReadingOptions, TableFile


class _CountedFromOne(TableFile):
    """Messages and predictions call the first row of data row 1, as R does."""

    def read(self, columns: Sequence[str] | None, labels: KnownLevels) -> pd.DataFrame:
        table = super().read(columns, labels)
        return table.set_axis(table.index + 1) if isinstance(table.index, pd.RangeIndex) else table


def fit(options: Namespace) -> None:
    model = _model(options, options.family)
    paths = [] if options.out is None else report.paths(model.regression.design.recipe, options.out)
    output.require_writable(paths, [options.file], options.overwrite)
    result = _fitted(model, options)
    try:
        print(result.printed(spelt), flush=True)
    finally:  # a closed pipe must not cost the files
        if paths:
            # Another run may have written there while this one was sampling.
            output.require_writable(paths, [options.file], options.overwrite)
            report.write(result, options.out, options.overwrite)


def compare(options: Namespace) -> None:
    from unitreg.results.compare import compare as rank

    names = dict.fromkeys(name for word in options.family for name in word.replace(",", " ").split())
    if len(names) < 2:
        raise UsageError("Name two or more families, as in --family qlep kumaraswamy beta.")
    paths = [] if options.out is None else [options.out / "comparison.csv"]
    output.require_writable(paths, [options.file], options.overwrite)
    # --tau is for the families that have one. If none has, the model says so.
    takers = {  # an option that some of the families take goes to those alone
        "tau": [name for name in names if get_family(name).has_tau] or names,
        "shapes": [name for name in names if get_family(name).other_forms] or names,
    }
    models = {name: _model(options, name, [key for key in takers if name not in takers[key]]) for name in names}
    fits = {name: _fitted(model, options, f"In {name!r}: ") for name, model in models.items()}
    table = rank(fits, **given(options, COMPARING))
    for path in paths:
        output.write_text(output.as_csv(table.rename_axis("family").reset_index()), path, options.overwrite)
    print(repr(table), flush=True)


def predict(options: Namespace) -> None:
    saved = options.fit / report.SAVED_FIT if options.fit.is_dir() else options.fit
    output.require_writable(filter(None, [options.out]), [saved, options.file], options.overwrite)
    result = load(saved)
    _require_converged(result)
    table = _rows_to_predict(result, options)
    predictions = result.predict(None if options.file is None else table, **given(options, PREDICTING))
    repeats = len(predictions) // len(table)
    about = table[options.keep].iloc[pd.RangeIndex(len(table)).repeat(repeats)]
    parts = [
        pd.DataFrame({"row": about.index.to_flat_index()}),
        about.reset_index(drop=True),
        (predictions.reset_index("q") if options.q else predictions).reset_index(drop=True),
    ]
    output_table = pd.concat(parts, axis="columns")
    if len(empty := about.index[predictions["estimate"].isna().to_numpy()].unique()):
        warn(f"There is no prediction for {rows(empty)}: a covariate is missing or out of reach.", DataWarning)
    if options.out is None:
        output.print_csv(output_table)
    else:
        output.write_text(output.as_csv(output_table), options.out, options.overwrite)


def _rows_to_predict(result: Fit, options: Namespace) -> pd.DataFrame:
    design, reading = result.regression.design, given(options, READING)
    if options.file is None:
        if reading:
            raise UsageError(f"{_flags(reading)} can only be used with a FILE to read.")
        table = design.frame
    else:
        # An identifier such as 007 is copied as it is written.
        copied = [name for name in options.keep if name not in design.recipe.covariates]
        source = _source(options, copied)
        table = design.recipe.read(source, groups=options.groups != "none")
    require_columns(table, options.keep)
    return table


def _source(options: Namespace, as_text: Sequence[str] = ()) -> TableFile:
    reading = given(options, READING) | {"text": [*(options.text or ()), *as_text]}
    labels = reading.pop("labels", ())
    return _CountedFromOne(options.file, cast(ReadingOptions, reading), labels)


def _model(options: Namespace, family: str, without: Sequence[str] = ()) -> Model:
    if options.mle and (unused := given(options, (*SAMPLING, "prior"))):
        raise UsageError(f"{_flags(unused)} cannot be used with --mle, which samples no posterior.")
    priors = dict(options.prior or ())
    if len(priors) < len(options.prior or ()):
        raise UsageError("--prior names a parameter twice. Give it one prior.")
    source = _source(options)
    settings = given(options, [name for name in MODEL if name not in without])
    return Model([options.formula, *options.submodel], source, family, priors=priors, **settings)


def _fitted(model: Model, options: Namespace, prefix: str = "") -> Fit:
    with warnings.catch_warnings():  # they are given below, where a failure becomes an error
        for category in (ConvergenceWarning, FitWarning):
            warnings.simplefilter("ignore", category)
        result = model.fit_mle() if options.mle else model.fit(**given(options, (*SAMPLING, "seed")))
    _require_converged(result, prefix)
    for concern in result.concerns():
        warn(prefix + message_of(concern), type(concern))
    return result


def _require_converged(result: Fit, prefix: str = "") -> None:
    if not result.converged:
        raise NotConverged(f"{prefix}The fit did not converge. " + joined(result.problems))


def _flags(names: Iterable[str]) -> str:
    return " and ".join(flag(Option(name)) for name in names)
