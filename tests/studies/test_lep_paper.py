"""Table 1 of "The Log Exponential-Power Distribution" (Mathematics 9, 2021), at its full size."""

import re

import numpy as np
import pandas as pd
import pytest

from tests import shared
from unitreg.studies import Study, Truth

pytestmark = pytest.mark.slow

LIMIT = 3.6  # standard errors: one of 150 figures passes it by chance in 5% of runs
SIZES, TAUS = [25, 50, 100, 250, 500], [0.25, 0.5, 0.75]
MEASURES, LABELS = ["bias", "mse", "length", "coverage"], ["Intercept", "x", "theta"]


def printed():
    text = shared.path("../papers/lep.txt").read_text()
    lines = [line for line in text[text.index("Table 1. The") :].splitlines() if re.match(r"\d+\t", line)][:15]
    cells = [re.sub(r"[$ ]", "", line).replace("−", "-").split("\t")[1:] for line in lines]
    index = pd.MultiIndex.from_product([TAUS, SIZES, MEASURES, LABELS], names=["tau", "n", "measure", "parameter"])
    return pd.Series(np.array(cells, dtype=float).ravel(), index)


def simulated(tau, covariates, replicates, seed):
    truth = Truth("y ~ x", "qlep", {"Intercept": 0.5, "x": 1, "theta": 5}, covariates, tau=tau)
    table = Study(truth, SIZES, replicates, interval="symmetric", seed=seed).run().set_index(["n", "parameter"])
    assert not table[["failed", "boundary"]].to_numpy().any()
    return table


def distance(ours, theirs, error):
    """In standard errors, beyond the rounding of the printed figure."""
    return ((ours - theirs).abs() - 5e-5).clip(lower=0) / error


def test_table_1_with_covariates_drawn_afresh():
    """Of the 180 figures, all but the coefficients' 30 interval lengths agree within Monte Carlo error."""
    paper = printed()
    for seed, tau in enumerate(TAUS):
        table = simulated(tau, lambda rng, n: {"x": rng.normal(size=n)}, 1000, seed)
        for measure in MEASURES:
            found = distance(table[measure], paper[tau, :, measure, :], table[f"{measure}_mcse"] * np.sqrt(2))
            if measure == "length":
                assert found[:, "x"].max() > 10  # explained by the next test
                found = found[:, "theta"]
            assert found.max() < LIMIT, (tau, measure)


def test_table_1s_interval_lengths_are_those_of_one_fixed_draw_of_the_covariate():
    """The printed lengths scatter as much as lengths do from one fixed design to another."""
    paper, rng, found = printed(), np.random.default_rng(0), []
    for tau in TAUS:
        runs = [simulated(tau, {"x": rng.normal(size=500)}, 200, seed)["length"] for seed in range(40)]
        lengths = pd.concat(runs, axis=1).drop("theta", level="parameter")
        theirs = paper[tau, :, "length", :][lengths.index]
        found.append(distance(lengths.mean(axis=1), theirs, lengths.std(axis=1)))
    found = pd.concat(found)
    assert found.max() < LIMIT
    assert 0.5 < np.sqrt((found[:, "x"] ** 2).mean()) < 1.5
