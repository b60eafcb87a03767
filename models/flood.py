"""Five distributions for the Susquehanna River's flood levels: the LEP paper's Table 2 and its figures."""

import pandas as pd
from common import options, save, show

import unitreg as ur

out = options(__doc__).parse_args().out
levels = ur.datasets.load("flood").flood_level
names = ("lep", "johnson_sb", "beta", "unit_birnbaum_saunders", "kumaraswamy")
fits = {name: ur.fit_distribution(levels, name) for name in names}

estimates = pd.concat({name: fit.summary()[["estimate", "se", "lower", "upper"]] for name, fit in fits.items()})
show("Table 2: estimates, with 95% profile intervals", estimates)

# The p-values come from refitting simulated samples, so they allow for the estimation of the parameters.
fit_measures = pd.DataFrame({name: fit.gof(bootstrap=999, seed=1) for name, fit in fits.items()}).T
show("Table 2: criteria", fit_measures[["loglik", "aic", "aicc", "bic"]])
show("Table 2: distances", fit_measures.filter(regex="ks|anderson|cramer"))
show("Each against the best", ur.compare(fits, test="bootstrap", seed=1))

save(out, "flood_distributions.png", ur.plots.distribution(fits))
save(out, "flood_pp.png", ur.plots.pp(fits["lep"]))
save(out, "flood_qq.png", ur.plots.qq(fits["lep"]))
save(out, "flood_profile.png", ur.plots.profile(fits["lep"]))
