import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import unitreg as ur
from tests.results.example_fits import bayes, example, law, table
from unitreg.results import idata, prior_tree

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("name", "variables"),
    [
        ("wig", {"coef": "term", "lam": None, "gamma": None, "p": None}),
        ("submodel", {"coef": "term", "theta_coef": "theta_term"}),
        ("inflated", {"coef": "term", "theta": None, "zero_coef": "zero_term", "one_coef": "one_term"}),
        ("groups", {"coef": "term", "theta": None, "sd": "sd_term", "cor": "cor_term"}),
    ],
)
def test_arviz_sees_the_summarys_parameters(name, variables):
    fit = example("bayes", name)
    found = {name: (*values.dims, None)[2] for name, values in fit.idata.posterior.data_vars.items()}
    assert found == variables
    theirs = az.summary(fit.idata, kind="all_median", round_to="none")
    assert theirs.index[0] == "coef[Intercept]"
    assert_allclose(theirs["median"], fit.summary().estimate)


def test_group_effects_have_their_own_group():
    fit = example("bayes", "groups")
    draws = fit.idata.posterior_effects["effect"].sel(effect_term="x|g[g3]")
    assert float(draws.median()) == pytest.approx(fit.group_effects().estimate["g", "x", "g3"])


def test_per_row_groups_are_labelled_and_right():
    fit = example("bayes", "lognormal")
    found, exact, y = fit.idata.log_likelihood["amount"], law(fit, table()), table().amount.to_numpy()
    expected = np.select(
        [table().side == "left", table().side == "right"], [exact.logcdf(y), exact.logccdf(y)], exact.logpdf(y)
    )
    assert list(found.row) == list(table().index)
    assert_allclose(found.to_numpy().reshape(-1, 120), expected)
    assert fit.idata.posterior_predictive["amount"].shape == found.shape
    assert az.loo(fit.idata).elpd == pytest.approx(fit.loo(progress=False).elpd)


@pytest.mark.parametrize(("scale", "count"), [(1, table().w.sum()), (0.7, 120)])
def test_the_log_likelihood_adds_up_under_weights(scale, count):
    fit = bayes("y ~ x", table().assign(w=scale * table().w), "beta", weights="w")
    found = fit.idata.log_likelihood["y"]
    assert found.sizes["row"] == count == fit.idata.observed_data.sizes["row"]
    assert_allclose(
        found.sum("row").to_numpy().ravel(), law(fit, table()).logpdf(table().y.to_numpy()) @ (scale * table().w)
    )


def test_per_row_groups_of_a_large_fit_come_on_request(monkeypatch):
    monkeypatch.setattr(idata, "AUTOMATIC_ROWS", 100)
    fit = bayes("I(percent / 200 + 0.1) ~ x", table(), "beta")
    assert "log_likelihood" not in fit.idata and "observed_data" in fit.idata
    assert fit.to_idata(thin=5).log_likelihood.sizes == {"chain": 4, "draw": 100, "row": 120}
    tree = prior_tree(fit.regression, fit.samples[:7], 0)
    assert tree.prior_predictive.sizes == {"chain": 1, "draw": 7, "row": 100} and tree.observed_data.sizes["row"] == 100
    with pytest.raises(ur.ModelError, match="thin"):
        fit.to_idata(thin=0)


def test_prior_sensitivity_finds_a_prior_that_fights_the_data():
    fit = bayes("y ~ x", table(), "beta", priors={"x": ur.Prior("Normal", mu=-0.5, sigma=0.05)})
    assert az.psense_summary(fit.idata).loc["coef[x]", "prior"] > 0.2
    assert az.psense_summary(example("bayes", "beta").idata).loc["coef[x]", "prior"] < 0.05


@pytest.mark.parametrize(
    ("method", "plot"),
    [("bayes", plot) for plot in ("plot_trace", "plot_forest", "plot_ppc_dist", "plot_loo_pit")]
    + [("ml", "plot_ppc_dist")],
)
def test_arviz_plots_work_as_they_are(method, plot):
    figure = getattr(az, plot)(example(method, "wig").idata, backend="matplotlib").viz["figure"].item()
    assert any(axes.lines or axes.collections for axes in figure.axes)
    plt.close(figure)
