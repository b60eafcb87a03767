"""Progress bars, on stderr in a terminal and as a widget in a notebook."""

import sys
import warnings
from typing import Any

_DELAY = 0.5  # seconds


def bar(total: int, description: str, enabled: bool, unit: str) -> Any:
    """A tqdm bar that appears only if the work takes a while, and only where someone can watch it."""
    with warnings.catch_warnings():  # without ipywidgets, tqdm warns and then draws in text, which is fine
        warnings.simplefilter("ignore")
        from tqdm.auto import tqdm

    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(total=total, desc=description, unit=unit, disable=not (enabled and watched), delay=_DELAY, leave=False)
