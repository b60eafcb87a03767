"""Peak ground acceleration in the 1979 Imperial Valley earthquake: WIG, inverse Gaussian and log-normal.

This is the WIG paper's analysis. By default it uses the shipped records, which have the distance but not
the soil's shear-wave velocity. A table with both, such as an extract of the PEER NGA-West2 flatfile, needs
these columns:

    pga_g     peak ground acceleration, g
    vs30_ms   shear-wave velocity in the top 30 m, m/s
    rjb_km    Joyner-Boore distance, km
"""

import arviz as az
import pandas as pd
from common import options, save, show

import unitreg as ur

parser = options(__doc__)
parser.add_argument("table", nargs="?", help="a CSV or xlsx file with the three columns")
parser.add_argument("--bootstrap", type=int, default=199, help="simulated data sets behind each p-value (199)")
arguments = parser.parse_args()

if arguments.table:
    data, formula, distance = arguments.table, "pga_g ~ vs30_ms + rjb_km", "rjb_km"
else:
    data, formula, distance = ur.datasets.load("attenu").query("event == 19"), "accel ~ dist", "dist"
links = {"wig": "inverse", "inverse_gaussian": "inverse", "lognormal": "log"}  # as in the paper
models = {family: ur.Model(formula, data, family, link=link) for family, link in links.items()}

bayes = {family: model.fit(seed=1) for family, model in models.items()}
estimates = pd.concat({family: fit.summary(interval="hdi") for family, fit in bayes.items()})
show("Posterior medians and 95% HPD intervals", estimates[["estimate", "lower", "upper", "r_hat"]])
ranking = ur.compare(bayes, refit=True)
show("Leave-one-out comparison", ranking)
show("Leave-one-out prediction error; mse_ratio is the relative efficiency", ur.compare(bayes, "mse", refit=True))

ml = {family: model.fit_mle() for family, model in models.items()}
fit_measures = pd.DataFrame({family: fit.gof(arguments.bootstrap, seed=1) for family, fit in ml.items()}).T
show("At the maximum of the likelihood", fit_measures[["loglik", "aic", "bic", "hqic", "ks", "ks_p_value"]])
nested = {family: ml[family] for family in ("wig", "inverse_gaussian")}
show("WIG against the inverse Gaussian", ur.compare(nested, bootstrap=arguments.bootstrap, seed=1))

save(arguments.out, "earthquake_distributions.png", ur.plots.distribution(bayes))
save(arguments.out, "earthquake_quantiles.png", ur.plots.quantiles(bayes["wig"], distance))
save(arguments.out, "earthquake_residuals.png", ur.plots.residuals(bayes["wig"]))
save(arguments.out, "earthquake_gamma_profile.png", ur.plots.profile(ml["wig"], "gamma"))
save(arguments.out, "earthquake_compare.png", az.plot_compare(ranking))
