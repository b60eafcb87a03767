"""Read back what a figure shows."""

import numpy as np
import pandas as pd
from matplotlib.collections import FillBetweenPolyCollection, PathCollection


def points(ax, number=0):
    return np.asarray([c for c in ax.collections if isinstance(c, PathCollection)][number].get_offsets()).T


def band(ax, number=0):
    """The lower and upper edge, indexed by x."""
    found = [c for c in ax.collections if isinstance(c, FillBetweenPolyCollection)][number]
    x, y = found.get_paths()[0].vertices.T
    return pd.Series(y).groupby(x).agg(["min", "max"])


def key(figure):
    return [text.get_text() for text in (figure.axes[0].get_legend() or figure.legends[0]).get_texts()]
