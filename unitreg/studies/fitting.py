"""Fit one model to a batch of replicates, and record its estimates, standard errors and intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from unitreg.errors import DataError, ModelError
from unitreg.families import NUMPY
from unitreg.inference import Optimum, maximise, maximise_many
from unitreg.regression import Regression
from unitreg.results import DistributionFit, MLFit
from unitreg.results.ml_summary import slopes
from unitreg.results.posterior_summary import table_of_draws
from unitreg.sampling import sample
from unitreg.studies.candidate import Candidate, stackable
from unitreg.studies.measures import BOUNDARY, FAILED, FIELDS, REGULAR, STATUSES
from unitreg.studies.quantities import Quantities


@dataclass(frozen=True)
class Estimator:
    """How each replicate is fitted and summarised."""

    method: str
    level: float
    interval: str
    draws: int
    chains: int

    def records(
        self,
        candidate: Candidate,
        labels: tuple[str, ...],
        frame: pd.DataFrame,
        y: np.ndarray,
        seeds: np.ndarray,
        template: Regression | None = None,
    ) -> np.ndarray:
        """An array (replicates, labels, FIELDS). `frame` has all the replicates' rows, or those they share.

        `template` is the candidate's own on `frame`, if that is at hand.
        """
        count, n = y.shape
        shared = len(frame) == n
        found = np.full((count, len(labels), len(FIELDS)), np.nan)
        found[..., -1] = STATUSES.index(FAILED)
        batched = self.method == "mle" and not candidate.masses and not np.isnan(y).any()
        if batched and (whole := template or candidate.template_if_possible(frame)):
            quantities = Quantities.for_model(candidate, whole)
            if (shared or stackable(whole, fitting=True)) and quantities.labels == labels:
                self._fit_batch(whole, quantities, y, found)
                return found
        for i in range(count):
            try:
                regression = candidate.on(frame if shared else frame.iloc[i * n : (i + 1) * n], y[i])
                quantities = Quantities.for_model(candidate, regression)
                # A sample that lacks a level or a point mass has other parameters than the study's.
                if quantities.labels == labels:
                    found[i] = self._fit_one(regression, quantities, int(seeds[i]))
            except (DataError, ModelError):
                continue  # the design passed on a large sample, so this one is degenerate: a failed fit
        return found

    def _fit_batch(self, whole: Regression, quantities: Quantities, y: np.ndarray, found: np.ndarray) -> None:
        count, n = y.shape
        shared = len(whole.design) == n
        columns = {
            name: block.X.reshape(count, n, -1)
            for name, block in whole.design.blocks.items()
            if block.modelled and not shared
        }
        usable = np.full(count, not (shared and whole.aliased))
        for name, matrices in columns.items():
            usable &= _full_rank(whole.scalings[name].standardise(matrices))
        chosen = np.flatnonzero(usable)
        if not len(chosen):
            return

        def replicate(position: int) -> Regression:
            i = chosen[position]
            design = whole.design if shared else whole.design.take(slice(i * n, (i + 1) * n))
            return Regression.of(replace(design, y=y[i]), whole.likelihood)

        optima = maximise_many(replicate(0), y[chosen], {k: v[chosen] for k, v in columns.items()})
        found[chosen] = self._from_optima(optima, quantities, replicate)

    def _fit_one(self, regression: Regression, quantities: Quantities, seed: int) -> np.ndarray:
        if self.method == "mle":
            return self._from_optima([maximise(regression)], quantities, lambda _: regression)[0]
        run = sample(regression, draws=self.draws, chains=self.chains, seed=seed, progress=False, method=self.method)
        values = quantities.of(run.values.reshape(-1, regression.layout.size))
        status = np.full(len(quantities.labels), STATUSES.index(FAILED if run.problems else REGULAR))
        table = table_of_draws(values, pd.Index(quantities.labels), self.level, self.interval)
        return np.column_stack([table, status])

    @np.errstate(all="ignore")
    def _from_optima(
        self, optima: Sequence[Optimum], quantities: Quantities, replicate: Callable[[int], Regression]
    ) -> np.ndarray:
        values = np.array([optimum.values for optimum in optima])
        roots = np.zeros((*values.shape, values.shape[1]))
        for root, optimum in zip(roots, optima, strict=True):
            root[:, : optimum.root.shape[1]] = optimum.root
        estimates, errors = (quantities.of(values), np.linalg.norm(slopes(quantities.of, values, roots), axis=1))
        half = special.ndtri((1 + self.level) / 2) * errors * np.array([-1.0, 1.0])[:, None, None]
        ends = estimates + half
        for j, domain in enumerate(quantities.domains if self.interval != "symmetric" else ()):
            linked = domain.linked(NUMPY, estimates[:, j])
            ends[..., j] = domain.natural(NUMPY, linked + half[..., j] / np.exp(domain.natural(NUMPY, linked)[1]))[0]
        found = np.stack([estimates, errors, *ends, np.full_like(errors, STATUSES.index(REGULAR))], axis=-1)
        for i, optimum in enumerate(optima):
            if optimum.problems:
                found[i, :, 1:], found[i, :, -1] = np.nan, STATUSES.index(FAILED)
            elif optimum.boundaries or self.interval == "profile":
                self._profile(replicate(i), optimum, quantities, found[i])
        return found

    def _profile(self, regression: Regression, optimum: Optimum, quantities: Quantities, found: np.ndarray) -> None:
        """Amend one replicate's records. An estimate at a boundary is its limit, with no standard error."""
        if optimum.boundaries:
            found[:, -1] = STATUSES.index(BOUNDARY)
        name, every = quantities.textbook, self.interval == "profile"
        fit = MLFit(regression, optimum) if name is None else DistributionFit(regression, optimum, name)
        table = fit.summary(self.level, "profile" if every else None).loc[list(quantities.labels)]
        chosen = table["se"].isna().to_numpy() | every
        found[chosen, :-1] = table.loc[chosen, list(FIELDS[:-1])]


def _full_rank(matrices: np.ndarray) -> np.ndarray:
    eigenvalues = np.linalg.eigvalsh(matrices.mT @ matrices)
    return eigenvalues[:, 0] > 1e-13 * eigenvalues[:, -1]
