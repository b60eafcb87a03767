"""Both Bayesian regressions on real data, each against its rivals.

QLEP models the median poverty rate of the US states. WIG models the peak ground acceleration in the 1979
Imperial Valley earthquake.
"""

import arviz as az
from common import options, save, show

import unitreg as ur

out = options(__doc__).parse_args().out

states = ur.datasets.load("statecrime")
poverty = {
    family: ur.Model("poverty ~ hs_grad + single + urban", states, family, bounds=(0, 100)).fit(seed=1)
    for family in ("qlep", "kumaraswamy", "unit_weibull", "beta")
}

records = ur.datasets.load("attenu").query("event == 19")
links = {"wig": "inverse", "inverse_gaussian": "inverse", "lognormal": "log"}  # as in the WIG paper
shaking = {family: ur.Model("accel ~ dist", records, family, link=link).fit(seed=1) for family, link in links.items()}

for name, fits, family in (("poverty", poverty, "qlep"), ("shaking", shaking, "wig")):
    fit = fits[family]
    ranking = ur.compare(fits, refit=True)
    show(f"{name.capitalize()}: the {family} fit", fit)
    show(f"{name.capitalize()}: leave-one-out comparison", ranking[["elpd", "se", "elpd_diff", "dse", "verdict"]], 2)
    print(f"\n{ranking.index[0]} predicts best.", end=" ")
    print(f"Clearly worse: {', '.join(ranking.index[ranking.verdict == 'worse']) or 'none'}.")

    save(out, f"{name}_quantiles.png", ur.plots.quantiles(fit))
    save(out, f"{name}_residuals.png", ur.plots.residuals(fit))
    save(out, f"{name}_predictive.png", ur.plots.predictive(fit))
    # WIG's gamma has too long a tail to draw; p says the same on a scale from 0 to 1.
    shown = [variable for variable in fit.idata["posterior"] if variable != "gamma"]
    layout = {"layout": "constrained"}
    save(out, f"{name}_trace.png", az.plot_trace_dist(fit.idata, var_names=shown, compact=False, figure_kwargs=layout))
    save(out, f"{name}_compare.png", az.plot_compare(ranking))
