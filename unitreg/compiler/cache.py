"""Traced programs, kept in memory and as JSON on disk, so that a later process need not load PyTensor."""

import contextlib
import hashlib
import json
import os
import sys
import threading
import uuid
from collections.abc import Callable, Hashable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import platformdirs

from unitreg.compiler.formulas import Outputs
from unitreg.compiler.program import Program
from unitreg.distributions.pytensor_setup import float64
from unitreg.families import FAMILIES, Family, catalogue

_PACKAGE = Path(__file__).parents[1]
# Every folder that holds a formula, or anything that one calls.
_PATTERNS = (
    *("compiler/*.py", "distributions/pytensor_setup.py", "families/**/*.py", "priors/*.py", "terms/*.py"),
    *("regression/likelihood.py", "regression/observation.py", "inference/*.py", "inference/geometry/*.py"),
)
SOURCES = sorted(path for pattern in _PATTERNS for path in _PACKAGE.glob(pattern))
_LIBRARIES = ("pymc", "pytensor", "numpy", "scipy")
# Read on import, since a file that is edited later is not the code that this process traces.
_SOURCE_DIGEST = hashlib.sha256(b"\0".join(path.read_bytes() for path in SOURCES)).hexdigest()
_tracing = threading.Lock()  # PyTensor's configuration is global


def program_for(formula: Callable[..., Outputs], *form: Hashable | type) -> Program:
    """The program of a formula. `form` holds plain values that choose among its variants."""
    return _program(formula, form, tuple(FAMILIES[name] for name in form if isinstance(name, str) and name in FAMILIES))


@cache
def _program(formula: Callable[..., Outputs], form: tuple[Hashable, ...], families: tuple[Family, ...]) -> Program:
    folder = Path(os.environ.get("UNITREG_CACHE") or platformdirs.user_cache_dir("unitreg"))
    # Code from outside the package may depend on anything, so no key could say when its program is stale.
    homes = {formula.__module__, *(getattr(value, "__module__", "builtins") for value in form)} - {"builtins"}
    if not (all(home.startswith("unitreg.") for home in homes) and all(map(_catalogued, families))):
        return _traced(formula, form)
    key = hashlib.sha256(repr((_SOURCE_DIGEST, _versions(), formula.__name__, form)).encode()).hexdigest()
    path = folder / f"{formula.__name__}-{key[:32]}.json"
    with contextlib.suppress(OSError, ValueError):
        text = path.read_text(encoding="ascii")
        if text == _with_digest(key, text.partition("\n")[2]):
            _, steps, outputs = json.loads(text)
            return Program(tuple(tuple(step) for step in steps), outputs)
    program = _traced(formula, form)
    with contextlib.suppress(OSError):  # a read-only cache costs only the time to trace again
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = folder / f"{uuid.uuid4().hex}.tmp"
        content = f"{json.dumps(program.steps)}, {json.dumps(program.outputs)}]"
        unfinished.write_text(_with_digest(key, content), encoding="ascii")
        unfinished.replace(path)
    return program


def _with_digest(key: str, content: str) -> str:
    """A file's text. Its first line opens a JSON list with the digest of the key and of all the rest."""
    return f'["{hashlib.sha256((key + content).encode()).hexdigest()}",\n{content}'


def _traced(formula: Callable[..., Outputs], form: tuple[Hashable, ...]) -> Program:
    with _tracing, float64():
        from unitreg.compiler.trace import trace

        return trace(formula, form)


def _catalogued(family: Family) -> bool:
    return getattr(sys.modules.get(f"{catalogue.__name__}.{family.name}"), "FAMILY", None) is family


@cache
def _versions() -> tuple[str, ...]:
    return tuple(map(version, _LIBRARIES))
