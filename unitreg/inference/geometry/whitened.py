"""The exact log posterior in a geometry's coordinates, as stages for the machine."""

from itertools import combinations_with_replacement

import numpy as np

from unitreg.compiler import formulas, program_for
from unitreg.compiler.machine import Dense, Each, Gather, Least, Offset, Tape, Uniform
from unitreg.compiler.machine.ports import Port
from unitreg.inference.geometry.constraints import Bend
from unitreg.inference.geometry.coordinates import Geometry
from unitreg.inference.geometry.funnel import Funnel
from unitreg.inference.geometry.levels import Evidence
from unitreg.inference.geometry.ridge import Ridge
from unitreg.inference.prior_density import density_program
from unitreg.inference.problem import Segment
from unitreg.regression import Prior

_FAR, _SHALLOW = (12.0, 14.0)  # a normal posterior falls by 72 at 12 standard deviations, and a t on 10 rows by 14
_MOST_RIDGES = 8


class Whitened:
    """`tape` takes z, with the flat vector's size and order, and leaves the standardised point at `point`."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry, posterior = geometry, geometry.posterior
        self.problem, self.layout, priors = posterior.problem, posterior.layout, posterior.priors
        self.tape = Tape(self.layout.size)
        self._x = self.tape.reserve(self.layout.size)
        self.point = range(self._x, self._x + self.layout.size)

        count = self.layout.n_global
        whitening = [Dense(Tape.input, geometry.root[:count]), Offset(0, geometry.centre[:count])]
        self._linear(count, whitening, Each(self._x))
        for row, ridge in enumerate(geometry.ridges, count):
            self._bend(
                ridge, self._stored([Dense(Tape.input, geometry.root[[row]]), Offset(0, geometry.centre[[row]])])
            )
        for wall, bend in zip(priors.walls, geometry.prior_bends, strict=True):
            # Two shifts of one coefficient would not reach the whole support; the prior's own -inf serves then.
            if not (geometry.floor and geometry.floor.direction[wall.index]):
                value = self._stored([Dense(self._x, wall.functional[None])])
                self._keep_inside(value, bend, wall.lower, wall.upper)
        for evidence in geometry.evidence:
            self._effects(evidence)
        if geometry.funnel:
            self._scale(geometry.funnel)
        if geometry.floor:
            self._keep_positive(geometry.floor, priors.on_minimum or Prior("HalfFlat"))

        normal = [Dense(self._x, priors.whitening), Offset(0, -priors.centres)]
        self.tape.stage(program_for(formulas.standard_normal), len(priors.centres), {"value": normal})
        for batch in priors.batches:
            values = [Dense(self._x, batch.functionals)]
            self.tape.stage(batch.program, len(batch.functionals), {"value": values}, {}, **batch.arguments)
        for segment in self.problem.segments:
            predictors = {name: self._predictor(segment, name) for name in self.layout.fixed}
            self.tape.stage(segment.program, segment.rows, predictors, **segment.data)

    def falls(self, distance: float) -> np.ndarray:
        """How far the log density falls `distance` standard deviations up and down each linear coefficient."""
        entries = self.geometry.linear_entries
        directions = np.zeros((len(entries), self.layout.size))
        directions[:, entries] = self.geometry.root[np.ix_(entries, entries)]
        directions *= distance / np.linalg.norm(directions, axis=1, keepdims=True)
        points = np.vstack([np.zeros(self.layout.size), directions, -directions])
        heights = self.tape.values([], logp=True)(points)[:, 0]
        return np.nan_to_num(heights[0] - heights[1:], nan=np.inf).reshape(2, -1)

    def _linear(self, rows: int, source: list[Port], target: Port) -> None:
        self.tape.stage(program_for(formulas.identity), rows, {"value": source}, {"result": [target]})

    def _stored(self, source: list[Port]) -> Port:
        """A copy of one number, for a stage whose input would otherwise change after it."""
        copy = Uniform(self.tape.reserve(1))
        self._linear(1, source, copy)
        return copy

    def _bend(self, ridge: Ridge, along: Port) -> None:
        slope = self.tape.reserve(1)
        outputs = {"height": [Dense(self._x, ridge.bends.T)], "slope": [Dense(slope, ridge.bends[[ridge.entry]].T)]}
        shape = {"knot": ridge.knots, "width": ridge.rounding}
        self.tape.stage(program_for(formulas.ramp), len(ridge.knots), {"value": [along]}, outputs, **shape)
        total = [Uniform(slope), Offset(0, ridge.direction[[ridge.entry]])]
        self.tape.stage(program_for(formulas.log_jacobian), 1, {"slope": total})

    def _scale(self, funnel: Funnel) -> None:
        count, inputs = len(funnel.anchor), {}
        for name, functionals, origin in (
            ("distance", funnel.residual, funnel.anchor),
            ("exponent", funnel.exponent, funnel.reference),
        ):
            inputs[name] = [Each(self.tape.reserve(count))]
            self._linear(count, [Dense(self._x, functionals), Offset(0, -origin)], inputs[name][0])
        outputs = {"shift": [Dense(self._x, funnel.directions)]}
        self.tape.stage(program_for(formulas.non_centred), count, inputs, outputs, floor=funnel.floor)

    def _keep_inside(self, value: Port, bend: Bend, lower: float, upper: float) -> Port:
        """Shift the point until `value`, which rises by 1 along the bend's direction, is within the walls."""
        shift = Uniform(self.tape.reserve(1))
        outputs = {"shift": [Dense(self._x, bend.direction[None]), shift]}
        walls = {"lower": lower, "upper": upper, "width": bend.width}
        self.tape.stage(program_for(formulas.soft_walls), 1, {"value": [value]}, outputs, **walls)
        return shift

    def _keep_positive(self, floor: Bend, prior: Prior) -> None:
        """Shift the point until `mu`'s predictor is positive, and add the `prior` on its least value."""
        rows = self.problem.whole
        if floor.guarded is None and self.problem.regression.design.blocks["mu"].has_intercept:
            before = self._least(rows)  # the direction is the intercept's, so all rows rise by the shift
            least = [before, self._keep_inside(before, floor, 0.0, np.inf)]
        else:
            guarded = rows if floor.guarded is None else rows.take(floor.guarded)
            rise = floor.direction[rows.parts[0].where] @ guarded.parts[0].columns
            self._keep_inside(self._least(guarded.scaled("mu", 1 / rise)), floor, 0.0, np.inf)
            least = [self._least(rows), Uniform(self.tape.reserve(1))]  # two ports, to need no other kernel
        self.tape.stage(density_program(prior), 1, {"value": least}, {}, **prior.arguments)

    def _least(self, rows: Segment) -> Port:
        least = self.tape.reserve(2)
        self._linear(rows.rows, self._predictor(rows, "mu"), Least(least))
        return Uniform(least)

    def _effects(self, evidence: Evidence) -> None:
        term, count = evidence.term, self.layout.n_fixed
        levels, effects = len(term.levels), range(len(term.effects))
        score = self.tape.reserve(len(evidence.score))
        dense = [Dense(self._x, evidence.coupling[:, :count].toarray()), Offset(0, evidence.score)]
        self._linear(len(evidence.score), dense, Each(score))
        others = evidence.coupling[:, count:].tocoo()
        source = Gather(self._x + count, others.col, others.data)
        self._linear(others.nnz, [source], Gather(score, others.row, np.ones(others.nnz)))

        inputs: dict[str, list[Port]] = {}
        for i in effects:
            inputs[f"z{i}"] = [Each(Tape.input + term.coefficients.start + i * levels)]
            inputs[f"score{i}"] = [Each(score + i * levels)]
            inputs[f"log_sd{i}"] = [Uniform(self._x + term.log_sds.start + i)]
        for i in range(len(term.pairs)):
            inputs[f"correlation{i}"] = [Uniform(self._x + term.correlations.start + i)]
        outputs = {f"effect{i}": [Each(self._x + term.coefficients.start + i * levels)] for i in effects}
        information = {
            f"information{i},{j}": evidence.information[:, i, j] for i, j in combinations_with_replacement(effects, 2)
        }
        self.tape.stage(program_for(formulas.effects, len(effects)), levels, inputs, outputs, **information)

    def _predictor(self, segment: Segment, name: str) -> list[Port]:
        ports: list[Port] = [Offset(0, segment.offsets[name])] if name in segment.offsets else []
        for part in (part for part in segment.parts if part.predictor == name):
            address = self._x + part.where.start
            if part.codes is not None:
                ports += [Gather(address, *pair) for pair in zip(part.positions(), part.columns, strict=True)]
            else:
                ports.append(Uniform(address) if part.constant else Dense(address, part.columns.T))
        return ports


def whiten(geometry: Geometry) -> Whitened:
    """The posterior in this geometry, after straightening any long tail. Near a wall, the bend makes such tails."""
    whitened = Whitened(geometry)
    if geometry.funnel:  # its scaling has taken in the long tails
        return whitened
    while not geometry.near_wall and len(geometry.ridges) < min(_MOST_RIDGES, len(geometry.precision) - 1):
        falls = whitened.falls(_FAR).min(axis=0)
        for entry in (int(geometry.linear_entries[i]) for i in np.argsort(falls)[:2] if falls[i] < _SHALLOW):
            if (geometry := geometry.straightened(entry)) is not whitened.geometry:
                break
        else:
            break
        whitened = Whitened(geometry)
    return whitened
