"""A formula's text as nested tokens.

formulaic's tokeniser hands whatever is inside a call to Python, which cannot take R's operators or
a column named ``yield`` or ``Sepal.Length``.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from unitreg.errors import ModelError
from unitreg.formulas import limits

_TOKEN = re.compile(
    r"""
      (?P<quoted>`[^`]+`)
    | (?P<text>"[^"]*"|'[^']*')
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<name>\.?[^\W\d][\w.]*)
    | (?P<symbol>%in%|%/%|%%|\*\*|//|\|\||&&|[<>=!]=|[-+*/^:~|&!<>=,.%()\[\]])
    | (?P<other>\S)
    """,
    re.VERBOSE,
)
_CLOSER = {"(": ")", "[": "]"}


class Token(NamedTuple):
    """A quoted name, text, number, name or symbol; or brackets or a call, with the tokens `inside`."""

    kind: str
    text: str
    inside: tuple["Token", ...] = ()

    def is_symbol(self, *symbols: str) -> bool:
        return self.kind == "symbol" and self.text in symbols


def tokenise(formula: str) -> tuple[Token, ...]:
    """The top-level tokens of `formula`."""
    limits.require_within(len(formula), limits.FORMULA_CHARACTERS, "characters in a formula")
    levels: list[list[Token]] = [[]]
    openers: list[str] = []
    for match in _TOKEN.finditer(formula):
        kind, text = str(match.lastgroup), match.group()
        if kind == "other":
            raise ModelError(
                f"A formula cannot hold {text!r} (character {match.start() + 1}). Close every quote, put "
                "arithmetic inside I(...), and put a column's name in back-ticks if it is not one word."
            )
        if text in _CLOSER:
            openers.append(text)
            levels.append([])
            limits.require_within(len(openers), limits.BRACKET_DEPTH, "nested brackets")
        elif text in _CLOSER.values():
            if not openers or _CLOSER[openers[-1]] != text:
                raise ModelError(f"The {text!r} at character {match.start() + 1} has no opening bracket.")
            opener, inside = openers.pop(), tuple(levels.pop())
            if opener == "(" and levels[-1] and levels[-1][-1].kind == "name":
                levels[-1][-1] = Token("call", levels[-1][-1].text, inside)
            else:
                levels[-1].append(Token("brackets", opener, inside))
        else:
            levels[-1].append(Token(kind, text[1:-1] if kind in ("quoted", "text") else text))
    if openers:
        raise ModelError(f"The formula has a {openers[-1]!r} that is never closed.")
    return tuple(levels[0])


def split(tokens: Sequence[Token], *symbols: str) -> list[list[Token]]:
    """The runs of `tokens` between any of `symbols`."""
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.is_symbol(*symbols):
            parts.append([])
        else:
            parts[-1].append(token)
    return parts
