"""Compare models that were fitted to the same responses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unitreg.errors import DataError, ModelError, require_choice, require_count
from unitreg.predictions.observed import Observed
from unitreg.validation.comparison import Comparison
from unitreg.validation.gof import criteria
from unitreg.validation.kfold import kfold
from unitreg.validation.likelihood_tests import TESTS, Outcome, compare_pair
from unitreg.validation.loo import loo
from unitreg.validation.prediction_error import PredictionError, prediction_error
from unitreg.validation.predictive_tables import elpd_table, error_table
from unitreg.validation.refits import is_bayesian
from unitreg.validation.reporting import naming

_INFORMATION = ("aic", "aicc", "bic", "hqic")
_SCORERS: dict[str, Any] = {"loo": loo, "kfold": kfold, "mse": prediction_error}
_REPLICATES = 999


def compare(
    fits: Mapping[Any, Any] | Sequence[Any],
    criterion: str | None = None,
    *,
    refit: bool = False,
    subsample: int | None = None,
    test: str | None = None,
    bootstrap: int = 0,
    seed: int | None = None,
    progress: bool = True,
    client: Any = None,
    workers: int | None = None,
) -> Comparison:
    """Rank models of the same responses, and say whether their differences exceed the noise.

    Parameters
    ----------
    fits
        Fits by name, all Bayesian or all by maximum likelihood; a list is named by family. Results of
        ``loo()``, ``kfold()`` or ``prediction_error()`` can stand for fits.
    criterion
        ``"loo"`` (the default for Bayesian fits), ``"kfold"``, ``"mse"`` (the leave-one-out mean squared
        error); or for maximum likelihood ``"aic"`` (the default), ``"aicc"``, ``"bic"`` or ``"hqic"``.
    refit, subsample
        As for ``loo()`` and ``prediction_error()``. A subsample leaves ``p`` and ``weight`` NaN.
    test
        With an information criterion each model is tested against the best, by whichever test is valid.
        ``"lr"``, ``"vuong"`` or ``"bootstrap"`` demands that one, and is an error where it is not valid.
    bootstrap
        Replicates for the pairs that only a bootstrap can test; 999 under ``test="bootstrap"`` unless given.
    seed
        For the bootstrap, or the folds.
    progress
        Show progress bars.
    client, workers
        A Dask client, or a number of local processes.

    Returns
    -------
    pandas.DataFrame
        A row for each model, the best first. For ``"loo"`` and ``"kfold"`` it is ArviZ's table with a
        ``verdict``, and ``az.plot_compare`` takes it.
    """
    named = _named(fits)
    criterion = _checked_criterion(named, criterion)
    options: dict[str, Any] = {"progress": progress, "client": client, "workers": workers}
    if (refit or subsample is not None) and criterion not in ("loo", "mse"):
        raise ModelError(f"refit and subsample apply to the criteria 'loo' and 'mse', not to {criterion!r}.")
    if criterion in _INFORMATION:
        return _information_table(named, criterion, test, bootstrap, seed=seed, **options)
    if test is not None or bootstrap:
        raise ModelError("test and bootstrap apply to maximum-likelihood fits ranked by AIC or the like.")
    options |= {"seed": seed} if criterion == "kfold" else {"refit": refit, "subsample": subsample}
    results = {}
    for name, item in named.items():
        with naming(name):
            results[name] = _SCORERS[criterion](item, **options) if _is_fit(item) else item
    return error_table(results) if criterion == "mse" else elpd_table(results)


def _is_fit(item: Any) -> bool:
    return hasattr(item, "regression") and hasattr(item, "point")


def _named(fits: Any) -> dict[Any, Any]:
    if not isinstance(fits, Mapping | list | tuple) or len(fits) < 2:
        raise ModelError("compare() takes two or more fits, as in compare({'qlep': fit, 'beta': other}).")
    for item in fits.values() if isinstance(fits, Mapping) else fits:
        if not (_is_fit(item) or hasattr(item, "observed")):
            raise ModelError(
                "compare() takes what fit() or fit_mle() return, or the results of a fit's loo(), kfold() or "
                f"prediction_error(), and not a {type(item).__name__}."
            )
    if isinstance(fits, Mapping):
        return dict(fits)
    names = [item.regression.likelihood.family.name if _is_fit(item) else "model" for item in fits]
    return {
        name if names.count(name) == 1 else f"{name} {number}": item
        for number, (name, item) in enumerate(zip(names, fits, strict=True), 1)
    }


def _checked_criterion(named: dict[Any, Any], criterion: str | None) -> str:
    """Refuse what cannot be compared, before any work, and choose the criterion."""
    observed = {name: Observed.of(x.regression) if _is_fit(x) else x.observed for name, x in named.items()}
    first, *rest = named
    for name in rest:
        if difference := observed[first].difference(observed[name]):
            raise DataError(f"{first!r} and {name!r} cannot be compared: {difference}.")
    bayesian = {is_bayesian(item) if _is_fit(item) else item.bayesian for item in named.values()}
    if len(bayesian) > 1:
        raise ModelError("Bayesian and maximum-likelihood fits cannot be compared. Fit all in the same way.")
    given = {_criterion_of(item) for item in named.values() if not _is_fit(item)}
    if criterion is not None:
        require_choice("criterion", criterion, (*_SCORERS, *_INFORMATION))
        given.add(criterion)
    if len(given) > 1:
        raise ModelError(f"Models are compared by one criterion, but these mix {' and '.join(sorted(given))}.")
    chosen = given.pop() if given else "loo" if True in bayesian else "aic"
    if chosen in _INFORMATION and True in bayesian:
        raise ModelError(f"{chosen!r} is for maximum-likelihood fits. Use 'loo', 'kfold' or 'mse'.")
    return chosen


def _criterion_of(result: Any) -> str:
    return "mse" if isinstance(result, PredictionError) else "loo" if result.kind == "loo" else "kfold"


def _information_table(
    fits: dict[Any, Any], criterion: str, test: str | None, bootstrap: int, **options: Any
) -> Comparison:
    if test is not None:
        require_choice("test", test, TESTS)
    replicates = require_count("bootstrap", bootstrap, 0) or (_REPLICATES if test == "bootstrap" else 0)
    for name, fit in fits.items():
        if fit.optimum.problems:
            raise ModelError(f"{name!r} has no maximum to compare. {' '.join(fit.optimum.problems)}")
    rows = {name: {"parameters": fit.regression.layout.size} | criteria(fit) for name, fit in fits.items()}
    table = Comparison(list(rows.values()), list(rows)).sort_values(criterion, kind="stable")
    table.insert(0, "rank", range(len(table)))
    table[f"{criterion}_diff"] = behind = table[criterion] - table[criterion].iloc[0]
    table["weight"] = np.exp(-behind / 2) / np.exp(-behind / 2).sum()
    best, *rest = table.index
    outcomes = [Outcome("")] + [
        compare_pair(fits[name], fits[best], f"{name!r} and {best!r}", test, replicates, **options) for name in rest
    ]
    for column, values in zip(Outcome._fields, zip(*outcomes, strict=True), strict=True):
        table[column] = values
    return Comparison(table)
