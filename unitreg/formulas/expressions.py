"""Expressions such as ``log(x + 1)``, read into a tree of allowed functions.

Python's parser finds the structure, but nothing is ever compiled or run: a tree can only name
columns, constants and the entries of `unitreg.formulas.functions`.
"""

import ast
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypedDict, cast

from unitreg.errors import ModelError, suggestion
from unitreg.formulas import functions, limits
from unitreg.formulas.functions import Constant
from unitreg.formulas.tokens import Token, split

# R's operators as Python's. Words give & and | R's precedence, below the comparisons.
_SYMBOLS = {"^": "**", "%%": "%", "%/%": "//", "%in%": "in", "!": "not", "~": "not"}
_SYMBOLS |= {"&": "and", "&&": "and", "|": "or", "||": "or"}
_CONSTANTS = {"True": "True", "TRUE": "True", "False": "False", "FALSE": "False"}
_CONSTANTS |= {"np.pi": "np.pi", "np.e": "np.e"}
_OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "power"},
    **{ast.FloorDiv: "floor_divide", ast.Mod: "mod", ast.USub: "negative", ast.UAdd: "I"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.And: "and", ast.Or: "or", ast.Not: "not"},
}
_INSTEAD = "Compute it beforehand and add it to the table as a column."


class Options(TypedDict, total=False):
    """A call's constant arguments, which have passed the checks of its signature; or a constant's `value`."""

    value: float | str
    base: float
    digits: int
    center: bool
    scale: bool
    degree: int
    raw: bool
    df: int
    knots: tuple[float, ...]
    lower_bound: float
    upper_bound: float
    extrapolation: str
    constraints: str
    k: int
    bs: str
    contrasts: str
    levels: tuple[float | str, ...]
    ref: float | str


@dataclass(frozen=True)
class Expression:
    """A column, a constant, or a function of other expressions.

    `key` is the same however the expression was spelt. It indexes what a fit has learnt, so it is
    part of the saved format.
    """

    key: str
    function: str = field(compare=False)
    label: str = field(compare=False)
    arguments: tuple["Expression", ...] = field(default=(), compare=False)
    options: Options = field(default_factory=Options, compare=False)
    columns: tuple[str, ...] = field(default=(), compare=False)


def column(name: str) -> Expression:
    """The expression that is just a column."""
    return Expression(f"`{name}`", "column", name, columns=(name,))


def parse_expression(tokens: Sequence[Token]) -> Expression:
    """The checked tree of `tokens`."""
    names: list[str] = []
    source = _python_source(tokens, names)
    try:
        tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ModelError(
            f"Cannot read the expression that holds {', '.join(names[:4]) or source[:40]}. Check its commas "
            "and operators, and put a column's name in back-ticks if it is not one word."
        ) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id != "np":
            node.id = names[int(node.id[1:])]
        elif isinstance(node, ast.keyword) and node.arg:
            node.arg = names[int(node.arg[1:])]
    _require_shallow(tree)
    return _convert(tree, outermost=True)


def _python_source(tokens: Sequence[Token], names: list[str]) -> str:
    """Python for `tokens`, in which each name is a placeholder for its entry in `names`."""
    for run in split(tokens, "+", "-", ",", "==", "!=", "<", "<=", ">", ">=", "&", "|"):
        if len(split(run, "%%", "%/%")) > 1 and len(split(run, "*", "/")) > 1:
            raise ModelError("R and Python read %% and %/% differently beside * and /. Add brackets.")
    words = []
    for position, token in enumerate(tokens):
        follows_operand = position > 0 and tokens[position - 1].kind != "symbol"
        inside = _python_source(token.inside, names)
        if token.kind == "symbol" and token.text != ".":
            words.append(_SYMBOLS.get(token.text, token.text))
        elif token.kind == "brackets":
            words.append(f"({inside})" if token.text == "(" else f"[{inside}]")
        elif token.kind == "number":
            words.append(token.text)
        elif token.kind == "text":
            words.append(repr(token.text))
        elif token.kind == "name" and token.text in _CONSTANTS:
            words.append(_CONSTANTS[token.text])
        elif token.kind in ("name", "call") and token.text in ("and", "or", "in") and follows_operand:
            words.append(f"{token.text} ({inside})" if token.kind == "call" else token.text)
        else:
            words.append(f"_{len(names)}" + (f"({inside})" if token.kind == "call" else ""))
            names.append(token.text)
    return " ".join(words)


def _require_shallow(tree: ast.AST) -> None:
    layer, depth = [tree], 0
    while layer := [child for node in layer for child in ast.iter_child_nodes(node)]:
        depth += 1
        limits.require_within(depth, limits.EXPRESSION_DEPTH, "nested operations in an expression", _INSTEAD)


def _apply(function: str, label: str, arguments: Sequence[Expression], **options: object) -> Expression:
    parts = [argument.key for argument in arguments] + [f"{k}={v!r}" for k, v in sorted(options.items())]
    columns = tuple(dict.fromkeys(name for argument in arguments for name in argument.columns))
    return Expression(
        f"{function}({', '.join(parts)})", function, label, tuple(arguments), cast(Options, options), columns
    )


def _constant(value: object) -> Expression:
    if isinstance(value, int | float) and abs(value) > 1e308:
        raise ModelError("A number in the formula is too large.")
    return _apply("constant", repr(value), (), value=value)


def _convert(node: ast.expr, outermost: bool = False) -> Expression:
    match node:
        case ast.Name(id=name):
            return column(name)
        case ast.Attribute(attr="pi" | "e" as name):
            return _constant(math.pi if name == "pi" else math.e)
        case ast.Constant(value=value):
            return _constant(value)
        case ast.Call(func=ast.Name(id=name)):
            return _convert_call(name, node, outermost)
        case ast.Compare(left=left, ops=[ast.In()], comparators=[choices]):
            values, subject = _literal(choices), _convert(left)
            if isinstance(values, tuple) and values:
                tests = [_apply("==", subject.label, [subject, _constant(value)]) for value in values]
                return _apply("or", ast.unparse(node), tests)
        case (
            ast.BinOp(left=left, op=operator, right=right) | ast.Compare(left=left, ops=[operator], comparators=[right])
        ) if type(operator) in _OPERATORS:
            return _apply(_OPERATORS[type(operator)], ast.unparse(node), [_convert(left), _convert(right)])
        case ast.UnaryOp(op=unary, operand=operand):
            return _apply(_OPERATORS[type(unary)], ast.unparse(node), [_convert(operand)])
        case ast.BoolOp(op=connective, values=operands):
            return _apply(_OPERATORS[type(connective)], ast.unparse(node), [_convert(v) for v in operands])
    raise ModelError(f"A formula cannot compute {ast.unparse(node)}. {_INSTEAD}")


def _convert_call(name: str, node: ast.Call, outermost: bool) -> Expression:
    label = ast.unparse(node)
    function = name.removeprefix("np.").removeprefix("numpy.")
    function = functions.ALIASES.get(function, function)
    if function not in functions.SIGNATURES:
        nearest = suggestion(function, [*functions.SIGNATURES, *functions.ALIASES])
        advice = functions.ADVICE.get(function, _INSTEAD + nearest)
        raise ModelError(f"{name}() is not among the functions that a formula can use. " + advice)
    count, allowed = functions.SIGNATURES[function]
    given = dict(zip(allowed, node.args[count:], strict=False)) | {str(k.arg): k.value for k in node.keywords}
    if count + len(given) != len(node.args) + len(node.keywords) or not (
        len(node.args) >= count and given.keys() <= allowed.keys()
    ):
        then = f", and then optionally {', '.join(allowed)}" if allowed else ""
        raise ModelError(f"In {label}, {name}() takes {count} column{'s' * (count > 1)}{then}.")
    options = _contrast_options(given.pop("contrasts")) if "contrasts" in given else {}
    options |= {option: _literal(value) for option, value in given.items()}
    for option, value in options.items():
        if value is None or not allowed[option].accepts(value):
            raise ModelError(f"In {label}, {option} must be {allowed[option].wanted}, written out.")
    if function in ("bs", "cr", "cc"):
        _require_spline_size(function, label, cast(Options, options))
    arguments = [_convert(argument, outermost=function == "relevel") for argument in node.args[:count]]
    if function == "relevel":
        function = "C"
        if arguments[0].function == "C":
            arguments, options = list(arguments[0].arguments), cast(dict, arguments[0].options) | options
    nested = arguments[0].function in functions.WHOLE_TERMS
    if nested or (function in functions.WHOLE_TERMS and not outermost):
        raise ModelError(f"{label} must be a term of its own, not part of another expression.")
    return _apply(function, label, arguments, **options)


def _require_spline_size(function: str, label: str, options: Options) -> None:
    least = {"bs": options.get("degree", 3), "cr": 2, "cc": 1}[function]
    if "df" in options and "knots" in options:
        raise ModelError(f"In {label}, give df or knots, not both.")
    if options.get("df", least) < least:
        raise ModelError(f"In {label}, df must be at least {least}. For a straight line, write the column alone.")
    if function != "bs" and not (options.get("df") or options.get("knots")):
        raise ModelError(f"{label} needs df, as in {function}(x, df=4), or at least one inner knot.")


def _contrast_options(node: ast.expr) -> dict[str, Constant | None]:
    """C()'s options for ``contr.sum``, ``Sum``, ``contr.treatment("b")``, ``Treatment(reference="b")``."""
    name = ast.unparse(node.func if isinstance(node, ast.Call) else node).removeprefix("contr.").lower()
    arguments = [*node.args, *(k.value for k in node.keywords)] if isinstance(node, ast.Call) else []
    if name == "treatment" and len(arguments) == 1:
        return {"ref": _literal(arguments[0])}
    return {"contrasts": None if arguments else name}


def _literal(node: ast.expr) -> Constant | None:
    """The number, text, flag or tuple of them that `node` spells out, or None."""
    match node:
        case ast.Constant(value=int() | float() | str() as value):
            return value
        case ast.Name(id="T" | "F" as flag):
            return flag == "T"
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Call(func=ast.Name(id="c"), args=items, keywords=[]):
            values = tuple(value for value in map(_literal, items) if isinstance(value, int | float | str))
            return values if len(values) == len(items) else None
    return None
