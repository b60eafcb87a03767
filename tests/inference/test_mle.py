"""Maximum likelihood against SciPy's optimiser and exact results. tests/against_r holds it to R."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import unitreg as ur
from tests import shared
from tests.inference import cases
from tests.inference.simulated import qlep_draws
from tests.real_tables import table
from unitreg.families import FAMILIES
from unitreg.inference import maximise, maximise_many, profile_interval, profile_loglik


def optimum_of(*arguments, **options):
    regression = ur.Model(*arguments, **options).regression
    return regression, maximise(regression)


def test_reaches_the_reference_maxima_of_tables_that_are_not_redistributed():
    for case in shared.reference()["quantile_families"]:
        regression, optimum = optimum_of(case["formula"], shared.table(case["data"]), case["family"], tau=case["tau"])
        assert optimum.loglik == pytest.approx(case["loglik"], abs=2e-5), case
        if "coef" not in case:
            assert optimum.limits == {regression.layout.size - 1: -np.inf}, case
            continue
        assert not optimum.boundaries, case
        found = dict(zip(regression.layout.labels, regression.report(optimum.values), strict=True))
        assert found == pytest.approx(case["coef"] | {"theta": case["theta"]}, rel=1e-4, abs=1e-7), case


def test_a_shape_that_goes_to_zero_reaches_the_limiting_family():
    """As theta goes to 0, the unit Gompertz becomes the power law, whose -log y is exponential."""
    data = table("betareg::MockJurors")
    _, optimum = optimum_of("confidence ~ verdict", data, "unit_gompertz")
    ell = -np.log(data["confidence"])
    limit = (stats.expon.logpdf(ell, scale=ell.groupby(data["verdict"]).transform("mean")) + ell).sum()
    assert optimum.limits == {2: -np.inf} and optimum.loglik == pytest.approx(limit, abs=2e-5)


def loglik(regression, values):
    design = regression.design
    rows = regression.conditional(values).pointwise(design.y, design.censoring)
    return rows.sum(axis=-1) if design.weights is None else rows @ design.weights


@pytest.mark.parametrize(
    ("family", "link"),
    [("beta", "logit"), *((name, link) for name in ("qlep", "gamma") for link in FAMILIES[name].links)],
)
def test_information_under_censoring_equals_differences_of_the_likelihood(family, link):
    formula = f"{'share' if FAMILIES[family].upper == 1 else 'amount'} ~ z | z"
    regression, optimum = optimum_of(formula, cases.table(), family, link=link, censored="c", weights="w")
    h = 0.01 * optimum.root.T  # in these coordinates the information must be the identity
    corners = [a * b * loglik(regression, optimum.values + a * h[:, None] + b * h) for a in (1, -1) for b in (1, -1)]
    np.testing.assert_allclose(-sum(corners) / (4 * 0.01**2), np.eye(4), atol=1e-4)


def test_wig_reports_gamma_at_its_boundary():
    """There it is the reciprocal inverse Gaussian."""
    data = table("attenu").query("event == 19")
    regression, optimum = optimum_of("accel ~ dist", data, "wig", link="inverse")

    def deviance(p):
        mu, lam = 1 / (p[0] + p[1] * data["dist"]), np.exp(p[2])
        return -stats.recipinvgauss.logpdf(data["accel"], mu / lam, scale=mu**2 / lam).sum()

    limit = optimize.minimize(deviance, [3, 0.3, 0], method="Nelder-Mead", tol=1e-9)
    assert optimum.limits == {3: -np.inf} and optimum.loglik == pytest.approx(-limit.fun, abs=1e-5)
    assert np.isnan(optimum.standard_errors).tolist() == [False] * 3 + [True]
    assert profile_interval(regression, optimum, 3, 0.95) == (-np.inf, np.inf)


def test_a_binding_positivity_constraint_is_reported_and_matches_constrained_least_squares():
    regression, optimum = optimum_of("accel ~ mag + log(dist)", table("attenu"), "inverse_gaussian", link="inverse")
    assert set(optimum.boundaries) == {0, 1, 2} and np.isnan(optimum.standard_errors[:3]).all()
    X, y = regression.design.blocks["mu"].X, regression.design.y

    def least_squares(start, *held):
        return optimize.minimize(
            lambda b: np.mean(y * (X @ b - 1 / y) ** 2),
            start,
            jac=lambda b: 2 * (y * (X @ b) - 1) @ X / len(y),
            constraints=[optimize.LinearConstraint(X, 0), *held],
            method="SLSQP",
            tol=1e-14,
        )

    solved = least_squares([1, 0, 0])
    np.testing.assert_allclose(optimum.values[:3], solved.x, atol=1e-5)
    # With lam profiled out, the log-likelihood is -n/2 log of that mean square.
    for end in profile_interval(regression, optimum, 1, 0.95):
        held = least_squares(solved.x, optimize.LinearConstraint([0, 1, 0], end, end))
        assert len(y) * np.log(held.fun / solved.fun) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)


def test_separation_in_a_point_mass_is_a_boundary():
    data = cases.table(200)
    data.loc[(data["h"] == "q") & (data["lumpy"] == 0), "lumpy"] = 50
    regression, optimum = optimum_of(["lumpy ~ z", "zero ~ h"], data, "beta", bounds=(0, 100), inflated=True)
    assert optimum.limits == {regression.layout.labels.index("zero_h[T.q]"): -np.inf}


def test_profile_interval_of_a_lognormal_slope_is_the_exact_one():
    data = cases.table()
    regression, optimum = optimum_of("amount ~ x", data, "lognormal")
    line, rows = stats.linregress(data["x"], np.log(data["amount"])), len(data)
    reach = line.stderr * np.sqrt((rows - 2) * np.expm1(stats.chi2.ppf(0.9, 1) / rows))
    assert profile_interval(regression, optimum, 1, 0.9) == pytest.approx((line.slope - reach, line.slope + reach))


@pytest.mark.parametrize(("formula", "family"), [("share ~ x", "qlep"), ("amount ~ z", "wig")])
def test_profile_matches_a_general_optimiser(formula, family):
    regression, optimum = optimum_of(formula, cases.table(), family)
    points = optimum.values[0] + optimum.standard_errors[0] * np.array([-2.0, 1.0, 3.0])
    for point, found in zip(points, profile_loglik(regression, optimum, 0, points), strict=True):
        slope = optimum.root[1:] @ optimum.root[0] / optimum.standard_errors[0] ** 2
        search = optimize.minimize(
            lambda rest, point=point: np.nan_to_num(-loglik(regression, np.append(point, rest)), nan=1e300),
            optimum.values[1:] + slope * (point - optimum.values[0]),
            method="Nelder-Mead",
            options={"xatol": 1e-9, "fatol": 1e-10, "maxiter": 5000, "maxfev": 5000},
        )
        assert found == pytest.approx(-search.fun, abs=1e-5)


def test_a_batch_equals_single_fits():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, 30))
    y = np.array([qlep_draws(rng, 1 / (1 + np.exp(-row)), 5, 0.5) for row in x])
    singles = [optimum_of("y ~ x", pd.DataFrame({"y": a, "x": b}), "qlep") for a, b in zip(y, x, strict=True)]
    batch = maximise_many(singles[0][0], y, {"mu": np.stack([np.ones_like(x), x], axis=-1)})
    for (_, single), member in zip(singles, batch, strict=True):
        np.testing.assert_allclose(member.values, single.values, rtol=1e-7, atol=1e-9)
        np.testing.assert_allclose(member.standard_errors, single.standard_errors, rtol=1e-4, equal_nan=False)


def test_refuses_groups_smooths_and_aliased_terms():
    data = cases.table().assign(twice=lambda d: 2 * d["x"] + 1, same=3.0)
    for formula in ("share ~ (1|g)", "share ~ s(x)"):
        with pytest.raises(ur.ModelError, match=r"Use fit\(\)"):
            ur.Model(formula, data, "qlep").fit_mle()
    with pytest.raises(ur.ModelError, match="twice, same"):
        ur.Model("share ~ x + twice + z + same", data, "qlep").fit_mle()
    with pytest.raises(ur.ModelError, match=r"combinations of the terms before them.*: u"):
        ur.Model("share ~ x + z + u", data.head(3), "qlep").fit_mle()


def test_a_separated_reference_level_leaves_the_other_errors_as_any_level_would():
    data = cases.table(300)
    data.loc[(data["h"] == "p") & (data["lumpy"] == 0), "lumpy"] = 50
    errors = []
    for order in ("pqrs", "qprs"):
        ordered = data.assign(h=pd.Categorical(data["h"], list(order)))
        regression, optimum = optimum_of(["lumpy ~ 1", "zero ~ h + z"], ordered, "beta", bounds=(0, 100), inflated=True)
        errors.append(optimum.standard_errors[regression.layout.labels.index("zero_z")])
    assert errors[0] == pytest.approx(errors[1], rel=1e-4)


def test_a_rare_level_that_is_wholly_censored_is_a_boundary():
    data = cases.table(300).assign(rare=np.arange(300) < 10)
    _, optimum = optimum_of("amount ~ rare + x", data, "lognormal", censored={"right": "rare"})
    assert optimum.limits == {1: np.inf}


def test_profile_intervals_of_collinear_columns_are_finite():
    data = cases.table().assign(year=lambda d: 2010 + d["x"] / 5)
    raw, centred = (optimum_of(f"amount ~ year + I((year - {at})^2)", data, "lognormal") for at in (0, 2020))
    ends = profile_interval(*raw, 2, 0.95)
    assert np.isfinite(ends).all() and ends == pytest.approx(profile_interval(*centred, 2, 0.95), rel=1e-3)
