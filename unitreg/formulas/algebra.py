"""formulaic's term algebra and rank rules, run on placeholder names and held within the limits."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import product

import pandas as pd
from formulaic import Formula
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Operator, OrderedSet, Term

from unitreg.errors import ModelError
from unitreg.formulas import limits

type Numbered = tuple[int, ...]
type Terms = OrderedSet[Term]
type Operation = Callable[[Terms, Terms], Terms]

# The cost of making a term, where copying one is a step.
NEW_TERM_STEPS = 50


def placeholder(number: int) -> str:
    return f"v{number}"


class Expander(DefaultOperatorResolver):
    """Expands the right-hand sides of one model, counting the work of each step before it is done."""

    work = 0

    def expand(self, text: str) -> list[Numbered]:
        """The terms of `text` in the order written, each as the numbers of its placeholders."""
        terms = DefaultFormulaParser(operator_resolver=self, include_intercept=False).get_terms(text).root
        return [tuple(int(factor.expr[1:]) for factor in term.factors) for term in terms]

    def spend(self, work: int) -> None:
        self.work += work
        limits.require_within(self.work, limits.EXPANSION_STEPS, "steps to expand the formula")

    @property
    def operators(self) -> list[Operator]:
        binary = {operator.symbol: operator for operator in super().operators if operator.arity == 2}
        steps = {symbol: partial(self._sum, binary[symbol].to_terms) for symbol in ("+", "-")}
        steps |= {symbol: partial(self._product, binary[symbol].to_terms) for symbol in ("*", ":", "/", "in")}
        steps["**"] = steps["^"] = partial(self._power, steps[":"])
        return [operator for operator in super().operators if operator.arity != 2] + [
            Operator(
                symbol,
                arity=2,
                precedence=binary[symbol].precedence,
                associativity=binary[symbol].associativity,
                to_terms=step,
            )
            for symbol, step in steps.items()
        ]

    def _sum(self, combine: Operation, left: Terms, right: Terms) -> Terms:
        self.spend(len(left) + len(right))
        terms = combine(left, right)
        limits.require_within(len(terms), limits.TERMS, "terms")
        return terms

    def _product(self, combine: Operation, left: Terms, right: Terms) -> Terms:
        if not (left and right):
            raise ModelError("One side of an interaction has no terms left after its subtractions.")
        self.spend(NEW_TERM_STEPS * len(left) * len(right))
        terms = self._sum(combine, left, right)
        order = max(len(term.factors) for term in terms)
        limits.require_within(order, limits.INTERACTION_ORDER, "variables in one interaction")
        return terms

    @staticmethod
    def _power(interact: Operation, base: Terms, exponent: Terms) -> Terms:
        if len(base) < 2:  # R reads x^2 as plain x, which is never what was meant
            raise ModelError("Outside I(...), ^ and ** cross a sum of terms. For a power write I(x^2).")
        terms = base
        for _ in range(min(int(str(next(iter(exponent)))), len(base)) - 1):
            terms = terms | interact(terms, base)
        return terms


@lru_cache(maxsize=128)
def full_rank_coding(
    terms: tuple[Numbered, ...], factors: frozenset[int], intercept: bool
) -> list[list[list[tuple[int, bool]]]]:
    """For each term, the products that span it: (variable, whether it leaves out a level) pairs."""
    coding = {term: [[(number, False) for number in term]] for term in terms}
    if factors:
        # Each subset of a term's factors needs a column of its own. Count them before formulaic lists them.
        choices = ([(n, None) if n in factors else (n,) for n in term] for term in terms)
        subsets = {frozenset(chosen) - {None} for options in choices for chosen in product(*options)}
        limits.require_room(0, len(subsets) - 1)
        # The coding depends only on which variables are factors, so two rows stand in for the table.
        numbers = {number for term in terms for number in term}
        table = pd.DataFrame({placeholder(n): pd.Categorical([0, 1]) if n in factors else [0.0, 1.0] for n in numbers})
        written = ["1"] * intercept + [":".join(map(placeholder, term)) for term in terms]
        structure = Formula(written).get_model_matrix(table, output="numpy").model_spec.structure
        for term, products, _ in structure[intercept:]:
            coding[tuple(int(factor.expr[1:]) for factor in term.factors)] = [
                [(int(part.factor.expr[1:]), part.reduced) for part in scoped.factors] for scoped in products
            ]
    return [coding[term] for term in terms]
