"""What cross-validation and the bootstrap tell the user as they run: progress, and warnings by model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from unitreg.errors import ConvergenceWarning, UnitregWarning, warn
from unitreg.parallel import run_tasks
from unitreg.progress import Progress

_model = ContextVar("model", default="")


def gather(
    function: Callable[[Any], Any],
    tasks: Sequence[Any],
    progress: bool,
    size: Callable[[Any], int] = lambda task: 1,
    counting: tuple[str, str] = ("Refitting", "fits"),
    **where: Any,
) -> list[Any]:
    """Each task's result, in order. `size` is its share of the progress bar; `where` is for `run_tasks`."""
    found = {}
    with Progress(progress, counting[0], sum(map(size, tasks)), counting[1]) as shown:
        for position, result in run_tasks(function, tasks, **where):
            found[position] = result
            shown.done += size(tasks[position])
    return [found[position] for position in range(len(tasks))]


@contextmanager
def naming(model: Any) -> Iterator[None]:
    """Have `warn_of` say which of several models it is about."""
    token = _model.set(f"In {model!r}: ")
    try:
        yield
    finally:
        _model.reset(token)


def warn_of(message: str, category: type[UnitregWarning]) -> None:
    warn(_model.get() + message, category)


def warn_unconverged(failures: int, total: int, consequence: str) -> None:
    if failures:
        warn_of(f"{failures:,} of {total:,} refits did not converge, {consequence}.", ConvergenceWarning)
