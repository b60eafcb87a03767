"""`to_pymc()` declares the posterior that `fit()` samples, and PyMC's samplers converge on it as they are."""

import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.mode import Mode
from scipy import stats

import unitreg as ur
from tests.inference import cases, real_models
from tests.inference.test_convergence import converged
from unitreg.families import FAMILIES
from unitreg.inference import log_prior
from unitreg.pymc_model.draws import flat_values
from unitreg.regression.variables import variables

UNCOMPILED = Mode(linker="py", optimizer="fast_compile")
pytestmark = pytest.mark.filterwarnings("ignore::unitreg.FitWarning")


def as_tree(model, arrays):
    """One draw of each variable, as a sampler would return it."""
    dims = {name: list(model.named_vars_to_dims[name]) for name in arrays if name in model.named_vars_to_dims}
    posterior = {name: np.asarray(array)[None, None] for name, array in arrays.items()}
    return az.from_dict({"posterior": posterior}, dims=dims, coords={k: list(v) for k, v in model.coords.items() if v})


def log_correlation_density(term, values):
    """LKJ(2): the determinant, over its integral."""
    factor, count = cases.cholesky(term, values), len(term.effects)
    determinant = np.prod(factor.diagonal() / np.linalg.norm(factor, axis=1)) ** 2
    return np.log(determinant / {1: 1, 2: 4 / 3, 3: 3 * np.pi**2 / 16}[count])


@pytest.mark.parametrize("name", cases.CASES)
def test_same_posterior(name):
    built, rng = cases.model(name), np.random.default_rng(0)
    regression, model, design = built.regression, built.to_pymc(), built.regression.design
    graphs = [model.logp(jacobian=False), *model.replace_rvs_by_values(model.free_RVs)]
    evaluate = model.compile_fn(graphs, inputs=model.value_vars, mode=UNCOMPILED)
    for _ in range(3):
        logp, *drawn = evaluate({v.name: rng.uniform(-1, 1, v.type.shape) for v in model.value_vars})
        tree = as_tree(model, {rv.name: value for rv, value in zip(model.free_RVs, drawn, strict=True)})
        values = flat_values(regression, tree)[0, 0]
        rows = regression.conditional(values).pointwise(design.y, design.censoring)
        expected = np.sum(rows if design.weights is None else rows * design.weights)
        expected += sum(density for label, density in log_prior(regression, values).items() if "cor(" not in label)
        for term in regression.layout.terms:
            effects = stats.multivariate_normal(cov=stats.Covariance.from_cholesky(cases.cholesky(term, values)))
            expected += effects.logpdf(np.transpose(term.by_effect(values))).sum() + log_correlation_density(
                term, values
            )
        assert logp == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("name", ["users' priors", "ridge and floor", "terms"])
def test_transforms_invert_and_have_their_jacobians(name):
    built, rng = cases.model(name), np.random.default_rng(0)
    model, known = built.to_pymc(), built.fit(seed=1, progress=False).point
    for rv in model.free_RVs:
        transform, z, given = model.rvs_to_transforms[rv], model.rvs_to_values[rv].type(), known.copy()
        given[list(variables(built.regression.layout)[rv.name].indices)] = 0
        value, jacobian = (method(z, pt.constant(given)) for method in (transform.backward, transform.log_jac_det))
        evaluate = pytensor.function([z], [value, jacobian, transform.forward(value, pt.constant(given))], UNCOMPILED)
        at = rng.uniform(-3, 3, z.type.shape)
        steps = 1e-5 * np.eye(at.size).reshape(-1, *at.shape)
        slopes = np.array([np.ravel(evaluate(at + step)[0] - evaluate(at - step)[0]) / 2e-5 for step in steps])
        assert evaluate(at)[1] == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-5)
        np.testing.assert_allclose(evaluate(at)[2], at, atol=1e-4)


def assert_agree(ours, theirs, names):
    """Means and standard deviations within 4.5 Monte Carlo errors."""
    for name in names:
        a, b = (np.log(t.posterior[name]) if "coef" not in name else t.posterior[name] for t in (ours, theirs))
        for method, statistic in (("mean", np.mean), ("sd", np.std)):
            error = np.hypot(*(az.mcse(draws, method=method).values for draws in (a, b)))
            gap = statistic(a.values, axis=(0, 1)) - statistic(b.values, axis=(0, 1))
            assert (np.abs(gap) < 4.5 * error).all(), (name, method, gap / error)


def sample_plainly(name, **options):
    model = real_models.model(name)
    tree = pm.sample(model=model.to_pymc(), chains=4, random_seed=1, quiet=True, **options)
    assert converged(tree)
    ours = model.fit(seed=1).to_idata(per_row=False)
    assert_agree(ours, tree, [name for name in ours.posterior.data_vars if name not in ("p", "cor")])


def test_plain_sampling_converges():
    sample_plainly("attenu-imperial")


@pytest.mark.slow
@pytest.mark.parametrize("name", real_models.PLAIN)
def test_plain_sampling_converges_on_real_data(name):
    """The District of Columbia lies so far out that at PyMC's default step size a few draws in 4,000 diverge."""
    sample_plainly(name, **({"target_accept": 0.95} if name.startswith("statecrime") else {}))


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["pymc", "numpyro"])
@pytest.mark.parametrize("name", ["statecrime", "attenu-imperial", "veteran", "schools"])
def test_other_samplers(name, sampler):
    sample_plainly(name, nuts_sampler=sampler)


def test_numpyro_runs_on_the_cpu():
    sample_plainly("statecrime", nuts_sampler="numpyro", progressbar=False)


def test_forward_draws_follow_the_priors_and_the_wrappers():
    for name in ("wrapped", "terms and floor"):
        model = cases.model(name)
        theirs = pm.sample_prior_predictive(
            2000, model=model.to_pymc(), random_seed=1, compile_kwargs={"mode": UNCOMPILED}
        )
        ours = model.sample_prior(2000, seed=1)
        (response,) = ours.prior_predictive.data_vars
        for group, variable in (("prior", "coef"), ("prior_predictive", response)):
            first, second = (tree[group][variable].values[0, :, 0] for tree in (ours, theirs))
            assert stats.ks_2samp(first, second).pvalue > 0.001


def test_truncated_priors_are_never_drawn_outside_their_set():
    with pytest.raises(NotImplementedError, match="sample_prior"):
        pm.sample_prior_predictive(5, model=cases.model("truncated").to_pymc(), compile_kwargs={"mode": UNCOMPILED})


def long_run(model):
    return pm.sample(10_000, tune=3000, chains=4, model=model, target_accept=0.97, random_seed=1, quiet=True)


@pytest.mark.slow
def test_qlep_agrees_with_a_model_written_by_hand():
    data = ur.datasets.load("statecrime")
    y, X, tau = data["poverty"].to_numpy() / 100, data[["hs_grad", "single", "urban"]].to_numpy(), 0.25
    with pm.Model() as by_hand:
        centre = pm.Normal("centre", pm.math.logit(np.median(y)), 2.5)
        slopes = pm.Normal("slopes", 0, 2.5, shape=3, initval=np.zeros(3)) / X.std(axis=0)
        theta = pm.LogNormal("theta", 0.7, 3, initval=0.5)
        mu = pm.math.sigmoid(centre + (X - X.mean(axis=0)) @ slopes)
        t = np.log(1 - np.log(tau)) * (np.log(y) / pt.log(mu)) ** theta
        pm.Potential("y", pt.log(theta * t / (-y * np.log(y))) + t + 1 - pt.exp(t))
        pm.Deterministic("coef", pt.concatenate([(centre - X.mean(axis=0) @ slopes)[None], slopes]))
    ours = ur.Model("poverty ~ hs_grad + single + urban", data, "qlep", tau=tau, bounds=(0, 100)).fit(10_000, seed=1)
    assert_agree(ours.to_idata(per_row=False), long_run(by_hand), ["coef", "theta"])


@pytest.mark.slow
def test_wig_agrees_with_a_model_written_by_hand():
    data = ur.datasets.load("attenu").query("event == 19")
    y, x = data["accel"].to_numpy(), data["dist"].to_numpy()
    typical = np.quantile(y, 0.5, method="lower")
    with pm.Model() as by_hand:
        spread = max(
            1 / typical, np.std(np.exp(-np.polyval(np.polyfit(x, np.log(y), 1), x).clip(*np.log([y.min(), y.max()]))))
        )
        slope = pm.StudentT("slope", 4, sigma=5 * spread) / x.std()
        intercept = pm.Exponential("least", typical / 2.5) - pt.min(slope * x)
        lam = pm.LogNormal("lam", FAMILIES["wig"].shapes[0].centre + np.log(typical), 3)
        gamma, mu = pm.LogNormal("gamma", np.log(typical), 1.75), 1 / (intercept + slope * x)
        p = mu / (mu + gamma)
        pm.Potential("y", pm.logp(pm.Wald.dist(mu, lam), y) + pt.log(1 - p + p * y / mu))
        pm.Deterministic("coef", pt.stack([intercept, slope]))
    ours = ur.Model("accel ~ dist", data, "wig", link="inverse").fit(10_000, seed=1)
    assert_agree(ours.to_idata(per_row=False), long_run(by_hand), ["coef", "lam", "gamma"])
