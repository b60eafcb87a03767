"""Models of real data that must converge with default settings."""

import unitreg as ur
from tests import shared

_UNIT = {
    "bli2017": "I(homicide_rate / 100) ~ employment_rate + personal_earnings + labour_market_insecurity",
    "water": "phpws ~ mhdi + incpc + region + log(pop)",
    "bodyfat": "legs ~ bmi + age + sex + ipaq",
}
_POSITIVE = {
    "imperial_valley_1979": "pga_g ~ vs30_ms + rjb_km",
    "lime": "Foliage ~ log(DBH) + Origin",
    "auto_claims": "PAID ~ AGE + GENDER + STATE",
}
PLAIN = {
    **{
        f"{data}-{tau}": (data, formula, "qlep", {"tau": tau})
        for data, formula in _UNIT.items()
        for tau in (0.1, 0.5, 0.9)
    },
    **{
        f"{data}-{family}-{link}": (data, formula, family, {"link": link})
        for data, formula in _POSITIVE.items()
        for family in ("wig", "inverse_gaussian")
        for link in ("inverse", "log")
    },
}
_STRUCTURED = [
    (
        "loss_aversion",
        ["invest ~ age + male + arrangement", "theta ~ arrangement", "one ~ male"],
        "qlep",
        {"inflated": True},
    ),
    (
        "k401k",
        ["prate ~ mrate + ltotemp + age + sole", "one ~ mrate + ltotemp"],
        "kumaraswamy",
        {"bounds": (0, 100), "inflated": True},
    ),
    ("leafblotch", "Area ~ (1|Site) + (1|Variety)", "beta", {"inflated": True}),
    ("retinal", "Gas ~ LogT + LogT2 + Level + (1 + LogT|ID)", "unit_logistic", {}),
    ("airfare", "concen ~ log(dist) + C(year) + (1|id)", "johnson_sb", {"inflated": True}),
    ("veteran", "time ~ karno + age + celltype", "wig", {"link": "log", "censored": {"right": "alive"}}),
    ("attenu", "accel ~ mag + s(log(dist)) + (1|event)", "wig", {"link": "log"}),
]
_SHIPPED = [
    ("statecrime", "poverty ~ hs_grad + single + urban", "qlep", {"bounds": (0, 100)}),
    ("attenu-imperial", "accel ~ dist", "wig", {}),
]
MODELS = PLAIN | {case[0]: case for case in _STRUCTURED + _SHIPPED}


def table(name):
    if name == "attenu-imperial":
        return table("attenu").query("event == 19")
    data = ur.datasets.load(name) if name in ur.datasets.names() else shared.table(name)
    return data.assign(alive=data["status"] == 0) if name == "veteran" else data


def model(name):
    data, formula, family, options = MODELS[name]
    return ur.Model(formula, table(data), family, **options)
