import warnings

import numpy as np
import pandas as pd
import pytest

import unitreg as ur


@pytest.fixture(autouse=True)
def no_foreign_warnings():
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", ur.UnitregWarning)
        yield


@pytest.fixture(scope="session")
def data():
    rng, n = np.random.default_rng(1), 151
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(size=n),
            "f": rng.choice(["a", "b", "c"], n, p=[0.2, 0.6, 0.2]),
            "g": rng.integers(8, size=n),
            "w": rng.integers(1, 4, n),
            "day": pd.Timestamp("2020-01-01", tz="CET") + pd.to_timedelta(rng.integers(900, size=n), "D"),
        }
    )
    frame["y"] = np.exp(0.5 * frame.x + frame.z + 0.4 * rng.normal(size=n))
    frame["percent"] = np.where(rng.random(n) < 0.2, 100, 100 * frame.y / (1 + frame.y))
    return frame.assign(capped=frame.y.clip(upper=3), over=frame.y > 3)


@pytest.fixture(scope="session")
def lognormal(data):
    """A fit whose every curve is known in closed form."""
    return ur.Model("y ~ x + z + f", data, "lognormal").fit_mle()


@pytest.fixture(scope="session")
def flood():
    return ur.fit_distribution(ur.datasets.load("flood").flood_level, "beta")
