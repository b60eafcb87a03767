"""Maximum-likelihood fits of real tables against R's figures, which cases.toml pins beside the R commands."""

import tomllib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import unitreg as ur
from tests.real_tables import table

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text())


@pytest.mark.filterwarnings("ignore::unitreg.FitWarning")  # not every family suits its table
@pytest.mark.parametrize("name", CASES)
def test_a_fit_is_rs(name):
    case = CASES[name]
    data, rows = table(case["table"]), case["rows"]
    fit = ur.Model(data=data, **case["model"]).fit_mle()
    found = fit.summary(interval="wald").drop(index="p", errors="ignore")
    assert fit.converged and [fit.loglik] == pytest.approx(case["loglik"], abs=1e-6)
    assert np.abs((found.estimate - case["estimate"]) / case["se"]).max(skipna=False) < 1e-4
    assert_allclose(found.se, case["se"], rtol=1e-4)
    assert_allclose(fit.predict(data.iloc[rows], kind="mean").estimate, case["mean"], rtol=1e-5)
    assert_allclose(fit.predict(data.iloc[rows], q=0.9).estimate, case["q90"], rtol=1e-5)
    assert_allclose(fit.residuals().iloc[rows], case["residual"], atol=1e-4, rtol=0)
