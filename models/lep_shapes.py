"""The shapes of the LEP and QLEP distributions (the LEP paper's Figures 1 to 3), and LEP's moments."""

import numpy as np
import pandas as pd
from common import options, save, show
from matplotlib.figure import Figure

import unitreg as ur

out = options(__doc__).parse_args().out
x = np.linspace(0.001, 0.999, 500)
laws = {(a, b): ur.stats.LEP(alpha=a, beta=b) for a, b in [(0.5, 0.5), (2, 2), (0.5, 2), (2, 0.5), (0.1, 1)]}

figure = Figure(figsize=(12, 4.2), layout="constrained")
density, hazard, by_quantile = figure.subplots(1, 3)
for (alpha, beta), law in laws.items():
    density.plot(x, law.pdf(x), label=f"α = {alpha}, β = {beta}")
    hazard.plot(x, law.hazard(x))
for mu, theta, tau in [(0.3, 0.5, 0.5), (0.3, 3, 0.5), (0.5, 3, 0.25), (0.5, 3, 0.75), (0.8, 0.8, 0.5)]:
    law = ur.stats.QLEP(mu=mu, theta=theta, tau=tau)
    by_quantile.plot(x, law.pdf(x), label=f"μ = {mu}, θ = {theta}, τ = {tau}")
density.set(xlabel="x", ylabel="LEP density", ylim=(0, 5.5))
hazard.set(xlabel="x", ylabel="LEP hazard", ylim=(0, 15))
by_quantile.set(xlabel="y", ylabel="QLEP density", ylim=(0, 7))
for ax in (density, by_quantile):
    ax.legend(fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
save(out, "lep_shapes.png", figure)

alpha, beta = np.meshgrid(np.linspace(0.2, 3, 40), np.linspace(0.5, 5, 40))
grid = ur.stats.LEP(alpha=alpha, beta=beta)
figure = Figure(figsize=(8, 3.6), layout="constrained")
skewness, kurtosis = figure.subplots(1, 2)
skewness.clabel(skewness.contour(alpha, beta, grid.skewness(), [-1, -0.5, 0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2]))
kurtosis.clabel(kurtosis.contour(alpha, beta, grid.kurtosis(), [2, 2.5, 3, 3.5, 4, 5, 6]))
skewness.set(xlabel="α", ylabel="β", title="Skewness")
kurtosis.set(xlabel="α", ylabel="β", title="Kurtosis")
save(out, "lep_skewness_kurtosis.png", figure)

properties = {
    parameters: {
        "mean": law.mean(),
        "sd": law.standard_deviation(),
        "skewness": law.skewness(),
        "kurtosis": law.kurtosis(),
        "-∫F log F": law.cumulative_entropy(),
        "-∫S log S": law.cumulative_residual_entropy(),
        "mean max of 20": law.order_statistic(20, 20).mean(),
    }
    for parameters, law in laws.items()
}
show("Properties of LEP(alpha, beta)", pd.DataFrame(properties).T.rename_axis(["alpha", "beta"]), 6)
