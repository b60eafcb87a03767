"""Compare models that were fitted to the same responses."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

from unitreg.errors import DataError, ModelError, require_choice
from unitreg.parallel import Runner
from unitreg.predictions.observed import Observed
from unitreg.results.display import Comparison
from unitreg.results.fit import Fit
from unitreg.results.ml_fit import MLFit
from unitreg.validation.bootstrap import Bootstrap
from unitreg.validation.comparison import elpd_table, error_table, information_table
from unitreg.validation.kfold import kfold
from unitreg.validation.likelihood_tests import Maximum
from unitreg.validation.loo import loo
from unitreg.validation.prediction_error import PredictionError, prediction_error
from unitreg.validation.reporting import naming

if TYPE_CHECKING:
    import xarray as xr
    from distributed import Client

    from unitreg.validation.elpd import LOO, KFold

_INFORMATION = ("aic", "aicc", "bic", "hqic")
_FOLDS = 10

type Comparable = Fit | LOO | KFold | PredictionError | xr.DataTree


class _Entry(NamedTuple):
    """What decides whether a model can be compared with the others."""

    observed: Observed
    bayesian: bool
    criterion: str | None = None  # unless it is a fit, which takes any
    external: bool = False


def compare[Name: Hashable](
    fits: Mapping[Name, Comparable] | Sequence[Comparable],
    criterion: str | None = None,
    *,
    refit: bool = False,
    subsample: int | None = None,
    test: str | None = None,
    bootstrap: int = 0,
    seed: int | None = None,
    progress: bool = True,
    client: "Client | None" = None,
    workers: int | None = None,
) -> Comparison:
    """Rank models of the same responses, and say whether their differences exceed the noise.

    Parameters
    ----------
    fits
        Fits by name, all Bayesian or all by maximum likelihood; a list is named by family. Results of
        ``loo()``, ``kfold()`` or ``prediction_error()`` can stand for fits. So, under ``"loo"``, can the
        DataTree of a PyMC or Bambi model of the same responses, with its ``log_likelihood`` group.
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
    entries = {name: _entry(name, item) for name, item in named.items()}
    _require_same_responses(entries)
    criterion, runner = _checked_criterion(entries, criterion, subsample), Runner(progress, client, workers)
    if (refit or subsample is not None) and criterion not in ("loo", "mse"):
        raise ModelError(f"refit and subsample apply to the criteria 'loo' and 'mse', not to {criterion!r}.")
    if criterion in _INFORMATION:
        maxima = {name: Maximum(fit.regression, fit.optimum) for name, fit in named.items() if isinstance(fit, MLFit)}
        return Comparison(information_table(maxima, criterion, test, Bootstrap(bootstrap, seed, runner)))
    if test is not None or bootstrap:
        raise ModelError("test and bootstrap apply to maximum-likelihood fits ranked by AIC or the like.")
    for name, item in named.items():
        with naming(name):
            if entries[name].external:
                from unitreg.validation.external import external_loo

                named[name] = external_loo(cast("xr.DataTree", item), entries[name].observed)
            elif isinstance(item, Fit) and criterion == "kfold":
                named[name] = kfold(item.regression, item.outcome, _FOLDS, None, seed, runner)
            elif isinstance(item, Fit):
                score = loo if criterion == "loo" else prediction_error
                named[name] = score(item.regression, item.outcome, refit, subsample, runner)
    return Comparison((error_table if criterion == "mse" else elpd_table)(cast(dict, named)))


def _named[Name: Hashable](fits: Mapping[Name, Comparable] | Sequence[Comparable]) -> dict[Hashable, Comparable]:
    if not isinstance(fits, Mapping | list | tuple) or len(fits) < 2:
        raise ModelError("compare() takes two or more fits, as in compare({'qlep': fit, 'beta': other}).")
    if isinstance(fits, Mapping):
        return dict(fits.items())
    names = [item.regression.likelihood.family.name if isinstance(item, Fit) else "model" for item in fits]
    return {
        name if names.count(name) == 1 else f"{name} {number}": item
        for number, (name, item) in enumerate(zip(names, fits, strict=True), 1)
    }


def _entry(name: Hashable, item: Comparable) -> _Entry:
    if isinstance(item, Fit):
        return _Entry(Observed.of(item.regression), not isinstance(item, MLFit))
    if isinstance(item, PredictionError):
        return _Entry(item.observed, item.bayesian, "mse")
    import xarray as xr

    from unitreg.validation.elpd import LOO, KFold
    from unitreg.validation.external import observed_in

    if isinstance(item, LOO | KFold):
        return _Entry(item.observed, item.bayesian, "loo" if isinstance(item, LOO) else "kfold")
    if isinstance(item, xr.DataTree):
        return _Entry(observed_in(item, name), True, "loo", external=True)
    raise ModelError(
        "compare() takes what fit() or fit_mle() return, the results of a fit's loo(), kfold() or "
        f"prediction_error(), or the DataTree of a PyMC or Bambi model, and not a {type(item).__name__}."
    )


def _require_same_responses(entries: dict[Hashable, _Entry]) -> None:
    (first, reference), *rest = entries.items()
    for name, entry in rest:
        difference = reference.observed.difference(entry.observed)
        own = entry.observed if reference.external else reference.observed
        if reference.external != entry.external and (own.kinds.any() or (own.weights != 1).any()):
            difference = (
                "one has weights, censored rows or point masses, and a DataTree does not say whether its model "
                "treats those rows alike. If it does, pass both DataTrees to arviz.compare"
            )
        if difference:
            raise DataError(f"{first!r} and {name!r} cannot be compared: {difference}.")


def _checked_criterion(entries: dict[Hashable, _Entry], criterion: str | None, subsample: int | None) -> str:
    bayesian = {entry.bayesian for entry in entries.values()}
    if len(bayesian) > 1:
        raise ModelError("Bayesian and maximum-likelihood fits cannot be compared. Fit all in the same way.")
    if criterion is not None:
        require_choice("criterion", criterion, ("loo", "kfold", "mse", *_INFORMATION))
    given = {found for found in (criterion, *(entry.criterion for entry in entries.values())) if found}
    for name, entry in entries.items():
        if entry.external and (len(given) > 1 or subsample is not None):
            raise ModelError(f"{name!r} is a DataTree, which can be compared only by 'loo', and on all its rows.")
    if len(given) > 1:
        raise ModelError(f"Models are compared by one criterion, but these mix {' and '.join(sorted(given))}.")
    chosen = given.pop() if given else "loo" if True in bayesian else "aic"
    if chosen in _INFORMATION and True in bayesian:
        raise ModelError(f"{chosen!r} is for maximum-likelihood fits. Use 'loo', 'kfold' or 'mse'.")
    return chosen
