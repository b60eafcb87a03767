"""A sub-model's formula that repeats the terms of the response's."""

from collections.abc import Sequence

from unitreg.formulas.tokens import Token, split, tokenise


def same_terms(parameter: str, formula: str, mass: bool) -> str:
    """`parameter ~` the terms of `formula`, without offsets. A `mass` keeps the group terms, and has an intercept."""
    right = split(split(tokenise(formula), "~")[1], "|")[0]
    return f"{parameter} ~ {_text(_shared(right, mass)) or 1}"


def _shared(tokens: Sequence[Token], mass: bool) -> list[Token]:
    """Those parts of a sum, also of one in brackets."""
    signs = [Token("symbol", "+"), *(token for token in tokens if token.is_symbol("+", "-"))]
    kept: list[Token] = []
    for sign, part in zip(signs, split(tokens, "+", "-"), strict=True):
        if len(part) == 1 and part[0].kind == "brackets":
            is_group = any(inner.is_symbol("|", "||") for inner in part[0].inside)
            inside = part[0].inside * mass if is_group else tuple(_shared(part[0].inside, mass))
            part = [part[0]._replace(inside=inside)] if inside else []
        if part and part[0][:2] != ("call", "offset") and not (mass and len(part) == 1 and part[0].kind == "number"):
            kept += [sign, *part] if kept or sign.text == "-" else part
    return kept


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
