"""Models drawn at random over formulas, families, wrappers and degenerate tables."""

import numpy as np
import pandas as pd
from scipy.special import expit

from unitreg.families import FAMILIES

TERMS = [
    *("x", "x", "z", "f", "f", "x:z", "f:x", "f*x", "log(u)", "I(x^2)", "I(x > 0)", "poly(x, 3)", "offset(z)"),
    *("cr(x, df=3)", "bs(z, df=5)", "s(x)", "s(u, k=4)", "(1|g)", "(1|g)", "(1 + x|g)", "(x||g)", "(1|g/f)", "(1|f)"),
]


def one_row_level(data, rng):
    data.loc[0, "f"] = rng.choice(["alone", "zzz"])  # the reference, or the last level


def two_row_level(data, rng):
    data.loc[:1, "f"] = "pair"


def tied_level(data, rng):
    data.loc[data.f == data.f[0], "t"] = data.t[0]


def separation(data, rng):
    data["t"] = np.sign(data.x) * rng.choice([5, 15, 30]) + 0.1 * rng.normal(size=len(data))


def near_constant(data, rng):
    data["t"] = 0.3 + data.t * 10.0 ** -rng.integers(3, 16)


def near_perfect(data, rng):
    data["t"] = 0.5 * data.x + rng.normal(size=len(data)) * 10.0 ** -rng.integers(3, 17)


def few_values(data, rng):
    data["t"] = np.sign(data.t - data.t.median() + 1e-9)


def outlier(data, rng):
    data.loc[0, "t"] = rng.choice([-600, -30, 30])


def wild_covariate(data, rng):
    data.loc[0, "x"] = rng.choice([1e3, 1e9])


def covariate_units(data, rng):
    data["x"] = data.x * 10.0 ** rng.choice([-12, 12]) + rng.choice([0, 2000])


def collinear(data, rng):
    data["z"] = data.x + rng.choice([0, 1e-7, 1e-3]) * data.z


def constant_covariate(data, rng):
    data["z"] = rng.choice([0.0, 3.0])


def one_row_groups(data, rng):
    data["g"] = np.maximum(np.arange(len(data)), 2)


def wide_range(data, rng):
    data["t"] *= 10


DEFECTS = [
    *(one_row_level, two_row_level, tied_level, separation, near_constant, near_perfect, few_values, outlier),
    *(wild_covariate, covariate_units, collinear, constant_covariate, one_row_groups, wide_range),
]


def random_model(seed):
    """The arguments of `ur.Model`, and a description."""
    rng = np.random.default_rng(seed)
    family = FAMILIES[rng.choice([*FAMILIES, *["qlep", "wig", "beta", "gamma", "lognormal"] * 3])]
    rows = int(rng.choice([3, 5, 8, 15, 30, 60, 200]))
    x, z, noise = rng.normal(size=(3, rows))
    data = pd.DataFrame({"x": x, "z": z, "u": rng.lognormal(size=rows), "t": 0.5 * x + 0.5 * noise})
    data = data.assign(f=rng.choice(list("bcd"), rows), g=rng.integers(0, rng.choice([2, 5, 20]), rows))
    defects = rng.choice(DEFECTS, rng.choice([0, 1, 1, 2]), replace=False)
    for defect in defects:
        defect(data, rng)
    data["y"] = (
        expit(data.t).clip(upper=1 - 1e-16) if family.upper == 1 else np.exp(data.t) * 10.0 ** rng.integers(-3, 6)
    )

    def side(most):
        return " + ".join(dict.fromkeys(rng.choice(TERMS, rng.integers(1, most + 1))))

    formulas, options = [f"y ~ {'0 + ' * (rng.random() < 0.1)}{side(3)}"], {}
    if rng.random() < 0.1:
        extra = pd.DataFrame(rng.normal(size=(rows, min(int(rows * rng.choice([0.9, 1, 2.5])), 60)))).add_prefix("v")
        data, formulas[0] = data.join(extra), " + ".join([formulas[0], *extra])
    formulas += [f"{shape.name} ~ {side(2)}" for shape in family.shapes if rng.random() < 0.3]
    if rng.random() < 0.4:
        options["link"] = str(rng.choice(family.links))
    if family.has_tau and rng.random() < 0.4:
        options["tau"] = float(rng.choice([0.001, 0.1, 0.9, 0.999]))
    if rng.random() < 0.2:
        options["weights"], data["w"] = "w", rng.choice([[1, 2, 3], [0.01, 1, 5], [0, 1, 1000]][rng.integers(3)], rows)
    marked = [rng.random(rows) < 0.3, data.f == "b", data.x > 0, rng.random(rows) < 0.9][rng.integers(4)]
    if (wrapper := rng.random()) < 0.15:
        options["censored"], data["c"] = "c", np.where(marked, rng.choice(["left", "right"]), "none")
    elif wrapper < 0.35:
        options["inflated"] = "ordered" if wrapper < 0.2 else True
        data.loc[marked, "y"] = rng.integers(0, 1 + (family.upper == 1), marked.sum())
        formulas += [f"zero ~ {side(2)}"] * (rng.random() < 0.5 and wrapper >= 0.2)
    about = f"{rows} rows, {[d.__name__ for d in defects]}, {family.name}, {options}, {[f[:70] for f in formulas]}"
    return (formulas, data, family.name), options, about
