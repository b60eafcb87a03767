"""The table and the short calls that the design tests share."""

import numpy as np
import pandas as pd

from unitreg.regression.design import build_design
from unitreg.terms.smooth import SmoothTerm


def table(n=60):
    rng = np.random.default_rng(1)
    position = np.arange(n)
    return pd.DataFrame(
        {
            "y": rng.uniform(0.1, 0.9, n),
            "x": rng.uniform(1, 5, n),
            "z": rng.normal(size=n),
            "a": np.array(["p", "q", "r"])[position % 3],
            "b": np.array(["u", "v"])[position // 3 % 2],
            "k": position % 5 + 2000,
            "flag": position % 4 == 0,
            "day": pd.date_range("2020-01-01", periods=n),
        }
    )


def design(formula, data=None, **options):
    return build_design(formula, table() if data is None else data, submodels=("theta",), **options)


def block(formula, data=None, **options):
    return design(formula, data, **options).blocks["mu"]


def assert_same_blocks(first, second, tolerance=0.0):
    assert first.keys() == second.keys()
    for one, other in zip(first.values(), second.values(), strict=True):
        assert one.labels == other.labels
        pairs = [(one.X, other.X)] + ([] if one.offset is None else [(one.offset, other.offset)])
        pairs += [(s.matrix.X, t.matrix.X) for s, t in zip(smooths(one), smooths(other), strict=True)]
        for s, t in zip(one.groups, other.groups, strict=True):
            assert (s.name, s.effects, s.levels) == (t.name, t.effects, t.levels)
            pairs += [(s.codes, t.codes), (s.values, t.values)]
        for left, right in pairs:
            np.testing.assert_allclose(left, right, rtol=tolerance, atol=tolerance)


def smooths(block):
    return [term for term in block.terms if isinstance(term, SmoothTerm)]
