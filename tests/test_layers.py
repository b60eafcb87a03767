"""The rules of docs/architecture.md: imports run one way, and only `families` knows a family by name."""

import ast
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import unitreg
from unitreg.distributions import FORMS
from unitreg.families import FAMILIES

ROOT = Path(unitreg.__file__).parent
LAYERS = [
    ["errors", "threads"],
    ["families", "datasets", "progress"],
    ["distributions", "parallel"],
    ["stats", "tables"],
    ["formulas"],
    ["priors"],
    ["terms"],
    ["regression", "compiler"],
    ["inference"],
    ["pymc_model"],
    ["sampling"],
    ["predictions"],
    ["validation"],
    ["results"],
    ["model"],
    ["plots", "studies"],
    ["cli"],
    ["__main__"],
]
RANK = {part: rank for rank, layer in enumerate(LAYERS) for part in layer}
PARTS = sorted({path.relative_to(ROOT).parts[0] for path in ROOT.rglob("*.py")} - {"__init__.py"})
WANTED = ast.Import | ast.ImportFrom | ast.Compare | ast.MatchValue
FAMILY_NAMES = {*FAMILIES, *FORMS, *map(str.lower, FORMS)}


@cache
def nodes(part):
    return [(path, node) for path, node in every_node(part) if isinstance(node, WANTED)]


def every_node(part):
    for path in (ROOT / part).rglob("*.py") if (ROOT / part).is_dir() else [ROOT / part]:
        relative = path.relative_to(ROOT.parent)
        yield from ((relative, node) for node in ast.walk(ast.parse(path.read_bytes())))


def imported(path, node):
    """The package's modules that a statement imports, wherever it stands: in a function, or for typing."""
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return []
    names = [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), ".".join(path.parent.parts))
        names = [f"{module}.{name}" if f"{module}.{name}" in MODULES else module for name in names]
    return [name for name in names if name in MODULES]


def module_name(path):
    return ".".join(path.with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(path.relative_to(ROOT.parent)) for path in ROOT.rglob("*.py")}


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
        for name in imported(path, node)
        if name.partition(".")[2].partition(".")[0] not in allowed
    ]


@pytest.mark.parametrize("depth", [3, 9], ids=["folders", "modules"])
def test_no_imports_make_a_circle(depth):
    graph = defaultdict(set)
    for path, node in (found for part in PARTS for found in nodes(part)):
        own = module_name(path).split(".")[:depth]
        graph[tuple(own)] |= {tuple(name.split(".")[:depth]) for name in imported(path, node)} - {tuple(own)}
    assert list(TopologicalSorter(graph).static_order())


def test_only_its_own_file_and_the_blocks_know_a_kind_of_term():
    own = {f"unitreg.terms.{name}" for name in ("fixed", "offset", "smooth")}
    users = {module_name(path) for part in PARTS for path, node in nodes(part) if own & set(imported(path, node))}
    assert users == {"unitreg.terms.blocks"}


def test_nothing_outside_families_branches_on_a_family_name():
    assert not [
        f"{path}:{node.lineno}"
        for part in PARTS
        if part != "families"
        for path, node in nodes(part)
        if compares_a_family_name(node)
    ]
