import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import unitreg as ur
from tests.results.validation_data import amounts, bayes, far_row, ml, repeated, shares

pytestmark = pytest.mark.filterwarnings("error")

FORMULAS = {"x": "y ~ x", "<x + z>": "y ~ x + z", "none": "y ~ 1"}
NUMBERS = ["elpd", "se", "p", "elpd_diff", "dse", "p_worse"]


@pytest.fixture(scope="module")
def fits():
    return {name: bayes(formula, shares(120), "beta") for name, formula in FORMULAS.items()}


def test_it_is_arvizs_table_with_a_verdict(fits):
    ours = ur.compare(fits)
    theirs = az.compare({name: fit.idata for name, fit in fits.items()}, round_to="none")
    np.testing.assert_allclose(ours[NUMBERS], theirs[NUMBERS], rtol=1e-8)
    np.testing.assert_allclose(ours["weight"], theirs["weight"], atol=0.01)
    assert list(ours["diag_diff"]) == list(theirs["diag_diff"])
    assert list(ours["verdict"]) == ["best", "within noise", "worse"]
    assert f" {ours['elpd'].iloc[0]:.2f} " in str(ours)
    assert "&lt;x + z&gt;" in ours._repr_html_()
    plt.close(az.plot_compare(ours).viz["figure"].item())


def test_results_stand_for_fits(fits):
    assert ur.compare({name: fit.loo() for name, fit in fits.items()}).equals(ur.compare(fits))
    folded = ur.compare({"x": fits["x"].kfold(), "none": fits["none"]})
    assert folded.loc["none", "elpd"] == fits["none"].kfold().elpd
    with pytest.raises(ur.ModelError, match="mix kfold and loo"):
        ur.compare([fits["x"].kfold(2), fits["none"].loo()])


def test_subsamples_give_nearly_the_full_table(fits):
    full, part = ur.compare(fits).loc["none"], ur.compare(fits, subsample=60).loc["none"]
    assert abs(part["elpd_diff"] - full["elpd_diff"]) < 3 * part["subsampling_dse"] + 0.1
    assert part["dse"] == pytest.approx(full["dse"], rel=0.05)
    assert part["verdict"] == full["verdict"]
    assert part[["p", "weight"]].isna().all() and full[["p", "weight"]].notna().all()
    with pytest.raises(ur.ModelError, match="different rows"):
        ur.compare([fits["x"].loo(subsample=60), fits["none"].loo()])


def test_a_weight_of_two_is_a_repeated_row():
    data, families = shares(), ("beta", "kumaraswamy")
    weighted = [bayes("y ~ x", data, family, weights="w") for family in families]
    plain = [
        type(fit)(ur.Model("y ~ x", repeated(data), family).regression, fit.draws)
        for fit, family in zip(weighted, families, strict=True)
    ]
    columns = [*NUMBERS, "weight"]
    np.testing.assert_allclose(ur.compare(weighted)[columns], ur.compare(plain)[columns], atol=0.01)


def test_a_pareto_warning_names_its_model():
    data = amounts(20)
    data.loc[7, "y"] *= 100
    with pytest.warns(ur.FitWarning) as caught:
        ur.compare([bayes("y ~ x", data, family) for family in ("lognormal", "gamma")])
    assert str(caught[0].message).startswith("In 'lognormal': ")


def test_relative_prediction_efficiency():
    fits = [ml(formula, amounts(), "lognormal") for formula in ("y ~ 1", "y ~ x")]
    table = ur.compare(fits, "mse")
    assert list(table.index) == ["lognormal 2", "lognormal 1"]
    assert table["mse_ratio"].iloc[1] == pytest.approx(fits[0].prediction_error() / fits[1].prediction_error())


def test_prediction_errors_are_compared_on_the_rows_that_all_predict():
    fits = {link: ml("y ~ x", far_row(), "inverse_gaussian", link=link) for link in ("inverse", "log")}
    with pytest.warns(ur.DataWarning, match="row 24"):
        table = ur.compare(fits, "mse")
    assert table.loc["log", "mse"] == pytest.approx(fits["log"].prediction_error().squared_errors[:24].mean())
    assert table.loc["inverse", "undefined"] == 1
    with pytest.warns(ur.FitWarning), pytest.raises(ur.ModelError, match="'inverse' gives no density to row 24"):
        ur.compare(fits, "kfold")


def test_unlike_fits_are_refused(fits):
    data = shares(120)
    plain = ml("y ~ x", data, "beta")
    for other, message in (
        (ml("y ~ x", data[1:], "beta"), "120 and 119 rows"),
        (ml("I(100 * y) ~ x", data, "beta", bounds=(0, 100)), "units"),
        (ml("y ~ x", data, "beta", weights="w"), "weights"),
        (ml("y ~ x", data.assign(c=data["z"] > 1), "beta", censored={"right": "c"}), "censored"),
    ):
        with pytest.raises(ur.DataError, match=message):
            ur.compare([plain, other])
    for arguments, message in (
        (([plain, fits["x"]],), "Bayesian and maximum"),
        ((fits, "aic"), "for maximum-likelihood"),
        (([plain],), "two or more"),
        (([plain, ur.Model("y ~ x", data, "beta")],), "not a Model"),
    ):
        with pytest.raises(ur.ModelError, match=message):
            ur.compare(*arguments)


def test_nested_models_get_the_likelihood_ratio_and_its_bootstrap_is_the_f_test():
    data = amounts(15)
    fits = [ml(formula, data, "lognormal") for formula in ("y ~ x", "y ~ scale(x) + z")]
    small, large = (fit.summary().loc["sigma", "estimate"] ** 2 for fit in fits)
    row = ur.compare(fits).iloc[1]
    ratio = 15 * np.log(small / large)
    assert (row["test"], row["statistic"]) == ("lr", pytest.approx(ratio))
    assert row["p_value"] == pytest.approx(stats.chi2.sf(ratio, 1))
    simulated = ur.compare(fits, test="bootstrap", bootstrap=3000, seed=1)["p_value"].iloc[1]
    assert simulated == pytest.approx(stats.f.sf(12 * (small / large - 1), 1, 12), abs=0.03)
    with pytest.raises(ur.ModelError, match="special case"):
        ur.compare(fits, test="vuong")


def test_separate_families_get_vuongs_test():
    data = amounts()
    fits = {family: ml("y ~ 1", data, family, link="log") for family in ("lognormal", "gamma")}
    y, table = data["y"], ur.compare(fits)
    gains = stats.lognorm(*stats.lognorm.fit(y, floc=0)).logpdf(y) - stats.gamma(*stats.gamma.fit(y, floc=0)).logpdf(y)
    z = abs(stats.ttest_1samp(gains, 0).statistic)
    assert list(table.iloc[1][["test", "statistic", "p_value"]]) == pytest.approx(["vuong", z, 2 * stats.norm.sf(z)])
    assert table["aic_diff"].iloc[1] == pytest.approx(2 * abs(gains.sum()))
    with pytest.raises(ur.ModelError, match="neither contains"):
        ur.compare(fits, test="lr")


def test_a_family_and_its_limit_are_tested_only_by_bootstrap():
    fits = [ml("y ~ x", amounts(), "wig", shapes="constant"), ml("y ~ x", amounts(), "inverse_gaussian")]
    row = ur.compare(fits).iloc[1]
    assert row["test"] == "needs bootstrap"
    assert np.isnan(row["p_value"])
    for test in ("lr", "vuong"):
        with pytest.raises(ur.ModelError, match="test='bootstrap'"):
            ur.compare(fits, test=test)
    row = ur.compare(fits, bootstrap=19, seed=1).iloc[1]
    assert row["test"] == "bootstrap"
    assert row["p_value"] * 20 == pytest.approx(round(row["p_value"] * 20))


@pytest.mark.parametrize(
    ("first", "second", "test"),
    [
        (("y ~ x", {}), ("y ~ z", {}), "needs bootstrap"),
        (("y ~ x", {}), ("y ~ x", {"link": "probit"}), "needs bootstrap"),
        (("y ~ x", {}), ("y ~ x", {"tau": 0.8}), "needs bootstrap"),
        (("y ~ 1", {}), ("y ~ x", {"link": "probit", "tau": 0.8}), "lr"),
        (("y ~ offset(x)", {}), ("y ~ x", {}), "lr"),
        (("y ~ x", {}), ("y ~ x | z", {}), "lr"),
        (("y ~ x", {}), ("y ~ I(2 * x + 1)", {}), "same model"),
    ],
)
def test_the_relation_within_a_family_decides_the_test(first, second, test):
    fits = [ml(formula, shares(), "qlep", **options) for formula, options in (first, second)]
    assert ur.compare(fits)["test"].iloc[1] == test
