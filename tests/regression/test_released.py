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

ARCHIVE = zipfile.Path(Path(__file__).parents[1] / "results" / "saved" / "spread-1.zip")
FIGURES = json.loads((ARCHIVE / "figures.json").read_text())


@pytest.mark.filterwarnings("ignore::unitreg.UnitregWarning")
@pytest.mark.parametrize("name", FIGURES)
def test_figures_are_the_releases(name, tmp_path):
    (tmp_path / "fit.nc").write_bytes((ARCHIVE / f"{name}.nc").read_bytes())
    fit, new = ur.load(tmp_path / "fit.nc"), cases.table().iloc[[0, 5, 9]]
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
