import os
import sqlite3
from contextlib import closing

import pytest
from pandas.testing import assert_frame_equal

import unitreg as ur
from tests.results.validation_data import ml, shares
from unitreg.studies import Study, Truth


def study(covariates=None, slope=1.0, **changes):
    def normal(rng, n):
        return {"x": rng.normal(size=n)}

    truth = Truth("y ~ x", "qlep", {"Intercept": 0.5, "x": slope, "theta": 5}, covariates or normal)
    return Study(truth, **({"sizes": [30, 1000], "replicates": 200} | changes))


@pytest.fixture(scope="module")
def expected():
    return study().run(workers=1)


def test_local_processes_give_the_same_numbers(expected):
    assert_frame_equal(study().run(workers=2), expected, check_exact=True)


def test_an_interrupted_study_resumes_without_repeating_work(expected, tmp_path):
    calls = {"left": float("inf"), "made": 0}

    def interrupting(rng, n):
        calls["made"] += 1
        if calls["made"] > calls["left"]:
            raise KeyboardInterrupt
        return {"x": rng.normal(size=n)}

    first, second, path = study(interrupting), study(interrupting), tmp_path / "study.db"
    calls.update(made=0, left=320)
    with pytest.raises(KeyboardInterrupt):
        first.run(path, workers=1)
    calls.update(made=0, left=float("inf"))
    assert_frame_equal(second.run(path, workers=1), expected, check_exact=True)
    assert calls["made"] == 100


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed"),
        ({"slope": 2.0}, "true parameters"),
        ({"level": 0.9}, "level"),
        ({"fitted": ["beta"]}, "fitted models"),
        ({"covariates": lambda rng, n: {"x": rng.uniform(size=n)}}, "covariates"),
    ],
)
def test_a_checkpoint_refuses_another_design(tmp_path, change, named):
    study(sizes=20, replicates=5).run(tmp_path / "study.db")
    with pytest.raises(ur.DataError, match=f"differs in: {named}"):
        study(sizes=20, replicates=5, **change).run(tmp_path / "study.db")


def test_a_file_that_is_no_checkpoint_is_left_alone(tmp_path):
    (tmp_path / "data.csv").write_text("x,y\n1,2\n")
    (tmp_path / "tiny.txt").write_text("1")
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE design (json)")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(ur.DataError, match="another path"):
            study(sizes=20, replicates=5).run(path)
        assert path.read_bytes() == before


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_numbers(expected, tmp_path):
    distributed = pytest.importorskip("distributed")
    here, marker = os.getpid(), tmp_path / "lost"

    def fatal_once(rng, n):
        if n == 1000 and os.getpid() != here and not marker.exists():
            marker.touch()
            os._exit(1)
        return {"x": rng.normal(size=n)}

    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert_frame_equal(study(fatal_once).run(client=client), expected, check_exact=True)
        assert marker.exists()
        fit = ml("y ~ x", shares(), "beta")
        assert fit.kfold(2, client=client).elpd == fit.kfold(2).elpd
