import pickle

import numpy as np
import pytest

import unitreg as ur
from tests.results.validation_data import amounts, bayes, far_row, ml, repeated, shares

pytestmark = pytest.mark.filterwarnings("error")


def test_maximum_likelihood_matches_the_closed_form():
    data = amounts()
    columns, logs = np.column_stack([np.ones(40), data["x"]]), np.log(data["y"].to_numpy())
    hat = columns @ np.linalg.pinv(columns)
    residuals = logs - hat @ logs
    left_out = residuals / (1 - hat.diagonal())
    expected = np.exp(logs - left_out + (residuals @ residuals - residuals * left_out) / 39 / 2)
    error = ml("y ~ x", data, "lognormal").prediction_error()
    squares = (data["y"] - expected) ** 2
    np.testing.assert_allclose(error.predictions, expected, rtol=1e-7)
    assert (error, error.se) == pytest.approx((squares.mean(), squares.sem()))
    assert pickle.loads(pickle.dumps(error)).se == error.se


@pytest.mark.parametrize(
    ("family", "data", "options"),
    [
        ("qlep", shares(20), {"priors": {"Intercept": "Normal(0, 2)", "x": "Normal(0, 2)"}}),
        ("wig", amounts(20), {"link": "log", "priors": {"lam": "Gamma(2, 0.1)", "gamma": "Gamma(2, 1)"}}),
    ],
)
def test_importance_sampling_matches_real_refits(family, data, options):
    error = bayes("y ~ x", data, family, **options).prediction_error(refit=True)
    refitted = [
        bayes("y ~ x", data.drop(row), family, **options).predict(data.loc[[row]], kind="mean")["estimate"].item()
        for row in data.index
    ]
    np.testing.assert_allclose(error.predictions, refitted, rtol=0.03)
    assert error == pytest.approx(np.mean((data["y"] - refitted) ** 2), rel=0.05)


def test_a_row_with_a_negative_predictor_is_counted_and_reported():
    with pytest.warns(ur.DataWarning, match="1 of 25 rows .* row 24"):
        error = ml("y ~ x", far_row(), "inverse_gaussian", link="inverse").prediction_error()
    assert list(error.undefined) == [24]
    assert error == pytest.approx(error.squared_errors[:24].mean())


def test_the_only_row_of_a_level_has_no_prediction():
    with pytest.warns(ur.DataWarning, match="row 0"):
        error = ml("y ~ g", amounts(10).assign(g=["a"] + ["b"] * 9), "gamma").prediction_error()
    assert list(error.undefined) == [0]


def test_a_weight_of_two_is_a_repeated_row():
    data = shares(15)
    weighted = ml("y ~ x", data, "beta", weights="w").prediction_error()
    plain = ml("y ~ x", repeated(data), "beta").prediction_error()
    assert (weighted, weighted.se) == pytest.approx((plain, plain.se))


def test_censored_rows_are_left_out_aloud():
    with pytest.warns(ur.DataWarning, match="4 censored rows"):
        error = ml(
            "y ~ x", amounts(20).assign(c=np.arange(20) < 4), "gamma", censored={"right": "c"}
        ).prediction_error()
    assert error.squared_errors.isna().sum() == 4


def test_too_many_refits_are_refused_with_the_way_round():
    fit = ml("y ~ x", amounts(25_000), "lognormal")
    with pytest.raises(ur.ModelError, match="subsample=16000"):
        fit.prediction_error()
    assert fit.prediction_error(subsample=5).predictions.count() == 5
