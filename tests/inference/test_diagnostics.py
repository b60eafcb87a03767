import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from unitreg.inference.samplers.diagnostics import problems_of, slowest
from unitreg.inference.samplers.mixing import diagnose, ess_of_mean


def sticky_chains(quantities=3):
    rng = np.random.default_rng(0)
    draws = rng.standard_t(3, size=(4, 500, quantities))
    draws[:, 1::3] = draws[:, 0::3]  # ties, as when a step is refused
    return draws


@pytest.mark.parametrize("correlation", [-0.6, 0, 0.5, 0.99])
@pytest.mark.parametrize("shape", [(4, 500), (1, 100), (2, 10), (3, 34)])
def test_equal_to_arviz(correlation, shape):
    draws = lfilter([1], [1, -correlation], sticky_chains(5), axis=1)[: shape[0], : shape[1]]
    draws[0, :, 1] *= 3
    found, theirs = diagnose(draws), np.moveaxis(draws, -1, 0)
    np.testing.assert_allclose(found["ess_bulk"], array_stats.ess(theirs, method="bulk"), rtol=1e-9)
    np.testing.assert_allclose(found["ess_tail"], array_stats.ess(theirs, method="tail", prob=0.89), rtol=1e-9)
    np.testing.assert_allclose(found["r_hat"], array_stats.rhat(theirs), rtol=1e-9)
    np.testing.assert_allclose(ess_of_mean(draws), array_stats.ess(theirs, method="mean"), rtol=1e-9)


def test_problems_name_the_parameters_at_fault():
    draws = sticky_chains()
    assert problems_of(list("abc"), diagnose(draws), 0) == ()
    draws[0, :, 1] += 2
    diverged, unmixed, scarce = problems_of(list("abc"), diagnose(draws), 7)
    assert diverged.startswith("7 of the draws diverged")
    assert "disagree on b:" in unmixed and "effective draws of b:" in scarce


def test_a_drifting_effect_is_among_the_slowest():
    draws = sticky_chains(500)
    draws[:, :, 123] += np.linspace(0, 2, 500)
    assert slowest(draws)[0] == 123
