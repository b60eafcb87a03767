"""The warnings of cross-validation and the bootstrap, which name their model in a comparison."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from unitreg.errors import ConvergenceWarning, UnitregWarning, warn

_model = ContextVar("model", default="")


@contextmanager
def naming(model: Hashable) -> Iterator[None]:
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
