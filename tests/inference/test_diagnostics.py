import numpy as np
from arviz_stats.base import array_stats

from unitreg.inference.samplers.diagnostics import diagnose, problems_of, slowest


def sticky_chains(quantities=3):
    rng = np.random.default_rng(0)
    draws = rng.standard_t(3, size=(4, 500, quantities))
    draws[:, 1::3] = draws[:, 0::3]  # ties, as when a step is refused
    return draws


def test_equal_to_arviz():
    draws = sticky_chains()
    draws[0, :, 1] *= 3
    found, theirs = diagnose(draws), np.moveaxis(draws, -1, 0)
    np.testing.assert_allclose(found["ess_bulk"], array_stats.ess(theirs, method="bulk"), rtol=1e-10)
    np.testing.assert_allclose(found["r_hat"], array_stats.rhat(theirs), rtol=1e-10)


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
