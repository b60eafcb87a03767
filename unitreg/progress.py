"""Progress: a bar in a terminal or a notebook, and elsewhere a few plain lines on stderr."""

import os
import sys
import threading
import time
import warnings
from typing import Self

from unitreg.errors import ModelError

_BAR_DELAY, _LINE_DELAY, _REDRAW = 0.5, 10.0, 0.2  # seconds


def set_progress(shown: bool) -> None:
    """Turn progress off, or on again, for every call in this process and in those that it starts.

    The environment variable ``UNITREG_PROGRESS=0`` turns it off too.
    """
    if shown not in (True, False):
        raise ModelError(f"set_progress takes True or False, not {shown!r}.")
    os.environ["UNITREG_PROGRESS"] = str(int(shown))


class Progress:
    """A context that reports on work once it has taken a while, also during a stage that counts nothing."""

    def __init__(self, enabled: bool, description: str, total: int | None = None, unit: str = "") -> None:
        self.enabled = enabled and sys.stderr is not None and os.environ.get("UNITREG_PROGRESS") != "0"
        self._started, self._finished = time.monotonic(), threading.Event()
        self.begin(description, total, unit)

    def begin(self, description: str, total: int | None = None, unit: str = "") -> None:
        """Start a new stage, of `total` units of work if that is known."""
        self.done, self._stage = 0, (description, total, unit)

    def __enter__(self) -> Self:
        if self.enabled:
            watched = "ipykernel" in sys.modules or sys.stderr.isatty()
            self._reporter = threading.Thread(target=self._draw_bar if watched else self._write_lines, daemon=True)
            self._reporter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        if self.enabled:
            self._reporter.join()

    def _draw_bar(self) -> None:
        if self._finished.wait(_BAR_DELAY):
            return
        with warnings.catch_warnings(action="ignore"):  # without ipywidgets, tqdm warns and then draws in text
            from tqdm.auto import tqdm

        while not self._finished.is_set():
            description, total, unit = stage = self._stage
            layout = None if total else "{desc} [{elapsed}]"
            with tqdm(
                desc=description, total=total, initial=self.done, unit=unit, bar_format=layout, leave=False
            ) as bar:
                while not self._finished.wait(_REDRAW) and self._stage is stage:
                    bar.n = self.done
                    bar.refresh()

    def _write_lines(self) -> None:
        """One line at each doubling of the time, so that an hour's work makes nine."""
        due = _LINE_DELAY
        while not self._finished.wait(self._started + due - time.monotonic()):
            description, total, unit = self._stage
            count = f", {self.done:,} of {total:,} {unit}" if total else ""
            print(f"unitreg: {description}{count}, after {due:.0f} s", file=sys.stderr, flush=True)
            due *= 2
