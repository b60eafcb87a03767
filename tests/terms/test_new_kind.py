"""The manual's new kind of term is one file, and works everywhere."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import unitreg as ur
from tests.test_docs import ROOT, blocks

SCRIPT = """
import numpy as np, pandas as pd, pytensor, unitreg as ur
from scipy import stats
from unitreg.inference import log_prior
from pymc.model.transform.conditioning import remove_value_transforms
from unitreg.cli import main

rng = np.random.default_rng(0)
data = pd.DataFrame({"x": rng.uniform(0, 10, 150), "g": np.arange(150) % 5})
data["y"] = rng.lognormal(np.sin(data.x), 0.3)
model = ur.Model("y ~ gp(x, k=25) + (1|g)", data, "lognormal")
fit, new = model.fit(seed=1), {"x": np.linspace(1, 9, 9)}
assert fit.converged and "length(gp(x, k=25))" in fit.summary().index
found = fit.predict(new, groups="none")
assert np.abs(np.log(found["estimate"]) - np.sin(new["x"])).max() < 0.3
assert fit.loo().elpd > ur.Model("y ~ x", data, "lognormal").fit(seed=1).loo().elpd + 50
fit.save("fit.nc")
assert ur.load("fit.nc").predict(new, groups="none").equals(found)
assert main(["predict", "fit.nc", "--out", "predicted.csv"]) == 0

# Under the prior, the curve has the Matérn covariance, here at the middle of the range and 1.5 from it.
regression, term = model.regression, model.regression.layout.terms[0]
values = np.zeros(regression.layout.size)
values[term.log_sds] = np.log([2, 0.2])
basis = regression.design.recipe.apply({"x": [5, 6.5]}, groups=False).blocks["mu"].terms[1].matrix.X
root, r = basis * term.factor(ur.families.NUMPY, values)[0][0], np.sqrt(3) * 1.5 / np.ptp(data.x) / 0.2
constant = 4 * 4 * 0.2 / np.sqrt(3)  # the spectral density at 0
np.testing.assert_allclose((root @ root.T)[0] + constant, [4, 4 * (1 + r) * np.exp(-r)], rtol=0.02)

# PyMC's density is the same posterior.
exported, values = model.to_pymc(), fit.samples[0]
point = {rv: {**fit.idata.posterior, **fit.idata.posterior_effects}[rv.name][0, 0].values for rv in exported.free_RVs}
bare = remove_value_transforms(exported)
logp = bare.compile_logp(mode=pytensor.Mode("py", "fast_compile"))({rv.name: value for rv, value in point.items()})
expected = regression.conditional(values).pointwise(data.y.values).sum() + sum(log_prior(regression, values).values())
for term in regression.layout.terms:
    expected += stats.norm.logpdf(values[term.coefficients], 0, term.factor(ur.families.NUMPY, values)[0][0]).sum()
np.testing.assert_allclose(logp, expected)
"""


def test_the_manuals_gaussian_process(tmp_path):
    shutil.copytree(Path(ur.__file__).parent, tmp_path / "unitreg")
    (source,) = (block for block in blocks(ROOT / "docs" / "contributing.md", "py") if "RandomTerm" in block)
    (tmp_path / "unitreg" / "terms" / "gaussian_process.py").write_text(source, encoding="utf-8")
    environment = os.environ | {"UNITREG_CACHE": str(tmp_path / "cache")}
    run = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
