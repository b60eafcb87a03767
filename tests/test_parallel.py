import os
import subprocess
import sys
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from unitreg import parallel
from unitreg.errors import ModelError
from unitreg.parallel import run_tasks


def test_a_small_job_stays_in_this_process():
    assert dict(run_tasks(lambda task: (task, os.getpid()), "abc")) == {
        place: (letter, os.getpid()) for place, letter in enumerate("abc")
    }


def test_a_long_job_moves_to_processes_with_one_blas_thread_each(monkeypatch):
    monkeypatch.setattr(parallel, "_WORTH_PROCESSES", 0.01)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)

    def work(task):
        time.sleep(0.01)
        threads = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
        return np.random.default_rng(task).random(), os.getpid(), threads

    found = dict(run_tasks(work, range(8)))
    assert [found[task][0] for task in range(8)] == [np.random.default_rng(task).random() for task in range(8)]
    assert found[0][1] == os.getpid() != found[7][1]
    assert all(threads <= {1} for *_, threads in found.values())


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from unitreg.parallel import run_tasks\n"
        "print('started')\n"
        "print(sorted(run_tasks(lambda x: x * x, [2, 3], workers=2)))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120, check=True)
    assert (done.stdout, done.stderr) == ("started\n[(0, 4), (1, 9)]\n", "")


def test_a_workers_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(run_tasks(lambda task: 1 / task, [1, 0], workers=2))


@pytest.mark.parametrize("options", [{"workers": 0}, {"workers": 1.5}, {"client": "cluster"}])
def test_bad_options_are_refused(options):
    with pytest.raises(ModelError, match=next(iter(options))):
        list(run_tasks(abs, [1], **options))
