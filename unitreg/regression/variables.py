"""The parameters as named arrays: the variables of a fit's `idata`, which are also those of `to_pymc()`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from types import ModuleType

import numpy as np
import pandas as pd

from unitreg.families.namespace import Array
from unitreg.regression.design import Design
from unitreg.regression.layout import Layout, Reported, Term, prefix, variable_name

EFFECT = "effect"


@dataclass(frozen=True)
class Variable:
    """Some entries of the flat vector, on their natural scale. One without a `dim` is a scalar."""

    name: str
    role: str  # that of its rows in a summary, or "effect"
    indices: tuple[int, ...]
    dim: str | None
    labels: tuple[str, ...]
    terms: tuple[Term, ...] = ()  # those whose correlations or effects it holds

    def entries(self, xp: ModuleType, value: Array) -> Array:
        """The flat vector's entries for a value, along the last axis. `xp` is NumPy or `pytensor.tensor`."""
        if self.role == "correlation":
            given = (value[..., position] for position in range(len(self.indices)))
            logits = [x for term in self.terms for x in _partial_logits(xp, term, [next(given) for _ in term.pairs])]
            return xp.stack(logits, axis=-1)
        value = value if self.dim else value[..., None]
        return xp.log(value) if self.role in ("shape", "sd") else value


def variables(layout: Layout) -> dict[str, Variable]:
    """By name, the variables that between them determine the flat vector."""
    correlations = (index for term in layout.terms for index in range(layout.size)[term.correlations])
    rows: dict[tuple[str, str, str | None], dict[int, str]] = {}
    for row in (row for row in layout.reported if row.role != "derived"):
        name, dim, label = place(row)
        rows.setdefault((name, row.role, dim), {})[next(correlations) if row.index is None else row.index] = label
    if layout.terms:
        labels = (
            prefix(term.predictor) + ("" if term.smooth else f"{effect}|") + f"{term.name}[{level}]"
            for term in layout.terms
            for effect in term.effects
            for level in term.levels
        )
        rows[EFFECT, EFFECT, f"{EFFECT}_term"] = dict(enumerate(labels, layout.n_global))
    return {
        name: Variable(name, role, tuple(found), dim, tuple(found.values()), layout.terms)
        for (name, role, dim), found in rows.items()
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


def _partial_logits(xp: ModuleType, term: Term, correlations: Sequence[Array]) -> list[Array]:
    """What `covariance_factor` takes: each pair's correlation given the effects before both, as a logit."""
    r = dict(zip(term.pairs, correlations, strict=True))
    for given, i, j in combinations(range(len(term.effects)), 3):
        r[i, j] = (r[i, j] - r[given, i] * r[given, j]) / xp.sqrt((1 - r[given, i] ** 2) * (1 - r[given, j] ** 2))
    return [xp.log1p(partial) - xp.log1p(-partial) for partial in r.values()]
