"""The calls that follow a large fit, against release 0.1.0, which is taken from the checkout's history."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import data
from benchmarks.processes import ROOT, output_of
from benchmarks.tables import Missing, Table, Target, attempt

_RELEASE, _COLUMNS = "996fabe", 5
_SCRIPT = str(Path(__file__).with_name("peers") / "after_the_fit.py")


def tables(quick: bool) -> Iterator[Table]:
    rows = 1600 if quick else 100_000
    with tempfile.TemporaryDirectory() as folder:
        data.simulated("qlep", rows, _COLUMNS).to_pickle(table := f"{folder}/table.pickle")

        def seconds(source: str) -> dict[str, float]:
            command = [sys.executable, "-P", _SCRIPT, table, data.formula(_COLUMNS), "qlep", "kumaraswamy"]
            return json.loads(output_of(command, {"PYTHONPATH": source}))

        def released() -> dict[str, float]:
            output_of(["git", "archive", "--output", f"{folder}/released.tar", _RELEASE, "unitreg"])
            output_of(["tar", "-xf", f"{folder}/released.tar", "-C", folder])
            return seconds(folder)

        ours, theirs = seconds(str(ROOT)), attempt(released)
    yield Table(
        "After the fit",
        [f"QLEP, {data.size(rows, _COLUMNS)}", "now, s", "0.1.0, s", "speed-up", "target", "met"],
        [
            [f"`{name}`", time, theirs]
            if isinstance(theirs, Missing)
            else [f"`{name}`", time, theirs[name], *Target("≥", 5, 20).judge(theirs[name] / time)]
            for name, time in ours.items()
        ],
    )
