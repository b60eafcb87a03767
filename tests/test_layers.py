"""The two rules of docs/architecture.md: imports run one way, and only `families` knows a family by name."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import unitreg
from unitreg.distributions import FORMS
from unitreg.families import FAMILIES

ROOT = Path(unitreg.__file__).parent
LAYERS = [
    ["errors", "__version__"],
    ["families", "datasets"],
    ["distributions", "design"],
    ["stats", "regression"],
    ["inference"],
    ["parallel"],
    ["results"],
    ["model"],
    ["plots", "studies"],
    ["cli"],
    ["__main__"],
]
RANK = {part: rank for rank, layer in enumerate(LAYERS) for part in layer}
PARTS = sorted({path.relative_to(ROOT).parts[0] for path in ROOT.rglob("*.py")} - {"__init__.py"})
FAMILY_NAMES = {*FAMILIES, *FORMS, *map(str.lower, FORMS)}


def nodes(part):
    for path in (ROOT / part).rglob("*.py") if (ROOT / part).is_dir() else [ROOT / part]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            yield path.relative_to(ROOT.parent), node


def imported_parts(node, package):
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return []
    names = [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        names = [f"{module}.{name}" for name in names]
    return [name.removeprefix("unitreg.").split(".")[0] for name in names if name.split(".")[0] == "unitreg"]


def compares_a_family_name(node):
    return isinstance(node, ast.Compare | ast.MatchValue) and any(
        isinstance(inner, ast.Constant) and inner.value in FAMILY_NAMES for inner in ast.walk(node)
    )


@pytest.mark.parametrize("part", PARTS)
def test_a_layer_imports_only_earlier_ones(part):
    own = part.removesuffix(".py")
    allowed = {own, *(name for name in RANK if RANK[name] < RANK[own])}
    assert not [
        f"{path}:{node.lineno} imports {name}"
        for path, node in nodes(part)
        for name in imported_parts(node, ".".join(path.parent.parts))
        if name not in allowed
    ]


def test_nothing_outside_families_branches_on_a_family_name():
    assert not [
        f"{path}:{node.lineno}"
        for part in PARTS
        if part != "families"
        for path, node in nodes(part)
        if compares_a_family_name(node)
    ]
