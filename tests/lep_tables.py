"""Tables 2 to 4 of "The Log Exponential-Power Distribution" (Mathematics 9, 2021), refitted independently.

The paper prints four decimals, and some of its errors are wrong: docs/papers.md sets the two side by side.
"""

FLOOD = {
    "lep": {
        "estimate": [0.65930635, 2.9192081],
        "se": [0.112853, 0.55388],
        "gof": {
            "loglik": 16.5796566669,
            "aic": -29.1593133,
            "bic": -27.1678488,
            "ks": 0.1366116,
            "anderson_darling": 0.2923032,
            "cramer_von_mises": 0.0497977,
        },
    },
    "johnson_sb": {
        "estimate": [0.61427973, 1.9261115],
        "se": [0.24379, 0.304545],
        "gof": {
            "loglik": 14.2628495704,
            "aic": -24.5256991,
            "bic": -22.5342346,
            "ks": 0.1935056,
            "anderson_darling": 0.6930762,
            "cramer_von_mises": 0.1153535,
        },
    },
    "beta": {
        "estimate": [6.756804, 9.1114337],
        "se": [2.09453, 2.8517],
        "gof": {
            "loglik": 14.0622348004,
            "aic": -24.1244696,
            "bic": -22.1330051,
            "ks": 0.1987777,
            "anderson_darling": 0.732725,
            "cramer_von_mises": 0.1235828,
        },
    },
    "unit_birnbaum_saunders": {
        "estimate": [0.37825211, 0.83737124],
        "se": [0.059807, 0.0695536],
        "gof": {
            "loglik": 12.6783974492,
            "aic": -21.3567949,
            "bic": -19.3653304,
            "ks": 0.2285696,
            "anderson_darling": 1.0516602,
            "cramer_von_mises": 0.1898494,
        },
    },
    "kumaraswamy": {
        "estimate": [3.3632431, 11.789176],
        "se": [0.603323, 5.35953],
        "gof": {
            "loglik": 12.8661918501,
            "aic": -21.7323837,
            "bic": -19.7409192,
            "ks": 0.2109099,
            "anderson_darling": 0.9321842,
            "cramer_von_mises": 0.1635799,
        },
    },
}

HOMICIDE_FORMULA = "I(homicide_rate / 100) ~ employment_rate + I(personal_earnings / 1000) + labour_market_insecurity"
HOMICIDE = {
    "qlep": {
        "estimate": [-1.7912108, -0.025079227, -0.025726751, -0.0037973533, 4.4241389],
        "se": [2.08746, 0.0308013, 0.0139139, 0.0395365, 0.625756],
        "p_value": [0.39085, 0.41551, 0.064458, 0.92348],
        "gof": {"loglik": 116.9852007503, "aic": -223.9704015, "bic": -215.7824707, "ks": 0.0973853},
    },
    "kumaraswamy": {
        "estimate": [0.14612726, -0.034036189, -0.047835302, -0.04804832, 1.0035046],
        "se": [2.49761, 0.0354631, 0.010989, 0.0513398, 0.121181],
        "p_value": [0.95334, 0.33717, 1.3427e-05, 0.34933],
        "gof": {"loglik": 109.7853762278, "aic": -209.5707525, "bic": -201.3828217, "ks": 0.1488409},
    },
    "unit_weibull": {
        "estimate": [-2.9397944, -0.0037521324, -0.034537532, 0.015327451, 5.6221955],
        "se": [2.35597, 0.0344405, 0.0149475, 0.0455173, 0.773314],
        "p_value": [0.2121, 0.91325, 0.020856, 0.73631],
        "gof": {"loglik": 114.6755857979, "aic": -219.3511716, "bic": -211.1632408, "ks": 0.1024026},
    },
}
