"""What unitreg raises and warns with."""

import difflib
import numbers
import secrets
import warnings
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

if TYPE_CHECKING:  # --help must not wait for NumPy
    import numpy as np

_SHOWN = 8


class Option(NamedTuple):
    """An argument that a message names, with the value that it suggests, if any."""

    name: str
    value: object = None

    def __str__(self) -> str:
        return f"{self.name}={'' if self.value is None else repr(self.value)}"


class Wording(NamedTuple):
    """Advice that differs between Python and the command line by more than an option's spelling."""

    python: str
    command_line: str

    def __str__(self) -> str:
        return self.python


class Message(str):
    """Text as a Python user reads it, which keeps its `parts` so that the command line can spell them its way.

    Build one with ``+`` or `joined`. An f-string makes plain text of it.
    """

    parts: tuple[str | Option | Wording, ...]

    def __new__(cls, *parts: str | Option | Wording) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = tuple(inner for part in parts for inner in getattr(part, "parts", [part]))
        return message

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)


def option(name: str, value: object = None) -> str:
    """``name=value``, for a message."""
    return Message(Option(name, value))


def wording(python: str, command_line: str) -> str:
    return Message(Wording(python, command_line))


def joined(sentences: Iterable[str]) -> Message:
    return Message(*[part for sentence in sentences for part in (" ", sentence)][1:])


def message_of(problem: BaseException) -> Message:
    """``str(problem)``, with its parts."""
    return Message(problem.args[0] if problem.args and isinstance(problem.args[0], Message) else str(problem))


class _NamesOptions(Exception):
    @property
    def options(self) -> tuple[Option, ...]:
        """The arguments that the message names, each with any value that it suggests."""
        return tuple(part for part in message_of(self).parts if isinstance(part, Option))


class DataError(_NamesOptions, ValueError):
    """The table cannot be used as it is. The message names the column, the rows and the remedy."""


class ModelError(_NamesOptions, ValueError):
    """The formula, family, priors or options do not describe a model that can be fitted."""


class UnitregWarning(_NamesOptions, UserWarning):
    """The base of unitreg's warnings."""


class ConvergenceWarning(UnitregWarning):
    """The sampler or optimiser did not reach a result that can be trusted."""


class FitWarning(UnitregWarning):
    """The fit converged, but the model does not suit the data or the data do not determine it."""


class DataWarning(UnitregWarning):
    """Some rows were left out, or have no result."""


class BackendWarning(UnitregWarning):
    """The usual sampler cannot run in this process, so PyMC's took over. The posterior is the same."""


def warn(message: str, category: type[UnitregWarning]) -> None:
    """Warn at the user's own line."""
    warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parent),))


def some(items: Collection[object]) -> str:
    """The first few of `items`, for a message."""
    shown = ", ".join(str(item) for item in islice(items, _SHOWN))
    return shown if len(items) <= _SHOWN else f"{shown} and {len(items) - _SHOWN:,} more"


def rows(labels: Collection[object]) -> str:
    """'row 3' or 'rows 3, 7', for a message."""
    return f"row{'' if len(labels) == 1 else 's'} {some(labels)}"


def suggestion(word: object, choices: Iterable[object]) -> str:
    """' Did you mean ...?' where one of `choices` is close to `word`, and otherwise nothing."""
    by_lower_case = {str(choice).lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(word).lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def require_choice(what: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a `value` that is not among `choices`, listing them."""
    valid = list(choices)
    if not any(isinstance(value, type(choice)) and value == choice for choice in valid):
        listed = ", ".join(repr(choice) for choice in valid)
        raise ModelError(f"{value!r} is not a valid {what}.{suggestion(value, valid)} Choose from {listed}.")


def require_count(what: str, value: object, least: int, most: int = 2**63 - 1) -> int:
    """`value` as an int, refusing anything but a whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        span = f"of at least {least}" if most == 2**63 - 1 else f"from {least} to {most:,}"
        raise ModelError(f"{what} must be a whole number {span}, not {value!r}.")
    return int(value)


def checked_seed(seed: "int | np.random.Generator | None") -> int:
    """The user's seed, or a fresh one that is recorded so that the run can be repeated."""
    if seed is None:
        return secrets.randbits(32)
    if hasattr(seed, "integers"):
        return int(seed.integers(2**32))
    return require_count("seed", seed, 0)
