"""Run independent tasks here, in local processes or on a Dask cluster, with the same results in each."""

import time
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from typing import TYPE_CHECKING

from unitreg.errors import ModelError, require_count
from unitreg.progress import Progress
from unitreg.threads import one_blas_thread

if TYPE_CHECKING:
    from distributed import Client

_WORTH_PROCESSES = 8.0  # seconds of work left; a process takes a few to start and import
_WARM_UP = 10.0  # seconds of the first task that may be imports and compilation rather than work


@dataclass(frozen=True)
class Runner:
    """The user's `progress`, `client` and `workers`: whether tasks are reported on, and where they run."""

    progress: bool = True
    client: "Client | None" = None
    workers: int | None = None

    def each[Task, Result](
        self, function: Callable[[Task], Result], tasks: Sequence[Task], sizes: Sequence[int], doing: str, unit: str
    ) -> Iterator[tuple[int, Result]]:
        """`run_tasks`, with a progress bar on which the tasks have these `sizes`."""
        with Progress(self.progress, doing, sum(sizes), unit) as shown:
            for position, result in run_tasks(function, tasks, client=self.client, workers=self.workers):
                yield position, result
                shown.done += sizes[position]

    def map[Batch: Sized, Result](
        self, function: Callable[[Batch], Result], batches: Sequence[Batch], doing: str, unit: str
    ) -> list[Result]:
        """Each batch's result, in order."""
        found = dict(self.each(function, batches, list(map(len, batches)), doing, unit))
        return [found[position] for position in range(len(batches))]


def run_tasks[Task, Result](
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    client: "Client | None" = None,
    workers: int | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yield each task's position and result, in the order in which they finish.

    `function` carries whatever the tasks share, and draws random numbers only from seeds that it or the task holds.
    With no Dask `client` and no number of `workers`, the tasks start in this process, and move to one process a core
    if enough work is left to repay starting them.
    """
    if workers is not None:
        require_count("workers", workers, 1)
    if client is not None:
        if workers is not None or not hasattr(client, "scheduler_info"):
            raise ModelError("client must be a dask.distributed.Client, and cannot be given with workers.")
        yield from _on_cluster(function, tasks, client)
        return
    done, seconds = 0, list[float]()
    while done < len(tasks) and (workers == 1 or (workers is None and not _repays(seconds, len(tasks)))):
        started = time.perf_counter()
        result = _call(function, done, tasks[done])
        seconds.append(time.perf_counter() - started)
        yield result
        done += 1
    if done == len(tasks):
        return
    from joblib import Parallel, cpu_count, delayed

    count = min(workers or cpu_count(), len(tasks) - done)
    # Memory-mapped arguments would be read-only, which compiled kernels take for another type.
    pool = Parallel(count, backend="loky", return_as="generator_unordered", max_nbytes=None, inner_max_num_threads=1)
    yield from pool(delayed(_call)(function, place, tasks[place]) for place in range(done, len(tasks)))


def _repays(seconds: list[float], total: int) -> bool:
    if not seconds:
        return False
    recent = seconds[1:][-20:]
    each = sum(recent) / len(recent) if recent else seconds[0] - _WARM_UP
    return each * (total - len(seconds)) > _WORTH_PROCESSES


def _on_cluster[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task], client: "Client"
) -> Iterator[tuple[int, Result]]:
    import dask
    from distributed import as_completed

    # The shared data go once, as a task: unlike scattered data, it is run again if its worker is lost.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        shared = client.submit(_same, function, pure=False)
        futures = client.map(_call, [shared] * len(tasks), range(len(tasks)), tasks, pure=False)
    try:
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
    finally:
        client.cancel([shared, *futures])


def _same[Value](value: Value) -> Value:
    return value


def _call[Task, Result](function: Callable[[Task], Result], position: int, task: Task) -> tuple[int, Result]:
    # One BLAS thread everywhere: more would fight the other workers, and would round sums differently.
    with one_blas_thread():
        return position, function(task)
