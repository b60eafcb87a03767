"""The manual's examples run, and its site builds."""

import re
import shlex
import subprocess
import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from unitreg import UnitregWarning

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    """Each fenced block, padded so that a traceback gives the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in found]


def run_python(arguments, folder):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda p: p.name)
def test_python_examples_run_without_foreign_warnings(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    request.addfinalizer(lambda: plt.close("all"))
    names = {"__name__": "__main__"}
    with warnings.catch_warnings(record=True, action="always") as caught:
        for block in blocks(page, "python"):
            exec(compile(block, page, "exec"), names)
    assert not [str(warning) for warning in caught if not issubclass(warning.category, UnitregWarning)]


def test_command_line_examples_run(tmp_path):
    script = "".join(blocks(ROOT / "docs" / "command-line.md", "sh")).replace("\\\n", "")
    commands = [words for line in script.splitlines() if (words := shlex.split(line, comments=True))]
    assert {words[1] for words in commands} >= {"fit", "compare", "predict"}
    for program, *arguments in commands:
        # The command line prints its own warnings whatever the filter, so only foreign ones are errors.
        start = {"python": [], "unitreg": ["-m", "unitreg"]}[program]
        run_python(["-W", "error", *start, *arguments], tmp_path)


def test_the_site_builds_and_loads_nothing_from_elsewhere(tmp_path):
    run_python(["-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path], ROOT)
    assert 'id="unitreg.Model.fit_mle"' in (tmp_path / "api.html").read_text(encoding="utf-8")
    for page in tmp_path.glob("*.html"):
        html = page.read_text(encoding="utf-8")
        assert not re.findall(r'<(?:script|link|img)\b[^>]*(?:src|href)="(?:https?:)?//[^>]*', html)
