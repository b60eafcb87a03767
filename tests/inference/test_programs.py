"""Traced programs: their derivatives against mpmath, and their cache."""

import json
import os
import subprocess
import sys
from itertools import combinations_with_replacement
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest

import unitreg as ur
from unitreg.compiler import cache, formulas
from unitreg.compiler.cache import program_for
from unitreg.families import FAMILIES
from unitreg.inference.geometry.effects import effects
from unitreg.inference.prior_density import density
from unitreg.inference.problem import row
from unitreg.priors.placement import OnPositive
from unitreg.terms.structure import Structure

REFERENCES = {
    "betainc": (
        lambda a, b, x: mp.betainc(a, b, 0, x, regularized=True),
        [(2.5, 4, 0.3), (0.4, 0.7, 0.999), (30, 2, 0.05), (1, 1, 1e-6)],
    ),
    "gammainc": (lambda a, x: mp.gammainc(a, 0, x, regularized=True), [(2.5, 1.3), (0.3, 1e-4), (80, 50)]),
    "gammaincc": (lambda a, x: mp.gammainc(a, x, regularized=True), [(2.5, 1.3), (0.3, 1e-4), (3, 90)]),
    "maximum": (max, [(1, 2), (2, 1)]),
    "minimum": (min, [(1, 2), (2, 1)]),
    "softplus": (lambda x: mp.log1p(mp.exp(x)), [(-3,), (0,), (4,)]),
    "expit": (mp.sigmoid, [(-3,), (0.1,), (4,)]),
    "erfcx": (lambda x: mp.exp(x * x) * mp.erfc(x), [(-1,), (0,), (5,), (30,)]),
    "gammaln": (mp.loggamma, [(0.1,), (7,)]),
    "arctan": (mp.atan, [(0,), (-2,)]),
} | {name: (getattr(mp, name), [(0.3,), (2,)]) for name in ("sqrt", "exp", "expm1", "log", "log1p", "erf", "erfc")}


def primitive(xp, variable, name, inputs):
    return formulas.Outputs({"logp": getattr(xp, name)(*map(variable, inputs))}, tuple(inputs), curvature=True)


@pytest.mark.parametrize("name", REFERENCES)
@mp.workdps(50)
def test_first_and_second_derivatives_in_every_argument(name):
    reference, points = REFERENCES[name]
    inputs = "abc"[: len(points[0])]
    program = program_for(primitive, name, inputs)
    for point in points:
        found = program.bind({}, program.outputs)(dict(zip(inputs, map(np.float64, point), strict=True)))
        for by in (by for order in range(3) for by in combinations_with_replacement(inputs, order)):
            expected = float(mp.diff(reference, point, [by.count(argument) for argument in inputs]))
            # Differences in the shapes are good to about 1e-9 of the function, however small the derivative.
            close = pytest.approx(expected, rel=1e-6, abs=1e-9 * abs(found["logp"]))
            assert found[":".join(("d", *by)) if by else "logp"] == close, by


def test_a_derivative_that_does_not_exist_is_an_error():
    with pytest.raises(ur.ModelError, match="no derivative"):
        program_for(primitive, "betaincinv", "abc")


@pytest.fixture
def traces(tmp_path, monkeypatch):
    """Whether a new process would have to trace a formula. It must get the right program either way."""
    monkeypatch.setenv("UNITREG_CACHE", str(tmp_path))
    calls, traced = [], cache._traced
    monkeypatch.setattr(cache, "_traced", lambda *arguments: calls.append(1) or traced(*arguments))

    def run(formula=formulas.standard_normal):
        calls.clear()
        assert cache._program.__wrapped__(formula, (), ()).steps == traced(formula, ()).steps
        return bool(calls)

    return run


def test_a_file_that_is_not_as_written_is_traced_again(traces, tmp_path):
    assert traces() and not traces()
    (path,) = tmp_path.iterdir()
    text = path.read_text()
    traces(formulas.identity)
    swapped, without_digest = next(tmp_path.glob("identity*")).read_text(), json.dumps(json.loads(text)[1:])
    for damaged in (text.replace("0.5", "0.6"), text[:-9], "", swapped, without_digest, "[" * 10**5, "é"):
        path.write_text(damaged, encoding="utf-8")
        assert traces() and not traces()


@pytest.mark.parametrize("library", ["pymc", "pytensor", "numpy", "scipy"])
def test_another_version_of_a_library_is_traced_again(traces, monkeypatch, library):
    traces()
    installed = cache.version
    monkeypatch.setattr(cache, "_versions", cache._versions.__wrapped__)
    assert not traces()
    monkeypatch.setattr(cache, "version", lambda name: "0" if name == library else installed(name))
    assert traces()


def test_the_key_covers_every_file_that_runs_in_a_trace():
    files, package = set(), Path(ur.__file__).parent
    forms = {
        row: ("beta", None, "logit", ("zero",), True, 1),
        density: ("ExGaussian", ("nu",), OnPositive),
        effects: (Structure(2),),
    }
    cache._traced(density, forms[density])  # so that imports are not counted
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
    try:
        for formula, form in forms.items():
            cache._traced(formula, form)
    finally:
        sys.setprofile(None)
    own = {Path(file) for file in files if Path(file).is_relative_to(package)}
    assert len(own) > 8 and own - {package / "errors.py"} <= set(cache.SOURCES)


def test_a_family_from_outside_the_package_is_never_stale(tmp_path, monkeypatch):
    data = ur.datasets.load("engel")
    expected = {name: ur.Model("food_share ~ 1", data, name).fit_mle().loglik for name in ("beta", "qlep")}
    monkeypatch.setenv("UNITREG_CACHE", str(tmp_path))
    for name, loglik in expected.items():
        family = object.__new__(type(FAMILIES[name]))
        vars(family).update(vars(FAMILIES[name]), name="own")
        monkeypatch.setitem(FAMILIES, "own", family)
        assert ur.Model("food_share ~ 1", data, "own").fit_mle().loglik == pytest.approx(loglik)
    assert not list(tmp_path.iterdir())


SCRIPT = """
import numpy as np, unitreg as ur
priors = {"single": "StudentT(4, sigma=0.3)", "theta": "Gamma(2, 0.1)"}
model = ur.Model("poverty ~ single", ur.datasets.load("statecrime"), "qlep", bounds=(0, 100), priors=priors)
print(model.fit(seed=1).point.tolist(), float(model.sample_prior(20, seed=1).prior["theta"].sum()))
import arviz, pymc as pm, pytensor
uncompiled, exported = pytensor.Mode("py", None), model.to_pymc()
point = {v.name: np.full(v.type.shape, 0.25) for v in exported.value_vars}
print(exported.compile_logp(mode=uncompiled)(point), pm.logp(ur.QLEP.dist(0.3, 1.7), 1 - 1e-12).eval(mode=uncompiled))
"""
NO_USER = "import pwd\ndef getpwuid(uid): raise KeyError(uid)\npwd.getpwuid = getpwuid\n"


def output(folder, script=SCRIPT, **changes):
    own = {"PYTHONPATH": str(Path(ur.__file__).parents[1]), "XDG_CACHE_HOME": None, "UNITREG_CACHE": None}
    environment = {name: value for name, value in (os.environ | own | changes).items() if value is not None}
    return subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=folder, text=True)


@pytest.mark.skipif(os.name != "posix", reason="HOME is POSIX's")
@pytest.mark.parametrize("user", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_no_home_folder_and_single_precision_change_nothing(tmp_path, user, capsys):
    exec(SCRIPT, {})
    (tmp_path / "file").touch()
    script, home = (SCRIPT, str(tmp_path / "file")) if user else (NO_USER + SCRIPT, None)
    assert output(tmp_path, script, HOME=home, PYTENSOR_FLAGS="floatX=float32,cxx=") == capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
