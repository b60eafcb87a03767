"""The cores that this process may use, and BLAS's share of them."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_restorers: list[Callable[[], None]] = []
_limiting = threading.Lock()
_MOST_THREADS = 8


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_threads[Item, Result](work: Callable[[Item], Result], items: Sequence[Item], heavy: bool = True) -> list[Result]:
    """The results of `work`, which lets go of the GIL: from several threads if it is `heavy` and items are many."""
    count = min(cores(), _MOST_THREADS, len(items) // 4) if heavy else 1
    if count < 2:
        return list(map(work, items))
    waiting, stopped, results = enumerate(items), threading.Event(), dict[int, Result]()

    def take_turns() -> None:  # a future for each item would cost more than a gradient
        try:
            for position, item in waiting:
                results[position] = work(item)
                if stopped.is_set():
                    break
        finally:  # an error or Ctrl-C stops the others too
            stopped.set()

    others = [_pool(os.getpid()).submit(take_turns) for _ in range(count - 1)]
    try:
        take_turns()
    finally:
        wait(started := [other for other in others if not other.cancel()])  # the pool may be busy with the caller
    for other in started:
        other.result()
    return [results[position] for position in range(len(items))]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Starting a thread takes as long as ten gradients. A forked `process` has none of its parent's."""
    return ThreadPoolExecutor(_MOST_THREADS)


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
