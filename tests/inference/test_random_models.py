"""Every model that is accepted fits, or raises `ModelError`. Where a fit cannot be trusted, it says so."""

import warnings

import numpy as np
import pytest

import unitreg as ur
from tests.inference.random_models import random_model
from unitreg.inference.samplers import nuts
from unitreg.inference.samplers.retries import Tuning


def check(seed, **sampling):
    arguments, options, about = random_model(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model = ur.Model(*arguments, **options)
        except (ur.DataError, ur.ModelError):
            return
        for method in (model.fit_mle, lambda: model.fit(seed=seed, **sampling)):
            before = len(caught)
            try:
                fit = method()
            except ur.ModelError:
                continue
            assert fit.converged or any(w.category is ur.ConvergenceWarning for w in caught[before:]), about
            assert not (fit.converged and np.isnan(fit.summary()["estimate"]).any()), about
            assert str(fit) and len(fit.predict()) == len(fit.regression.design), about
    assert not [str(w.message) for w in caught if not issubclass(w.category, ur.UnitregWarning)], about


@pytest.fixture
def short_runs(monkeypatch):
    """Degenerate models use every retry, and long ones find no more faults than short ones."""
    monkeypatch.setattr(nuts, "_CAREFUL", (Tuning(100, 0.9, 1), Tuning(100, 0.96, 2)))


@pytest.mark.parametrize("seed", range(16))
def test_a_few_random_models(seed, short_runs):
    check(seed, draws=100, chains=2)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16, 1000))
def test_many_random_models(seed, short_runs):
    check(seed, draws=100, chains=2)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1000, 1030))
def test_random_models_with_the_default_sampler(seed):
    check(seed)
