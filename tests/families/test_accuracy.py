"""The driver: every family against mpmath and R, in NumPy and in compiled PyTensor."""

from functools import cache

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest

from tests.families import reference
from tests.families.reference import FUNCTIONS, REFERENCES, assert_close, mp
from unitreg.families import FAMILIES, LINKS, NUMPY, Point
from unitreg.families.symbolic import PYTENSOR

pytestmark = pytest.mark.filterwarnings("error")
each_family = pytest.mark.parametrize("name", sorted(REFERENCES))
COMPILED_BY_DEFAULT = {"qlep", "wig", "beta", "gamma", "kumaraswamy", "unit_half_normal_e"}


def evaluate(name, xp, y, mu, shapes, tau):
    y, mu, *shapes = (Point.of(xp, x) for x in (y, mu, *shapes))
    return [getattr(FAMILIES[name], function)(xp, y, mu, tuple(shapes), tau) for function in FUNCTIONS]


def assert_matches_table(name, results):
    for function, got in zip(FUNCTIONS, results, strict=True):
        assert_close(function, got, getattr(reference.table(name), function))


@each_family
def test_numpy_matches_mpmath(name):
    case = reference.table(name)
    assert_matches_table(name, evaluate(name, NUMPY, case.y, case.mu, case.shapes, case.tau))


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in COMPILED_BY_DEFAULT else pytest.mark.slow) for n in REFERENCES]
)
def test_compiled_pytensor_matches_mpmath(name):
    case = reference.table(name)
    columns = [case.y, case.mu, case.y if case.tau is None else case.tau, *case.shapes]
    y, mu, tau, *shapes = inputs = [pt.dvector() for _ in columns]
    outputs = evaluate(name, PYTENSOR, y, mu, shapes, tau)
    assert_matches_table(name, pytensor.function(inputs, outputs, on_unused_input="ignore")(*columns))


def as_written(inputs, outputs):
    """Evaluate a graph with no rewrite to rescue it."""
    function = pytensor.function(inputs, outputs, mode=pytensor.Mode("py", None), on_unused_input="ignore")
    return np.errstate(all="ignore")(function)


@cache
def derivatives(name, function):
    """Value, first derivatives, and the second in mu's predictor, under the default link and log shapes."""
    family = FAMILIES[name]
    y, tau, *etas = inputs = [pt.dvector() for _ in range(3 + len(family.shapes))]
    mu = LINKS[family.links[0]].inverse(PYTENSOR, etas[0])
    shapes = tuple(LINKS["log"].inverse(PYTENSOR, eta) for eta in etas[1:])
    value = getattr(family, function)(PYTENSOR, Point.of(PYTENSOR, y), mu, shapes, tau)
    first = pytensor.grad(value.sum(), etas)
    second = [pytensor.grad(first[0].sum(), etas[0])] if has_second(name, function) else []
    return as_written(inputs, [value, *first, *second])


def has_second(name, function):
    # PyTensor differentiates the incomplete beta function in its exponents only once.
    return function == "logpdf" or name != "beta"


@pytest.mark.parametrize("function", FUNCTIONS)
@each_family
def test_derivatives_match_mpmath(name, function):
    family, case, index = FAMILIES[name], reference.table(name), FUNCTIONS.index(function)
    link = family.links[0]
    representable = np.log(case.y) - np.log(case.mu) < 709  # y / mu does not overflow
    rows = np.flatnonzero(representable & (np.abs(getattr(case, function)) < 1e30))
    y, tau = case.y[rows], (case.y if case.tau is None else case.tau)[rows]
    etas = [LINKS[link].forward(case.mu[rows]), *(np.log(shape[rows]) for shape in case.shapes)]
    value, *slopes = derivatives(name, function)(y, tau, *etas)
    assert not rows[~np.isfinite(slopes).all(axis=0)].size

    for row in range(0, rows.size, max(1, rows.size // 15) | 1):
        at = [mp.mpf(eta[row]) for eta in etas]
        units = [at[0] if LINKS[link].positive else 1, *[1] * len(family.shapes)]

        def moved(which, step, row=row, at=at, units=units):
            mu, *shapes = (eta + (step * units[k] if k == which else 0) for k, eta in enumerate(at))
            values = [reference.INVERSE_LINKS[link](mu), *map(mp.exp, shapes), *[tau[row]] * family.has_tau]
            return reference.exact(name, y[row], *values)[index]

        h = mp.mpf(10) ** -15
        expected = [(moved(k, h) - moved(k, -h)) / (2 * h) for k in range(len(at))]
        got = [slope[row] * float(unit) for slope, unit in zip(slopes, units, strict=False)]
        if has_second(name, function):
            expected.append((moved(0, h) - 2 * moved(0, 0) + moved(0, -h)) / h**2)
            got.append(slopes[-1][row] * float(units[0]) ** 2)
        tolerance = 1e-8 * max(1.0, abs(value[row]))
        np.testing.assert_allclose(got, np.array(expected, dtype=float), rtol=1e-7, atol=tolerance)


@each_family
def test_quantiles_bracket_the_exact_root(name):
    family = FAMILIES[name]
    tails = np.array([1e-300, 1e-100, 1e-16, 1e-3, 0.3])
    for values in reference.parameters(name):
        mu, *shapes = (Point.of(NUMPY, x) for x in values[: 1 + len(family.shapes)])
        for index, u in ((1, Point.of(NUMPY, tails)), (2, Point.of(NUMPY, tails).mirror)):
            quantiles = family.icdf(NUMPY, u, mu, tuple(shapes), values[-1] if family.has_tau else None)
            assert not np.isnan(quantiles).any(), values  # NaN would pass by both checks below
            for p, y in zip(tails, quantiles.tolist(), strict=True):
                sign, low, high = 1 if index == 1 else -1, y * (1 - 1e-10), y * (1 + 1e-10)
                if y > 1e-307:
                    assert sign * (reference.exact(name, low, *values)[index] - mp.log(p)) < 0, (values, p)
                if high < min(family.upper, 1e308):
                    assert sign * (reference.exact(name, high, *values)[index] - mp.log(p)) > 0, (values, p)


# From R's unitquantreg 0.0.6, whose name for each family is in docs/families.md. For unit_weibull, with
# y <- c(0.45, 0.8); theta <- c(0.7, 2.5); tau <- c(0.25, 0.5), they are the values of
# puweibull(y, 0.6, theta, tau) and duweibull(y, 0.6, theta, tau, log = TRUE).
UNITQUANTREG = {
    "arcsech_weibull": ([0.187739837432826, 0.803186431892745], [-0.965629512141187, 0.27968961370728]),
    "johnson_sb": ([0.135930969093753, 0.992898210434959], [-0.482932812474938, -1.17639766121827]),
    "kumaraswamy": ([0.183739762814799, 0.834944945351654], [-0.901742776345552, 0.381287271627881]),
    "leeg": ([0.160612253923458, 0.775900757807231], [-0.713832880360008, 0.239682565552264]),
    "unit_birnbaum_saunders": ([0.0880984744587976, 0.633386128593385], [-0.352347310458466, -0.0868319397816628]),
    "unit_burr_xii": ([0.171454030711594, 0.910069398347801], [-0.822238691437306, 0.171568148228009]),
    "unit_chen": ([0.115840214417407, 0.922689292026851], [-0.323746569237423, 0.0506879364800787]),
    "unit_gompertz": ([0.0893668345307791, 0.818568683667436], [-0.243292194110974, 0.180432986152738]),
    "unit_gumbel": ([0.120155528233506, 0.942056260226014], [-0.328369231247303, -0.129404139446273]),
    "unit_half_normal_e": ([0.115798049171315, 0.93220915253957], [-0.342807260358513, -0.0543664562571268]),
    "unit_half_normal_x": ([0.16513306946338, 0.999999999999995], [-0.775840553464353, -26.0922183071847]),
    "unit_logistic": ([0.179033796075768, 0.920712922868986], [-0.877784267938462, 0.131585077353914]),
    "unit_weibull": ([0.150285053169865, 0.916293310955381], [-0.589042325178676, 0.114910105600508]),
}


@pytest.mark.parametrize("name", UNITQUANTREG)
def test_quantile_families_match_unitquantreg(name):
    y, theta, tau = np.array([[0.45, 0.8], [0.7, 2.5], [0.25, 0.5]])
    logpdf, logcdf, _ = evaluate(name, NUMPY, y, 0.6, [theta], tau)
    np.testing.assert_allclose(np.exp(logcdf), UNITQUANTREG[name][0], rtol=0, atol=1e-13)
    np.testing.assert_allclose(logpdf, UNITQUANTREG[name][1], rtol=1e-12, atol=1e-10)
