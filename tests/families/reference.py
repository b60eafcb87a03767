"""Every family in mpmath, written from its textbook cdf and density, and the cases to compare on.

``table(name)`` holds the cases and their exact values; ``assert_close`` is the comparison.
"""

import itertools
from functools import cache
from types import SimpleNamespace

import mpmath
import numpy as np

mp = mpmath.mp.clone()
mp.dps = 60
exp, log, sqrt, expm1, log1p = mp.exp, mp.log, mp.sqrt, mp.expm1, mp.log1p

FUNCTIONS = ("logpdf", "logcdf", "logccdf")
UNIT_Y = (1e-300, 1e-100, 1e-20, 1e-5, 0.01, 0.3, 0.5, 0.8, 0.99, 1 - 1e-5, 1 - 1e-10, 1 - 1e-16)
POSITIVE_Y = (1e-300, 1e-100, 1e-20, 1e-5, 0.01, 0.3, 1.0, 2.0, 30.0, 700.0, 1e4, 1e8, 1e20, 1e100, 1e300)


def _complete(logpdf, logcdf=None, logccdf=None):
    known = logccdf if logcdf is None else logcdf
    other = 0 if known < -1e4 else log1p(-exp(known)) if known < -1 else log(-expm1(known))
    return (logpdf, other, known) if logcdf is None else (logpdf, known, other)


def _from_tails(logpdf, lower, upper):
    return _complete(logpdf, logcdf=log(lower)) if lower < upper else _complete(logpdf, logccdf=log(upper))


def _erfc(x):
    return mp.erfc(x) if x < 1e30 else exp(-x * x) / (x * sqrt(mp.pi))


def _normal(z, log_dz):
    return _from_tails(-z * z / 2 - log(2 * mp.pi) / 2 + log_dz, _erfc(-z / sqrt(2)) / 2, _erfc(z / sqrt(2)) / 2)


def _half_normal(z, log_dz):
    return _from_tails(-z * z / 2 + log(2 / mp.pi) / 2 + log_dz, mp.erf(z / sqrt(2)), _erfc(z / sqrt(2)))


def _ndtri(p):
    return sqrt(2) * mp.erfinv(2 * p - 1)


def _odds(y):
    return y / (1 - y)


def _power_of(hazard, slope):
    """F = tau^(H(y) / H(mu)), for a falling H with derivative -slope."""

    def family(y, mu, theta, tau):
        rate = -log(tau) / hazard(mu, theta)
        logcdf = -rate * hazard(y, theta)
        return _complete(logcdf + log(rate * slope(y, theta)), logcdf)

    return family


def qlep(y, mu, theta, tau):
    alpha, ell = log(1 - log(tau)) / (-log(mu)) ** theta, -log(y)
    t = alpha * ell**theta
    if t > 1e4:
        return -mp.inf, -mp.inf, 0
    return _complete(log(alpha * theta / y * ell ** (theta - 1)) + t - expm1(t), -expm1(t))


def unit_chen(y, mu, theta, tau):
    if (-log(y)) ** theta > 1e4 + (-log(mu)) ** theta:
        return -mp.inf, -mp.inf, 0
    return _power_of(
        lambda y, t: expm1((-log(y)) ** t), lambda y, t: exp((-log(y)) ** t) * t * (-log(y)) ** (t - 1) / y
    )(y, mu, theta, tau)


def kumaraswamy(y, mu, theta, tau):
    b, rest = log1p(-tau) / log1p(-(mu**theta)), log1p(-(y**theta))
    return _complete(log(theta * b) + (theta - 1) * log(y) + (b - 1) * rest, logccdf=b * rest)


def _with_odds(odds, slope):
    return _from_tails(log(slope / (1 + odds) ** 2), odds / (1 + odds), 1 / (1 + odds))


def unit_logistic(y, mu, theta, tau):
    odds = _odds(tau) * (_odds(y) / _odds(mu)) ** theta
    return _with_odds(odds, odds * theta / (y * (1 - y)))


def leeg(y, mu, theta, tau):
    odds = _odds(tau) * _odds(y**theta) / _odds(mu**theta)
    return _with_odds(odds, odds * theta / (y * (1 - y**theta)))


def johnson_sb(y, mu, theta, tau):
    return _normal(_ndtri(tau) + theta * log(_odds(y) / _odds(mu)), log(theta / (y * (1 - y))))


def unit_half_normal_e(y, mu, theta, tau):
    z = -_ndtri(tau / 2) * (log(y) / log(mu)) ** theta
    logpdf, upper, lower = _half_normal(z, log(z * theta / (-y * log(y))))
    return logpdf, lower, upper


def unit_half_normal_x(y, mu, theta, tau):
    z = _ndtri((1 + tau) / 2) * (_odds(y) / _odds(mu)) ** theta
    return _half_normal(z, log(z * theta / (y * (1 - y))))


def unit_birnbaum_saunders(y, mu, theta, tau):
    k, ell = theta * _ndtri(tau) / 2, -log(y)
    root = sqrt(-log(mu) / ell) * (k + sqrt(k * k + 1))
    return _normal((root - 1 / root) / theta, log((root + 1 / root) / (2 * theta * ell * y)))


def beta(y, mu, theta):
    a, b = mu * theta, (1 - mu) * theta
    kernel = a * log(y) + b * log1p(-y) - log(mp.beta(a, b))
    logpdf = kernel - log(y) - log1p(-y)
    if y < (a + 1) / (theta + 2):
        return _complete(logpdf, logcdf=kernel + log(mp.hyp2f1(theta, 1, a + 1, y) / a))
    return _complete(logpdf, logccdf=kernel + log(mp.hyp2f1(theta, 1, b + 1, 1 - y) / b))


def gamma(y, mu, theta):
    x = theta * y / mu
    logpdf = theta * log(x) - x - mp.loggamma(theta) - log(y)
    if x < theta:
        return _complete(logpdf, logcdf=log(mp.gammainc(theta, 0, x, regularized=True)))
    return _complete(logpdf, logccdf=log(mp.gammainc(theta, x, mp.inf, regularized=True)))


def lognormal(y, mu, sigma):
    return _normal(log(y / mu) / sigma, -log(sigma * y))


def _mills(x):
    if x < 1e6:
        return mp.erfc(x / sqrt(2)) * exp(x * x / 2) * sqrt(mp.pi / 2)
    return mp.fsum((-1) ** k * mp.fac2(2 * k - 1) / x ** (2 * k + 1) for k in range(40))


def _wald(y, mu, lam, p):
    # The upper tail cancels by as many digits as y / mu has.
    with mp.workdps(mp.dps + 30 + max(0, int(mp.log10(y / mu)))):
        a, b = sqrt(lam / y) * (y / mu - 1), sqrt(lam / y) * (y / mu + 1)
        log_phi = -a * a / 2 - log(2 * mp.pi) / 2
        logpdf = log(1 - p + p * y / mu) + log(lam / y**3) / 2 + log_phi
        if a < 0:
            return _complete(logpdf, logcdf=log_phi + log(_mills(-a) + (1 - 2 * p) * _mills(b)))
        return _complete(logpdf, logccdf=log_phi + log(_mills(a) - (1 - 2 * p) * _mills(b)))


# name -> function of (y, mu, *shapes[, tau]) as mpmath numbers, giving the three FUNCTIONS
REFERENCES = {
    function.__name__: function
    for function in (
        qlep,
        unit_chen,
        kumaraswamy,
        unit_logistic,
        leeg,
        johnson_sb,
        unit_half_normal_e,
        unit_half_normal_x,
        unit_birnbaum_saunders,
        beta,
        gamma,
        lognormal,
    )
} | {
    "unit_weibull": _power_of(lambda y, t: (-log(y)) ** t, lambda y, t: t * (-log(y)) ** (t - 1) / y),
    "unit_gumbel": _power_of(lambda y, t: _odds(y) ** -t, lambda y, t: t * _odds(y) ** -t / (y * (1 - y))),
    "unit_gompertz": _power_of(lambda y, t: y**-t - 1, lambda y, t: t * y ** (-t - 1)),
    "unit_burr_xii": _power_of(
        lambda y, t: log1p((-log(y)) ** t), lambda y, t: t * (-log(y)) ** (t - 1) / (y * (1 + (-log(y)) ** t))
    ),
    "arcsech_weibull": _power_of(
        lambda y, t: mp.asech(y) ** t, lambda y, t: t * mp.asech(y) ** (t - 1) / (y * sqrt(1 - y * y))
    ),
    "inverse_gaussian": lambda y, mu, lam: _wald(y, mu, lam, 0),
    "wig": lambda y, mu, lam, gamma: _wald(y, mu, lam, mu / (mu + gamma)),
}

# name -> function of the linear predictor, giving the parameter
INVERSE_LINKS = {
    "logit": lambda eta: 1 / (1 + exp(-eta)),
    "probit": mp.ncdf,
    "cloglog": lambda eta: -expm1(-exp(eta)),
    "loglog": lambda eta: exp(-exp(-eta)),
    "cauchit": lambda eta: mp.mpf(0.5) + mp.atan(eta) / mp.pi,
    "log": exp,
    "identity": lambda eta: eta,
    "inverse": lambda eta: 1 / eta,
    "inverse_squared": lambda eta: 1 / sqrt(eta),
}

_QUANTILE = [(0.3, 0.1, 0.5), (0.3, 2.0, 0.25), (0.5, 20.0, 0.9), (0.01, 3.0, 0.5), (0.8, 1.0, 1e-3)]
_QUANTILE += [(1e-12, 0.5, 0.1), (1 - 1e-9, 0.7, 0.999), (0.99, 8.0, 0.1)]
_WALD = [(1.0, 1.0), (1.65, 590.0), (2.0, 2e6), (0.3, 1e-4), (1e-12, 1e-12), (1e20, 1.0), (3e3, 900.0)]
_PARAMETERS = {
    "beta": [(0.3, 0.1), (0.5, 2.0), (0.0625, 32.0), (0.99, 303.0), (0.3, 3e3), (1e-5, 4.0), (1 - 1e-5, 1e4)],
    "gamma": [(2.0, 2.0), (1.0, 0.01), (30.0, 0.5), (1e-12, 7.5), (1e20, 0.05), (0.35, 300.5), (2.0, 5e3)],
    "lognormal": [(1.0, 1.0), (2.0, 0.01), (1e-12, 20.0), (1e20, 3.0), (0.3, 0.3)],
    "inverse_gaussian": _WALD,
    "wig": [(mu, lam, mu * ratio) for mu, lam in _WALD for ratio in (1e-9, 0.5, 1e9)],
}


def parameters(name):
    """Rows of (mu, *shapes[, tau]), from ordinary to extreme."""
    return _PARAMETERS.get(name, _QUANTILE)


def exact(name, y, *values):
    """The three FUNCTIONS as mpmath numbers."""
    return REFERENCES[name](*(mp.mpf(x) for x in (y, *values)))


@cache
def table(name):
    """Arrays y, mu, shapes (a tuple), tau (or None) and the exact logpdf, logcdf and logccdf, by case."""
    quantile = name not in _PARAMETERS
    grid = UNIT_Y if quantile or name == "beta" else POSITIVE_Y
    rows = [(y, *values) for values, y in itertools.product(parameters(name), grid)]
    rows += [(values[0] * factor, *values) for values in parameters(name) for factor in (0.97, 1.0)]
    y, mu, *rest = np.array(rows).T
    results = np.array([[float(x) for x in exact(name, *row)] for row in rows]).T
    return SimpleNamespace(
        y=y,
        mu=mu,
        shapes=tuple(rest[:-1] if quantile else rest),
        tau=rest[-1] if quantile else None,
        **dict(zip(FUNCTIONS, results, strict=True)),
    )


def assert_close(function, got, expected, rtol=1e-10):
    """Relative error; where a log density is near zero, that of the density itself."""
    np.testing.assert_allclose(got, expected, rtol=rtol, atol=rtol if function == "logpdf" else 1e-300)
