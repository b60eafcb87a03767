"""Errors and warnings as single lines on stderr, with remedies in the command line's own words."""

import re
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from unitreg.errors import UnitregWarning


class UsageError(Exception):
    """The options contradict each other, or the output cannot be written where they say."""


class NotConverged(Exception):
    """A fit whose results cannot be trusted."""


_PHRASES = {
    "Use fit(), which samples by NUTS": "Leave out --method to sample by NUTS",
    "fit_mle()": "--mle",
    "Use fit()": "Leave out --mle",
    "use fit(), whose priors": "leave out --mle, so that priors",
    "use model.fit()": "leave out --mle",
    "loo() needs a posterior. Use model.fit(), or this fit's kfold() or prediction_error()": (
        "--criterion loo needs a posterior. Leave out --mle, or use --criterion kfold or mse"
    ),
    "or fit()": "or leaving out --mle",
    "Take more draws": "Take more with --draws",
    "ur.compare": "'unitreg compare'",
    "predict(q=...)": "'unitreg predict --q'",
    "Fits are written by fit.save()": "Fits are written by 'unitreg fit --out'",
    "Use fit.save()": "Use 'unitreg fit --out'",
    " or ur.Prior('Normal', mu=0, sigma=1)": "",
    "Call loo(refit=True)": "Pass --refit",
    "Call prediction_error(refit=True)": "Pass --refit",
    "loo() and kfold()": "--criterion loo and kfold",
    "use kfold()": "use --criterion kfold",
    "as a list of formulas": "with --submodel",
    ", or pass a DataFrame": "",
    " A formula sees the table's columns, not your variables.": "",
    " It is the table's index: pass data.reset_index().": " It is stored as the index: save it as a column.",
    "Convert it with pandas.to_numeric": "Store it as numbers, and leave it out of --text",
    "such as (0, 100)": "such as --bounds 0 100",
}
_NAMES = (
    "bootstrap|bounds|censored|dayfirst|decimal|delimiter|encoding|groups|header|inflated|keep_totals|kind|"
    "labels|link|missing|sheet|skip|subsample|test|text|weights"
)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_WORD = rf"{_QUOTED}|-?\d+(?:,\d{{3}})*|\w+"
_REWRITTEN = re.compile(
    # The user's own words come in quotes, and are matched only so that they are passed over.
    rf"(?<!\w)(?:{_QUOTED})"
    rf"|censored=\{{'(?P<side>left|right)': (?P<column>{_QUOTED})\}}"
    rf"|\b(?P<name>{_NAMES})=(?P<value>[(\[](?:{_QUOTED}|[^'\")\]])*[)\]]|{_WORD}|)"
    rf"|(?P<phrase>{'|'.join(map(re.escape, _PHRASES))})"
)


def translated(message: str) -> str:
    """`message` with ``bounds=(0, 100)`` as ``--bounds 0 100``, and so on."""
    return _REWRITTEN.sub(_rewrite, message)


def _rewrite(match: re.Match[str]) -> str:
    if match["phrase"]:
        return _PHRASES[match["phrase"]]
    if match["side"]:
        return f"--censored {match['side']}={_for_shell(match['column'])}"
    if not match["name"]:
        return match[0]
    name, value = match["name"].replace("_", "-"), match["value"]
    if value in ("True", "False"):
        return f"--{name}" if value == "True" else f"--no-{name}"
    words = [_for_shell(word) for word in re.findall(_WORD, value)]
    # argparse would take a value such as -x for an option.
    joiner = "=" if len(words) == 1 and re.fullmatch(r"-(?!\d+$).+", words[0].strip("'")) else " "
    return f"--{name}{joiner}{' '.join(words)}".rstrip()


def _for_shell(word: str) -> str:
    if word[0] in "'\"":
        return shlex.quote(re.sub(r"""\\([\\'"])""", r"\1", word[1:-1]))
    return word.replace(",", "").upper()


def say(kind: str, message: object) -> None:
    """One line on stderr. A name from a file cannot send control codes to the terminal."""
    line = " ".join(translated(str(message)).splitlines())
    line = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line)
    print(f"unitreg: {kind}: {line}", file=sys.stderr)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each warning once, without Python's file name and source line."""
    seen = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            say("warning", message)

    with warnings.catch_warnings(action="always", category=UnitregWarning):
        warnings.showwarning = show
        yield
