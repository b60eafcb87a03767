"""Errors and warnings as single lines on stderr, with remedies in the command line's own words."""

import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from unitreg.errors import Message, Option, UnitregWarning, Wording, message_of


class UsageError(Exception):
    """The options contradict each other, or the output cannot be written where they say."""


class NotConverged(Exception):
    """A fit whose results cannot be trusted."""


def spelt(message: str) -> str:
    """`message` with ``bounds=(0, 100)`` as ``--bounds 0 100``, and so on. Its plain text is left alone."""
    return "".join(
        flag(part) if isinstance(part, Option) else part.command_line if isinstance(part, Wording) else part
        for part in Message(message).parts
    )


def flag(option: Option) -> str:
    """The option as it is typed in a shell."""
    name = option.name.replace("_", "-")
    match option.value:
        case None | True:
            return f"--{name}"
        case False:
            return f"--no-{name}"
        case dict() as by_side:
            words = [f"{side}={column}" for side, column in by_side.items()]
        case list() | tuple() as several:
            words = list(map(str, several))
        case one:
            words = [str(one)]
    # argparse would take a value such as -x for an option.
    is_dashed = words[0].startswith("-") and words[0] != "-" and not words[0][1:].isdigit()
    return f"--{name}{'=' if is_dashed else ' '}{shlex.join(words)}"


def say(kind: str, message: str | Exception) -> None:
    """One line on stderr. A name from a file cannot send control codes to the terminal."""
    line = " ".join(spelt(message if isinstance(message, str) else message_of(message)).splitlines())
    line = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line)
    print(f"unitreg: {kind}: {line}", file=sys.stderr)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each warning once, without Python's file name and source line."""
    seen = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            say("warning", message)

    with warnings.catch_warnings(action="always", category=UnitregWarning):
        warnings.showwarning = show
        yield
