"""The parameters as named arrays: the variables of a fit's `idata`, which are also those of `to_pymc()`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from unitreg.families import Namespace
from unitreg.families.domains import Domain, Real
from unitreg.families.namespace import Array
from unitreg.regression.design import Design
from unitreg.regression.layout import Layout, RandomEffects, Reported, prefix
from unitreg.terms.structure import Structure

EFFECT = "effect"


@dataclass(frozen=True)
class Variable:
    """Some entries of the flat vector, on their natural scale. One without a `dim` is a scalar."""

    name: str
    role: str  # that of its rows in a summary, or "effect"
    indices: tuple[int, ...]
    dim: str | None
    labels: tuple[str, ...]
    domain: Domain
    terms: tuple[RandomEffects, ...] = ()  # those whose correlations or effects it holds

    def entries(self, xp: Namespace, value: Array) -> Array:
        """The flat vector's entries for a value, along the last axis."""
        if self.role == "correlation":
            return xp.stack([x for structure, own in self._by_term(value) for x in structure.logits(xp, own)])
        return self.domain.linked(xp, value if self.dim else value[..., None])

    def value(self, xp: Namespace, entries: Array) -> tuple[Array, Array]:
        """The inverse of `entries`, and its log Jacobian."""
        if self.role == "correlation":
            found = [r for structure, own in self._by_term(entries) for r in structure.correlations(xp, own)]
            return xp.stack(found), sum(structure.log_jacobian(xp, own) for structure, own in self._by_term(entries))
        value, jacobian = self.domain.natural(xp, entries)
        return value if self.dim else value[..., 0], xp.asarray(jacobian).sum()

    def _by_term(self, array: Array) -> list[tuple[Structure, list[Array]]]:
        each = (array[..., position] for position in range(len(self.indices)))
        return [(term.structure, [next(each) for _ in term.structure.pairs]) for term in self.terms]


def variables(layout: Layout) -> dict[str, Variable]:
    """By name, the variables that between them determine the flat vector."""
    correlations = (index for term in layout.terms for index in range(layout.size)[term.correlations])
    rows: dict[tuple[str, str, str | None, Domain], dict[int, str]] = {}
    for row in (row for row in layout.reported if row.role != "derived"):
        name, dim, label = place(row)
        rows.setdefault((name, row.role, dim, row.domain), {})[
            next(correlations) if row.index is None else row.index
        ] = label
    if layout.terms:
        rows[EFFECT, EFFECT, f"{EFFECT}_term", Real] = dict(enumerate(layout.effect_labels, layout.n_global))
    return {
        name: Variable(name, role, tuple(found), dim, tuple(found.values()), domain, layout.terms)
        for (name, role, dim, domain), found in rows.items()
    }


def place(row: Reported) -> tuple[str, str | None, str]:
    """The variable that holds a summary's row, its dimension, and the row's coordinate along that."""
    if row.role == "coefficient":
        start = prefix(row.predictor)
        return f"{start}coef", f"{start}term", row.label.removeprefix(start)
    if row.role in ("sd", "correlation"):
        name = "sd" if row.role == "sd" else "cor"
        return name, f"{name}_term", row.label
    return row.label, None, row.label


def response_name(design: Design) -> str:
    """The response's label as a variable's name, which can hold no slash and be no dimension's."""
    name = variable_name(design.recipe.response)
    return f"{name}_" if name in ("chain", "draw", "row") else name


def row_labels(index: pd.Index) -> np.ndarray:
    """A table's own labels where they tell the observations apart, and otherwise their numbers."""
    if index.is_unique and index.inferred_type in ("integer", "string") and not index.hasnans:
        return index.to_numpy(dtype=object if index.inferred_type == "string" else np.int64)
    return np.arange(len(index))


def variable_name(text: str) -> str:
    """A user's label as the name of a variable. PyMC and netCDF give "/" and "::" meanings of their own."""
    return text.replace("/", "÷").replace("::", ":")
