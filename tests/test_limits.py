"""Input past each stated limit is refused by a process that has too little memory and time to accept it."""

import json
import os
import signal
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import unitreg as ur

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

SPARE_BYTES, CPU_SECONDS = 500_000_000, 20


def table(rows=50, **columns):
    rng = np.random.default_rng(0)
    return {"y": rng.lognormal(size=rows), "x": rng.normal(size=rows), "g": np.arange(rows) // 2} | columns


def model(terms="x", rows=50, columns=None, **options):
    return ur.Model(f"y ~ {terms}", table(rows, **columns or {}), "lognormal", **options)


def wide(terms, count):
    names = [f"c{i}" for i in range(count)]
    return model(terms(names), columns=dict.fromkeys(names, np.arange(50.0)))


def heavy(weight):
    return model(columns={"w": np.full(50, weight)}, weights="w").fit_mle()


@cache
def tall():
    return model("x + g", 21_000).fit_mle()


def hollow(name, size):
    """A file of zeros that takes no room on disk."""
    with open(name, "wb") as file:
        file.truncate(size)
    return name


def written(name, text):
    Path(name).write_text(text)
    return name


def ragged(columns, rows):
    """Few bytes that would fill a very large grid."""
    return written("ragged.csv", ",".join(f"c{i}" for i in range(columns)) + "\n" + "1\n" * rows)


PAST = {
    "file bytes": (lambda: ur.read_table(hollow("large.csv", 10**9 + 1)), "1,000,000,000"),
    "file columns": (lambda: ur.read_table(written("wide.csv", ("1," * 20_000 + "1\n") * 3)), "20,000"),
    "file cells": (lambda: ur.read_table(ragged(10_000, 10_001)), "100,000,000"),
    "saved bytes": (lambda: ur.load(hollow("large.nc", 9 * 2**30)), "8,589,934,592"),
    "characters": (lambda: model("x + " * 10**6 + "x"), "20,000"),
    "brackets": (lambda: model("(" * 21 + "x" + ")" * 21), "limit is 20"),
    "operations": (lambda: model(f"I({'-' * 101}x)"), "limit is 100"),
    "terms": (lambda: wide(" + ".join, 2001), "2,000"),
    "interaction": (lambda: wide(":".join, 7), "limit is 6"),
    "expansion": (lambda: wide("*".join, 40), "Too many"),
    "correlated effects": (lambda: model("(poly(x, 8)|g)", 200), "limit is 8"),
    "degree": (lambda: model("poly(x, 21)"), "to 20"),
    "spline": (lambda: model("s(x, k=101)"), "to 100"),
    "design columns": (lambda: model("C(g)", 50_000), "2,000"),
    "design cells": (lambda: model("C(h)", 101_000, {"h": np.arange(101_000) % 1990}), "200,000,000"),
    "prior text": (lambda: model(priors={"x": f"Normal(0, 1{' ' * 500})"}), "not a prior"),
    "draws": (lambda: model().fit(draws=2_500_001), "10,000,000"),
    "chains": (lambda: model().fit(chains=257), "256"),
    "draws of effects": (lambda: model("(1|g)", 40_000).fit(draws=10_000), "500,000,000"),
    "prior draws": (lambda: model().sample_prior(10_000_001), "10,000,000"),
    "prior draws of effects": (lambda: model("(1|g)", 40_000).sample_prior(30_000), "500,000,000"),
    "prior draws of rows": (lambda: model(rows=5000).sample_prior(100_001), "500,000,000"),
    "simulated values": (lambda: tall().simulate(draws=24_000), "500,000,000"),
    "groups of effects": (lambda: tall().effects("x", by="g"), "10,000"),
    "refits": (lambda: tall().prediction_error(), "subsample"),
    "weights in folds": (lambda: heavy(10**8).kfold(), "1,000,000,000"),
    "weights in a bootstrap": (lambda: heavy(10**6).gof(bootstrap=10), "5,000,000"),
}


def try_each_under_caps():
    import resource

    def out_of_time(*_):
        raise TimeoutError

    model().fit_mle(), model().sample_prior(1)  # imports and tracing are no part of a refusal
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + SPARE_BYTES,) * 2)
    signal.signal(signal.SIGXCPU, out_of_time)
    outcomes = {}
    for name, (attempt, _) in PAST.items():
        hard = resource.getrlimit(resource.RLIMIT_CPU)[1]
        resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + CPU_SECONDS, hard))
        try:
            attempt()
            outcomes[name] = "accepted", ""
        except Exception as error:
            outcomes[name] = type(error).__name__, str(error)
    print(json.dumps(outcomes))


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    # Each further thread would reserve address space, as much as the machine has cores.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    folder = tmp_path_factory.mktemp("limits")
    child = subprocess.run([sys.executable, __file__], cwd=folder, env=environment, capture_output=True, text=True)
    assert child.returncode == 0, child.stderr
    return json.loads(child.stdout)


@pytest.mark.parametrize("name", PAST)
def test_refused_under_a_cap_on_memory_and_time(name, outcomes):
    kind, message = outcomes[name]
    assert kind in ("DataError", "ModelError") and PAST[name][1] in message, (kind, message)


if __name__ == "__main__":
    try_each_under_caps()
