"""A model's formulas, read into a response and one predictor for each modelled parameter."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from unitreg.errors import ModelError, option, suggestion, wording
from unitreg.formulas import functions, limits
from unitreg.formulas.algebra import Expander
from unitreg.formulas.expressions import Expression, parse_expression
from unitreg.formulas.predictors import Predictor, columns_of, parse_predictor
from unitreg.formulas.tokens import Token, split, tokenise

# These stand for the columns of "." until the table is known. No name in a formula can hold a back-tick.
UNKNOWN_OTHERS = ("`.`", "`..`")


@dataclass(frozen=True)
class Formulas:
    """The response, and the predictors by parameter."""

    response: Expression
    predictors: dict[str, Predictor]

    def covariates(self, groups: bool = True) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for side in self.predictors.values() for name in side.columns(groups)))

    def grouping_columns(self) -> tuple[str, ...]:
        return columns_of(group.by for side in self.predictors.values() for group in side.groups)

    def declared_factors(self) -> tuple[str, ...]:
        """The columns that the formulas use as factors alone: as groupings or in ``C(column)``."""
        sides = [*self.predictors.values()]
        sides += [group.effects for side in sides for group in side.groups]
        parts = [part for side in sides for term in (*side.terms, side.offsets) for part in term]
        otherwise = {
            name
            for part in parts
            if part.function != "C" or part.arguments[0].function != "column"
            for name in part.columns
        }
        return tuple(name for name in self.covariates() if name not in otherwise)

    def mentioned(self) -> tuple[str, ...]:
        written = (name for side in self.predictors.values() for name in side.mentioned)
        return tuple(dict.fromkeys([*self.response.columns, *self.covariates(), *written]))


def as_texts(formula: object) -> tuple[str, ...]:
    """One formula or a list of them, as a tuple."""
    texts = tuple(formula) if isinstance(formula, list | tuple) else (formula,)
    if not texts or not all(isinstance(text, str) for text in texts):
        raise ModelError('The formula must be text such as "y ~ x", or a list such as ["y ~ x", "theta ~ z"].')
    return texts


def require_bracketed_in(formula: str) -> None:
    """Refuse ``%in%`` after arithmetic, which R applies to the nearest operand alone and a reader may not."""
    left, right = _sides(formula)
    pending = [(left, True), (right, False)]
    while pending:
        tokens, is_expression = pending.pop()
        pending += [(list(token.inside), is_expression or token.kind == "call") for token in tokens if token.inside]
        for run in split(tokens, ",", "=", "&", "&&", "|", "||", "!") if is_expression else ():
            parts = split(run, "%in%")
            if len(parts) > 1 and any(len(split(part[1:], "+", "-", "*", "/")) > 1 for part in parts):
                raise ModelError(
                    "%in% beside arithmetic needs brackets. R reads x + k %in% c(1, 2) as x + (k %in% c(1, 2)): "
                    "write that, or (x + k) %in% c(1, 2)."
                )


@lru_cache(maxsize=128)
def parse_formulas(texts: tuple[str, ...], submodels: tuple[str, ...], others: tuple[str, ...]) -> Formulas:
    """Read `texts`, whose first is the response's; ``.`` stands for the columns `others`."""
    limits.require_within(len(others), limits.TERMS, "columns for '.'", "Name the columns that you need.")
    left, right = _sides(texts[0])
    response = _parse_response(left)
    mean, *shapes = split(right, "|")
    if len(shapes) > min(1, len(submodels)):
        raise ModelError(
            "'y ~ x | z' takes one bar, for the family's second parameter. Put a group term in brackets, "
            "as in (1|g), and give further sub-models " + wording("as a list of formulas", "with --submodel") + "."
        )
    if shapes and mean and mean[-1][:2] == ("number", "1") and len(mean) > 1 and mean[-2].is_symbol("+"):
        raise ModelError(
            f"'+ 1 | g' needs brackets to be a group term: + (1|g). To model {submodels[0]}, leave out '+ 1'."
        )
    sides = {"mu": mean, **dict(zip(submodels, shapes, strict=False))}
    for text in texts[1:]:
        left, right = _sides(text)
        name = _submodel_name(left, submodels)
        if name in sides:
            raise ModelError(f"{name} has two formulas. Give it one.")
        sides[name] = right
    expander = Expander()
    formulas = Formulas(response, {name: parse_predictor(side, others, expander) for name, side in sides.items()})
    if len(response.columns) == 1 and response.columns[0] in formulas.covariates():
        raise ModelError(f"The response {response.label} is also on the right of '~'. Remove it there.")
    return formulas


def _sides(text: str) -> list[list[Token]]:
    sides = split(tokenise(text), "~")
    if len(sides) != 2 or not sides[0]:
        raise ModelError(f'A formula has one "~" with a name on its left, as in "y ~ x"; got {text[:80]!r}.')
    return sides


def _parse_response(tokens: Sequence[Token]) -> Expression:
    if any(token.is_symbol("|") for token in tokens):
        raise ModelError(
            'The response takes no "|". Use '
            + option("weights", "column")
            + " and "
            + option("censored", "column")
            + "."
        )
    if any(token.is_symbol("+") for token in tokens):
        raise ModelError("A model has one response. For a sum of columns write I(a + b).")
    response = parse_expression(tokens)
    if response.function in functions.WHOLE_TERMS or not response.columns:
        raise ModelError(f"The response must be one column of numbers, and {response.label} is not.")
    return response


def _submodel_name(tokens: Sequence[Token], submodels: tuple[str, ...]) -> str:
    name = " ".join(token.text for token in tokens)
    if name in submodels and tokens[0].kind != "call":
        return name
    if name in ("zero", "one"):
        raise ModelError(
            f"A sub-model for {name} needs "
            + option("inflated", True)
            + ", and a family whose response can reach that bound."
        )
    raise ModelError(
        f"{name!r} is not a parameter that can have a sub-model here.{suggestion(name, submodels)} The first "
        f"formula is the response's, and the others can model: {', '.join(submodels) or 'nothing'}."
    )
