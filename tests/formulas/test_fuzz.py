"""Whatever is typed, the result is a usable design or one of our two errors."""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formulas.tables import assert_same_blocks, design, table
from unitreg.errors import DataError, ModelError
from unitreg.formulas import functions
from unitreg.regression.design import Recipe

pytestmark = pytest.mark.filterwarnings("error")
seeded = settings(
    derandomize=True, deadline=None, database=None, max_examples=int(os.environ.get("FUZZ_EXAMPLES", 200))
)

DATA = table(30)
COLUMNS = st.sampled_from(["x", "z", "a", "b", "k", "flag", "day"])
CONSTANTS = st.sampled_from(["0", "1", "2", "3", "-1", "0.5", "1e999", "'p'", "TRUE", "[2, 3]", "c('p', 'q')"])
FUNCTIONS = st.sampled_from([*functions.SIGNATURES, *functions.ALIASES]) | st.sampled_from(functions.WHOLE_TERMS)
OPTIONS = st.sampled_from(sorted({f"{o}=" for s in functions.SIGNATURES.values() for o in s.options}))
ARITHMETIC = st.sampled_from(["+", "-", "*", "/", "^", "==", "<", "&", "|", "%in%", "%%"])
JOINS = st.sampled_from(["+", "+", "+", "-", "*", ":", "/", "%in%"])


def _joined(*parts):
    return st.tuples(*(st.just(part) if isinstance(part, str) else part for part in parts)).map("".join)


def _calls(inner):
    extra = st.lists(_joined(", ", st.just("") | OPTIONS, CONSTANTS | COLUMNS), max_size=2).map("".join)
    return _joined(FUNCTIONS, "(", inner, st.just("") | extra, ")")


EXPRESSIONS = st.recursive(
    COLUMNS, lambda e: _calls(e) | _joined("(", e, " ", ARITHMETIC, " ", e | CONSTANTS, ")"), max_leaves=3
)
TERMS = st.recursive(
    COLUMNS | _calls(EXPRESSIONS) | st.sampled_from(["0", "1", "."]),
    lambda t: (
        _joined(t, " ", JOINS, " ", t)
        | _joined("(", t, st.sampled_from([")", ")^2"]))
        | _joined("(", t, st.sampled_from(["|", "||"]), t, ")")
    ),
    max_leaves=5,
)
SOUP = st.lists(COLUMNS | CONSTANTS | FUNCTIONS | ARITHMETIC | st.sampled_from([*"()[]~,.=:!` ", "**"]))


def _check(formula):
    try:
        found = design(formula, DATA)
    except (DataError, ModelError):
        return
    assert np.isfinite(found.y).all() and found.y.shape == (30,)
    for block in found.blocks.values():
        assert np.isfinite(block.X).all() and block.X.shape == (30, len(set(block.labels)))
    rows = Recipe.from_json(found.recipe.to_json()).apply(DATA.iloc[[4]])
    assert_same_blocks(rows.blocks, found.take([4]).blocks, 1e-8)


@seeded
@given(TERMS)
def test_well_formed_terms(terms):
    _check(f"y ~ {terms}")


@seeded
@given(_calls(EXPRESSIONS), st.sampled_from(["y ~ {}", "{} ~ 1", "y ~ 1 | {}", "y ~ ({}|a)"]))
def test_expressions_in_every_place(expression, template):
    _check(template.format(expression))


@seeded
@given(st.sampled_from(["{}", "y ~ {}", "y ~ I({})", "{} ~ x", "y ~ C(a, {})"]), SOUP.map("".join) | st.text())
def test_anything(template, text):
    _check(template.format(text))
