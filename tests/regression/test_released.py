"""Fits saved by 0.1.0 give the densities, gradients, predictions and priors that 0.1.0 gave.

The archive holds short fits of eleven models to `cases.table()`, with that release's figures at their fourth draw.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import unitreg as ur
from tests.inference import cases
from unitreg.inference import log_prior
from unitreg.inference.optimise.log_likelihood import LogLikelihood
from unitreg.inference.problem import Problem
from unitreg.validation import refits

ARCHIVE = zipfile.Path(Path(__file__).parents[1] / "results" / "saved" / "spread-1.zip")
FIGURES = json.loads((ARCHIVE / "figures.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore::unitreg.UnitregWarning")


def released(name, folder):
    (folder / "fit.nc").write_bytes((ARCHIVE / f"{name}.nc").read_bytes())
    return ur.load(folder / "fit.nc")


@pytest.mark.parametrize("name", FIGURES)
def test_figures_are_the_releases(name, tmp_path):
    fit, new = released(name, tmp_path), cases.table().iloc[[0, 5, 9]]
    regression, values, problem = fit.regression, fit.samples[3], Problem(fit.regression)
    design, count = regression.design, regression.layout.n_global
    at = LogLikelihood(problem)(problem.standardised(values))
    found = {
        "log_likelihood": regression.conditional(values).pointwise(design.y, design.censoring)[:12],
        "total": at.value + problem.log_jacobian,
        "gradient": [*np.linalg.solve(problem.to_raw.T, at.gradient[:count]), *at.gradient[count:]],
        "log_prior": list(log_prior(regression, values).values()),
        "summary": fit.summary()["estimate"],
        "mean": fit.predict(new, kind="mean"),
        "quantile": fit.predict(new, q=0.8),
        "new_group": regression.layout.predictors(design.recipe.apply(new).blocks, values, "new", 7)["mu"],
    }
    for figure, value in found.items():
        np.testing.assert_allclose(np.ravel(value), FIGURES[name][figure], rtol=1e-7, atol=1e-9, err_msg=figure)
    assert [f"{label} ~ {prior}" for label, prior in regression.priors.items()] == FIGURES[name]["priors"]


@pytest.mark.parametrize(
    ("name", "link", "labels"),
    [
        ("ridge and floor", "inverse", ("Intercept", "x", "z", "lam", "gamma", "p")),
        ("constant shapes", "log", ("Intercept", "z", "lam", "gamma", "p")),
        (
            "wrapped",
            "cloglog",
            ("Intercept", "x", "theta_Intercept", "theta_z", "zero_Intercept", "zero_z", "one_Intercept"),
        ),
    ],
)
def test_refits_and_a_new_save_keep_the_old_defaults(name, link, labels, tmp_path, monkeypatch):
    released(name, tmp_path).save(tmp_path / "again.nc")
    refitted, sample = [], refits.sample
    monkeypatch.setattr(refits, "sample", lambda model, **options: refitted.append(model) or sample(model, **options))
    assert np.isfinite(ur.load(tmp_path / "again.nc").kfold(2, seed=1).elpd) and len(refitted) == 2
    for model in refitted:
        assert (model.likelihood.link.name, model.layout.labels) == (link, labels)
        assert [f"{label} ~ {prior}" for label, prior in model.priors.items()] == FIGURES[name]["priors"]
