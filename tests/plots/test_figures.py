"""What holds for every figure."""

import io

import matplotlib
import matplotlib.pyplot as plt
import nbclient
import nbformat
import pytest
from matplotlib.figure import Figure

import unitreg as ur

SINGLE = {
    "quantiles": {},
    "effect": {"column": "$x_ $", "by": "f"},
    "residuals": {"kind": "fitted"},
    "distribution": {"kind": "hazard", "at": [{"f": "_a"}, {"f": "$b^$"}]},
    "pp": {},
    "qq": {},
    "predictive": {"kind": "histogram"},
    "profile": {"parameter": "$x_ $"},
}


@pytest.fixture(scope="module")
def awkward(data):
    """Names that would be an error if read as mathematics."""
    frame = data.rename(columns={"x": "$x_ $", "y": "$y^$"}).replace({"f": {"a": "_a", "b": "$b^$"}})
    return ur.Model("`$y^$` ~ `$x_ $` + f", frame, "lognormal").fit_mle()


@pytest.mark.parametrize("name", SINGLE)
def test_draws_on_given_axes_as_plain_text_and_touches_nothing_global(awkward, name):
    before, figure = dict(matplotlib.rcParams.copy()), Figure()
    open_before = plt.get_fignums()
    assert getattr(ur.plots, name)(awkward, ax=figure.add_subplot(), **SINGLE[name]) is figure
    assert dict(matplotlib.rcParams.copy()) == before and plt.get_fignums() == open_before
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    assert ("$x_ $<" if name == "profile" else "$y^$<") in svg.getvalue()


def test_mistakes(lognormal, flood, data):
    with pytest.raises(ur.ModelError, match="Choose one with kind="):
        ur.plots.residuals(lognormal, ax=Figure().add_subplot())
    with pytest.raises(ur.ModelError, match="no covariates"):
        ur.plots.quantiles(flood)
    for name in ("quantiles", "residuals", "distribution", "pp", "qq", "predictive", "profile", "paths"):
        with pytest.raises(ur.ModelError, match="This plot takes"):
            getattr(ur.plots, name)(ur.Model("y ~ x", data, "gamma"))


def test_a_notebook_shows_a_figure_once_with_or_without_pyplot():
    cells = [
        "import unitreg as ur; fit = ur.fit_distribution([0.2, 0.3, 0.5, 0.6], 'beta')",
        "ur.plots.pp(fit)",
        "import matplotlib.pyplot as plt; plt.plot([1, 2]);",
        "ur.plots.pp(fit)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.execute(notebook)
    images = [sum("image/png" in out.get("data", {}) for out in cell.outputs) for cell in notebook.cells]
    assert images == [0, 1, 1, 1]
