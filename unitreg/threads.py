"""The cores that this process may use, and BLAS's share of them."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_restorers: list[Callable[[], None]] = []
_limiting = threading.Lock()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS threads spin for a while after each call, on the cores that the chains need.

    The limit is the whole process's, so overlapping fits undo theirs in the reverse order of setting them.
    """
    with _limiting:
        _restorers.append(_controller().limit(limits=1, user_api="blas").restore_original_limits)
    try:
        yield
    finally:
        with _limiting:
            _restorers.pop()()
