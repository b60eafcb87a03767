"""The log posterior in a geometry's coordinates, as the stages of a tape."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from unitreg.compiler import formulas
from unitreg.compiler.cache import program_for
from unitreg.compiler.machine.operands import Linear, Vector
from unitreg.compiler.machine.tape import Compiled, Tape
from unitreg.inference.geometry.constraints import Shift, possibly_least, soft_clip
from unitreg.inference.geometry.coordinates import Geometry
from unitreg.inference.geometry.effects import EffectLikelihood, effects
from unitreg.inference.geometry.few_levels import GroupMeans, rescale, variance
from unitreg.inference.geometry.funnel import Funnel, non_centred
from unitreg.inference.geometry.log_posterior import LogPosterior
from unitreg.inference.geometry.polynomial import Polynomial
from unitreg.inference.geometry.ridge import Ridge, ramp
from unitreg.inference.geometry.rows import add_rows
from unitreg.inference.geometry.spreads import mixed
from unitreg.inference.prior_density import density_program
from unitreg.inference.problem import Problem, Segment
from unitreg.priors.placement import OnSmallest
from unitreg.priors.prior import Prior
from unitreg.regression import RandomEffects, Regression
from unitreg.regression.layout import split
from unitreg.terms.matrices import WIDE

_FAR, _SHALLOW = (12.0, 14.0)  # a normal posterior falls by 72 at 12 standard deviations, and a t on 10 rows by 14
_MOST_RIDGES, _FEW_ENTRIES = 8, 32


class Whitened:
    """`tape` takes z, with the flat vector's size and order, and leaves the standardised point in `x`.

    Unless `native`, its values come from NumPy rather than from machine code. A `polynomial` takes the place of
    the rows. Without `rows` there are only the maps that need none.
    """

    def __init__(
        self, geometry: Geometry, native: bool = True, polynomial: Polynomial | None = None, rows: bool = True
    ) -> None:
        self.geometry, self.native, self.polynomial, posterior = geometry, native, polynomial, geometry.posterior
        self.problem, self.layout, priors = posterior.problem, posterior.layout, posterior.priors
        tape = self.tape = Tape(self.layout.size)
        z, count, positivity = tape.inputs, self.layout.n_global, geometry.positivity
        x = self.x = tape.reserve(self.layout.size)

        tape.add(count, z @ geometry.root[:count].T + geometry.centre[:count], x[:count])
        self._along_ridges = tape.reserve(count)
        for row, ridge in enumerate((*geometry.spread_ridges, *geometry.ridges), count):
            self._follow(ridge, tape.stored(1, z @ geometry.root[[row]].T + geometry.centre[[row]]))
        for term, spreads in geometry.spreads.items():
            if spreads.mixing:
                shifts = {f"shift{i}": word for i, word in enumerate(split(x, term.spreads, 1))}
                inputs = _spreads(term, tape.stored(count, x[:count]))
                tape.stage(program_for(mixed, term.structure), 1, inputs, shifts, **spreads.mixing)
        if means := geometry.group_means:
            self._scale_means(means)
        for each, shift in zip(priors.constraints, geometry.prior_shifts, strict=True):
            # Two shifts of one coefficient would not reach the whole support; the prior's own -inf serves then.
            if not (positivity and positivity.direction[each.index]):
                self._keep_inside(tape.stored(1, x @ each.functional[:, None]), shift, each.lower, each.upper)
        for likelihood in geometry.effects:
            self._effects(likelihood)
        if funnel := geometry.funnel or geometry.mild_funnel:
            self._scale(funnel)
        if not rows:
            return
        if positivity:
            self._keep_positive(positivity, priors.on_smallest or Prior("HalfFlat"))

        joint = np.count_nonzero(priors.whitening, axis=1) > _FEW_ENTRIES  # one such row would make all of them dense
        for some in filter(np.any, (joint, ~joint)):
            normal = x @ priors.whitening[some].T - priors.centres[some]
            tape.stage(program_for(formulas.standard_normal), int(some.sum()), {"value": normal})
        for batch in priors.batches:
            tape.stage(batch.program, len(batch.functionals), {"value": x @ batch.functionals.T}, {}, **batch.arguments)
        if polynomial:
            polynomial.add_to(tape, x)
        for segment in [] if polynomial else self.problem.segments:
            add_rows(tape, segment, x)

    @cached_property
    def gradient(self) -> Compiled:
        """From z to the log density, followed by its gradient."""
        return self.tape.gradient(logp=True)

    def heights(self, z: np.ndarray) -> np.ndarray:
        """The log density at each row of `z`, from the gradient's kernels, so that no more is compiled."""
        return (self.gradient if self.native else self.log_density())(z)[:, 0]

    def log_density(self, *wanted: Vector) -> Callable[[np.ndarray], np.ndarray]:
        """The function from rows of z to the log density, followed by the `wanted` words."""
        return (self.tape.values if self.native else self.tape.interpreted)(*wanted, logp=True)

    def falls(self, distance: float) -> np.ndarray:
        """How far the log density falls `distance` standard deviations up and down each linear coefficient."""
        entries = self.geometry.linear_entries
        directions = np.zeros((len(entries), self.layout.size))
        directions[:, entries] = self.geometry.root[np.ix_(entries, entries)]
        directions *= distance / np.linalg.norm(directions, axis=1, keepdims=True)
        steps = np.vstack([directions, -directions])
        heights = self.heights(np.vstack([np.zeros(self.layout.size), steps]))
        falls = np.nan_to_num(heights[0] - heights[1:], nan=np.inf).reshape(2, -1)
        # Effects at their modes fit too well, and a funnel's volume varies: both tilt the density along the shape.
        if self.layout.terms or self.geometry.mild_funnel:
            near = self.heights(steps / distance).reshape(2, -1)
            falls += np.nan_to_num(distance * (near - near[::-1]) / 2)
        return falls

    def _follow(self, ridge: Ridge, position: Vector) -> None:
        """Add the ridge's turns. The geometry's root holds its straight part."""
        line, slope = ridge.line, self.tape.reserve(1)
        outputs = {"height": self.x @ line.turns.T, "slope": slope @ line.turns[:, [ridge.entry]].T}
        if self.layout.terms:
            outputs["height"] += self._along_ridges @ line.turns.T
            self.tape.add(len(line.origin), position @ line.direction[None] + line.origin, self._along_ridges)
        self.tape.stage(program_for(ramp), len(line.turns), {"value": position}, outputs, **line.corners)
        self.tape.stage(program_for(formulas.log_jacobian), 1, {"slope": slope + line.direction[[ridge.entry]]})

    def _scale_means(self, means: GroupMeans) -> None:
        tape, x, count = self.tape, self.x, len(means.floor)
        total, before = tape.reserve(count), tape.stored(self.layout.n_global, x[: self.layout.n_global])
        for term, weights in means.weights.items():
            inputs = _spreads(term, before)
            tape.stage(program_for(variance, term.structure), count, inputs, {"variance": total}, **weights)
        mode = means.functionals @ self.geometry.mode.x[: self.layout.n_fixed]
        distance = before @ means.functionals.T + self._along_ridges @ -means.functionals.T - mode
        inputs = {"distance": distance, "variance": total + means.floor}
        tape.stage(program_for(rescale), count, inputs, {"shift": x @ means.directions.T})

    def _scale(self, funnel: Funnel) -> None:
        tape, x, count = self.tape, self.x, len(funnel.anchor)
        inputs = {
            "distance": tape.stored(count, x @ funnel.residual.T - funnel.anchor),
            "exponent": tape.stored(count, x @ funnel.exponent.T - funnel.reference),
        }
        tape.stage(program_for(non_centred), count, inputs, {"shift": x @ funnel.directions.T}, floor=funnel.floor)

    def _keep_inside(self, value: Vector, shift: Shift, lower: float, upper: float) -> Vector:
        """Shift the point until `value`, which rises by 1 along the direction, is in bounds. Returns how far."""
        amount, bounds = self.tape.reserve(1), {"lower": lower, "upper": upper, "width": shift.width}
        outputs = {"shift": self.x @ shift.direction[:, None] + amount}
        self.tape.stage(program_for(soft_clip), 1, {"value": value}, outputs, **bounds)
        return amount

    def _keep_positive(self, shift: Shift, prior: Prior) -> None:
        """Shift the point until `mu`'s predictor is positive, and add the `prior` on its least value."""
        whole = self.problem.whole
        rows = whole.take(self.polynomial.lowest) if self.polynomial else whole
        if vertex := self.geometry.vertex:
            value = self.tape.stored(len(vertex.rows), whole.take(vertex.rows).predictors(self.x)["mu"])
            bounds = {"lower": 0.0, "upper": np.inf, "width": vertex.widths}
            outputs = {"shift": self.x @ vertex.directions.T}
            self.tape.stage(program_for(soft_clip), len(vertex.rows), {"value": value}, outputs, **bounds)
            least = self._least(rows) + self.tape.reserve(1)
        elif shift.rows is None and self.problem.regression.design.blocks["mu"].has_intercept:
            before = self._least(rows)  # the direction is the intercept's, so all rows rise by the shift
            least = before + self._keep_inside(before, shift, 0.0, np.inf)
        else:
            near = rows if shift.rows is None else whole.take(shift.rows)
            rise = shift.direction[self.layout.fixed["mu"]] @ near.columns
            self._keep_inside(self._least(near.scaled("mu", 1 / rise)), shift, 0.0, np.inf)
            least = self._least(rows) + self.tape.reserve(1)  # a sum of two, to need no other kernel
        self.tape.stage(density_program(prior, OnSmallest), 1, {"value": least}, {}, **prior.arguments)

    def _least(self, rows: Segment) -> Vector:
        rows = possibly_least(rows)
        return self.tape.least(rows.rows, rows.predictors(self.x)["mu"])

    def _effects(self, likelihood: EffectLikelihood) -> None:
        tape, x, term = self.tape, self.x, likelihood.term
        total = tape.times(likelihood.coupling, x) + likelihood.score
        if self.geometry.ridges:  # a move along a ridge leaves the fit as it is, which no linear coupling could show
            total += self._along_ridges @ -likelihood.coupling[:, : self.layout.n_fixed].toarray().T
        score = tape.stored(len(likelihood.score), total)
        levels, rotation = len(term.levels), likelihood.rotation
        scores, targets = split(score, slice(0, score.length), levels), term.by_effect(x)
        if rotation is not None:
            scores = [tape.stored(levels, each @ rotation) for each in scores]
            targets = [each @ rotation for each in targets]  # an output goes through the transpose
        by_kind = {"z": term.by_effect(tape.inputs), "score": scores}
        inputs = {f"{kind}{i}": words for kind, each in by_kind.items() for i, words in enumerate(each)}
        inputs |= _spreads(term, x)
        outputs = {f"effect{i}": words for i, words in enumerate(targets)}
        tape.stage(program_for(effects, term.structure), levels, inputs, outputs, **likelihood.data)


def _spreads(term: RandomEffects, x: Vector) -> dict[str, Linear]:
    return dict(zip(term.structure.parameters, split(x, term.spreads, 1), strict=True))


def whiten(regression: Regression, native: bool = True) -> Whitened:
    return straightened(Geometry.of(LogPosterior(Problem(regression)), native), native)


def straightened(geometry: Geometry, native: bool) -> Whitened:
    """The posterior in that geometry, with any long tail straightened unless a bound's shift makes it."""
    whitened = Whitened(geometry, native)
    if geometry.funnel:  # its scaling has taken in the long tails
        return whitened
    while not geometry.near_bound and len(geometry.ridges) < min(_MOST_RIDGES, len(geometry.precision) - 1):
        falls = whitened.falls(_FAR).min(axis=0)
        if len(falls) > WIDE and np.count_nonzero(falls < _SHALLOW) > _MOST_RIDGES - len(geometry.ridges):
            break  # each would take long to follow, and those left over would set the pace
        for entry in (int(geometry.linear_entries[i]) for i in np.argsort(falls)[:2] if falls[i] < _SHALLOW):
            if (geometry := geometry.straightened(entry)) is not whitened.geometry:
                break
        else:
            break
        whitened = Whitened(geometry, native)
    return whitened
