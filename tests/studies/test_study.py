import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import unitreg as ur
from unitreg.studies import Study, Truth
from unitreg.studies.measures import measures

pytestmark = pytest.mark.filterwarnings("error")

LINE = {"Intercept": 1.0, "x": 0.5, "sigma": 0.4}


def normal(rng, n):
    return {"x": rng.normal(size=n)}


def first_replicates(study, count):
    """The data sets that a study of one size starts with."""
    batch = study._batches()[0]
    frame, _, y = study.truth.simulate(np.random.default_rng([study.seed, batch.n, 0]), batch.n, batch.replicates)
    return [frame.iloc[i * batch.n : (i + 1) * batch.n].assign(y=y[i]) for i in range(count)]


def test_the_measures_match_normal_theory_on_a_fixed_table():
    n, x = 20, np.linspace(-1, 1, 20)
    table = Study(Truth("y ~ x", "lognormal", LINE, {"x": x}), n, 4000).run().set_index("parameter")
    mean_sigma = 0.4 * stats.chi(n - 2).mean() / np.sqrt(n)
    z, sd = special.ndtri(0.975), 0.4 / np.linalg.norm(x)
    expected = {
        ("x", "bias"): 0,
        ("x", "mse"): sd**2,
        ("x", "rmse"): sd,
        ("x", "sd"): sd,
        ("x", "mean_se"): mean_sigma / np.linalg.norm(x),
        ("x", "length"): 2 * z * mean_sigma / np.linalg.norm(x),
        ("x", "coverage"): 2 * stats.t.cdf(z * np.sqrt((n - 2) / n), n - 2) - 1,
        ("sigma", "relative_bias"): mean_sigma / 0.4 - 1,
    }
    for (label, measure), value in expected.items():
        assert abs(table.loc[label, measure] - value) < 3.5 * table.loc[label, f"{measure}_mcse"], measure
    assert list(table.loc["x", ["used", "boundary", "failed"]]) == [4000, 0, 0]


def test_monte_carlo_errors_are_the_spread_over_repeated_studies():
    rng = np.random.default_rng(0)
    estimates, errors = rng.gamma(8, 0.25, (600, 300)), rng.uniform(0.4, 0.8, (600, 300))
    records = np.stack([estimates, errors, estimates - 2 * errors, estimates + 2 * errors, 0 * errors], axis=-1)
    found = pd.DataFrame([measures(one, 1.8) for one in records])
    for name in (column.removesuffix("_mcse") for column in found if column.endswith("_mcse")):
        assert found[f"{name}_mcse"].mean() == pytest.approx(found[name].std(), rel=0.12), name


@pytest.mark.parametrize(
    ("formula", "extra", "interval"),
    [
        ("y ~ x", {"x": 1, "theta": 5}, "wald"),
        ("y ~ x", {"x": 1, "theta": 5}, "profile"),
        ("y ~ x | x", {"x": 1, "theta_Intercept": 1.5, "theta_x": 0.2}, "wald"),
        ("y ~ scale(x)", {"scale(x)": 1, "theta": 5}, "wald"),
        ("y ~ offset(x)", {"theta": 5}, "wald"),
        ("y ~ x", {"x": 1, "theta": 5, "zero_Intercept": -1}, "wald"),
    ],
)
def test_each_replicate_is_what_a_user_would_get(formula, extra, interval):
    options = {"tau": 0.3, "bounds": (0, 100)}
    study = Study(Truth(formula, "qlep", {"Intercept": 0.5} | extra, normal, **options), 60, 3, interval=interval)
    study.run()
    columns = ["estimate", "se", "lower", "upper"]
    for number, data in enumerate(first_replicates(study, 3)):
        formulas = [formula, "zero ~ 1"] if "zero_Intercept" in extra else formula
        summary = ur.Model(formulas, data, "qlep", inflated=True, **options).fit_mle().summary(interval=interval)
        found = study.estimates().groupby("replicate").get_group(number)
        np.testing.assert_allclose(found[columns], summary.loc[found["parameter"], columns], rtol=1e-4)


def test_a_stateful_transform_is_learnt_from_each_replicate():
    def shifted(rng, n):
        return {"x": rng.normal(10 * rng.normal(), size=n)}

    truth = Truth("y ~ center(x)", "lognormal", {"Intercept": 1, "center(x)": 1, "sigma": 0.1}, shifted)
    assert Study(truth, 30, 10).run()["rmse"].max() < 0.05


@pytest.mark.parametrize(
    ("name", "parameters", "law"),
    [
        ("lep", {"alpha": 0.5, "beta": 0.5}, lambda y: np.exp(-np.expm1(0.5 * np.sqrt(-np.log(y))))),
        ("beta", {"alpha": 2, "beta": 50}, stats.beta(2, 50).cdf),
        ("johnson_sb", {"alpha": -1, "beta": 2}, stats.johnsonsb(-1, 2).cdf),
        ("kumaraswamy", {"alpha": 3, "beta": 12}, lambda y: 1 - (1 - y**3) ** 12),
        ("lognormal", {"meanlog": -7, "sdlog": 2}, stats.lognorm(2, scale=np.exp(-7)).cdf),
        ("inverse_gaussian", {"mu": 300, "lam": 900}, stats.invgauss(1 / 3, scale=900).cdf),
    ],
)
def test_a_textbook_distribution(name, parameters, law):
    study = Study(Truth.distribution(name, **parameters), 2000, 2)
    assert dict(study.run()[["parameter", "true"]].values) == parameters
    y = study.truth.simulate(np.random.default_rng([0, 2000, 0]), 2000, 2)[2][0]
    assert stats.kstest(y, law).pvalue > 0.001
    columns = ["estimate", "se", "lower", "upper"]
    found = study.estimates().query("replicate == 0")
    np.testing.assert_allclose(
        found[columns], ur.fit_distribution(y, name).summary(interval="wald")[columns], rtol=1e-4
    )


def test_other_models_are_held_only_to_true_values_that_mean_the_same():
    truth = Truth("y ~ x", "qlep", {"Intercept": 0.5, "x": 1, "theta": 5}, normal)
    fitted = {"kum": "kumaraswamy", "probit": {"link": "probit"}, "more": {"formula": "y ~ x + I(x^2) | x"}}
    true = Study(truth, 100, 3, fitted).run().groupby("model")["true"].agg(list)
    np.testing.assert_array_equal(true["kum"], [0.5, 1, np.nan])
    np.testing.assert_array_equal(true["probit"], [np.nan, np.nan, 5])
    np.testing.assert_array_equal(true["more"], [0.5, 1, 0, np.log(5), 0])


def test_boundary_fits_are_counted_and_kept():
    parameters = {"Intercept": 0, "x": 0.3, "lam": 5, "gamma": 1}
    study = Study(Truth("y ~ x", "wig", parameters, normal, link="log"), 25, 8)
    table, fits = study.run().set_index("parameter"), study.estimates().query("parameter == 'gamma'")
    at_limit = fits[fits["status"] == "boundary"]
    assert 0 < len(at_limit) == table.loc["x", "boundary"]
    assert at_limit["estimate"].isin([0, np.inf]).all()
    assert at_limit["se"].isna().all()
    assert (table["used"] == 8).all()
    assert table.loc["gamma", "coverage"] == ((fits["lower"] <= 1) & (fits["upper"] >= 1)).mean()


@pytest.mark.parametrize("term", ["x", "scale(x)"])
def test_a_sample_without_a_level_is_a_failed_fit(term):
    def rare(rng, n):
        return normal(rng, n) | {"g": rng.choice(["a", "b"], n, p=[0.85, 0.15])}

    parameters = {"Intercept": 0, term: 1, "g[T.b]": 1, "sigma": 1}
    study = Study(Truth(f"y ~ {term} + g", "lognormal", parameters, rare), 10, 20)
    with pytest.warns(ur.ConvergenceWarning, match="failed"):
        table = study.run()
    lacking = sum(data["g"].nunique() == 1 for data in first_replicates(study, 20))
    assert set(table["failed"]) == {lacking} == set(20 - table["used"])


@pytest.mark.parametrize("interval", ["eti", "hdi"])
def test_a_bayesian_replicate_is_what_a_user_would_get(interval):
    priors = {"x": "Normal(0, 0.1)"}
    truth = Truth("y ~ x", "lognormal", LINE, normal)
    study = Study(truth, 30, 2, {"tight": {"priors": priors}}, method="nuts", interval=interval)
    study.run()
    model = ur.Model("y ~ x", first_replicates(study, 1)[0], "lognormal", priors=priors)
    columns = ["estimate", "se", "lower", "upper"]
    found = study.estimates().query("replicate == 0")
    np.testing.assert_allclose(found[columns], model.fit(seed=1).summary(interval=interval)[columns], atol=0.025)


def test_group_effects_are_drawn_afresh_with_their_covariance():
    parameters = LINE | {"sd(Intercept|g)": 1.0, "sd(x|g)": 2.0, "cor(Intercept,x|g)": -0.6}
    truth = Truth("y ~ x + (1 + x|g)", "lognormal", parameters, {"x": [0.0, 1.0] * 3, "g": list("aabbcc")})
    logs = np.log(truth.simulate(np.random.default_rng(0), 6, 20_000)[2])
    expected = np.array([[1.16, -0.2, 0], [-0.2, 2.76, 0], [0, 0, 1.16]])
    np.testing.assert_allclose(np.cov(logs[:, :3].T), expected, atol=0.09)
    with pytest.raises(ur.ModelError, match="group effects"):
        Study(truth, 6)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Study(Truth("y ~ x", "lognormal", {"x": 1}, normal), 20), "Intercept, x, sigma"),
        (lambda: Study(Truth("y ~ x", "lognormal", LINE | {"sigma": 0}, normal), 20), "must be positive"),
        (lambda: Study(Truth("y ~ x", "lognormal", LINE, normal, link="inverse"), 20), "positive predictor"),
        (lambda: Study(Truth("log(y) ~ x", "lognormal", LINE, normal), 20), "plain name"),
        (lambda: Study(Truth("y ~ x", "lognormal", LINE, {"x": range(10)}), 20), "there are 10"),
        (lambda: Study(Truth("y ~ x", "lognormal", LINE, lambda rng, n: {"x": [1]}), 20), "each with n"),
        (lambda: Study(Truth("y ~ x", "lognormal", LINE, lambda _, n: normal(np.random, n)), 20), "repeated"),
        (lambda: Study(Truth("y ~ x", "lognormal", LINE, normal), 20, fitted=["qlep"]), "no upper bound"),
        (lambda: Study(Truth("y ~ x", "lognormal", LINE, normal), 20, interval="hdi"), "wald"),
        (lambda: Study(Truth("y ~ x", "lognormal", LINE, normal), 20, 10**9), "10,000,000 fits"),
        (lambda: Study(Truth("y ~ x", "lognormal", LINE, normal), 20).estimates(), "not finished"),
        (lambda: Truth.distribution("lep", alpha=-1, beta=1), "undefined"),
        (lambda: Truth.distribution("lep", mu=0.5), "alpha, beta"),
    ],
)
def test_a_bad_design_is_refused(make, message):
    with pytest.raises((ur.ModelError, ur.DataError), match=message):
        make()
