"""The machine code against libm, mpmath and NumPy."""

import math
import os
import platform
import subprocess
import sys
from pathlib import Path

import mpmath
import numpy as np
import pytest

from tests.families import reference
from unitreg.compiler import formulas
from unitreg.compiler.cache import program_for
from unitreg.compiler.machine.tape import Tape
from unitreg.compiler.program import Program
from unitreg.compiler.trace import trace
from unitreg.families import FAMILIES, Point

TINY = 5e-324
SPECIAL = [0.0, -0.0, TINY, -TINY, 1e-310, 2.2250738585072014e-308, 1.0, -1.0, np.inf, -np.inf, np.nan, 1.7e308]
SPECIAL += [709.78, 709.79, -708.5, -745.1, -745.2, 36.0, -37.5, -2.0]


def compiled(name, x):
    program = Program((("input", "x"), (name, 0)), {"y": 1, "d:x": 1})
    tape = Tape(len(x))
    result = tape.reserve(len(x))
    tape.stage(program, len(x), {"x": tape.inputs}, {"y": result})
    return tape.values(result)(x[None])[0]


def arguments(name, count=40_000):
    rng = np.random.default_rng(0)
    any_size = 10 ** rng.uniform(-323, 308, count)
    if name in ("exp", "expm1"):
        small = rng.choice([-1, 1], count) * 10 ** rng.uniform(-320, 0, count)
        return np.concatenate(
            [rng.uniform(-745, 709.7, count), rng.uniform(-40, 40, count), rng.normal(size=count), small]
        )
    near = rng.uniform(0.25, 4, count) if name == "log" else rng.uniform(-1, 3, count)
    close = rng.choice([-1, 1], count) * 10 ** rng.uniform(-17, 0, count)
    return np.concatenate([any_size, near, close + (name == "log")])


def check_against_libm(name):
    x = arguments(name)
    x = np.concatenate([x, np.sort(x)])  # in order, whole tiles take the quick path for ordinary numbers
    expected = np.array([getattr(math, name)(value) for value in x])
    assert np.max(np.abs(compiled(name, x) - expected) / np.spacing(np.abs(expected))) <= 2
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(compiled(name, np.array(SPECIAL)), getattr(np, name)(SPECIAL), rtol=5e-16, atol=0)


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p"])
def test_within_two_ulp_of_libm(name):
    check_against_libm(name)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names x86 processors")
@pytest.mark.parametrize("processor", [pytest.param("x86-64", marks=pytest.mark.slow), "haswell"])
def test_without_avx512(processor):
    script = """
from tests.inference.test_machine import check_against_libm
from tests.inference.cases import model
for name in ("exp", "expm1", "log", "log1p"):
    check_against_libm(name)
assert model("terms and floor").fit(seed=1).converged
"""
    subprocess.run(
        [sys.executable, "-c", script],
        check=True,
        env=os.environ | {"UNITREG_CPU": processor},
        cwd=Path(__file__).parents[2],
    )


@pytest.mark.parametrize(("name", "exact"), [("gammaln", mpmath.loggamma), ("digamma", mpmath.digamma)])
def test_gamma_functions(name, exact):
    rng = np.random.default_rng(0)
    x = np.concatenate([10 ** rng.uniform(-300, 300, 500), rng.uniform(0, 12, 1500)])
    expected = np.array([float(exact(value)) for value in x])
    assert np.max(np.abs(compiled(name, x) - expected) / np.maximum(np.abs(expected), 1)) < 1e-14
    assert compiled(name, np.array([np.inf]))[0] == np.inf
    assert np.isnan(compiled(name, np.array([np.nan]))[0])


@pytest.mark.parametrize("rows", [1, 31, 32, 33, 100])
def test_operands_and_their_transposes(rows):
    rng = np.random.default_rng(rows)
    matrix, scale, offset, index = (rng.normal(size=(rows, 3)), *rng.normal(size=(2, rows)), rng.integers(0, 4, rows))
    tape, x = Tape(8 + rows), rng.normal(size=8 + rows)
    z = tape.inputs
    linear = z @ matrix.T + z[3:][index] * scale + z[7:8] + z[8:] + offset
    tape.stage(program_for(formulas.standard_normal), 1, {"value": tape.least(rows, linear)})
    tape.stage(program_for(formulas.standard_normal), rows, {"value": linear})

    whole = np.hstack([matrix, np.eye(4)[index] * scale[:, None], np.ones((rows, 1)), np.eye(rows)])
    value = whole @ x + offset
    expected = [-(value @ value + value.min() ** 2) / 2, *(-value @ whole - value.min() * whole[value.argmin()])]
    np.testing.assert_allclose(tape.gradient(logp=True)(x[None])[0], expected, rtol=1e-12, atol=1e-12)
    assert tape.interpreted(logp=True)(x[None]).item() == pytest.approx(expected[0], rel=1e-12)


@pytest.mark.parametrize("name", reference.REFERENCES)
def test_compiled_families_against_mpmath(name):
    family, table = FAMILIES[name], reference.table(name)
    shapes = {shape.name: values for shape, values in zip(family.shapes, table.shapes, strict=True)}
    inputs, rows = {"y": table.y, "mu": table.mu, **shapes}, len(table.y)

    def formula(xp, variable):
        y, mu, *rest = (Point.of(xp, variable(key)) for key in inputs)
        functions = {f: getattr(family, f)(xp, y, mu, tuple(rest), variable("tau")) for f in reference.FUNCTIONS}
        return formulas.Outputs(functions, ())

    program = trace(formula, ())
    program = Program(program.steps, program.outputs | {f"d:{key}": program.outputs["logpdf"] for key in inputs})
    tape = Tape(rows * len(inputs))
    results = tape.reserve(3 * rows)
    tape.stage(
        program,
        rows,
        {key: tape.inputs[i * rows : (i + 1) * rows] for i, key in enumerate(inputs)},
        {function: results[i * rows : (i + 1) * rows] for i, function in enumerate(reference.FUNCTIONS)},
        tau=0.5 if table.tau is None else table.tau,
    )
    found = tape.values(results)(np.concatenate(list(inputs.values()))[None]).reshape(3, rows)
    for function, values in zip(reference.FUNCTIONS, found, strict=True):
        reference.assert_close(function, values, getattr(table, function))
