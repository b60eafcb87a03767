"""The PyMC backend: `to_pymc()`'s model, sampled again with more care for as long as the diagnostics call for it."""

import numpy as np
import pymc as pm
import pytensor

from unitreg.distributions.pytensor_setup import float64
from unitreg.errors import ModelError
from unitreg.inference.geometry.coordinates import Geometry
from unitreg.inference.geometry.mode import TOO_NARROW
from unitreg.inference.outcomes import Draws
from unitreg.inference.samplers.retries import Tuning, with_retries
from unitreg.progress import Progress
from unitreg.pymc_model.draws import as_draws
from unitreg.pymc_model.model import build_pymc_model
from unitreg.regression.variables import variables

_TUNINGS = (Tuning(500, 0.8, 1), Tuning(1000, 0.95, 2), Tuning(1000, 0.99, 3))


@float64()
def sample_pymc(geometry: Geometry, draws: int, chains: int, seed: int, progress: Progress, jit: bool) -> Draws:
    """PyMC's own NUTS, which needs no nutpie. Without `jit` it needs no executable memory either."""
    progress.begin("Building the PyMC model")
    regression, model = geometry.posterior.problem.regression, build_pymc_model(geometry)

    def count(**_: object) -> None:
        progress.done += 1

    def run(tuning: Tuning, run_seed: int) -> Draws:
        try:
            tree = pm.sample(
                draws * tuning.thin,
                tune=tuning.tune,
                chains=chains,
                cores=1,  # other processes would need a guard in the user's script
                model=model,
                var_names=list(variables(regression.layout)),
                nuts_sampler="pymc",
                target_accept=tuning.target_accept,
                random_seed=run_seed,
                callback=count,
                compute_convergence_checks=False,
                quiet=True,
            )
        except (pm.exceptions.SamplingError, FloatingPointError, np.linalg.LinAlgError) as error:
            raise ModelError(f"PyMC found no point with a finite density and gradient. {TOO_NARROW}") from error
        sizes = tree["posterior"].sizes
        if (sizes["chain"], sizes["draw"]) != (chains, draws * tuning.thin):  # PyMC takes Ctrl-C as the end of a run
            raise KeyboardInterrupt
        return as_draws(regression, tree, "nuts", seed, tuning.thin)

    # PyTensor's C code is loaded from files, which is allowed where numba's is not.
    with pytensor.config.change_flags(linker=pytensor.config.linker if jit else "cvm"):
        return with_retries(run, _TUNINGS, regression, draws, chains, seed, progress)
