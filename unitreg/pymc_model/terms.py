"""A linear predictor in PyTensor. All that `to_pymc()` knows of each kind of term is here."""

from collections.abc import Iterator, Mapping

import numpy as np
import pytensor.tensor as pt

from unitreg.errors import DataError
from unitreg.families.namespace import Array
from unitreg.families.symbolic import PYTENSOR
from unitreg.regression.layout import Layout, Term, covariance_factor, prefix, variable_name
from unitreg.terms.blocks import Block, SmoothTerm


def row_data(layout: Layout, blocks: Mapping[str, Block]) -> Iterator[tuple[str, np.ndarray, tuple[str, ...]]]:
    """The arrays that the predictors read, by name. Each has the rows first, and then the dimensions given."""
    for name in layout.fixed:
        block, start = blocks[name], prefix(name)
        if block.modelled and block.labels:
            yield f"{start}X", np.ascontiguousarray(block.X), (f"{start}term",)
        if block.offset is not None:
            yield f"{start}offset", block.offset, ()
    for term in layout.terms:
        source, name = term.source(blocks), _name(term)
        if isinstance(source, SmoothTerm):
            yield f"{name}_basis", np.ascontiguousarray(source.basis), (f"{name}_function",)
            continue
        if (source.codes >= len(term.levels)).any():
            raise DataError(f"The table has a level of {term.name!r} for which the PyMC model has no effect.")
        yield f"{name}_level", source.codes, ()
        yield f"{name}_X", source.values, (f"{name}_term",)


def predictor(layout: Layout, name: str, data: Mapping[str, Array], coefficients: Array, effects: Array) -> Array:
    """A predictor on the rows of `data`, or a scalar if it is constant. `effects` are those of all the terms."""
    columns = data.get(f"{prefix(name)}X")
    total = coefficients.sum() if columns is None else pt.dot(columns, coefficients)
    total += data.get(f"{prefix(name)}offset", 0)
    for term in (term for term in layout.terms if term.predictor == name):
        own = by_level(layout, term, effects)
        if term.smooth:
            total += pt.dot(data[f"{_name(term)}_basis"], own[0])
        else:
            levels, columns = data[f"{_name(term)}_level"], data[f"{_name(term)}_X"]
            total += sum(effect[levels] * columns[:, j] for j, effect in enumerate(own))
    return total


def by_level(layout: Layout, term: Term, effects: Array) -> list[Array]:
    """For each of a term's effects, its values at the levels."""
    first, count = term.coefficients.start - layout.n_global, len(term.levels)
    return [effects[first + j * count : first + (j + 1) * count] for j in range(len(term.effects))]


class Covariance:
    """The covariance of a term's effects at one level, given the flat vector `values`."""

    def __init__(self, term: Term, values: Array) -> None:
        log_sds, free = ([values[i] for i in range(p.start, p.stop)] for p in (term.log_sds, term.correlations))
        self.factor = covariance_factor(PYTENSOR, log_sds, free)
        self.log_determinant = len(term.levels) * sum(pt.log(row[-1]) for row in self.factor)  # over all levels

    def effects(self, standard: list[Array]) -> list[Array]:
        """Effects with this covariance, from independent standard normals."""
        return [sum(weight * u for weight, u in zip(row, standard, strict=False)) for row in self.factor]

    def standard(self, effects: list[Array]) -> list[Array]:
        """The inverse of `effects`."""
        found: list[Array] = []
        for row, effect in zip(self.factor, effects, strict=True):
            found.append((effect - sum(weight * u for weight, u in zip(row, found, strict=False))) / row[-1])
        return found


def _name(term: Term) -> str:
    return variable_name(
        prefix(term.predictor) + (term.name if term.smooth else f"{'+'.join(term.effects)}|{term.name}")
    )
