"""Figures, axes and the marks that all the plots share."""

import io
import math
import textwrap
from collections.abc import Mapping
from itertools import cycle
from typing import Literal, TypedDict, Unpack, cast

import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import Container
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from unitreg.errors import ModelError
from unitreg.plots.thinning import cells
from unitreg.regression import Regression

type Mark = Artist | Container | tuple[Mark, ...]
"""What a legend shows beside a name."""


class Style(TypedDict, total=False):
    color: str
    facecolors: str
    alpha: float
    linestyle: str
    linewidth: float
    marker: str
    zorder: int


DATA = "0.25"
GUIDE: Style = {"color": "0.5", "linewidth": 0.8, "linestyle": "--", "zorder": 1}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_MARKERS = ("o", "s", "^", "D", "v")
_MOST_CURVES = 12
_MOST_DOTS = 20_000
_DOT_BINS = 20


class NotebookFigure(Figure):
    """A figure that a notebook can show whether or not pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def panels(count: int, ax: Axes | None = None, choose: str = "", least_width: float = 0.0) -> tuple[Figure, list[Axes]]:
    """A new figure of `count` panels, or the user's `ax`. `choose` is the argument that picks one panel."""
    if ax is not None:
        if not isinstance(ax, Axes):
            raise ModelError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
        if count > 1:
            raise ModelError(f"ax takes one panel, and this figure has {count}. Choose one with {choose}=.")
        return cast(Figure, ax.get_figure(root=True)), [ax]
    columns = 2 if count == 4 else min(count, 3 if count <= 9 else 4)
    rows = math.ceil(count / columns)
    size = (max(6.0, least_width), 4.2) if count == 1 else (3.6 * columns, 2.8 * rows + 0.7)
    figure = NotebookFigure(figsize=size, layout="constrained")
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def inches_wide(ax: Axes) -> float:
    return ax.get_position().width * cast(Figure, ax.get_figure(root=True)).get_figwidth()


def require_few_curves(count: int, remedy: str) -> None:
    if count > _MOST_CURVES:
        raise ModelError(f"That makes {count:,} curves, and a figure holds {_MOST_CURVES}. {remedy}")


def plain(text: object, width: int = 45) -> str:
    """A user's text, wrapped, in which matplotlib will see no mathematics."""
    return textwrap.fill(str(text), width, max_lines=3, placeholder="…").replace("$", r"\$")


def shown(value: object) -> str:
    """A covariate's value, briefly."""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    return str(value).split(" 00:00:00")[0]


def label(ax: Axes, x: str, y: str) -> None:
    ax.set(xlabel=plain(x), ylabel=plain(y))


def note(axes: list[Axes], *parts: str) -> None:
    """Small print above a single panel, or above a whole figure."""
    text = "; ".join(part for part in parts if part)
    if text and len(axes) == 1:
        width = inches_wide(axes[0])
        axes[0].set_title(plain(text, max(int(17 * width), 20)), loc="left", fontsize="small", color=DATA)
    elif text:
        axes[0].figure.suptitle(plain(text, 110), fontsize="small", color=DATA)


def legend(axes: list[Axes], entries: Mapping[str, Mark], loc: Literal["best", "upper left"] = "best") -> None:
    """A key inside a single panel, or below a whole figure."""
    marks, names = cast(list[Artist], list(entries.values())), [plain(name, 40) for name in entries]
    if entries and len(axes) == 1:
        axes[0].legend(marks, names, loc=loc, fontsize="small", edgecolor="none")
    elif entries:
        columns = max(45 * len(axes) // (max(map(len, entries)) + 8), 1)
        axes[0].figure.legend(
            marks, names, loc="outside lower center", ncols=columns, fontsize="small", edgecolor="none"
        )


def styles(count: int) -> list[Style]:
    """A colour, a dash and a marker for each of `count` series, so that they differ in grey print too."""
    return [
        {"color": colour, "linestyle": dash, "marker": marker}
        for _, colour, dash, marker in zip(range(count), cycle(COLOURS), cycle(_DASHES), cycle(_MARKERS))
    ]


def curve(ax: Axes, x: ArrayLike, y: ArrayLike, style: Style) -> Artist:
    return ax.plot(x, y, color=style["color"], linestyle=style["linestyle"], linewidth=1.7, zorder=3)[0]


def band(ax: Axes, x: ArrayLike, lower: ArrayLike, upper: ArrayLike, *, colour: str = COLOURS[0]) -> Artist:
    return ax.fill_between(x, lower, upper, color=colour, alpha=0.18, linewidth=0, zorder=2)


def dots(ax: Axes, x: np.ndarray, y: np.ndarray, sizes: np.ndarray | None = None, **style: Unpack[Style]) -> Artist:
    """A scatter that stays legible and small on disk: of very many points, a sample and those that stand apart."""
    count, kept = len(y), np.arange(len(y))
    if count > _MOST_DOTS:
        codes = cells([x.astype(float), y], _DOT_BINS)
        apart = np.bincount(codes)[codes] == 1
        extremes = [x.argmin(), x.argmax(), y.argmin(), y.argmax()]
        kept = np.unique([*np.random.default_rng(0).choice(count, _MOST_DOTS, replace=False), *kept[apart], *extremes])
    crowding = np.log10(max(count, 1))
    area = np.interp(crowding, [1.5, 4.3], [22, 3]) * (1 if sizes is None else sizes[kept])
    look: Style = {"color": DATA, "alpha": float(np.interp(crowding, [1.5, 4.3], [0.75, 0.15])), "linewidth": 0}
    return ax.scatter(x[kept], y[kept], area, rasterized=count > 2000, **look | style)


def is_skewed(values: np.ndarray) -> bool:
    """Whether positive values would huddle at the low end of a linear axis."""
    low, middle, high = np.quantile(values, [0, 0.5, 0.999])
    return bool(low > 0 and high > 5 * middle and high > 50 * low)


def wants_log(regression: Regression) -> bool:
    """Whether the response has no upper bound, and is skewed."""
    return math.isinf(regression.likelihood.bounds[1]) and is_skewed(regression.design.y)


def log_axis(ax: Axes, which: str) -> None:
    """A logarithmic "x" or "y" axis whose ticks are ordinary numbers."""
    ax.set(**{f"{which}scale": "log"})
    getattr(ax, f"{which}axis").set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
    getattr(ax, f"{which}axis").set_minor_formatter(ticker.NullFormatter())


def spaced(low: float, high: float, count: int, log: bool) -> np.ndarray:
    return np.geomspace(low, high, count) if log else np.linspace(low, high, count)
