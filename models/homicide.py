"""Median regressions of homicide rates in 38 countries: the LEP paper's Tables 3 and 4, and Bayesian fits.

The data are not shipped. They are the 2017 edition of the OECD's Better Life Index (data set BLI), which the
paper took from https://stats.oecd.org/index.aspx?DataSetCode=BLI. Save the whole-population values with one
row for each country, without the OECD total, in these columns:

    country                    its name
    homicide_rate              per 100,000 people
    employment_rate            percent
    personal_earnings          US dollars
    labour_market_insecurity   percent
"""

import arviz as az
import pandas as pd
from common import options, save, show
from matplotlib.figure import Figure

import unitreg as ur

parser = options(__doc__)
parser.add_argument("table", help="the OECD table, as CSV or xlsx")
arguments = parser.parse_args()

columns = ["country", "homicide_rate", "employment_rate", "personal_earnings", "labour_market_insecurity"]
data = ur.read_table(arguments.table, columns).set_index("country")
# The paper's units, which it does not state.
data = data.assign(homicide=data.homicide_rate / 100, earnings=data.personal_earnings / 1000)
formula = "homicide ~ employment_rate + earnings + labour_market_insecurity"
models = {family: ur.Model(formula, data, family) for family in ("qlep", "kumaraswamy", "unit_weibull")}

ml = {family: model.fit_mle() for family, model in models.items()}
estimates = pd.concat({family: fit.summary()[["estimate", "se", "p_value"]] for family, fit in ml.items()})
show("Table 3: estimates, with two-sided p-values", estimates)
fit_measures = pd.DataFrame({family: fit.gof(bootstrap=999, seed=1) for family, fit in ml.items()}).T
show("Table 3: criteria", fit_measures[["loglik", "aic", "bic"]])
show("Table 4: the residuals' KS distance, with bootstrap p-values", fit_measures[["ks", "ks_p_value"]])
show("Each against the best", ur.compare(ml, test="bootstrap", seed=1))

figure = Figure(figsize=(11, 3.6), layout="constrained")
for ax, (family, fit) in zip(figure.subplots(1, len(ml), sharey=True), ml.items(), strict=True):
    ur.plots.residuals(fit, "qq", ax=ax)
    ax.set_title(family, loc="left")
save(arguments.out, "homicide_qq.png", figure)
save(arguments.out, "homicide_residuals.png", ur.plots.residuals(ml["qlep"]))

bayes = {family: model.fit(seed=1) for family, model in models.items()}
ranking = ur.compare(bayes, refit=True)
show("The Bayesian QLEP regression", bayes["qlep"])
show("Leave-one-out comparison", ranking)
save(arguments.out, "homicide_quantiles.png", ur.plots.quantiles(bayes["qlep"], "earnings"))
save(arguments.out, "homicide_compare.png", az.plot_compare(ranking))
