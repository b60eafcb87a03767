"""A fit's draws inside `to_pymc()`'s model, that model on other data or extended, and its draws back again."""

import pickle
import subprocess
import sys

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import unitreg as ur
from tests.inference import cases
from tests.inference.test_convergence import converged
from tests.regression.test_pymc_model import UNCOMPILED, assert_agree
from unitreg.pymc_model import model as pymc_model
from unitreg.pymc_model.draws import flat_values

pytestmark = pytest.mark.filterwarnings("ignore::unitreg.UnitregWarning")
QUIETLY = {"progressbar": False, "compile_kwargs": {"mode": UNCOMPILED}}


def fitted(model):
    fit = model.fit(50, chains=2, seed=1, progress=False)
    return fit, fit.idata


@pytest.mark.parametrize("name", cases.CASES)
def test_pymc_predicts_and_scores_with_a_loaded_fits_posterior(name, tmp_path):
    built = cases.model(name)
    fitted(built)[0].save(tmp_path / "fit.nc")
    fit, design = ur.load(tmp_path / "fit.nc"), built.regression.design
    response, exact = design.recipe.response, built.regression.conditional(fit.draws.values)
    np.testing.assert_allclose(flat_values(built.regression, fit.idata), fit.draws.values, rtol=1e-9, atol=1e-12)
    with built.to_pymc():
        drawn = pm.sample_posterior_predictive(fit.idata, var_names=[response, "eta"], random_seed=1, **QUIETLY)
        scores = pm.compute_log_likelihood(fit.idata, extend_inferencedata=False, **QUIETLY)
    eta = built.regression.layout.predictors(design.blocks, fit.draws.values)["mu"]
    np.testing.assert_allclose(drawn.posterior_predictive["eta"], eta, rtol=1e-9, atol=1e-12)
    weights = 1 if design.weights is None else design.weights
    np.testing.assert_allclose(scores[response], weights * exact.pointwise(design.y, design.censoring), rtol=1e-7)
    ours, theirs = fit.simulate(draws=100, seed=1), drawn.posterior_predictive[response]
    assert stats.ks_2samp(np.ravel(ours), np.ravel(theirs)).pvalue > 1e-3


@pytest.mark.filterwarnings("ignore:The following trace variables were implicitly frozen")
def test_effects_reach_pymc_but_not_the_summary_and_are_never_drawn_from_the_prior():
    built = ur.Model("share ~ z + (1|g)", cases.table(), "beta")
    model, tree = built.to_pymc(), pickle.loads(pickle.dumps(fitted(built)[1])).isel(draw=slice(5))
    assert list(az.summary(tree).index) == ["coef[Intercept]", "coef[z]", "theta", "sd[sd(Intercept|g)]"]
    drawn = pm.sample_posterior_predictive(tree, model, var_names=["effect"], **QUIETLY)
    np.testing.assert_array_equal(drawn.posterior_predictive["effect"], tree.posterior_effects["effect"])
    for partial in (tree.posterior, xr.DataTree.from_dict(tree.to_dict())):
        with pytest.raises(ur.ModelError, match="would draw effect from the prior"):
            pm.sample_posterior_predictive(partial, model, **QUIETLY)


@pytest.mark.parametrize("name", ["wrapped", "terms", "terms and floor"])
def test_predictions_on_new_rows(name):
    built, new = cases.model(name), cases.table(9, seed=1).assign(x=np.linspace(40, 60, 9)).set_axis(list("abcdefghi"))
    (fit, tree), model = fitted(built), built.to_pymc()
    model.set_table(new.drop(columns=["share", "lumpy", "amount", "w", "c", "inner_c"]))
    response = built.regression.design.recipe.response
    drawn = pm.sample_posterior_predictive(tree, model, var_names=["eta", response], predictions=True, **QUIETLY)
    eta = built.regression.layout.predictors(built.regression.design.recipe.apply(new).blocks, fit.draws.values)["mu"]
    np.testing.assert_allclose(drawn.predictions["eta"], eta, rtol=1e-9, atol=1e-12)
    assert list(drawn.predictions[response].row) == list(new.index)
    if built.regression.layout.terms:
        with pytest.raises(ur.DataError, match="level of 'g'"):
            model.set_table(new.assign(g="unseen"))


def test_many_rows_are_named_but_not_stored():
    model, rows = ur.Model("share ~ z", cases.table(), "beta").to_pymc(), pymc_model.STORED_ROWS + 1
    assert [variable.name for variable in model.deterministics] == ["eta", "mu"]
    pm.set_data({"X": np.ones((rows, 2)), "response": np.full(rows, 0.5)}, model=model)
    assert not model.deterministics
    np.testing.assert_allclose(model["mu"].eval({model["coef"]: [1, -1]}, mode=UNCOMPILED), np.full(rows, 0.5))


@pytest.mark.parametrize("response", ["weight", "mu", "X", "response"])
def test_a_response_keeps_a_name_that_the_data_would_have(response):
    data = cases.table().rename(columns={"share": response})
    model = ur.Model(f"{response} ~ z", data, "beta", weights="w").to_pymc()
    assert [rv.name for rv in model.observed_RVs] == [response] and f"{response}_" in model.named_vars


def test_draws_of_another_model_are_refused():
    built = ur.Model("share ~ z", cases.table(), "beta")
    tree = fitted(built)[1]
    for formula, message in {"share ~ u": "are for Intercept, z", "share ~ z + (1|g)": "no variable 'sd'"}.items():
        with pytest.raises(ur.DataError, match=message):
            ur.Model(formula, cases.table(), "beta").from_pymc(tree)
    tree["posterior"]["theta"][1, 3] = np.nan
    with pytest.raises(ur.DataError, match="missing or impossible"):
        built.from_pymc(tree)


def test_from_pymc_gives_a_whole_fit_and_refuses_a_changed_model(tmp_path):
    built = ur.Model("share ~ z", cases.table(), "unit_logistic")
    with built.to_pymc() as model:
        pm.Deterministic("odds_ratio", pm.math.exp(model["coef"][1]))
    tree = sample(model)
    fit = built.from_pymc(tree)
    assert fit.converged and "from PyMC" in str(fit)
    np.testing.assert_allclose(fit.predict(q=0.5)["estimate"], tree.posterior["mu"].median(["chain", "draw"]), 1e-4)
    assert fit.kfold(3, seed=1).elpd == pytest.approx(built.fit(seed=1).kfold(3, seed=1).elpd, abs=0.5)
    fit.save(tmp_path / "fit.nc")
    assert str(ur.load(tmp_path / "fit.nc")) == str(fit)

    with pytest.raises(ur.DataError, match="other data"):
        ur.Model("share ~ z", cases.table(seed=1), "unit_logistic").from_pymc(tree)
    tree["posterior"]["eta"] = tree["posterior"]["eta"] + 0.1
    with pytest.raises(ur.DataError, match="a term was added"):
        built.from_pymc(tree)
    del tree["posterior"]["eta"]
    with pytest.raises(ur.DataError, match=r"lacks \(odds_ratio\)"):
        built.from_pymc(tree)


def test_pymc_takes_over_when_nutpies_interface_has_changed(monkeypatch):
    built = ur.Model("share ~ z", cases.table(), "unit_logistic")
    native = built.fit(seed=1)
    monkeypatch.delattr("nutpie._lib.PyMcModel")
    with pytest.warns(ur.BackendWarning, match="nutpie"):
        fit = built.fit(seed=1)
    assert fit.converged and "PyMC's NUTS" in str(fit)
    assert_agree(native.idata, fit.idata, ["coef", "theta"])


NO_EXECUTABLE_MEMORY = """
import ctypes, sys
if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0):  # PR_SET_MDWE
    sys.exit(77)
import unitreg as ur
model = ur.Model("food_share ~ log(income)", ur.datasets.load("engel"), "unit_logistic")
fits = model.fit(seed=1), model.fit(seed=1, method="laplace"), model.fit_mle()
print(*(fit.summary()["estimate"].iloc[1] for fit in fits), fits[0].converged, fits[0].loo().p > 0)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="uses prctl")
def test_a_process_that_may_not_execute_memory():
    run = subprocess.run([sys.executable, "-c", NO_EXECUTABLE_MEMORY], capture_output=True, text=True)
    if run.returncode == 77:
        pytest.skip("this kernel cannot forbid executable memory")
    assert run.returncode == 0 and "BackendWarning: Sampling through PyMC" in run.stderr, run.stderr
    *slopes, converged, scored = run.stdout.split()
    assert np.ptp([float(slope) for slope in slopes]) < 0.01 and converged == scored == "True"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["wrapped", "ridge and floor", "terms and floor"])
def test_the_backends_agree(name):
    native, other = (cases.model(name).fit(seed=1, backend=backend) for backend in ("native", "pymc"))
    assert other.converged
    assert_agree(native.idata, other.idata, [name for name in native.idata.posterior if name not in ("p", "cor")])


def sample(model):
    tree = pm.sample(model=model, chains=4, random_seed=1, quiet=True)
    assert converged(tree)
    return tree


PRIORS = {"Intercept": "Normal(0, 3)", "z": "Normal(0, 3)", "theta": "LogNormal(0.7, 2.5)"}


def qlep_table(rows, intercept, seed):
    rng = np.random.default_rng(seed)
    z, v = rng.normal(size=(2, rows))
    return {"z": z, "v": v, "y": ur.stats.QLEP(1 / (1 + np.exp(-intercept - 0.5 * z - 0.3 * v)), 3).sample(rng=rng)}


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "intercept"), [(3000, 0.5), (40, -1.0)])
def test_plain_sampling_after_other_data_have_moved_the_posterior(rows, intercept):
    model, new = (
        ur.Model("y ~ z", qlep_table(400, 0, 0), "qlep", priors=PRIORS).to_pymc(),
        qlep_table(rows, intercept, 1),
    )
    model.set_table(new, response=True)
    assert_agree(ur.Model("y ~ z", new, "qlep", priors=PRIORS).fit(seed=1).idata, sample(model), ["coef", "theta"])


@pytest.mark.slow
def test_plain_sampling_with_another_term():
    data = qlep_table(400, 0, 0)
    with ur.Model("y ~ z", data, "qlep", priors=PRIORS).to_pymc() as model:
        slope = pm.Normal("slope", 0, 0.5)
    tree = sample(pm.do(model, {"extra": slope * data["v"]}))
    ours = ur.Model("y ~ z + v", data, "qlep", priors=PRIORS | {"v": "Normal(0, 0.5)"}).fit(seed=1).idata
    assert_agree(ours.sel(term=["Intercept", "z"]), tree, ["coef", "theta"])


@pytest.mark.slow
def test_plain_sampling_with_a_second_likelihood():
    first, second = qlep_table(400, 0, 0), qlep_table(2000, 0.5, 1)
    with ur.Model("y ~ z", first, "qlep", priors=PRIORS).to_pymc() as model:
        mu = pm.math.sigmoid(model["coef"][0] + model["coef"][1] * second["z"])
        ur.QLEP("second", mu=mu, theta=model["theta"], observed=second["y"])
    both = {name: np.concatenate([first[name], second[name]]) for name in first}
    assert_agree(ur.Model("y ~ z", both, "qlep", priors=PRIORS).fit(seed=1).idata, sample(model), ["coef", "theta"])


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["nutpie", "numpyro", "pymc"])
def test_any_samplers_draws_come_back_as_flat_vectors(sampler):
    built = ur.Model(["share ~ s(x, k=5) + (1 + z|g)", "theta ~ z"], cases.table(), "unit_logistic")
    tree = pm.sample(
        50, tune=100, chains=2, cores=1, model=built.to_pymc(), nuts_sampler=sampler, random_seed=1, quiet=True
    )
    regression, values = built.regression, flat_values(built.regression, tree)
    np.testing.assert_allclose(
        regression.layout.predictors(regression.design.blocks, values)["mu"], tree.posterior["eta"]
    )
    np.testing.assert_allclose(regression.report(values)[..., -1], tree.posterior["cor"][..., 0])
