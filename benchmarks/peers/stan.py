"""The Stan programs beside this file, run by CmdStan."""

import logging
import re
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from benchmarks.measure import CORES
from benchmarks.peers.posterior import WARM_UP, Effort, Posterior, Run


@cache
def compiled(family: str) -> Any:
    import cmdstanpy

    cmdstanpy.utils.get_logger().setLevel(logging.CRITICAL)
    folder = platformdirs.user_cache_path("unitreg-benchmarks", ensure_exists=True)
    # The copy keeps its date, so the program is built again only after an edit.
    source = shutil.copy2(Path(__file__).with_name(f"{family}.stan"), folder)
    return cmdstanpy.CmdStanModel(stan_file=source, stanc_options={"O1": True})


def sample(posterior: Posterior, effort: Effort, seed: int) -> Run:
    import cmdstanpy

    program, (n, k) = compiled(posterior.family), posterior.Z.shape
    with tempfile.TemporaryDirectory() as folder:
        data = f"{folder}/data.json"
        cmdstanpy.write_stan_json(data, {"n": n, "k": k, "Z": posterior.Z, "y": posterior.y} | posterior.priors)
        fit = program.sample(
            data,
            chains=effort.chains,
            parallel_chains=CORES,
            inits={"beta": posterior.start[:k], "log_shapes": posterior.start[k:]},
            iter_warmup=WARM_UP,
            iter_sampling=effort.draws,
            save_warmup=effort.shortened,
            seed=seed,
            output_dir=folder,
            show_progress=False,
            timeout=effort.cap,
        )
        table = fit.draws(inc_warmup=effort.shortened).swapaxes(0, 1)
        # Stan's own clocks leave out starting its processes and passing files, which would swamp small fits.
        printed = "".join(path.read_text() for path in Path(folder).glob("*.csv"))
    chains = [float(total) for total in re.findall(r"(\S+) seconds \(Total\)", printed)]
    seconds = max(max(chains), sum(chains) / CORES)
    steps = table[..., fit.column_names.index("n_leapfrog__")]
    return Run(table[:, -effort.draws :, -len(posterior.start) :], seconds, steps)
