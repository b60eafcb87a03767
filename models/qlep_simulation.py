"""How QLEP regression's maximum-likelihood estimates behave: the LEP paper's Table 1.

The truth is logit(mu) = 0.5 + z with z standard normal, and theta = 5. The paper draws 1000 data sets of each
size. Here z is drawn afresh for each.
"""

import pandas as pd
from common import options, save, show
from matplotlib.figure import Figure

from unitreg.studies import Study, Truth

arguments = options(__doc__, study=True).parse_args()
replicates = arguments.replicates or (1000 if arguments.full else 200)
parameters = {"Intercept": 0.5, "z": 1, "theta": 5}
measures = ["bias", "mse", "length", "coverage"]

tables = []
for seed, tau in enumerate([0.25, 0.5, 0.75]):
    truth = Truth("y ~ z", "qlep", parameters, lambda rng, n: {"z": rng.normal(size=n)}, tau=tau)
    table = Study(truth, [25, 50, 100, 250, 500], replicates, interval="symmetric", seed=seed).run()
    tables.append(table.assign(tau=tau))
    wide = table.pivot(index="n", columns="parameter", values=measures)
    show(f"Table 1: tau = {tau}, {replicates} data sets of each size", wide.reindex(columns=list(parameters), level=1))
results = pd.concat(tables)

figure = Figure(figsize=(11, 3.4), layout="constrained")
for ax, parameter in zip(figure.subplots(1, 3, sharey=True), parameters, strict=True):
    for tau, found in results[results.parameter == parameter].groupby("tau"):
        ax.errorbar(found.n, found.coverage, 2 * found.coverage_mcse, marker="o", label=f"τ = {tau}")
    ax.axhline(0.95, color="grey", linestyle="--", linewidth=0.8)
    ax.set(xlabel="n", ylabel=f"Coverage for {parameter} (± 2 MCSE)")
ax.legend()
save(arguments.out, "qlep_simulation.png", figure)
save(arguments.out, "qlep_simulation.csv", results)
