"""A sub-model's formula that repeats the terms of the response's."""

from collections.abc import Sequence

from unitreg.formulas.tokens import Token, split, tokenise


def same_terms(parameter: str, formula: str) -> str:
    """`parameter ~` the terms of `formula`, less the offsets and group effects, which are `mu`'s alone."""
    parts = split(split(tokenise(formula), "~")[1], "+")
    return f"{parameter} ~ {' + '.join(_text(part) for part in parts if part and _is_shared(part[0])) or 1}"


def _is_shared(token: Token) -> bool:
    is_group = token.kind == "brackets" and any(inner.is_symbol("|", "||") for inner in token.inside)
    return not is_group and token[:2] != ("call", "offset")


def _text(tokens: Sequence[Token]) -> str:
    return " ".join(map(_spelt, tokens))


def _spelt(token: Token) -> str:
    match token.kind:
        case "quoted":
            return f"`{token.text}`"
        case "text":
            return f"'{token.text}'" if '"' in token.text else f'"{token.text}"'
        case "call":
            return f"{token.text}({_text(token.inside)})"
        case "brackets":
            return f"{token.text}{_text(token.inside)}{')' if token.text == '(' else ']'}"
    return token.text
