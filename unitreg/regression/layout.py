"""Where each parameter sits in one flat vector, what it is called, and how the vector gives predictors.

The vector holds every predictor's coefficients (raw columns, link scale), then each group or smooth
term's log standard deviations and unconstrained correlations, then each term's effects.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from unitreg.errors import ModelError
from unitreg.families import NUMPY
from unitreg.regression.likelihood import Likelihood
from unitreg.terms.blocks import Block, GroupTerm, SmoothTerm


@dataclass(frozen=True)
class Term:
    """A group or smooth term: `effects` normal effects at each of `levels` levels or basis functions."""

    predictor: str
    position: int  # among its block's groups, or its smooths
    smooth: bool
    name: str
    effects: tuple[str, ...]
    levels: tuple[str, ...]
    log_sds: slice
    correlations: slice
    coefficients: slice  # effect by effect, each with all its levels

    def source(self, blocks: Mapping[str, Block]) -> GroupTerm | SmoothTerm:
        block = blocks[self.predictor]
        return block.smooths[self.position] if self.smooth else block.groups[self.position]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.effects)), 2))

    @property
    def sd_labels(self) -> list[str]:
        inside = [self.name] if self.smooth else [f"{effect}|{self.name}" for effect in self.effects]
        return [f"{prefix(self.predictor)}sd({text})" for text in inside]

    @property
    def correlation_labels(self) -> list[str]:
        start = f"{prefix(self.predictor)}cor"
        return [f"{start}({self.effects[i]},{self.effects[j]}|{self.name})" for i, j in self.pairs]

    def factor(self, values: np.ndarray) -> np.ndarray:
        """The Cholesky factor of the effects' covariance, with shape (..., effects, effects)."""
        log_sds, free = (list(np.moveaxis(values[..., part], -1, 0)) for part in (self.log_sds, self.correlations))
        result = np.zeros((*values.shape[:-1], len(log_sds), len(log_sds)))
        for i, row in enumerate(covariance_factor(NUMPY, log_sds, free)):
            result[..., i, : i + 1] = np.stack(row, axis=-1)
        return result

    def by_level(self, values: np.ndarray) -> np.ndarray:
        """The effects, with shape (..., effects, levels)."""
        return values[..., self.coefficients].reshape(*values.shape[:-1], len(self.effects), len(self.levels))


@dataclass(frozen=True)
class Reported:
    """One row of a summary."""

    label: str
    role: str  # "coefficient"; "shape" or "sd", which are exp of their entry; "correlation"; "derived"
    predictor: str
    index: int | None  # the entry of the flat vector that alone determines it, if there is one


def prefix(predictor: str) -> str:
    return "" if predictor == "mu" else f"{predictor}_"


def variable_name(text: str) -> str:
    """A user's label as the name of a variable. PyMC and netCDF give "/" and "::" meanings of their own."""
    return text.replace("/", "÷").replace("::", ":")


def covariance_factor(xp: Any, log_sds: Sequence[Any], free: Sequence[Any]) -> list[list[Any]]:
    """A covariance's lower Cholesky factor, by rows. `free` are logits of partial correlations on (-1, 1)."""
    logits = dict(zip(combinations(range(len(log_sds)), 2), free, strict=True))
    factor = []
    for i, log_sd in enumerate(log_sds):
        row, left = [], xp.exp(log_sd)
        for j in range(i):
            up, down = xp.expit(logits[j, i]), xp.expit(-logits[j, i])
            row.append(left * (up - down))
            left = left * 2 * xp.sqrt(up * down)
        factor.append([*row, left])
    return factor


class Layout:
    """The parameters of a likelihood on a design's blocks."""

    def __init__(self, likelihood: Likelihood, blocks: Mapping[str, Block]) -> None:
        self.likelihood = likelihood
        self.size = 0
        self.fixed = {name: self._reserve(len(blocks[name].labels)) for name in likelihood.predictors}
        self.n_fixed = self.size
        if not self.n_fixed:
            raise ModelError("These formulas leave no coefficient to estimate. Keep an intercept in one.")
        found = list(_terms_of(likelihood.predictors, blocks))
        spreads = [(self._reserve(len(e)), self._reserve(len(e) * (len(e) - 1) // 2)) for *_, e, _ in found]
        self.n_global = self.size
        self.terms = tuple(
            Term(*term, *spread, self._reserve(len(term[-2]) * len(term[-1])))
            for term, spread in zip(found, spreads, strict=True)
        )
        self.constant_shapes = tuple(name for name in likelihood.shape_names if not blocks[name].modelled)
        self.reported = tuple(self._reported(blocks))
        self.labels = tuple(row.label for row in self.reported)
        for label, count in Counter(self.labels).items():
            if count > 1:
                raise ModelError(
                    f"Two parameters of this model would both be called {label!r}. "
                    f"Remove the repeated term or, if it is a column, rename it or write it as I({label})."
                )

    def predictors(
        self, blocks: Mapping[str, Block], values: np.ndarray, groups: str = "known", seed: int = 0
    ) -> dict[str, np.ndarray]:
        """Each linear predictor for `values` (..., size), with shape (..., rows), or (..., 1) if constant.

        `groups` is "known" (an unseen level is drawn afresh), "seen" (its effects are zero), "new" (every level
        is drawn afresh) or "none". A fresh level's effects depend on `seed` and its code alone, so blocks of
        rows agree with each other.
        """
        eta = {}
        for name, where in self.fixed.items():
            block = blocks[name]
            eta[name] = values[..., where] @ block.X.T if block.modelled else values[..., where]
            if block.offset is not None:
                eta[name] += block.offset
        for number, term in enumerate(self.terms):
            if not term.smooth and groups == "none":
                continue
            source = term.source(blocks)
            if isinstance(source, SmoothTerm):
                eta[term.predictor] += values[..., term.coefficients] @ source.basis.T
                continue
            codes, positions = np.unique(source.codes, return_inverse=True)
            effects = term.by_level(values)[..., np.minimum(codes, len(term.levels) - 1)]
            fresh = np.flatnonzero((codes >= len(term.levels)) | (groups == "new"))
            if groups == "seen":
                effects[..., fresh] = 0.0
            elif len(fresh):
                streams = (np.random.default_rng([seed, number, code]) for code in codes[fresh])
                noise = np.stack([rng.standard_normal(effects.shape[:-1]) for rng in streams], axis=-1)
                effects[..., fresh] = term.factor(values) @ noise
            for effect, column in enumerate(source.values.T):
                eta[term.predictor] += effects[..., effect, positions] * column
        return eta

    def new_sds(self, blocks: Mapping[str, Block], values: np.ndarray) -> dict[str, np.ndarray]:
        """The standard deviation (..., rows) of what unseen levels add to each predictor that has some."""
        variances: dict[str, np.ndarray] = {}
        for term in self.terms:
            source = term.source(blocks)
            if isinstance(source, GroupTerm) and (unseen := source.codes >= len(term.levels)).any():
                loadings = (source.values * unseen[:, None]) @ term.factor(values)
                variances[term.predictor] = variances.get(term.predictor, 0.0) + (loadings**2).sum(axis=-1)
        return {name: np.sqrt(variance) for name, variance in variances.items()}

    def _reserve(self, count: int) -> slice:
        self.size += count
        return slice(self.size - count, self.size)

    def _reported(self, blocks: Mapping[str, Block]) -> Iterator[Reported]:
        for name, where in self.fixed.items():
            if name in self.constant_shapes:
                yield Reported(name, "shape", name, where.start)
                continue
            for index, label in enumerate(blocks[name].labels, where.start):
                yield Reported(prefix(name) + label, "coefficient", name, index)
        for name in self.likelihood.family.derived:
            yield Reported(name, "derived", "mu", None)
        for term in self.terms:
            for index, label in enumerate(term.sd_labels, term.log_sds.start):
                yield Reported(label, "sd", term.predictor, index)
            for label in term.correlation_labels:
                yield Reported(label, "correlation", term.predictor, None)


def _terms_of(
    predictors: Sequence[str], blocks: Mapping[str, Block]
) -> Iterator[tuple[str, int, bool, str, tuple[str, ...], tuple[str, ...]]]:
    for name in predictors:
        for position, smooth in enumerate(blocks[name].smooths):
            functions = tuple(str(k + 1) for k in range(smooth.basis.shape[1]))
            yield name, position, True, smooth.name, (smooth.name,), functions
        for position, group in enumerate(blocks[name].groups):
            yield name, position, False, group.name, tuple(group.effects), tuple(group.levels)
