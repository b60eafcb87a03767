"""How LEP's maximum-likelihood estimates behave: the LEP paper's four scenarios (Figures 4 to 15).

The paper draws 1000 samples of each size 20, 25, ..., 1000.
"""

import pandas as pd
from common import options, save, show
from matplotlib.figure import Figure

from unitreg.studies import Study, Truth

arguments = options(__doc__, study=True).parse_args()
sizes, replicates = (range(20, 1001, 5), 1000) if arguments.full else ([20, 50, 100, 250, 500, 1000], 200)
scenarios = {"I": (0.5, 0.5), "II": (2, 2), "III": (0.5, 2), "IV": (2, 0.5)}
titles = {"mean": "Mean", "bias": "Bias", "mse": "MSE", "length": "Interval length", "coverage": "Coverage"}

tables = []
for seed, (name, (alpha, beta)) in enumerate(scenarios.items()):
    truth = Truth.distribution("lep", alpha=alpha, beta=beta)
    table = Study(truth, list(sizes), arguments.replicates or replicates, interval="symmetric", seed=seed).run()
    tables.append(table.assign(scenario=name))
    brief = table[table.n.isin([20, 100, 1000])].set_index(["parameter", "n"]).sort_index()
    show(f"Scenario {name}: alpha = {alpha}, beta = {beta}", brief[[*titles, "sd", "mean_se", "failed"]])

    figure = Figure(figsize=(16, 5), layout="constrained")
    for row, (parameter, found) in zip(figure.subplots(2, 6), table.groupby("parameter"), strict=True):
        targets = {"mean": found["true"].iloc[0], "coverage": 0.95}
        for ax, (measure, title) in zip(row[:-1], titles.items(), strict=True):
            ax.plot(found.n, found[measure])
            ax.axhline(targets.get(measure, 0), color="grey", linestyle="--", linewidth=0.8)
            ax.set(xlabel="n", ylabel=f"{title} for {parameter}")
        found.plot(x="n", y=["sd", "mean_se"], label=["SD", "mean SE"], style=["-", "--"], ax=row[-1])
        row[-1].set_ylabel(f"Spread of {parameter}")
    figure.suptitle(f"Scenario {name}: α = {alpha}, β = {beta}")
    save(arguments.out, f"lep_scenario_{name}.png", figure)

save(arguments.out, "lep_scenarios.csv", pd.concat(tables))
