"""WIG as a scale family, and the paper's form where its link's limit binds."""

import numpy as np
import pandas as pd
import pytest

import unitreg as ur
from tests import corpus
from tests.families import reference
from tests.inference import cases
from tests.inference.simulated import wig_draws
from tests.real_tables import table
from unitreg.inference.geometry import coordinates
from unitreg.inference.samplers import nuts

pytestmark = pytest.mark.filterwarnings("ignore:There is no standard error for p")


@pytest.mark.parametrize("function", reference.FUNCTIONS)
def test_against_mpmath(function):
    for mu, theta, p in [(1.0, 1.0, 0.5), (3e3, 0.3, 1e-9), (1e-12, 500.0, 1 - 1e-9), (1e20, 1e-4, 0.2)]:
        y = mu * np.array([1e-4, 0.3, 0.97, 1.0, 5.0, 1e3])
        gamma = mu * (1 - reference.mp.mpf(p)) / p
        exact = [reference.exact("wig", each, mu, theta * mu, gamma)[reference.FUNCTIONS.index(function)] for each in y]
        found = getattr(ur.stats.RelativeWIG(mu, theta, p), function)(y)
        reference.assert_close(function, found, np.array(exact, dtype=float))


@pytest.mark.parametrize(
    ("formula", "options", "shapes"),
    [
        ("amount ~ z", {}, ["theta", "p"]),
        ("amount ~ z", {"link": "inverse"}, ["lam", "gamma", "p"]),
        ("amount ~ z", {"shapes": "constant"}, ["lam", "gamma", "p"]),
        ("amount ~ z", {"link": "identity", "shapes": "relative"}, ["theta", "p"]),
        ("amount ~ z", {"priors": {"gamma": "Gamma(2, 1)"}}, ["lam", "gamma", "p"]),
        (["amount ~ z", "lam ~ 1"], {}, ["lam_Intercept", "gamma", "p"]),
        (["amount ~ z", "p ~ 1"], {"link": "inverse"}, ["theta", "p_Intercept"]),
    ],
)
def test_the_form_follows_the_link_and_the_names(formula, options, shapes):
    assert list(ur.Model(formula, cases.table(), "wig", **options).regression.layout.labels[2:]) == shapes


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("gamma", {"shapes": "relative"}, "has one form"),
        ("wig", {"shapes": "relatve"}, "Did you mean 'relative'"),
        ("wig", {"shapes": "relative", "priors": {"lam": "Gamma(2, 1)"}}, "No prior can be set on 'lam'"),
        ("wig", {"priors": {"p": "Gamma(2, 1)"}}, "p is between 0 and 1"),
    ],
)
def test_bad_forms(family, options, message):
    with pytest.raises(ur.ModelError, match=message):
        ur.Model("amount ~ z", cases.table(), family, **options)


def claims(rows=4000):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"young": rng.integers(0, 2, rows), "exposure": rng.lognormal(0, 1, rows)})
    mu = 100 * data.exposure * 1.77**data.young
    return data.assign(cost=wig_draws(rng, mu, 2 * mu, mu), mean=1.25 * mu)


def test_a_coefficient_is_a_ratio_and_an_offset_an_exposure():
    data = claims()
    fit = ur.Model("cost ~ young + offset(log(exposure))", data, "wig").fit_mle()
    means = fit.predict({"young": [0, 1, 1], "exposure": [1, 1, 1e6]}, kind="mean")["estimate"].to_numpy()
    young = fit.summary().loc["young"]
    np.testing.assert_allclose(means[1:] / means[:-1], [np.exp(young["estimate"]), 1e6])
    assert abs(young["estimate"] - np.log(1.77)) < 3 * young["se"]
    assert fit.predict(kind="mean")["estimate"].sum() == pytest.approx(data["mean"].sum(), rel=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"link": "inverse"}, "added to the inverse of mu"), ({"shapes": "constant"}, "but not the mean")],
)
def test_an_offset_that_is_no_exposure_says_what_it_does(options, message):
    with pytest.warns(ur.FitWarning, match=message):
        ur.Model("cost ~ young + offset(log(exposure))", claims(50), "wig", **options)


@pytest.mark.parametrize("name", corpus.POSITIVE)
def test_the_fitted_total_is_the_observed_one(name):
    formula, data, _ = corpus.regression(name)
    fit = ur.Model(formula, data, "wig").fit_mle()
    assert fit.predict(kind="mean")["estimate"].sum() == pytest.approx(fit.regression.design.y.sum(), rel=0.1)


@pytest.mark.filterwarnings("ignore:The fit did not converge. . of the draws diverged")
def test_where_many_rows_press_against_the_inverse_links_limit_both_maps_give_one_posterior(monkeypatch):
    data = table("ggplot2::diamonds").sample(1500, random_state=0)
    model = ur.Model("price ~ log(carat) + cut + color", data, "wig", link="inverse")
    monkeypatch.setattr(nuts, "_tunings", lambda _: nuts._CAREFUL[:1])  # so that neither map gives way to the other
    by_row = model.fit(seed=1)
    monkeypatch.setattr(coordinates, "find_vertex", lambda *_: None)
    at_once = model.fit(seed=2)
    assert by_row.draws.stats["n_steps"].mean() < 0.7 * at_once.draws.stats["n_steps"].mean()
    first, second = by_row.summary(), at_once.summary()
    error = np.hypot(first["ess_bulk"] ** -0.5, second["ess_bulk"] ** -0.5) * 1.25 * first["se"]  # of a median
    assert (abs(first["estimate"] - second["estimate"]) < 4.5 * error).all()
