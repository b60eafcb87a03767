"""Checks that need no reference, so that a new family gets them by existing."""

import pickle

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from tests import lep_tables
from unitreg import datasets
from unitreg.errors import ModelError
from unitreg.families import FAMILIES, LINKS, NUMPY, TEXTBOOK, Point, get_family

pytestmark = pytest.mark.filterwarnings("error")
each_family = pytest.mark.parametrize("family", FAMILIES.values(), ids=list(FAMILIES))
seeded = settings(derandomize=True, max_examples=25, deadline=None, database=None)


def point(x):
    return Point.of(NUMPY, x)


def arguments(family, mu=0.3, offset=0.0, tau=0.25):
    shapes = tuple(point(np.exp(shape.centre + offset)) for shape in family.shapes)
    return point(mu), shapes, tau if family.has_tau else None


@each_family
@seeded
@given(st.floats(0.02, 0.98), st.floats(-0.7, 1.0), st.floats(0.05, 0.95), st.floats(0.05, 0.95))
def test_density_tails_and_quantiles_agree(family, mu, offset, tau, u):
    at = arguments(family, mu, offset, tau)

    def cdf(y):
        return np.exp(family.logcdf(NUMPY, point(y), *at))

    y = family.icdf(NUMPY, point(u), *at)
    assume(y > 1e-307)  # otherwise the quantile is not representable
    assert cdf(y) == pytest.approx(u, rel=1e-9, abs=abs(cdf(np.nextafter(y, 0)) - cdf(y)) * 4)
    assert cdf(y) + np.exp(family.logccdf(NUMPY, point(y), *at)) == pytest.approx(1, abs=1e-13)
    if 1e-100 < y < family.upper - 1e-4:
        h = 1e-5 * min(y, family.upper - y)
        density = np.exp(family.logpdf(NUMPY, point(y), *at))
        assert (cdf(y + h) - cdf(y - h)) / (2 * h) == pytest.approx(density, rel=1e-5)
    if family.has_tau:
        assert cdf(mu) == pytest.approx(tau, rel=1e-13)


@each_family
@seeded
@given(st.floats(-30, 30), st.floats(-4, 4))
def test_tails_are_monotone_probabilities_everywhere(family, eta, offset):
    link = LINKS["logit" if family.upper == 1 else "log"]
    _, shapes, tau = arguments(family, offset=offset)
    y = link.inverse(NUMPY, np.r_[-690, -200, np.linspace(-36, 36, 25)]).value
    at = (NUMPY, point(y), link.inverse(NUMPY, eta), shapes, tau)
    lower, upper = np.exp(family.logcdf(*at)), np.exp(family.logccdf(*at))
    assert np.all(np.diff(lower) >= -1e-12)
    np.testing.assert_allclose(lower + upper, 1, atol=1e-12)
    assert np.all(family.logpdf(*at) < np.inf)


@each_family
def test_draws_follow_the_cdf(family):
    at = arguments(family, mu=np.linspace(0.1, 0.7, 20_000))
    draws = family.sample(np.random.default_rng(0), *at)
    assert stats.kstest(np.exp(family.logcdf(NUMPY, point(draws), *at)), "uniform").pvalue > 1e-3


@each_family
def test_draws_under_wide_priors_have_a_finite_density(family):
    rng = np.random.default_rng(0)
    eta, offset = rng.normal(0, [[3.0], [2.5]], (2, 100_000))
    mu = LINKS["logit" if family.upper == 1 else "log"].inverse(NUMPY, eta)
    at = (mu, *arguments(family, offset=offset)[1:])
    draws = family.sample(rng, *at)
    assert np.all((draws > 0) & (draws < family.upper))
    assert np.isfinite(family.logpdf(NUMPY, point(draws), *at)).all()


@each_family
def test_mean_is_the_integral_of_the_upper_tail(family):
    mu, offset = np.array([[0.01], [0.3], [0.9]]), np.array([-1.0, 0.0, 1.0])

    def tail(y, mu, offset):
        return np.exp(family.logccdf(NUMPY, point(y), *arguments(family, mu, offset)))

    parts = [integrate.tanhsinh(tail, *span, args=(mu, offset), minlevel=7) for span in ((0, mu), (mu, family.upper))]
    expected = sum(part.integral for part in parts)
    np.testing.assert_allclose(family.mean(*arguments(family, mu, offset)), expected, rtol=1e-8)


@each_family
def test_a_missing_location_stays_missing(family):
    at = arguments(family, mu=np.array([np.nan, 0.3]))
    results = [method(NUMPY, point(0.4), *at) for method in (family.logpdf, family.logcdf, family.logccdf, family.icdf)]
    for result in (*results, family.mean(*at), family.sample(np.random.default_rng(0), *at)):
        assert np.isnan(result).tolist() == [True, False]


@each_family
def test_families_and_links_pickle_as_themselves(family):
    for thing in (family, *(LINKS[name] for name in family.links)):
        assert pickle.loads(pickle.dumps(thing)) is thing


def test_an_unknown_family_lists_the_valid_ones():
    with pytest.raises(ModelError, match=r"Did you mean 'qlep'.*'wig'"):
        get_family("qlpe")


@pytest.mark.parametrize("name", lep_tables.FLOOD)
def test_textbook_parameters_are_those_of_the_flood_fits(name):
    from scipy.optimize import minimize

    y, expected = point(datasets.load("flood").flood_level), lep_tables.FLOOD[name]
    form = TEXTBOOK[name]

    def deviance(x):
        return -form.family.logpdf(NUMPY, y, point(x[0]), (point(np.exp(x[1])),), 0.5).sum()

    best = minimize(deviance, [0.4, form.family.shapes[0].centre], method="Nelder-Mead", tol=1e-10)
    assert -best.fun == pytest.approx(expected["gof"]["loglik"], abs=1e-8)
    assert form.convert(best.x[0], np.exp(best.x[1])) == pytest.approx(expected["estimate"], rel=1e-5)
