"""PyMC's and Bambi's results in `compare`, against `az.compare`."""

import warnings

import arviz as az
import numpy as np
import pymc as pm
import pytest

import unitreg as ur
from tests.results.validation_data import amounts, bayes, ml

pytestmark = pytest.mark.filterwarnings("error")

DATA = amounts(120)
NUMBERS = ["elpd", "se", "p", "elpd_diff", "dse", "p_worse"]
SAMPLING = {"draws": 400, "tune": 200, "chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}


@pytest.fixture(scope="module")
def fit():
    return bayes("y ~ x", DATA, "lognormal")


@pytest.fixture(scope="module")
def tree():
    with warnings.catch_warnings(action="ignore"), pm.Model():
        pm.Exponential("amount", pm.HalfNormal("rate"), observed=DATA.y)
        return pm.compute_log_likelihood(pm.sample(**SAMPLING), progressbar=False)


def edited(tree, change):
    """The tree with `change` made to the Datasets of its log-likelihood and responses."""
    copy = tree.copy()
    for group in ("log_likelihood", "observed_data"):
        copy[group] = change(tree[group].to_dataset())
    return copy


def assert_as_arviz(models):
    ours = ur.compare(models)
    theirs = az.compare({name: getattr(model, "idata", model) for name, model in models.items()}, round_to="none")
    assert list(ours.index) == list(theirs.index)
    np.testing.assert_allclose(ours[NUMBERS], theirs[NUMBERS], rtol=1e-7)
    np.testing.assert_allclose(ours["weight"], theirs["weight"], atol=0.01)
    return ours


def test_a_pymc_model_is_ranked_beside_a_fit(fit, tree):
    assert list(assert_as_arviz({"pymc": tree, "ours": fit})["verdict"]) == ["best", "worse"]
    assert list(ur.compare([tree, fit.loo()]).elpd) == list(ur.compare([tree, fit], refit=True).elpd)
    assert ur.compare([fit.idata, fit]).elpd_diff.abs().max() < 1e-8


def test_a_bambi_model_is_ranked_beside_a_fit(fit):
    bambi = pytest.importorskip("bambi")
    with warnings.catch_warnings(action="ignore"):
        model = bambi.Model("y ~ x", DATA, family="gamma", link="log")
        tree = model.fit(**SAMPLING)
        with pytest.raises(ur.ModelError, match=r"'bambi' needs.*compute_log_likelihood"):
            ur.compare({"bambi": tree, "ours": fit})
        model.compute_log_likelihood(tree)
    assert abs(assert_as_arviz({"bambi": tree, "ours": fit}).elpd_diff.iloc[1]) < 4


def test_other_responses_are_refused(fit, tree):
    for change, message in [
        (lambda group: group.isel(amount_dim_0=slice(1, None)), "120 and 119 rows"),
        (lambda group: group.isel(amount_dim_0=slice(None, None, -1)), "another order"),
        (lambda group: group if "draw" in group.dims else np.log(group), "transformation"),
        (lambda group: group if "draw" in group.dims else group + DATA.z.to_numpy(), "responses differ"),
        (lambda group: group if "draw" in group.dims else group.rename(amount="y"), "no observed_data"),
        (lambda group: group.where(group.draw != 3) if "draw" in group.dims else group, "missing or infinite"),
    ]:
        with pytest.raises(ur.DataError, match=message):
            ur.compare([fit, edited(tree, change)])
    censored = bayes("y ~ x", DATA.assign(c=DATA.z > 1), "lognormal", censored={"right": "c"})
    with pytest.raises(ur.DataError, match="treats those rows alike"):
        ur.compare([tree, censored])


def test_what_a_tree_cannot_give_is_refused(fit, tree):
    for options in ({"criterion": "kfold"}, {"criterion": "mse"}, {"criterion": "aic"}, {"subsample": 50}):
        with pytest.raises(ur.ModelError, match="only by 'loo'"):
            ur.compare([fit, tree], **options)
    with pytest.raises(ur.ModelError, match="Bayesian and maximum"):
        ur.compare([ml("y ~ x", DATA, "lognormal"), tree])
    with pytest.raises(ur.ModelError, match="Keep only the response's"):
        ur.compare([fit, edited(tree, lambda group: group.assign(second=group.amount))])


def test_a_trees_high_pareto_k_names_the_model_and_row(fit, tree):
    heavy = edited(tree, lambda g: g * (1 + 200 * (g.amount_dim_0 == 7)) if "draw" in g.dims else g)
    with pytest.warns(ur.FitWarning, match="In 'pymc': .* row 7 "):
        ur.compare({"ours": fit, "pymc": heavy})
