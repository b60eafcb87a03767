"""A simulation study: its design, its batches, and its table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from unitreg.errors import ConvergenceWarning, ModelError, require_choice, require_count, warn
from unitreg.inference import maximise
from unitreg.parallel import Runner
from unitreg.predictions.arguments import checked_level
from unitreg.regression import Regression
from unitreg.sampling import checked_size
from unitreg.studies.candidate import Candidate, stackable
from unitreg.studies.checkpoint import opened
from unitreg.studies.fitting import Estimator
from unitreg.studies.measures import FIELDS, STATUSES, measures
from unitreg.studies.quantities import Quantities, true_values
from unitreg.studies.truth import Changes, Truth

if TYPE_CHECKING:
    from distributed import Client

# Batches depend on the design alone, and each has its own seed: that is why any split gives the same numbers.
_CELLS_A_BATCH = 50_000
_MOST_A_BATCH = {"mle": 500, "nuts": 5, "laplace": 10}
_MOST_ONE_BY_ONE = 20
_MOST_FITS = 10_000_000
_MOST_ROWS = 10_000_000
_PILOT_ROWS = 2000
_INTERVALS = {"mle": ("wald", "symmetric", "profile"), "nuts": ("eti", "hdi"), "laplace": ("eti", "hdi")}

type Models = str | Sequence[str] | Mapping[str, str | Changes] | None


class _Batch(NamedTuple):
    n: int
    start: int
    replicates: int


class _Fitted(NamedTuple):
    candidate: Candidate
    labels: tuple[str, ...]
    true: list[float]


class _Cell(NamedTuple):
    model: str
    n: int
    parameter: str
    true: float


class Study:
    """A design for a simulation study. It is checked at once, and `run` carries it out.

    Parameters
    ----------
    truth : Truth
        The model that the data come from.
    sizes : int or list of int
        The sample sizes.
    replicates : int
        How many data sets of each size.
    fitted : list or dict, optional
        The models to fit to each data set; the true one by default. A list of families, or a dict from names
        to what differs from the truth: ``family``, ``formula``, ``tau``, ``link`` or ``priors``.
    method : {"mle", "nuts", "laplace"}
    level : float
        Of the intervals.
    interval : str, optional
        For maximum likelihood ``"wald"`` (as in ``summary``: on the log scale for a shape), ``"symmetric"``
        (the estimate ± z standard errors) or ``"profile"``; otherwise ``"eti"`` or ``"hdi"``.
        The first is the default.
    draws, chains : int
        Of each Bayesian fit.
    seed : int
    """

    def __init__(
        self,
        truth: Truth,
        sizes: int | Sequence[int],
        replicates: int = 1000,
        fitted: Models = None,
        *,
        method: str = "mle",
        level: float = 0.95,
        interval: str | None = None,
        draws: int = 1000,
        chains: int = 4,
        seed: int = 0,
    ) -> None:
        if not isinstance(truth, Truth):
            raise ModelError("A study starts from a Truth(formula, family, parameters, covariates).")
        require_choice("method", method, _INTERVALS)
        interval = _INTERVALS[method][0] if interval is None else interval
        require_choice(f"interval for method={method!r}", interval, _INTERVALS[method])
        self.truth, self.seed = truth, require_count("seed", seed, 0)
        listed = np.array(sizes, dtype=object).ravel()
        self.sizes = tuple(dict.fromkeys(require_count("A sample size", n, 4) for n in listed))
        self.replicates = require_count("replicates", replicates, 2)
        candidates = {name: truth.candidate(options) for name, options in _by_name(truth, fitted).items()}
        if not 0 < len(self.sizes) * self.replicates * len(candidates) <= _MOST_FITS or max(self.sizes) > _MOST_ROWS:
            raise ModelError(f"A study has from 1 to {_MOST_FITS:,} fits, each of at most {_MOST_ROWS:,} rows.")
        self._covariates = [truth.covariates.fingerprint(n) for n in self.sizes]
        n = max(self.sizes)
        frame = truth.covariates.draw(np.random.default_rng(self.seed), n, -(-_PILOT_ROWS // n))
        true = truth.model.template(frame)
        truth.values(true)  # refuses parameters that are not the model's
        truth.simulate(np.random.default_rng(self.seed), n, 2)
        self._fitted, self._most_a_batch = {}, _MOST_A_BATCH[method]
        for name, candidate in candidates.items():
            template = candidate.template(frame)
            _require_fittable(candidate, template, method)
            draws, chains = checked_size(template, draws, chains)
            if interval == "profile" or not _fits_in_batches(template, truth.covariates.fixed):
                self._most_a_batch = min(self._most_a_batch, _MOST_ONE_BY_ONE)
            labels = Quantities.for_model(candidate, template).labels
            self._fitted[name] = _Fitted(candidate, labels, true_values(truth, true, candidate, template))
        self._estimator = Estimator(method, checked_level(level), interval, draws, chains)
        self._records: dict[int, np.ndarray] = {}

    def run(
        self,
        checkpoint: str | os.PathLike[str] | None = None,
        *,
        progress: bool = True,
        client: "Client | None" = None,
        workers: int | None = None,
    ) -> pd.DataFrame:
        """Simulate and fit whatever is not yet done, and summarise.

        Parameters
        ----------
        checkpoint
            A file that keeps each finished batch. The same design resumes from it; another is refused.
        progress
            Show a progress bar.
        client, workers
            A Dask client, or a number of local processes. Neither changes the numbers.

        Returns
        -------
        pandas.DataFrame
            A row for each ``model``, ``n`` and ``parameter``: its ``true`` value, the estimates' ``mean`` and
            ``median``; ``bias``, ``relative_bias``, ``mse``, ``rmse``, ``length``, ``coverage``, ``sd`` and
            ``mean_se``, each with its Monte Carlo error as ``bias_mcse`` and so on; and the numbers of fits
            ``used``, of those at a ``boundary``, and ``failed``.
        """
        batches, done = self._batches(), self._records
        with opened(checkpoint, self._design()) as saved:
            stored = saved.load()
            for number in done.keys() - stored.keys():
                saved.add(number, done[number])
            done |= stored
            waiting = [number for number in range(len(batches)) if number not in done]
            tasks = [batches[number] for number in waiting]
            work = partial(_run_batch, self.truth, list(self._fitted.values()), self._estimator, self.seed)
            runner, sizes = Runner(progress, client, workers), [task.replicates for task in tasks]
            for position, records in runner.each(work, tasks, sizes, "Simulating", "data sets"):
                saved.add(waiting[position], records)
                done[waiting[position]] = records
        table = pd.DataFrame([key._asdict() | measures(records, key.true) for key, records in self._cells()])
        if failed := table.groupby(["model", "n"], sort=False)["failed"].first().sum():
            warn(
                f"{failed:,} fits failed or did not converge. They are counted under 'failed' and left "
                "out of the measures, which may flatter the estimator. estimates() lists them.",
                ConvergenceWarning,
            )
        return table

    def estimates(self) -> pd.DataFrame:
        """Every fit of a finished study.

        Returns
        -------
        pandas.DataFrame
            A row for each ``model``, ``n``, ``parameter`` and ``replicate``, with ``true``, ``estimate``,
            ``se``, ``lower``, ``upper`` and ``status`` (regular, boundary or failed).
        """
        if len(self._records) < len(self._batches()):
            raise ModelError("The study is not finished. Call run() first.")
        parts = [
            pd.DataFrame(
                key._asdict() | {"replicate": range(self.replicates)} | dict(zip(FIELDS, records.T, strict=True))
            )
            for key, records in self._cells()
        ]
        table = pd.concat(parts, ignore_index=True)
        return table.assign(status=pd.Categorical.from_codes(table["status"].astype(int), list(STATUSES)))

    def _batches(self) -> list[_Batch]:
        batches = []
        for n in self.sizes:
            step = min(max(_CELLS_A_BATCH // n, 1), self._most_a_batch)
            batches += [_Batch(n, at, min(step, self.replicates - at)) for at in range(0, self.replicates, step)]
        return batches

    def _cells(self) -> list[tuple[_Cell, np.ndarray]]:
        """For each model, size and parameter: what identifies it, and its records (replicates, FIELDS)."""
        by_size: dict[int, list[np.ndarray]] = {n: [] for n in self.sizes}
        for number, batch in enumerate(self._batches()):
            by_size[batch.n].append(self._records[number].reshape(batch.replicates, -1, len(FIELDS)))
        records = {n: np.concatenate(parts) for n, parts in by_size.items()}
        cells, first = [], 0
        for name, (_, labels, true) in self._fitted.items():
            for n in self.sizes:
                for place, label in enumerate(labels):
                    cells.append((_Cell(name, n, label, true[place]), records[n][:, first + place]))
            first += len(labels)
        return cells

    def _design(self) -> dict[str, object]:
        return {
            "true model": self.truth.model.describe(),
            "true parameters": self.truth.textbook_values or self.truth.parameters,
            "covariates": self._covariates,
            "sizes": self.sizes,
            "replicates": self.replicates,
            "fitted models": [[str(name), model.candidate.describe()] for name, model in self._fitted.items()],
            **asdict(self._estimator),
            "seed": self.seed,
            "unitreg version": version("unitreg"),
        }


def _by_name(truth: Truth, fitted: Models) -> Mapping[str, str | Changes]:
    if isinstance(fitted, Mapping):
        return fitted
    names = (truth.model.textbook or truth.model.family) if fitted is None else fitted
    names = [names] if isinstance(names, str) else names
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise ModelError("fitted is a list of families, or a dict such as {'small': {'formula': 'y ~ 1'}}.")
    return {name: name for name in names}


def _fits_in_batches(template: Regression, fixed: bool) -> bool:
    """Whether a batch's maxima are found at once. If not, short batches keep the work spread and saved."""
    likelihood = template.likelihood
    irregular = likelihood.masses or likelihood.link.positive or any(s.weak for s in likelihood.family.shapes)
    return not irregular and (fixed or stackable(template, fitting=True))


def _require_fittable(candidate: Candidate, template: Regression, method: str) -> None:
    if method != "mle":
        return
    if template.layout.terms or template.aliased:
        maximise(template)  # refuses, with the reason
    if candidate.priors:
        raise ModelError("Maximum likelihood has no priors. Leave them out, or pass method='nuts'.")


def _run_batch(truth: Truth, fitted: list[_Fitted], estimator: Estimator, seed: int, batch: _Batch) -> np.ndarray:
    rng = np.random.default_rng([seed, batch.n, batch.start])
    frame, true, y = truth.simulate(rng, batch.n, batch.replicates)
    seeds = rng.integers(2**63, size=batch.replicates)
    records = [
        estimator.records(candidate, labels, frame, y, seeds, true if candidate == truth.model else None)
        for candidate, labels, _ in fitted
    ]
    return np.concatenate(records, axis=1)
