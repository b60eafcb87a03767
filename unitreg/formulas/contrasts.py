"""The contrasts that turn a factor's codes into columns."""

from collections.abc import Hashable, Sequence

import numpy as np
from formulaic.transforms import ContrastsRegistry

from unitreg.errors import DataError, ModelError, some
from unitreg.formulas import limits
from unitreg.formulas.expressions import Expression
from unitreg.formulas.factors import level_name, position_of


def contrasts(factor: Expression, levels: Sequence[Hashable], reduced: bool) -> tuple[list[str], np.ndarray]:
    """A factor's column labels, and the matrix with each level's values of those columns."""
    remedy = f"Give it a group effect instead: (1|{factor.columns[0]})."
    limits.require_within(len(levels), limits.COLUMNS, f"levels in {factor.label}", remedy)
    names = [level_name(level) for level in levels]
    positions = {name: position for position, name in enumerate(names)}
    listed = map(level_name, factor.options.get("levels", names))
    order = [positions[name] for name in listed if name in positions]
    if sorted(order) != list(range(len(names))):
        raise DataError(f"{factor.label} must list each of its levels once: {some(names)}.")
    if "ref" in factor.options:
        reference = position_of(factor.options["ref"], names, factor.label)
        order.sort(key=lambda position: position != reference)
    ordered = [names[position] for position in order]
    scheme = factor.options.get("contrasts", "treatment")
    if scheme == "poly" and len(names) > limits.DEGREE + 1:
        raise ModelError(f"Polynomial contrasts take up to {limits.DEGREE + 1} levels; {factor.label} has more.")
    coding = getattr(ContrastsRegistry, scheme)()
    matrix = coding.get_coding_matrix(ordered, reduced_rank=reduced)
    template = coding.get_factor_format(ordered, reduced_rank=reduced)
    labels = [template.format(name=factor.label, field=field) for field in matrix.columns]
    return labels, matrix.to_numpy(dtype=float)[np.argsort(order)]
