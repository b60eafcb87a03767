"""The arrays that a PyMC model holds as data, by name."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from unitreg.errors import DataError
from unitreg.regression.design import Design
from unitreg.regression.layout import Layout, Part, prefix
from unitreg.regression.variables import variable_name
from unitreg.terms.blocks import Block
from unitreg.terms.term import RandomTerm


class Column(NamedTuple):
    """One of a part's arrays. It has the rows first, and `dim` is its other dimension if it has one."""

    part: Part
    field: str
    array: np.ndarray
    dim: str | None


def columns(layout: Layout, blocks: Mapping[str, Block]) -> Iterator[tuple[str, Column]]:
    terms = (term for name in layout.fixed for term in blocks[name].terms)
    for part, term in zip(layout.parts(blocks), terms, strict=True):
        start = variable_name(prefix(part.predictor) + (f"{term.key}_" if isinstance(term, RandomTerm) else ""))
        for field, array in part.matrix.arrays.items():
            if array.shape[1:] != (0,):
                yield start + field, Column(part, field, np.ascontiguousarray(array), f"{start}term" * (array.ndim - 1))


def observations(design: Design) -> dict[str, np.ndarray]:
    arrays = {"response": design.y, "weight": design.weights, "censoring": design.censoring}
    return {name: array for name, array in arrays.items() if array is not None}


def require_known_levels(blocks: Mapping[str, Block]) -> None:
    for term in (term for block in blocks.values() for term in block.groups):
        if (term.codes >= len(term.levels)).any():
            raise DataError(f"The table has a level of {term.name!r} for which the PyMC model has no effect.")
