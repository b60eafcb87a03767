import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import integrate
from scipy import stats as scipy_stats

from unitreg import stats
from unitreg.distributions import FORMS
from unitreg.errors import ModelError

pytestmark = pytest.mark.filterwarnings("error")


def example(title, first=0.3):
    return getattr(stats, title)(first, *(0.25 if p.upper == 1 else 1.5 for p in FORMS[title].parameters[1:]))


@pytest.mark.parametrize(
    ("alpha", "expected"),
    [
        (0.5, [0.413085580395, 0.302691023609, 0.250079059377, 0.217842447352, 0.278268125249, 0.316997101020]),
        (2.0, [0.615693820398, 0.395355798282, 0.264482209773, 0.183929017580, 0.105737737670, 0.120097560595]),
    ],
)
def test_lep_moments_and_entropies(alpha, expected):
    lep = stats.LEP(alpha=alpha, beta=alpha)
    got = [*map(lep.moment, (1, 2, 3, 4)), lep.cumulative_entropy(), lep.cumulative_residual_entropy()]
    assert got == pytest.approx(expected, abs=1e-11)


def test_lep_has_its_textbook_cdf():
    x = np.array([1e-4, 0.2, 0.9])
    np.testing.assert_allclose(stats.LEP(0.7, 1.9).logcdf(x), -np.expm1(0.7 * (-np.log(x)) ** 1.9), rtol=1e-12)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (stats.Beta(0.25, 8), scipy_stats.beta(2, 6)),
        (stats.Beta(0.3, 1000), scipy_stats.beta(300, 700)),
        (stats.Gamma(3, 0.5), scipy_stats.gamma(0.5, scale=6)),
        (stats.LogNormal(2, 3), scipy_stats.lognorm(3, scale=2)),
        (stats.InverseGaussian(2, 0.5), scipy_stats.invgauss(4, scale=0.5)),
        (stats.WIG(2, 8, 2), scipy_stats.fatiguelife(0.5, scale=2)),
    ],
    ids=lambda law: type(law).__name__,
)
def test_properties_match_scipy(ours, theirs):
    got = [ours.mean(), ours.variance(), ours.skewness(), ours.kurtosis("excess")]
    assert got == pytest.approx(theirs.stats("mvsk"), rel=1e-9)
    x = theirs.ppf([0.1, 0.9])
    np.testing.assert_allclose(ours.hazard(x), theirs.pdf(x) / theirs.sf(x), rtol=1e-10)
    np.testing.assert_allclose(ours.iccdf([0.9, 0.1]), x, rtol=1e-9)


def test_wig_variance():
    mu, lam, p = 2.0, 0.7, 0.8
    expected = mu**3 / lam + p * (3 - p) * mu**4 / lam**2
    assert stats.WIG(mu=mu, lam=lam, gamma=0.5).variance() == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("title", FORMS)
def test_array_parameters_broadcast(title):
    both, second = example(title, [0.3, 0.6]), example(title, 0.6)
    assert both.cdf([[0.2], [0.4], [0.7]])[2, 1] == pytest.approx(second.cdf(0.7), rel=1e-14)
    assert both.skewness()[1] == pytest.approx(second.skewness(), rel=1e-10)
    assert both.sample((4, 3), rng=1).shape == (4, 3, 2)
    assert isinstance(second.sample(rng=1), float)
    assert pickle.loads(pickle.dumps(second)).pdf(0.5) == second.pdf(0.5)


@pytest.mark.parametrize("title", FORMS)
def test_outside_the_support(title):
    for law in (example(title), example(title).order_statistic(2, 3)):
        upper = law.support()[1]
        x = [-np.inf, -1, 0, upper, upper + 1, np.nan]
        np.testing.assert_array_equal(law.pdf(x), [0, 0, 0, 0, 0, np.nan])
        np.testing.assert_array_equal(law.cdf(x), [0, 0, 0, 1, 1, np.nan])
        np.testing.assert_array_equal(law.ccdf(x), [1, 1, 1, 0, 0, np.nan])
        np.testing.assert_array_equal(law.icdf([-0.1, 0, 1, 1.1, np.nan]), [np.nan, 0, upper, np.nan, np.nan])


@pytest.mark.parametrize("r", [1, 3, 5])
def test_order_statistics(r):
    lep = stats.LEP(2, 2)
    law, x = lep.order_statistic(r, 5), np.array([0.3, 0.6, 0.9])
    np.testing.assert_allclose(law.cdf(x), scipy_stats.binom.sf(r - 1, 5, lep.cdf(x)), rtol=1e-12)
    np.testing.assert_allclose(law.icdf(law.cdf(x[:2])), x[:2], rtol=1e-10)
    assert law.mean() == pytest.approx(integrate.quad(lambda x: x * law.pdf(x), 0, 1)[0], rel=1e-8)
    sorted_draws = np.sort(lep.sample((5000, 5), rng=0))[:, r - 1]
    assert scipy_stats.ks_2samp(sorted_draws, law.sample(5000, rng=1)).pvalue > 1e-3


def test_values_that_other_libraries_lose():
    wald = stats.InverseGaussian
    assert wald(1.65, 590).cdf(2) == pytest.approx(0.9998791763271, rel=1e-12)
    assert wald(1, 1).logccdf(200) == pytest.approx(-107.1904889876, rel=1e-12)
    assert wald(1, 1).ccdf(1) == pytest.approx(0.3318979987768, rel=1e-12)
    assert wald(1e-12, 1e-12).cdf(1e-12) == pytest.approx(0.66810, abs=1e-5)
    draws = wald(1e20, 1).sample(100_000, rng=0)
    assert draws.min() > 0
    assert np.median(draws) == pytest.approx(2.198, rel=0.03)
    assert stats.Kumaraswamy(mu=0.01, theta=10).logpdf(0.01) == pytest.approx(5.848095177841, rel=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.QLEP(mu=0.3, theta=2, tau=50), "tau must be strictly between 0 and 1, not 50"),
        (lambda: stats.QLEP(mu=[0.3, 1.0], theta=2), "mu must be strictly between"),
        (lambda: stats.WIG(mu=1, lam=np.nan, gamma=1), "lam must be positive"),
        (lambda: stats.WIG(mu="one", lam=1, gamma=1), "mu must be a number"),
        (lambda: stats.Beta(mu=0.3, theta=2, tau=0.5), r"Beta\(mu, theta\)"),
        (lambda: stats.LEP(alpha=[1, 2], beta=[1, 2, 3]), "do not broadcast"),
        (lambda: stats.LEP(1, 2).moment(1.5), "whole number"),
        (lambda: stats.LEP(1, 2).order_statistic(6, 5), "1 ≤ r ≤ n"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ModelError, match=message):
        call()


def test_no_compiler_is_imported():
    code = "import sys, unitreg.stats, unitreg.distributions; print({'pymc', 'pytensor'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
