import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.distributions.shape_utils import change_dist_size
from scipy.stats import kstest

from unitreg import stats
from unitreg.distributions import FORMS, bambi_family, by_title, pymc_distribution
from unitreg.errors import ModelError
from unitreg.families import FAMILIES

pytestmark = pytest.mark.filterwarnings(
    "ignore:Loop fusion failed",  # PyTensor's limit on operands is low only without a C compiler
    "error::RuntimeWarning:unitreg",
    "error::FutureWarning:unitreg",
    "error::DeprecationWarning:unitreg",
)

QLEP, WIG = by_title("QLEP"), by_title("WIG")
UNCOMPILED = pytensor.Mode("py", "fast_compile")


@pytest.fixture(autouse=True)
def no_c_compiler():
    # Folding constants through C modules would take most of these tests' time on a cold cache.
    with pytensor.config.change_flags(cxx=""):
        yield


def titles(*by_default):
    cases = [pytest.param(title, marks=() if title in by_default else pytest.mark.slow) for title in FORMS]
    return pytest.mark.parametrize("title", cases)


def pair(title):
    values = {p.name: 0.3 if p.upper == 1 else 1.5 for p in FORMS[title].parameters}
    return by_title(title), values, getattr(stats, title)(**values)


@np.errstate(all="ignore")
def evaluate(outputs):
    return pytensor.function([], outputs, mode=UNCOMPILED)()


@titles("QLEP", "LEP", "WIG", "Beta", "Gamma", "LogNormal", "JohnsonSB")
def test_functions_equal_those_of_stats(title):
    distribution, values, law = pair(title)
    rv = distribution.dist(**values)
    x, u = np.array([-1, 0, 1e-3, 0.4, 1 - 1e-9, 1, 300, np.inf]), np.array([-1, 0, 1e-20, 0.4, 0.999, 1])
    got = evaluate([pm.logp(rv, x), pm.logcdf(rv, x), pm.logccdf(rv, x), pm.icdf(rv, u)])
    for result, expected in zip(got, [law.logpdf(x), law.logcdf(x), law.logccdf(x), law.icdf(u)], strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-10, atol=1e-300)


@titles("QLEP")
def test_compiled_draws_plain_truncated_censored_and_mixed(title):
    distribution, values, law = pair(title)
    first, cut, n = next(iter(values)), law.icdf(0.999), 3000
    vector = distribution.dist(**values | {first: np.full(n, values[first])})
    truncated = pm.Truncated.dist(distribution.dist(**values), lower=cut, size=n)
    censored = pm.Censored.dist(distribution.dist(**values), lower=None, upper=law.median(), size=n)
    mixed = pm.Mixture.dist([0.5, 0.5], [pm.DiracDelta.dist(0.0), distribution.dist(**values)], size=n)
    plain, tail, capped, inflated = pm.draw([vector, truncated, censored, mixed], random_seed=0)
    assert tail.min() > cut
    assert capped.max() == law.median()
    assert np.mean(inflated == 0) == pytest.approx(0.5, abs=0.04)
    for uniform in (law.cdf(plain), law.ccdf(tail) / 0.001, law.cdf(inflated[inflated > 0])):
        assert kstest(uniform, "uniform").pvalue > 1e-4


@titles("QLEP", "WIG", "LEP")
def test_densities_under_wrappers(title):
    distribution, values, law = pair(title)
    rv = distribution.dist(**values)
    got = evaluate(
        [
            pm.logp(pm.Truncated.dist(rv, lower=0.9), 0.95),
            pm.logp(pm.Censored.dist(rv, lower=0.1, upper=0.9), np.array([0.1, 0.5, 0.9])),
            pm.logp(pm.Mixture.dist([0.2, 0.8], [pm.DiracDelta.dist(0.0), rv]), np.array([0.0, 0.5])),
        ]
    )
    np.testing.assert_allclose(got[0], law.logpdf(0.95) - law.logccdf(0.9))
    np.testing.assert_allclose(got[1], [law.logcdf(0.1), law.logpdf(0.5), law.logccdf(0.9)])
    np.testing.assert_allclose(got[2], np.log([0.2, 0.8 * law.pdf(0.5)]))


def test_shape_size_and_dims():
    with pm.Model(coords={"site": list("abc")}):
        variables = [
            QLEP("dims", mu=0.3, theta=2, dims="site"),
            QLEP("shape", mu=[0.3, 0.4], theta=2, shape=(4, 2)),
            WIG("size", mu=1, lam=1, gamma=[1, 2], size=(5, 2)),
            WIG("implied", mu=[[1], [2]], lam=1, gamma=[1, 2, 3]),
            QLEP("observed", 0.3, 2, 0.9, observed=pd.Series([0.1, 0.2])),
        ]
    draws = pm.draw(variables, mode=UNCOMPILED, random_seed=0)
    assert [draw.shape for draw in draws] == [(3,), (4, 2), (5, 2), (2, 3), (2,)]
    assert all(np.unique(draw).size == draw.size for draw in draws)


def test_resizing_keeps_a_replaced_parameter():
    mu = pt.dscalar()
    replaced = pytensor.graph.graph_replace(QLEP.dist(mu, 50), {mu: pt.constant(0.9, dtype="float64")})
    draws = pm.draw(change_dist_size(replaced, (20,)), mode=UNCOMPILED, random_seed=0)
    np.testing.assert_allclose(draws, 0.9, atol=0.03)


def test_bad_parameters():
    with pytest.raises(ModelError, match="tau must be strictly between 0 and 1"):
        QLEP.dist(mu=0.3, theta=2, tau=50)
    negative = QLEP.dist(mu=0.3, theta=pt.constant(-2.0))
    with pytest.raises(pm.logprob.utils.ParameterValueError):
        evaluate(pm.logp(negative, 0.5))
    assert np.isnan(pm.draw(negative, mode=UNCOMPILED))
    with pytest.raises(AttributeError):
        by_title("Normal")
    assert pymc_distribution(FAMILIES["qlep"]) is QLEP


@pytest.mark.slow
@pytest.mark.parametrize("title", ["QLEP", "LEP", "WIG"])
def test_as_a_prior(title):
    distribution, values, law = pair(title)
    with pm.Model():
        distribution("x", **values)
        draws = pm.sample(2000, chains=2, cores=1, random_seed=0, quiet=True).posterior["x"].to_numpy()
    assert np.mean(law.cdf(draws)) == pytest.approx(0.5, abs=0.04)


def test_a_prior_is_transformed_and_starts_inside():
    with pm.Model() as model:
        QLEP("share", mu=0.3, theta=2, shape=2)
        WIG("amount", mu=5, lam=1, gamma=1)
    assert [value.name for value in model.value_vars] == ["share_logodds__", "amount_log__"]
    share, amount = evaluate([pm.distributions.distribution.support_point(rv) for rv in model.free_RVs])
    assert (share.tolist(), amount) == ([0.3, 0.3], 5)


@titles("QLEP")
def test_a_censored_likelihood_samples_under_numpyro(title):
    distribution, values, law = pair(title)
    cut, first = law.icdf(0.9), next(iter(values))
    if title == "Beta":
        cut = None  # JAX has no derivative of the incomplete beta function in its exponents
    y = np.minimum(law.sample(400, rng=0), cut or np.inf)
    with pm.Model():
        unknown = values | {first: pm.Uniform("x", 0, 3 * values[first])}
        if cut is None:
            distribution("y", **unknown, observed=y)
        else:
            pm.Censored("y", distribution.dist(**unknown), lower=None, upper=cut, observed=y)
        fit = pm.sample(200, tune=200, chains=1, nuts_sampler="numpyro", random_seed=0, quiet=True)
    draws = fit.posterior["x"].to_numpy()
    assert abs(draws.mean() - values[first]) < 4 * draws.std() < values[first]


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # raised inside Bambi
def test_a_quantile_regression_in_bambi():
    import bambi

    x = np.linspace(-1, 1, 300)
    mu = np.exp(-np.exp(-(0.3 + 0.8 * x)))
    data = pd.DataFrame({"x": x, "y": stats.QLEP(mu, 3, 0.8).sample(rng=0)})
    model = bambi.Model("y ~ x", data, family=bambi_family("qlep", tau=0.8, link="loglog"))
    # As the manual advises: from a jittered start a chain can stick in QLEP's lower tail.
    fit = model.fit(300, tune=300, chains=1, init="adapt_diag", random_seed=0, progressbar=False)
    for name, truth in {"Intercept": 0.3, "x": 0.8, "theta": 3}.items():
        draws = fit.posterior[name].to_numpy()
        assert abs(draws.mean() - truth) < 4 * draws.std() < truth
    model.predict(fit, kind="response", random_seed=0)
    assert np.mean(fit.posterior_predictive["y"].to_numpy() < mu) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_builds_in_bambi(name):
    import bambi

    data = pd.DataFrame({"x": [0.0, 1, 2, 3], "y": [0.2, 0.4, 0.3, 0.6]})
    model = bambi.Model("y ~ x", data, family=bambi_family(name))
    model.build()
    assert type(model.backend.model["y"].owner.op).__name__ == FAMILIES[name].title


@pytest.mark.parametrize(("name", "options"), [("wig", {"tau": 0.5}), ("qlep", {"tau": 50}), ("qlep", {"link": "log"})])
def test_bambi_refuses_bad_options(name, options):
    with pytest.raises(ModelError, match=next(iter(options))):
        bambi_family(name, **options)


@pytest.mark.parametrize("title", FORMS)
def test_missing_values_are_transformed(title):
    distribution, values, _ = pair(title)
    with pm.Model() as model, pytest.warns(pm.exceptions.ImputationWarning):
        distribution("y", **values, observed=[0.2, np.nan, 0.4])
    scale = "logodds" if FORMS[title].family.upper == 1 else "log" if title in ("Gamma", "LogNormal") else "root"
    assert [value.name for value in model.value_vars] == [f"y_unobserved_{scale}__"]


@pytest.mark.slow
@pytest.mark.parametrize("title", FORMS)
def test_imputation_samples_cleanly(title):
    distribution, values, law = pair(title)
    y, first = law.sample(100, rng=0), next(iter(values))
    y[::10] = np.nan
    with pm.Model(), pytest.warns(pm.exceptions.ImputationWarning):
        distribution("y", **values | {first: pm.Uniform("x", 0, 3 * values[first])}, observed=y)
        fit = pm.sample(chains=4, random_seed=0, quiet=True)
    imputed, drawn = fit.posterior["y_unobserved"].to_numpy(), fit.posterior["x"].to_numpy()[..., None]
    assert int(fit.sample_stats["diverging"].sum()) == 0
    assert (
        kstest(getattr(stats, title)(**values | {first: drawn}).cdf(imputed)[:, ::10].ravel(), "uniform").pvalue > 1e-4
    )
