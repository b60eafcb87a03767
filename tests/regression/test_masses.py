"""Point masses follow the covariates: by the main formula's terms, or by cut points on its predictor."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import unitreg as ur
from tests import shared
from tests.inference import cases
from tests.real_tables import table

PERCENT = {"bounds": (0, 100), "inflated": True}


def test_the_average_slope_is_the_datas():
    data = table("stevedata::therms").dropna(subset=["fttrump1", "ftobama1"])
    fit = ur.Model("fttrump1 ~ ftobama1", data, "beta", **PERCENT).fit_mle()
    assert fit.effects("ftobama1")["estimate"].item() == pytest.approx(-0.59, abs=0.01)
    constant = ur.Model(["fttrump1 ~ ftobama1", "zero ~ 1", "one ~ 1"], data, "beta", **PERCENT).fit_mle()
    assert constant.effects("ftobama1")["estimate"].item() == pytest.approx(-0.215, abs=0.01)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("lumpy ~ x * h + offset(u) | z", "x * h"),
        ("lumpy ~ 0 + s(x) + (1|g)", "s(x) + (1|g)"),
        ("lumpy ~ -1 + x - x + z", "z"),
        ("lumpy ~ 1", "1"),
    ],
)
def test_a_mass_takes_the_terms_with_an_intercept_and_no_offset(formula, expected):
    data = cases.table(200)
    found, written = (ur.Model([formula, *more], data, "beta", **PERCENT) for more in ([], [f"zero ~ {expected}"]))
    assert found.priors == written.priors and found.regression.design.blocks["zero"].offset is None


def test_a_bound_with_under_ten_rows_stays_constant_and_the_fit_says_so(tmp_path):
    data = cases.table(60).assign(y=lambda d: np.r_[np.zeros(10), np.ones(9), d["share"][19:]], twice=2)
    fit = ur.Model("y ~ z", data, "beta", inflated=True).fit_mle()
    assert {"zero_z", "one_z"} & set(fit.summary().index) == {"zero_z"}
    assert "P(y = 1) is constant, since fewer than 10 rows lie there" in str(fit) and "zero ~ z" in str(fit)
    assert "one_z" in ur.Model("y ~ z", data, "beta", inflated=True, weights="twice").priors
    fit.save(tmp_path / "fit.nc")
    assert str(ur.load(tmp_path / "fit.nc")) == str(fit)


@pytest.mark.filterwarnings("ignore:There is no standard error")
@pytest.mark.parametrize("method", ["fit", "fit_mle"])
@pytest.mark.parametrize("without", ["a", "c"])
def test_a_level_with_no_zeros_fits_and_predicts(method, without):
    rng, level = np.random.default_rng(0), np.repeat(list("abc"), 60)
    zero = (rng.random(180) < 0.3) & (level != without)
    data = pd.DataFrame({"f": level, "x": rng.normal(size=180), "y": rng.beta(4, 6, 180) * ~zero})
    fit = getattr(ur.Model("y ~ f + x", data, "beta", inflated=True), method)(**{"fit": {"seed": 1}}.get(method, {}))
    assert fit.converged
    for kind in ("mean", "response"):
        assert np.isfinite(fit.predict(kind=kind)).all(axis=None)
    means = fit.predict(kind="mean").groupby(level).mean()
    np.testing.assert_allclose(means["estimate"], data.groupby("f")["y"].mean(), atol=0.02)
    assert np.isfinite(fit.effects("f")).all(axis=None) and np.isfinite(fit.kfold(3, seed=1).elpd)


def test_the_ordered_beta_model_matches_glmmtmb():
    """glmmTMB(invest ~ arrangement + age + male, family = ordbeta), version 1.1.14."""
    fit = ur.Model("invest ~ arrangement + age + male", shared.table("loss_aversion"), "beta", inflated="ordered")
    fit = fit.fit_mle()
    assert fit.loglik == pytest.approx(-93.5702801, abs=1e-5)
    expected = [-0.7957328, 0.4169745, 0.0309104, 0.3694508, 3.507792, -4.365933, 2.882919]
    np.testing.assert_allclose(fit.summary()["estimate"].drop("cut_gap"), expected, atol=1e-4)


@pytest.mark.parametrize("ends", [(0,), (1,), (0, 1)])
def test_ordered_masses_have_their_stated_probabilities(ends, tmp_path):
    data = cases.table(200).query("0 < lumpy < 100 or lumpy / 100 in @ends")
    fit = ur.Model("lumpy ~ z", data, "unit_logistic", bounds=(0, 100), inflated="ordered").fit_mle()
    fit.save(tmp_path / "fit.nc")
    found, law = fit.summary()["estimate"], ur.load(tmp_path / "fit.nc").regression.conditional(fit.point)
    eta = found["Intercept"] + found["z"] * data["z"]
    low, high = expit(found.get("zero_cut", -np.inf) - eta), expit(eta - found.get("one_cut", np.inf))
    np.testing.assert_allclose(np.exp(law.logpdf(0.0)), low)
    np.testing.assert_allclose(np.exp(law.logpdf(100.0)), high)
    np.testing.assert_allclose(np.exp(law.logcdf(100 * expit(eta.to_numpy()))), low + (1 - low - high) / 2)


@pytest.mark.parametrize(
    ("formula", "family", "link", "message"),
    [
        (["lumpy ~ z", "zero ~ z"], "gamma", "log", "remove the sub-model"),
        ("lumpy ~ z", "gamma", "inverse", "any value"),
    ],
)
def test_what_cut_points_cannot_do_is_refused(formula, family, link, message):
    with pytest.raises(ur.ModelError, match=message):
        ur.Model(formula, cases.table(), family, link=link, inflated="ordered")
