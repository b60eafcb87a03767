"""Traced programs, kept in memory and as JSON on disk, so that a later process need not load PyTensor."""

import contextlib
import hashlib
import json
import os
import threading
import uuid
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from unitreg.inference.programs.program import Program

_PACKAGE = Path(__file__).parents[2]
_SOURCES = ("families/**/*.py", "inference/programs/*.py", "regression/layout.py", "regression/likelihood.py")
_tracing = threading.Lock()  # PyTensor's configuration is global


@cache
def program_for(formula: Callable[..., Any], *form: Any) -> Program:
    """The program of one of the `formulas`. `form` holds plain values that choose among its variants."""
    key = hashlib.sha256(f"{_source_digest()}{formula.__name__}{form}".encode()).hexdigest()[:32]
    folder = Path(os.environ.get("UNITREG_CACHE") or platformdirs.user_cache_dir("unitreg"))
    path = folder / f"{formula.__name__}-{key}.json"
    with contextlib.suppress(OSError, ValueError):
        steps, outputs = json.loads(path.read_text(encoding="ascii"))
        return Program(tuple(tuple(step) for step in steps), outputs)
    with _tracing:
        from unitreg.inference.programs.trace import trace

        program = trace(formula, form)
    with contextlib.suppress(OSError):  # a read-only cache costs only the time to trace again
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = folder / f"{uuid.uuid4().hex}.tmp"
        unfinished.write_text(json.dumps([program.steps, program.outputs]), encoding="ascii")
        unfinished.replace(path)
    return program


@cache
def _source_digest() -> str:
    files = sorted(path for pattern in _SOURCES for path in _PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
