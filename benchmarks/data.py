"""The tables that the benchmarks fit."""

import math

import numpy as np
import pandas as pd

from benchmarks.processes import ROOT
from unitreg.families import FAMILIES
from unitreg.studies import Truth

WATER = "phpws ~ mhdi + incpc + region + log(pop)"

LINKS = {"wig": "inverse", "inverse_gaussian": "inverse"}  # the WIG paper's model, which the peers fit too

_CORRELATION = 0.6  # of neighbouring columns; it decays as a power
_MEAN = 2.0  # of every column, so that the raw intercept is not the centred one
_SHAPES = {"qlep": {"theta": 2.0}, "wig": {"lam": 4.0, "gamma": 1.0}}


def formula(columns: int) -> str:
    return "y ~ " + " + ".join(f"x{j + 1}" for j in range(columns))


def size(rows: int, columns: int) -> str:
    return f"{rows:,} × {columns}"


def simulated(family: str, rows: int, columns: int, seed: int = 0, shift: np.ndarray | None = None) -> pd.DataFrame:
    """Correlated x1, x2, ..., and y from `family` under its default link or that of `LINKS`, with an offset `shift`."""
    rng, positions, law = np.random.default_rng(seed), np.arange(columns), FAMILIES[family]
    root = np.linalg.cholesky(_CORRELATION ** np.abs(positions[:, None] - positions))
    frame = pd.DataFrame(_MEAN + rng.normal(size=(rows, columns)) @ root.T, columns=positions + 1)
    frame = frame.add_prefix("x")
    # The inverse link needs a predictor that stays positive on a million rows.
    centre, spread = (1.0, 0.2) if family in LINKS else (0.0, 0.8)
    slopes = spread / math.sqrt(columns) * (-1.0) ** positions
    parameters = (
        {"Intercept": centre - _MEAN * slopes.sum()}
        | dict(zip(frame.columns, slopes, strict=True))
        | _SHAPES.get(family, {shape.name: math.exp(shape.centre) for shape in law.shapes})
    )
    covariates = frame.assign(shift=0.0 if shift is None else shift)
    truth = Truth(f"{formula(columns)} + offset(shift)", family, parameters, covariates, link=LINKS.get(family))
    return frame.assign(y=truth.simulate(rng, rows, 1)[2][0])


def with_factor(rows: int, levels: int, seed: int = 0) -> pd.DataFrame:
    """QLEP on three covariates, and a factor `g` whose levels have equally many rows."""
    rng = np.random.default_rng([seed, 1])
    codes = rng.permutation(rows) % levels
    table = simulated("qlep", rows, 3, seed, rng.normal(0, 0.5, levels)[codes])
    return table.assign(g=[f"g{code:04}" for code in codes])


def real(name: str, quick: bool = False) -> pd.DataFrame:
    """A table that the project may not redistribute, from a folder beside the checkout."""
    path = ROOT.parent / "shared" / "data" / f"{name}.csv"
    if not path.exists():
        raise FileNotFoundError(f"../shared/data/{path.name}")
    table = pd.read_csv(path)
    return table.sample(min(len(table), 1000), random_state=0) if quick else table
