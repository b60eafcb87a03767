"""Time the calls that follow a fit, in whichever unitreg is on the path. Usage: PICKLE FORMULA FAMILY RIVAL"""

import json
import sys
import time
import warnings

import pandas as pd

import unitreg as ur

CALLS = {
    "predict()": lambda model, fit, rival: fit.predict(),
    "predict(q=0.9)": lambda model, fit, rival: fit.predict(q=0.9),
    "predict(kind='mean')": lambda model, fit, rival: fit.predict(kind="mean"),
    "predict(kind='response')": lambda model, fit, rival: fit.predict(kind="response"),
    "effects": lambda model, fit, rival: fit.effects("x1"),
    "exceedance": lambda model, fit, rival: fit.exceedance(0.5),
    "loo": lambda model, fit, rival: fit.loo(progress=False),
    "compare": lambda model, fit, rival: ur.compare({"fit": fit, "rival": rival}, progress=False),
    "prediction_error": lambda model, fit, rival: fit.prediction_error(progress=False),
    "kfold": lambda model, fit, rival: fit.kfold(seed=1, progress=False),
    "fit_quantiles, 3 taus": lambda model, fit, rival: model.fit_quantiles([0.1, 0.5, 0.9], seed=1, progress=False),
}


def seconds(table: pd.DataFrame, formula: str, family: str, other: str) -> dict[str, float]:
    model, found = ur.Model(formula, table, family), {}
    fit, rival = (each.fit(seed=1, progress=False) for each in (model, ur.Model(formula, table, other)))
    for name, call in CALLS.items():
        started = time.perf_counter()
        call(model, fit, rival)
        found[name] = time.perf_counter() - started
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    whole = pd.read_pickle(sys.argv[1])
    seconds(whole[: len(whole) // 16], *sys.argv[2:])  # for the imports and compilation
    print(json.dumps(seconds(whole, *sys.argv[2:])))
