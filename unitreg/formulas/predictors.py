"""The right-hand side of a formula, sorted into fixed terms, offsets, smooths and group terms."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from unitreg.errors import ModelError
from unitreg.formulas import algebra
from unitreg.formulas.expressions import Expression, column, parse_expression
from unitreg.formulas.functions import SPECIALS
from unitreg.formulas.tokens import Token, split

type Term = tuple[Expression, ...]

_BARS = ("|", "||")
_SIGNS = ("+", "-")
_POWERS = ("^", "**")
_OPERATORS = (*_SIGNS, *_POWERS, "*", ":", "/", "%in%")


@dataclass(frozen=True)
class Group:
    """``(effects | by)``, or ``(effects || by)`` where not `correlated`."""

    effects: "Predictor"
    by: Term
    correlated: bool


@dataclass(frozen=True)
class Predictor:
    """The terms of a linear predictor, in the order written. Specials, such as a smooth, are among `terms`."""

    intercept: bool
    terms: tuple[Term, ...]
    offsets: tuple[Expression, ...] = ()
    groups: tuple[Group, ...] = ()
    # Every column named, those of subtracted terms included, so that a misspelling there is caught.
    mentioned: tuple[str, ...] = field(default=(), compare=False)

    def columns(self, groups: bool = True) -> tuple[str, ...]:
        """The table columns needed, with or without those that only group terms need."""
        names = columns_of([*self.terms, self.offsets])
        for group in self.groups if groups else ():
            names += group.effects.columns() + columns_of([group.by])
        return tuple(dict.fromkeys(names))


def columns_of(terms: Iterable[Term]) -> tuple[str, ...]:
    """The table columns in `terms`, each once."""
    return tuple(dict.fromkeys(name for term in terms for part in term for name in part.columns))


def parse_predictor(tokens: Sequence[Token], others: tuple[str, ...], expander: algebra.Expander) -> Predictor:
    """Read a right-hand side, in which ``.`` stands for the columns `others`."""
    if not tokens:
        raise ModelError("A side of '~' or '|' is empty. Write 1 for an intercept alone.")
    intercept, rest = _take_intercept(tokens)
    numbers: dict[Expression | tuple[Group, ...], int] = {}
    expanded = expander.expand(_placeholders(rest, numbers, others, expander)) if rest else []
    variables = list(numbers)
    terms: list[Term] = []
    offsets: list[Expression] = []
    groups: list[Group] = []
    for term in expanded:
        match [variables[number] for number in term]:
            case [tuple() as nested]:
                groups += nested
            case [Expression(function="offset") as offset]:
                offsets.append(offset)
            case parts:
                terms.append(tuple(_fixed_variable(part, len(parts)) for part in parts))
    mentioned = columns_of([tuple(part for part in variables if isinstance(part, Expression))])
    return Predictor(intercept, tuple(terms), tuple(offsets), tuple(dict.fromkeys(groups)), mentioned)


def _fixed_variable(part: Expression | tuple[Group, ...], order: int) -> Expression:
    if isinstance(part, tuple):
        raise ModelError("A group term cannot be in an interaction. For a slope by group write (x|g).")
    if order > 1 and part.function in (*SPECIALS, "offset"):
        raise ModelError(f"{part.label} cannot be in an interaction. Fixed splines such as cr(x, df=4) can.")
    if not part.columns:
        raise ModelError(f"The term {part.label} uses no column. Names go bare or in back-ticks.")
    return part


def _take_intercept(tokens: Sequence[Token]) -> tuple[bool, list[Token]]:
    """Whether the 0s and 1s that are added or subtracted leave an intercept, and the other tokens."""
    plus = Token("symbol", "+")
    padded = [*([] if tokens[0].is_symbol(*_SIGNS) else [plus]), *tokens, plus]
    intercept, rest = True, list[Token]()
    for before, token, after in zip([plus, *padded], padded, padded[1:], strict=False):
        if token[:2] in (("number", "0"), ("number", "1")) and before.is_symbol(*_SIGNS) and after.is_symbol(*_SIGNS):
            intercept = (token.text == "1") == (rest.pop().text == "+")
            if rest and rest[-1].is_symbol("+"):  # as in "x + -1"
                rest.pop()
        else:
            rest.append(token)
    return intercept, rest


def _require_well_formed(tokens: Sequence[Token]) -> None:
    """Operands and operators alternate, and a number is only ever a whole power."""
    start, end = Token("symbol", "the start"), Token("symbol", "the end")
    for before, token in pairwise([start, *tokens, end]):
        is_operator, follows_operator = (t.kind == "symbol" and t.text != "." for t in (token, before))
        if token.kind in ("text", "number") or before.is_symbol(*_POWERS):
            whole = token.kind == "number" and re.fullmatch("[1-9][0-9]{0,8}", token.text)
            if not (whole and before.is_symbol(*_POWERS)):
                raise ModelError(
                    f"{token.text!r} cannot stand where it does. Put arithmetic inside I(...), as in "
                    "I(x / 100), and a column's name in back-ticks if it is not one word."
                )
        if is_operator and token is not end and token.text not in _OPERATORS:
            raise ModelError(f"{token.text!r} cannot join terms. Use +, and put comparisons inside I(...).")
        if is_operator and follows_operator and not (before is start and token.is_symbol(*_SIGNS)):
            raise ModelError(f"A term is missing between {before.text} and {token.text}.")
        if not is_operator and not follows_operator:
            raise ModelError(
                f"An operator is missing between {before.text!r} and {token.text!r}. Put a column's name "
                "in back-ticks if it is not one word."
            )
        if token.text == "[" and token.kind == "brackets":
            raise ModelError("Terms are grouped with round brackets.")


def _placeholders(
    tokens: Sequence[Token],
    numbers: dict[Expression | tuple[Group, ...], int],
    others: tuple[str, ...],
    expander: algebra.Expander,
) -> str:
    """`tokens` as text for formulaic, with each variable replaced by its entry in `numbers`."""

    def name(variable: Expression | tuple[Group, ...]) -> str:
        return algebra.placeholder(numbers.setdefault(variable, len(numbers)))

    _require_well_formed(tokens)
    words: list[str] = []
    for token in tokens:
        if token.is_symbol("."):
            if not others:
                raise ModelError("'.' stands for the table's other columns, and here there are none.")
            expander.spend(algebra.NEW_TERM_STEPS * len(others))
            words.append(f"({' + '.join(name(column(other)) for other in others)})")
        elif token.kind in ("symbol", "number"):
            words.append(token.text)
        elif token.kind != "brackets":
            words.append(name(parse_expression([token]) if token.kind == "call" else column(token.text)))
        elif any(inner.is_symbol(*_BARS) for inner in token.inside):
            words.append(name(_parse_groups(token.inside, expander)))
        else:
            words.append(f"({_placeholders(token.inside, numbers, others, expander)})")
    return " ".join(words)


def _parse_groups(tokens: Sequence[Token], expander: algebra.Expander) -> tuple[Group, ...]:
    sides = [parse_predictor(side, (), expander) for side in split(tokens, *_BARS)]
    functions = {part.function for side in sides for term in side.terms for part in term}
    if len(sides) != 2 or functions & set(SPECIALS) or any(side.groups or side.offsets for side in sides):
        raise ModelError("A group term has one bar, and no smooth, offset or other group term inside it.")
    effects, by = sides
    if not by.terms or not (effects.intercept or effects.terms):
        raise ModelError("A group term needs effects before the bar and a column after it, as in (1|g).")
    correlated = not any(token.is_symbol("||") for token in tokens)
    return tuple(Group(effects, tuple(map(_grouping, term)), correlated) for term in by.terms)


def _grouping(part: Expression) -> Expression:
    inner = part.arguments[0] if part.function == "C" else part
    if inner.function != "column":
        raise ModelError(f"Groups come from a column, not from {part.label}. Add it to the table.")
    return inner
