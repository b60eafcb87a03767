"""Bayesian estimates of a WIG regression's coefficients under WIG, inverse Gaussian and log-normal models.

This is the WIG paper's simulation, which has 4000 data sets of each size. The true values are our own:
1/mu = 4 + 0.5 x1 - 0.5 x2 with standard normal x1 and x2, lam = 0.5 and gamma = 0.25. At the centre, that is
an even mixture of the inverse Gaussian and its length-biased form. All three models have the inverse link.
"""

from common import options, save, show
from matplotlib.figure import Figure

from unitreg.studies import Study, Truth

arguments = options(__doc__, study=True).parse_args()
replicates = arguments.replicates or (4000 if arguments.full else 20)
coefficients = {"Intercept": 4, "x1": 0.5, "x2": -0.5}
families = ["wig", "inverse_gaussian", "lognormal"]

truth = Truth(
    "y ~ x1 + x2",
    "wig",
    coefficients | {"lam": 0.5, "gamma": 0.25},
    lambda rng, n: {"x1": rng.normal(size=n), "x2": rng.normal(size=n)},
    link="inverse",
)
study = Study(truth, [25, 50, 75, 100], replicates, families, method="nuts", interval="hdi", seed=1)
arguments.out.mkdir(parents=True, exist_ok=True)
# The full study is long, so it keeps its progress and resumes after an interruption.
results = study.run(arguments.out / f"wig_simulation_{replicates}.db" if arguments.full else None)

table = results[results.parameter.isin(coefficients)]
table = table.assign(absolute_relative_bias=table.relative_bias.abs())
titles = {"rmse": "RMSE", "absolute_relative_bias": "Absolute relative bias", "coverage": "95% HPD coverage"}
for measure, title in titles.items():
    wide = table.pivot(index=["parameter", "n"], columns="model", values=measure)
    show(f"{title}, from {replicates} data sets of each size", wide[families], 3)
show("Fits that failed", table.pivot_table("failed", "n", "model")[families], 0)

figure = Figure(figsize=(11, 3.4), layout="constrained")
for ax, parameter in zip(figure.subplots(1, 3), coefficients, strict=True):
    for family, found in table[table.parameter == parameter].groupby("model", sort=False):
        ax.errorbar(found.n, found.rmse, 2 * found.rmse_mcse, marker="o", capsize=3, label=family)
    ax.set(xlabel="n", xticks=found.n, ylabel=f"RMSE of {parameter} (± 2 MCSE)")
ax.legend()
save(arguments.out, "wig_simulation.png", figure)
save(arguments.out, "wig_simulation.csv", results)
