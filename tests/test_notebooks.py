"""The tutorials run cleanly, and their stored copies are fit to read on the web."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
OWN_WARNING = re.compile(r"(Fit|Data)Warning: ")
LOCAL_PATH = re.compile(r"ipykernel_\d|site-packages|\.py:\d|[\s\"']/\w+/\w+/")
WIDGET = "application/vnd.jupyter.widget-view+json"

each_tutorial = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def noise(notebook):
    """The lines on stderr, other than our own warnings about the fit or the data."""
    stderr = "".join(output.text for output in outputs(notebook) if output.get("name") == "stderr")
    return [line for line in stderr.splitlines() if not OWN_WARNING.match(line)]


@each_tutorial
def test_runs_without_error_or_noise(path, tmp_path, monkeypatch):
    # With this set, the kernel does not capture what compiled code writes to stderr.
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert noise(notebook) == []


@each_tutorial
def test_is_stored_with_clean_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    cells, shown = code_cells(notebook), [output.get("data", {}) for output in outputs(notebook)]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert any("image/png" in data for data in shown)
    assert all(output.output_type != "error" for output in outputs(notebook))
    assert noise(notebook) == []
    assert not LOCAL_PATH.search(path.read_text(encoding="utf-8"))
    assert "widgets" not in notebook.metadata and all(WIDGET not in data for data in shown)
    assert all("execution" not in cell.metadata for cell in cells)
    assert path.stat().st_size < 600_000


def test_the_index_lists_every_tutorial():
    listed = re.findall(r"\((\w+\.ipynb)\)", (FOLDER / "README.md").read_text(encoding="utf-8"))
    assert listed and listed == sorted(path.name for path in FOLDER.glob("*.ipynb"))
