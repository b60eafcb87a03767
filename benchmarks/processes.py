"""Measurements that need a process of their own."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.tables import Missing, reason

ROOT = Path(__file__).resolve().parents[1]
UNITREG_COMMAND = str(Path(sys.executable).with_name("unitreg"))


def output_of(command: Sequence[str], variables: Mapping[str, str] | None = None) -> str:
    """What `command` prints, with `variables` added to its environment."""
    environment = {**os.environ, **(variables or {})}
    return subprocess.run(
        command, env=environment, cwd=ROOT, capture_output=True, text=True, check=True, timeout=300
    ).stdout


def in_new_process(steps: Callable[..., Iterator[Any]], count: int, *arguments: Any) -> list[Any]:
    """The `count` values that `steps` yields there. If it stops short, the next one says why."""
    with tempfile.TemporaryDirectory() as folder:
        results, log = Path(folder, "results"), Path(folder, "log")
        results.touch()
        job = json.dumps([steps.__module__, steps.__name__, arguments, str(results)])
        with log.open("w") as sink:
            process = subprocess.Popen(
                [sys.executable, "-m", __name__, job], cwd=ROOT, stdout=sink, stderr=sink, process_group=0
            )
            try:
                process.wait()
            finally:
                with contextlib.suppress(ProcessLookupError):  # workers of its own may outlive it
                    os.killpg(process.pid, signal.SIGKILL)
        values = [json.loads(line) for line in results.read_text().splitlines()]
        if process.returncode == -signal.SIGALRM:
            why = reason(TimeoutError())
        else:
            why = reason(subprocess.CalledProcessError(process.returncode, job, stderr=log.read_text()))
    return [*values, why, *[Missing("")] * count][:count]


@contextlib.contextmanager
def time_limit(seconds: int) -> Iterator[None]:
    """Within `in_new_process`: end the process after this long, even in the middle of compiled code."""
    signal.alarm(seconds)
    yield
    signal.alarm(0)


def peak_gigabytes() -> float:
    """This process's largest resident memory so far. `getrusage` would count its parent's too."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9


def _serve(module: str, name: str, arguments: list[Any], results: str) -> None:
    with open(results, "a") as file:
        for value in getattr(import_module(module), name)(*arguments):
            print(json.dumps(value), file=file, flush=True)


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))
