"""Default settings converge, as judged by ArviZ itself."""

import arviz as az
import pytest

from tests.inference import real_models
from tests.inference.simulated import CORE, awkward_model

pytestmark = pytest.mark.filterwarnings("ignore::unitreg.FitWarning")


def converged(tree):
    table = az.summary(tree.posterior.to_dataset(), kind="diagnostics", round_to="none")
    enough = table[["ess_bulk", "ess_tail"]].min().min() >= 400
    return enough and table["r_hat"].max() <= 1.01 and not tree.sample_stats["diverging"].any()


@pytest.mark.parametrize("name", real_models.MODELS)
def test_real_data(name):
    fit = real_models.model(name).fit(seed=1)
    assert fit.converged
    assert converged(fit.to_idata(per_row=False))


def test_real_data_that_are_not_redistributed():
    fits = ((name, real_models.model(name).fit(seed=1)) for name in real_models.OUTSIDE)
    assert not [name for name, fit in fits if not (fit.converged and converged(fit.to_idata(per_row=False)))]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::unitreg.ConvergenceWarning")
@pytest.mark.parametrize("family", CORE)
def test_99_in_100_awkward_data_sets(family):
    failures = [seed for seed in range(300) if not awkward_model(family, seed).fit(seed=seed).converged]
    print(f"{family}: failed on {failures}")
    assert len(failures) <= 3
