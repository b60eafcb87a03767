"""QLEP and WIG regression written by hand in PyMC, and sampled by nutpie."""

from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
from threadpoolctl import threadpool_limits

from benchmarks.measure import CORES, timed
from benchmarks.peers.posterior import WARM_UP, Effort, Posterior, Run


def qlep(point: Any, eta: Any, y: np.ndarray, priors: dict[str, Any]) -> Any:
    log_theta, log_l = point[-1], pm.Data("log_l", np.log(-np.log(y)))
    log_t = np.log(np.log1p(np.log(2))) + pt.exp(log_theta) * (log_l - pt.log(pt.softplus(-eta)))
    t = pt.exp(log_t)
    return _student(point, priors) + pm.Data("n", float(len(y))) * log_theta + pt.sum(log_t + t - pt.exp(t))


def wig(point: Any, eta: Any, y: np.ndarray, priors: dict[str, Any]) -> Any:
    log_lam, gamma, least = point[-2], pt.exp(point[-1]), eta.min()
    n, sum_inverse, response = pm.Data("n", float(len(y))), pm.Data("s", np.sum(1 / y)), pm.Data("y", y)
    exponent = pt.sum(eta * (response * eta - 2)) + sum_inverse
    total = 0.5 * (n * log_lam - pt.exp(log_lam) * exponent)
    total += pt.log((gamma + response) / (gamma + 1 / eta)).sum()
    total -= priors["least_rate"] * least
    return pt.switch(least > 0, total + _student(point[1:], priors), -np.inf)


def _student(values: Any, priors: dict[str, Any]) -> Any:
    return -0.5 * pt.sum(
        (priors["nus"] + 1) * pt.log1p(((values - priors["centres"]) / priors["widths"]) ** 2 / priors["nus"])
    )


def compiled(posterior: Posterior) -> Any:
    """One flat vector and one log density, without the terms of y alone: nothing is left for PyMC to add."""
    with pm.Model() as model:
        point = pm.Flat("point", shape=len(posterior.start))
        priors = {name: pm.Data(name, value) for name, value in posterior.priors.items()}
        eta = pm.Data("Z", posterior.Z) @ point[: posterior.Z.shape[1]]
        if posterior.levels is not None:
            eta += pt.concatenate([[0.0], point[posterior.Z.shape[1] :]])[posterior.levels]
        pm.Potential("density", {"qlep": qlep, "wig": wig}[posterior.family](point, eta, posterior.y, priors))
    return ready(model, initial_points={"point": posterior.start}, jitter_rvs=set())


def ready(model: pm.Model, **options: Any) -> Any:
    """The model compiled for nutpie, and run briefly so that no first-call cost is timed."""
    program = nutpie.compile_pymc_model(model, **options)
    nutpie.sample(program, chains=1, tune=10, draws=2, maxdepth=2, seed=0, progress_bar=False)
    return program


def timed_trace(program: Any, effort: Effort, seed: int, adaptation: str = "diag") -> tuple[float, Any]:
    def run() -> Any:
        sampler = nutpie.sample(
            program,
            chains=effort.chains,
            cores=CORES,
            tune=WARM_UP,
            draws=effort.draws,
            adaptation=adaptation,
            save_warmup=effort.shortened,
            seed=seed,
            progress_bar=False,
            blocking=False,
        )
        try:
            return sampler.wait(timeout=effort.cap)
        except TimeoutError:
            sampler.cancel()
            raise

    with threadpool_limits(1, "blas"):  # or its threads fight the chains
        return timed(run)


def sample(program: Any, adaptation: str, effort: Effort, seed: int) -> Run:
    seconds, trace = timed_trace(program, effort, seed, adaptation)
    groups = ["warmup_sample_stats", "sample_stats"] if effort.shortened else ["sample_stats"]
    steps = np.hstack([trace[group]["n_steps"].to_numpy() for group in groups])
    return Run(trace["posterior"]["point"].to_numpy(), seconds, steps)
