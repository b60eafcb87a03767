"""Reference data that the project may not redistribute, read from a folder beside the checkout."""

import json
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data"


def path(name):
    if not (FOLDER / name).exists():
        pytest.skip(f"the reference file ../shared/data/{name} is not here")
    return FOLDER / name


def table(name):
    return pd.read_csv(path(f"{name}.csv"))


def reference():
    return json.loads(path("reference.json").read_text())
