"""A whole QLEP analysis as a PyMC user would write it, given a CSV and a number of cores."""

import sys

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

table = pd.read_csv(sys.argv[1])
y = table.pop("y").to_numpy()
Z = np.column_stack([np.ones(len(y)), (table - table.mean()) / table.std()])
start = np.linalg.lstsq(Z, np.log(y / (1 - y)))[0]

with pm.Model():
    beta = pm.Normal("beta", 0, 2.5, shape=len(start), initval=start)
    theta = pm.LogNormal("theta", 0, 2.5)
    log_t = np.log(np.log1p(np.log(2))) + theta * (np.log(-np.log(y)) - pt.log(pt.softplus(-(Z @ beta))))
    t = pt.exp(log_t)
    pm.Potential("likelihood", pt.sum(pt.log(theta) + log_t + t - pt.expm1(t)))
    trace = pm.sample(chains=4, cores=int(sys.argv[2]), nuts_sampler="nutpie", random_seed=1, quiet=True)
print(az.summary(trace))
