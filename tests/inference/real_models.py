"""Models of real data that must converge with default settings, each as (table, formula, family, options)."""

import unitreg as ur
from tests import real_tables, shared


def _plain(shares, amounts):
    """QLEP at three quantiles of each share, and WIG and the inverse Gaussian under two links for each amount."""
    return {
        f"{data}-{tau}": (data, formula, "qlep", {"tau": tau})
        for data, formula in shares.items()
        for tau in (0.1, 0.5, 0.9)
    } | {
        f"{data}-{family}-{link}": (data, formula, family, {"link": link})
        for data, formula in amounts.items()
        for family in ("wig", "inverse_gaussian")
        for link in ("inverse", "log")
    }


PLAIN = _plain(
    {
        # Few rows, near 0. Then unscaled, correlated covariates on many rows, and a factor with rare levels.
        "statecrime": "I(murder / 100) ~ hs_grad + poverty + violent",
        "wooldridge::meap01": "I(math4 / 100) ~ lunch + enroll + expend + exppp",
        "DAAG::ais": "I(pcBfat / 100) ~ bmi + wt + sex + sport",
    },
    {
        # Few rows. Then a maximum with negative means under the inverse link, and a heavy tail on many rows.
        "datasets::trees": "Volume ~ Girth + Height",
        "datasets::airquality": "Ozone ~ Temp + Wind",
        "Ecdat::MedExp": "med ~ age + sex + health",
    },
)
MODELS = PLAIN | {
    "schools": (
        "AER::CASchools",
        ["lunch ~ log(income) + english + grades", "theta ~ grades", "one ~ english"],
        "qlep",
        {"bounds": (0, 100), "inflated": True},
    ),
    "k401k": (
        "wooldridge::k401k",
        ["prate ~ mrate + ltotemp + age + sole", "one ~ mrate + ltotemp"],
        "kumaraswamy",
        {"bounds": (0, 100), "inflated": True},
    ),
    "cbpp": ("lme4::cbpp", "I(incidence / size) ~ (1|herd) + (1|period)", "beta", {"inflated": True}),
    "milk": ("nlme::Milk", "I(protein / 100) ~ log(Time) + Diet + (1 + log(Time)|Cow)", "unit_logistic", {}),
    "airfare": ("wooldridge::airfare", "concen ~ log(dist) + C(year) + (1|id)", "johnson_sb", {"inflated": True}),
    "veteran": ("survival::veteran", "time ~ karno + age + celltype", "wig", {"link": "log", "censored": "side"}),
    "attenu": ("attenu", "accel ~ mag + s(log(dist)) + (1|event)", "wig", {"link": "log"}),
    "statecrime": ("statecrime", "poverty ~ hs_grad + single + urban", "qlep", {"bounds": (0, 100)}),
    "attenu-imperial": ("attenu", "accel ~ dist", "wig", {"link": "inverse"}),
}
# On tables of ../shared/data.
OUTSIDE = _plain(
    {
        "bli2017": "I(homicide_rate / 100) ~ employment_rate + personal_earnings + labour_market_insecurity",
        "water": "phpws ~ mhdi + incpc + region + log(pop)",
        "bodyfat": "legs ~ bmi + age + sex + ipaq",
    },
    {
        "imperial_valley_1979": "pga_g ~ vs30_ms + rjb_km",
        "lime": "Foliage ~ log(DBH) + Origin",
        "auto_claims": "PAID ~ AGE + GENDER + STATE",
    },
) | {
    "loss_aversion": (
        "loss_aversion",
        ["invest ~ age + male + arrangement", "theta ~ arrangement", "one ~ male"],
        "qlep",
        {"inflated": True},
    ),
    "leafblotch": ("leafblotch", "Area ~ (1|Site) + (1|Variety)", "beta", {"inflated": True}),
    "retinal": ("retinal", "Gas ~ LogT + LogT2 + Level + (1 + LogT|ID)", "unit_logistic", {}),
}


def model(name):
    source, formula, family, options = (MODELS | OUTSIDE)[name]
    data = shared.table(source) if name in OUTSIDE else real_tables.table(source)
    return ur.Model(formula, data.query("event == 19") if name == "attenu-imperial" else data, family, **options)
