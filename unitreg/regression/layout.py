"""Where each parameter sits in one flat vector, what it is called, and how the vector gives predictors.

The vector holds every predictor's coefficients (raw columns, link scale), then each random term's log standard
deviations and logits of partial correlations, then each such term's effects.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from unitreg.errors import ModelError
from unitreg.families import NUMPY, Namespace
from unitreg.families.domains import Domain, Positive, Real
from unitreg.families.namespace import Array
from unitreg.regression.likelihood import Likelihood
from unitreg.terms.blocks import Block
from unitreg.terms.group import GroupTerm
from unitreg.terms.matrices import Matrix
from unitreg.terms.structure import Factor, Structure, coloured
from unitreg.terms.term import RandomTerm


@dataclass(frozen=True)
class Part:
    """A term's matrix, the entries of the flat vector that it multiplies, and the predictor that it adds to."""

    predictor: str
    where: slice
    matrix: Matrix


def add_up(parts: Iterable[Part], value: Callable[[Part], Array]) -> dict[str, Array]:
    """The linear predictors: each is the sum of its parts' values."""
    eta: dict[str, Array] = {}
    for part in parts:
        eta[part.predictor] = value(part) + eta[part.predictor] if part.predictor in eta else value(part)
    return eta


def linear_predictors(parts: Iterable[Part], values: Array) -> dict[str, Array]:
    """The predictors at flat vectors, which may be NumPy's, PyTensor's or in the kernel's memory."""
    return add_up(parts, lambda part: part.matrix.times(values[..., part.where]))


@dataclass(frozen=True, eq=False)
class RandomEffects:
    """The entries of a random term, which is at `position` in its predictor's block."""

    predictor: str
    position: int
    term: RandomTerm  # on no rows
    log_sds: slice
    correlations: slice
    coefficients: slice  # effect by effect, each with all its levels

    @property
    def name(self) -> str:
        return self.term.name

    @property
    def effects(self) -> tuple[str, ...]:
        return self.term.effects

    @property
    def levels(self) -> tuple[str, ...]:
        return self.term.levels

    @property
    def structure(self) -> Structure:
        return self.term.structure

    @property
    def spreads(self) -> slice:
        """The log standard deviations and the correlations' logits."""
        return slice(self.log_sds.start, self.correlations.stop)

    @property
    def grouped(self) -> bool:
        """Whether its levels are groups, of which new rows can have new ones."""
        return isinstance(self.term, GroupTerm)

    @property
    def correlation_labels(self) -> list[str]:
        return [prefix(self.predictor) + label for label in self.term.correlation_labels]

    def factor(self, xp: Namespace, values: Array) -> Factor:
        """The Cholesky factor of each level's covariance at `values` (..., size), with the levels on a last axis."""
        log_sds, logits = (split(values, where, 1) for where in (self.log_sds, self.correlations))
        return self.structure.factor(xp, log_sds, logits, self.structure.constants.__getitem__)

    def by_effect(self, values: Array) -> list[Array]:
        """Each effect at the levels, with shape (..., levels)."""
        return split(values, self.coefficients, len(self.levels))

    def fresh(self, values: np.ndarray, seed: tuple[int, ...], code: int) -> np.ndarray:
        """A new level's effects (..., effects). They depend on `seed` and its code alone, so blocks of rows agree."""
        noise = np.random.default_rng([*seed, code]).standard_normal((*values.shape[:-1], len(self.effects), 1))
        return np.concatenate(coloured(self.factor(NUMPY, values), list(np.moveaxis(noise, -2, 0))), axis=-1)


@dataclass(frozen=True)
class Reported:
    """One row of a summary."""

    label: str
    role: str  # "coefficient"; "shape", which has no formula; "sd"; "correlation"; "derived"
    predictor: str
    index: int | None  # the entry of the flat vector that alone determines it, if there is one
    domain: Domain = Real

    def natural(self, entry: Array) -> Array:
        return self.domain.natural(NUMPY, entry)[0]


def split(values: Array, where: slice, length: int) -> list[Array]:
    """Some entries of flat vectors, in runs of one length."""
    return [values[..., first : first + length] for first in range(where.start, where.stop, length)]


def prefix(predictor: str) -> str:
    return "" if predictor == "mu" else f"{predictor}_"


class Layout:
    """The parameters of a likelihood on a design's blocks."""

    def __init__(self, likelihood: Likelihood, blocks: Mapping[str, Block]) -> None:
        self.likelihood = likelihood
        self.size = 0
        self.fixed = {name: self._reserve(len(blocks[name].labels)) for name in likelihood.predictors}
        self.n_fixed = self.size
        if not self.n_fixed:
            raise ModelError("These formulas leave no coefficient to estimate. Keep an intercept in one.")
        random = [
            (
                name,
                position,
                term.take([]),
                self._reserve(term.structure.n_sds),
                self._reserve(len(term.structure.pairs)),
            )
            for name in likelihood.predictors
            for position, term in enumerate(blocks[name].terms)
            if isinstance(term, RandomTerm)
        ]
        self.n_global = self.size
        self.terms = tuple(
            RandomEffects(name, position, term, sds, logits, self._reserve(len(term.effects) * len(term.levels)))
            for name, position, term, sds, logits in random
        )
        self.constant_shapes = tuple(name for name in likelihood.auxiliary if not blocks[name].modelled)
        self.reported = tuple(self._reported(blocks))
        self.labels = tuple(row.label for row in self.reported)
        for label, count in Counter(self.labels).items():
            if count > 1:
                raise ModelError(
                    f"Two parameters of this model would both be called {label!r}. "
                    f"Remove the repeated term or, if it is a column, rename it or write it as I({label})."
                )

    def parts(self, blocks: Mapping[str, Block]) -> list[Part]:
        """One for each term of each block, in their order."""
        entries = {(name, 0): where for name, where in self.fixed.items()}
        entries |= {(effects.predictor, effects.position): effects.coefficients for effects in self.terms}
        return [
            Part(name, entries.get((name, position), slice(0, 0)), term.matrix)
            for name in self.fixed
            for position, term in enumerate(blocks[name].terms)
        ]

    def predictors(
        self, blocks: Mapping[str, Block], values: np.ndarray, groups: str = "known", seed: int = 0
    ) -> dict[str, np.ndarray]:
        """Each linear predictor for `values` (..., size), with shape (..., rows), or (..., 1) if constant.

        `groups` is "known" (an unseen level is drawn afresh), "seen" (its effects are zero), "new" (every level
        is drawn afresh) or "none".
        """

        def value(part: Part) -> np.ndarray:
            for number, effects in enumerate(self.terms):
                if effects.coefficients == part.where:
                    term, fresh = blocks[part.predictor].terms[effects.position], partial(effects.fresh, values)
                    assert isinstance(term, RandomTerm)
                    return term.contribution(values[..., part.where], groups, partial(fresh, (seed, number)))
            return part.matrix.times(values[..., part.where])

        return add_up(self.parts(blocks), value)

    def new_sds(self, blocks: Mapping[str, Block], values: np.ndarray) -> dict[str, np.ndarray]:
        """The standard deviation (..., rows) of what unseen levels add to each predictor that has some."""
        variances: dict[str, Array] = {}
        for effects in self.terms:
            term, name = blocks[effects.predictor].terms[effects.position], effects.predictor
            if isinstance(term, GroupTerm) and (unseen := term.codes >= len(term.levels)).any():
                factor, columns = effects.factor(NUMPY, values), term.values.T * unseen
                for j in range(len(factor)):
                    loading = sum(row[j] * column for row, column in zip(factor[j:], columns[j:], strict=True))
                    variances[name] = variances.get(name, 0.0) + loading**2
        return {name: np.sqrt(variance) for name, variance in variances.items()}

    @property
    def effect_labels(self) -> list[str]:
        """Those of the entries from `n_global` on."""
        return [prefix(effects.predictor) + label for effects in self.terms for label in effects.term.effect_labels]

    def _reserve(self, count: int) -> slice:
        self.size += count
        return slice(self.size - count, self.size)

    def _reported(self, blocks: Mapping[str, Block]) -> Iterator[Reported]:
        for name, where in self.fixed.items():
            if name in self.constant_shapes:
                yield Reported(name, "shape", name, where.start, self.likelihood.auxiliary[name].domain)
                continue
            for index, label in enumerate(blocks[name].labels, where.start):
                yield Reported(prefix(name) + label, "coefficient", name, index)
        for name in self.likelihood.derived_names:
            yield Reported(name, "derived", "mu", None)
        for effects in self.terms:
            for index, label in enumerate(effects.term.sd_labels, effects.log_sds.start):
                yield Reported(prefix(effects.predictor) + label, "sd", effects.predictor, index, Positive)
            for label in effects.correlation_labels:
                yield Reported(label, "correlation", effects.predictor, None)
