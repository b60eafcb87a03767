"""How a fit presents itself: in a terminal, in a notebook and in warnings."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape

import pandas as pd

from unitreg.errors import UnitregWarning, message_of, warn
from unitreg.regression import Regression
from unitreg.regression.specification import FEWEST_AT_BOUND, rows_at

_WIDTH = 100
_FORMATS = {"ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".3f", "z": ".2f", "p_value": ".3g"}
_COMPARISON_FORMATS = {
    **dict.fromkeys(("rank", "parameters", "undefined"), ".0f"),
    **dict.fromkeys(("p_value", "mse", "mse_se", "mse_diff", "mse_dse"), ".4g"),
}


@dataclass(frozen=True)
class Page:
    title: str
    facts: Mapping[str, Sequence[str]]
    table: pd.DataFrame
    notes: Sequence[str]

    def text(self) -> str:
        lines = [self.title]
        for name, values in self.facts.items():
            lines += [f"  {name + ':' if not n else '':<10}{value}" for n, value in enumerate(values)]
        lines += ["", _formatted(self.table).to_string(), ""]
        for note in self.notes:
            lines += textwrap.wrap(note, _WIDTH, subsequent_indent="  ")
        return "\n".join(_printable(line) for line in "\n".join(lines).splitlines())

    def html(self) -> str:
        facts = "".join(
            f'<tr><th style="text-align:left;vertical-align:top">{escape(name)}</th>'
            f'<td style="text-align:left">{"<br>".join(map(escape, values))}</td></tr>'
            for name, values in self.facts.items()
        )
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        table = _formatted(self.table).to_html(border=0)
        # The classes keep MathJax from reading a $ in a column's name as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{escape(self.title)}</strong></p>'
            f"<table>{facts}</table>{table}{notes}</div>"
        )


class Result(ABC):
    """Something fitted, which prints as a page and warns of what is wrong with it."""

    @abstractmethod
    def concerns(self) -> list[UnitregWarning]:
        """The warnings that it calls for."""

    def warn(self) -> None:
        """Emit `concerns`, as fitting does."""
        for concern in self.concerns():
            warn(message_of(concern), type(concern))

    def printed(self, spell: Callable[[str], str] = str) -> str:
        """The page as text, with each note as `spell` words it."""
        page = self._page()
        return replace(page, notes=[spell(note) for note in page.notes]).text()

    def __repr__(self) -> str:
        return self.printed()

    def _repr_html_(self) -> str:
        return self._page().html()

    @abstractmethod
    def _page(self) -> Page: ...


class Comparison(pd.DataFrame):
    """A DataFrame of models, the best first. It holds unrounded values, and rounds them only to print."""

    def __repr__(self) -> str:
        return _formatted(self, _COMPARISON_FORMATS, ".2f", always=()).to_string()

    def _repr_html_(self) -> str:
        return _formatted(self, _COMPARISON_FORMATS, ".2f", always=()).to_html()


def model_facts(regression: Regression) -> dict[str, list[str]]:
    design, likelihood = regression.design, regression.likelihood
    family = likelihood.family
    location = f"{likelihood.tau:g}-quantile" if family.has_tau else family.location
    about = f"{family.name}; mu is the {location}, with the {likelihood.link.name} link"
    if family.form:
        about += f"; {family.form} shapes"
    if likelihood.bounds != (0, family.upper):
        about += "; bounds {:g} to {:g}".format(*likelihood.bounds)
    used = [f"{len(design.y):,} used"]
    if design.n_dropped:
        used.append(f"{design.n_dropped:,} dropped for missing values")
    if design.weights is not None:
        used.append(f"weights add up to {design.weights.sum():,.10g}")
    for bound in likelihood.bounds:
        if count := (design.y == bound).sum():
            used.append(f"{count:,} at exactly {bound:g}")
    for side, name in ((-1, "left"), (1, "right")):
        if design.censoring is not None and (count := (design.censoring == side).sum()):
            used.append(f"{count:,} {name}-censored")
    facts = {"Formula": list(design.recipe.formulas), "Family": [about], "Rows": [", ".join(used)]}
    if likelihood.masses:
        facts["Masses"] = [_describe_mass(regression, mass) for mass in likelihood.masses]
    groups = {f"{term.name} ({len(term.levels):,})": None for term in regression.layout.terms if term.grouped}
    return facts | ({"Groups": [", ".join(groups)]} if groups else {})


def _describe_mass(regression: Regression, mass: str) -> str:
    design, likelihood = regression.design, regression.likelihood
    chance = f"P({design.recipe.response} = {likelihood.bound(mass):g})"
    if likelihood.ordered:
        return f"{chance} = expit({'zero_cut − η' if mass == 'zero' else 'η − one_cut'}), where η is mu's predictor"
    if design.blocks[mass].modelled:
        return f"{chance} follows the formula for {mass}"
    few = rows_at(design, likelihood, mass) < FEWEST_AT_BOUND
    return f"{chance} is constant" + f", since fewer than {FEWEST_AT_BOUND} rows lie there" * few


def _formatted(
    table: pd.DataFrame,
    formats: Mapping[str, str] = _FORMATS,
    default: str = ".4g",
    always: Sequence[str] = ("estimate", "se", "lower", "upper"),
) -> pd.DataFrame:
    """The cells as text. A column that is empty is left out, unless it is `always` shown."""

    def text(value: object, column: str) -> str:
        if pd.isna(value):
            return ""
        return format(value, formats.get(column, default)) if pd.api.types.is_number(value) else str(value)

    cells = {name: [text(value, name) for value in column] for name, column in table.items()}
    return pd.DataFrame({name: texts for name, texts in cells.items() if any(texts) or name in always}, table.index)


def _printable(line: str) -> str:
    """A name from a file must not send control codes to the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line.rstrip())
