"""formulaic's term algebra and rank rules, run on placeholder names and held within the limits."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import pandas as pd
from formulaic import Formula
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Operator

from unitreg.design import limits

type Numbered = tuple[int, ...]


def placeholder(number: int) -> str:
    return f"v{number}"


class _BoundedResolver(DefaultOperatorResolver):
    """Counts the terms that each product would make before it is made."""

    products = 0

    @property
    def operators(self) -> list[Operator]:
        operators = {operator.symbol: operator for operator in super().operators if operator.arity == 2}
        bounded = {
            symbol: partial(self._product, operators[symbol].to_terms) for symbol in ("*", ":", "/", "in")
        }
        bounded["**"] = bounded["^"] = partial(self._power, bounded[":"])
        return [
            Operator(
                operator.symbol,
                arity=2,
                precedence=operator.precedence,
                associativity=operator.associativity,
                to_terms=bounded[operator.symbol],
            )
            if operator.symbol in bounded
            else operator
            for operator in super().operators
        ]

    def _product(self, multiply: Callable[..., Any], left: Any, right: Any) -> Any:
        self.products += len(left) * len(right)
        limits.require_within(self.products, limits.TERM_PRODUCTS, "products of terms to expand")
        terms = multiply(left, right)
        limits.require_within(len(terms), limits.TERMS, "terms")
        order = max((len(term.factors) for term in terms), default=0)
        limits.require_within(order, limits.INTERACTION_ORDER, "variables in one interaction")
        return terms

    @staticmethod
    def _power(interact: Callable[..., Any], base: Any, exponent: Any) -> Any:
        terms = base
        for _ in range(min(int(str(next(iter(exponent)))), len(base)) - 1):
            terms = terms | interact(terms, base)
        return terms


def expand(text: str) -> list[Numbered]:
    """The terms of `text` in the order written, each as the numbers of its placeholders."""
    parser = DefaultFormulaParser(operator_resolver=_BoundedResolver(), include_intercept=False)
    terms = parser.get_terms(text).root
    limits.require_within(len(terms), limits.TERMS, "terms")
    return [tuple(int(factor.expr[1:]) for factor in term.factors) for term in terms]


@lru_cache(maxsize=128)
def full_rank_coding(
    terms: tuple[Numbered, ...], factors: frozenset[int], intercept: bool
) -> list[list[list[tuple[int, bool]]]]:
    """For each term, the products that span it: (variable, whether it leaves out a level) pairs."""
    coding = {term: [[(number, False) for number in term]] for term in terms}
    if factors:
        # The coding depends only on which variables are factors, so two rows stand in for the table.
        numbers = {number for term in terms for number in term}
        table = pd.DataFrame(
            {placeholder(n): pd.Categorical([0, 1]) if n in factors else [0.0, 1.0] for n in numbers}
        )
        written = ["1"] * intercept + [":".join(map(placeholder, term)) for term in terms]
        structure = Formula(written).get_model_matrix(table, output="numpy").model_spec.structure
        for term, products, _ in structure[intercept:]:
            coding[tuple(int(factor.expr[1:]) for factor in term.factors)] = [
                [(int(part.factor.expr[1:]), part.reduced) for part in product.factors]
                for product in products
            ]
    return [coding[term] for term in terms]
