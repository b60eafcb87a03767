import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest

from tests.families.reference import INVERSE_LINKS, mp
from tests.families.test_accuracy import as_written
from unitreg.families import LINKS, NUMPY, Point
from unitreg.families.links import UNIT_LINKS
from unitreg.families.symbolic import PYTENSOR

pytestmark = pytest.mark.filterwarnings("error")

VIEWS = {"value": lambda x: x, "log": mp.log, "reciprocal": lambda x: 1 / x}
UNIT_VIEWS = VIEWS | {
    "complement": lambda x: 1 - x,
    "log1m": lambda x: mp.log1p(-x),
    "logit": lambda x: mp.log(x / (1 - x)),
    "ell": lambda x: -mp.log(x),
    "log_ell": lambda x: mp.log(-mp.log(x)),
}
FAR = {"logit": (-600, 800), "probit": (-35, 40), "cloglog": (-600, 6.8), "loglog": (-6, 800), "cauchit": (-1e30, 1e30)}


def predictors(name):
    if LINKS[name].positive:
        return np.array([1e-100, 0.3, 2.0, 1e100])
    return np.array([*FAR.get(name, (-600, 600)), -5.0, -1.0, 0.0, 0.3, 1.0, 3.0])


@pytest.mark.parametrize("name", LINKS)
def test_every_view_and_its_slope_match_mpmath(name):
    etas, symbol = predictors(name), pt.dvector()
    for view, definition in (UNIT_VIEWS if name in UNIT_LINKS else VIEWS).items():
        with mp.workdps(450):
            step = mp.mpf(10) ** -30
            at = [[eta + k * step * (abs(eta) or 1) for eta in map(mp.mpf, etas)] for k in (0, 1)]
            here, beside = ([definition(INVERSE_LINKS[name](eta)) for eta in row] for row in at)
            slopes = [float((b - a) / (y - x)) for a, b, x, y in zip(here, beside, *at, strict=True)]
        expected = np.array(here, dtype=float)
        graph = getattr(LINKS[name].inverse(PYTENSOR, symbol), view)
        symbolic, slope = as_written([symbol], [graph, pytensor.grad(graph.sum(), symbol)])(etas)
        for got in (getattr(LINKS[name].inverse(NUMPY, etas), view), symbolic):
            np.testing.assert_allclose(got, expected, rtol=1e-12, atol=1e-300, err_msg=view)
        if view != "reciprocal" or name not in UNIT_LINKS:
            np.testing.assert_allclose(slope, slopes, rtol=1e-10, atol=1e-25, err_msg=view)


@pytest.mark.parametrize("link", LINKS.values(), ids=list(LINKS))
def test_forward_undoes_inverse(link):
    values = np.array([1e-100, 1e-5, 0.3, 0.5, 0.999])
    np.testing.assert_allclose(link.inverse(NUMPY, link.forward(values)).value, values, rtol=1e-12)


def test_a_known_complement_keeps_the_digits_near_one():
    assert Point.of(NUMPY, 1.0, 1e-30).log_ell == pytest.approx(np.log(1e-30), rel=1e-15)
