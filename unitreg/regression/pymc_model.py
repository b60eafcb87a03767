"""The regression as a PyMC model: named variables with their priors, and the family's distribution."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from unitreg.design import SmoothTerm
from unitreg.families.symbolic import PYTENSOR
from unitreg.regression.layout import Term, covariance_factor, prefix, variable_name
from unitreg.regression.placed_priors import PlacedPrior
from unitreg.regression.prior import Prior, pymc_class
from unitreg.regression.pymc_response import declare_response
from unitreg.regression.regression import Regression

Entries = dict[int, Any]
"""The entries of the flat vector that are declared so far."""

Law = Callable[..., Any]
"""Makes an unnamed PyMC distribution, given `size`."""


class Coordinates(Protocol):
    """Declares variables whose priors are as given, in coordinates that a sampler finds easy."""

    leading: dict[int, Any]  # by entry: the coefficients that must be declared alone, before their fellows

    def scalars(
        self, name: str, law: Law, placed: list[PlacedPrior], known: Entries, *, added: Any, floor: Any, dims: Any
    ) -> Any:
        """The quantity under each prior in `placed`: its entry plus `added`, which must exceed any `floor`."""

    def standard_effects(self, name: str, term: Term, sds: Any, dims: tuple[str, str]) -> Any:
        """Standard normals, one for each of a term's effects and levels."""


def build_pymc_model(regression: Regression, coordinates: Coordinates) -> pm.Model:
    layout = regression.layout
    builder = _Builder(regression, coordinates)
    with pm.Model(coords={"row": np.arange(len(regression.design))}) as model:
        shares = [(term.predictor, builder.term(term)) for term in layout.terms]
        # mu comes last, as its intercept may have to clear all the rest; a weak shape leads the others.
        order = sorted(layout.fixed, key=lambda name: (name == "mu", name not in regression.likelihood.weak_shapes))
        eta = {name: builder.predictor(name, [share for owner, share in shares if owner == name]) for name in order}
        builder.reported()
        declare_response(regression, eta)
    return model


class _Builder:
    def __init__(self, regression: Regression, coordinates: Coordinates) -> None:
        self.regression, self.layout, self.coordinates = regression, regression.layout, coordinates
        self.priors = {placed.index: (label, placed) for label, placed in regression.priors.items()}
        self.known: Entries = {}
        self.correlations: list[Any] = []

    def term(self, term: Term) -> Any:
        """Declare a group or smooth term, and return its share of the predictor."""
        indices = range(self.layout.size)
        log_sds, free = ([self._scalar(index) for index in indices[part]] for part in (term.log_sds, term.correlations))
        rows = covariance_factor(PYTENSOR, log_sds, free)
        factor = pt.stack([pt.stack([*row, *[0.0] * (len(rows) - len(row))]) for row in rows])
        sds = pt.exp(pt.stack(log_sds))
        self.correlations += [factor[i] @ factor[j] / (sds[i] * sds[j]) for i, j in term.pairs]
        name = variable_name(
            prefix(term.predictor) + (term.name if term.smooth else f"{'+'.join(term.effects)}|{term.name}")
        )
        dims = (f"{name}_effect", f"{name}_level")
        pm.modelcontext(None).add_coords(dict(zip(dims, (term.effects, term.levels), strict=True)))
        standard = self.coordinates.standard_effects(f"{name}_standard", term, sds, dims)
        effects = pm.Deterministic(f"{name}_effects", factor @ standard, dims=dims)
        source = term.source(self.regression.design.blocks)
        if isinstance(source, SmoothTerm):
            return pt.dot(source.basis, effects[0])
        return (effects[:, source.codes] * source.values.T).sum(axis=0)

    def predictor(self, name: str, shares: list[Any]) -> Any:
        block, scaling = self.regression.design.blocks[name], self.regression.scalings[name]
        indices = list(range(self.layout.size)[self.layout.fixed[name]])
        rest = sum(shares, pt.as_tensor(0.0 if block.offset is None else block.offset, dtype="float64"))
        positive = name == "mu" and self.regression.likelihood.link.positive
        # One coefficient is declared last, given the others: the intercept, or one that lifts every row.
        lifting = [j for j in range(len(indices)) if positive and block.X[:, j].min() > 0]
        last = 0 if block.has_intercept else next(iter(lifting), None)
        others = [j for j in range(len(indices)) if j != last]
        self._slopes(name, [indices[j] for j in others])
        slopes = pt.stack([self.known[indices[j]] for j in others]) if others else pt.zeros(0)
        if others:
            rest = rest + pt.dot(np.ascontiguousarray(block.X[:, others]), slopes)
        if last is None:
            return rest
        column = 1.0 if block.has_intercept else block.X[:, last]
        floor = pt.max(-rest / column) if positive else None
        on = self.priors[indices[last]][1].on
        added = {"centre": pt.dot(scaling.means[others], slopes), "minimum": None if floor is None else -floor}.get(
            on, 0.0
        )
        return rest + column * self._scalar(indices[last], added, floor)

    def reported(self) -> None:
        """Name the parameters as a fit's `idata` does."""
        model, likelihood = pm.modelcontext(None), self.regression.likelihood
        for name, dimension, labels, values in self._vectors():
            if labels:
                model.add_coord(dimension, labels)
                pm.Deterministic(name, pt.stack(values), dims=dimension)
        for name, function in likelihood.family.derived.items():
            shapes = (pt.exp(self._coefficients(n) @ self.regression.scalings[n].means) for n in likelihood.shape_names)
            pm.Deterministic(name, function(self.regression.typical, *shapes))

    def _vectors(self) -> Iterator[tuple[str, str, list[str], list[Any]]]:
        for name in (name for name in self.layout.fixed if name not in self.layout.constant_shapes):
            labels = list(self.regression.design.blocks[name].labels)
            yield f"{prefix(name)}coef", f"{prefix(name)}term", labels, self._entries(self.layout.fixed[name])
        sds = [row for row in self.layout.reported if row.role == "sd"]
        yield "sd", "sd_term", [row.label for row in sds], [pt.exp(self.known[row.index or 0]) for row in sds]
        yield (
            "cor",
            "cor_term",
            [label for term in self.layout.terms for label in term.correlation_labels],
            self.correlations,
        )

    def _entries(self, where: slice) -> list[Any]:
        return [self.known[index] for index in range(where.start, where.stop)]

    def _coefficients(self, name: str) -> Any:
        return pt.stack(self._entries(self.layout.fixed[name]))

    def _slopes(self, name: str, indices: list[int]) -> None:
        """Those with normal priors make one vector, and each of the others is a variable of its own."""
        for index in (index for index in self.coordinates.leading if index in indices):
            self._scalar(index)
        indices = [index for index in indices if index not in self.known]
        normal = [index for index in indices if self.priors[index][1].prior.normal("Normal")]
        if normal:
            labels, placed = zip(*(self.priors[index] for index in normal), strict=True)
            arguments = {key: np.array([p.prior.arguments[key] for p in placed]) for key in ("mu", "sigma")}
            dimension = f"{prefix(name)}slope"
            pm.modelcontext(None).add_coord(dimension, labels)
            law = _law("Normal", arguments)
            vector = self.coordinates.scalars(
                f"{dimension}s", law, list(placed), self.known, added=0.0, floor=None, dims=dimension
            )
            self.known |= {index: vector[position] for position, index in enumerate(normal)}
        for index in (index for index in indices if index not in normal):
            self._scalar(index)

    def _scalar(self, index: int, added: Any = 0.0, floor: Any = None) -> Any:
        label, placed = self.priors[index]
        names = {"centre": "{}_at_means", "minimum": "least_predictor", "share": "{}_share", "coefficient": "coef_{}"}
        law = _law(placed.prior.name, placed.prior.arguments)
        name = variable_name(names.get(placed.on, "{}").format(label))
        quantity = self.coordinates.scalars(name, law, [placed], self.known, added=added, floor=floor, dims=None)
        self.known[index] = {"positive": pt.log, "share": pm.math.logit}.get(placed.on, lambda q: q - added)(quantity)
        return self.known[index]


def _law(name: str, arguments: Mapping[str, Any]) -> Law:
    def law(size: Any = None) -> Any:
        return pymc_class(name).dist(**{key: np.float64(value) for key, value in arguments.items()}, size=size)

    law.__name__ = name if any(map(np.ndim, arguments.values())) else str(Prior(name, **arguments))
    return law
