"""The commands and their options. Each option has the name of the argument that it sets in Python."""

import argparse
import os
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from unitreg.cli.messages import say

MODEL = ("tau", "link", "shapes", "bounds", "inflated", "weights", "censored")
SAMPLING = ("draws", "chains", "method", "backend", "exact")
COMPARING = ("criterion", "refit", "subsample", "test", "bootstrap", "seed")
PREDICTING = ("kind", "q", "level", "groups")
READING = (
    *("sheet", "header", "skip", "delimiter", "encoding", "decimal"),
    *("dayfirst", "missing", "labels", "text", "keep_totals"),
)

_TABLE = "a CSV, TSV, xlsx or Parquet file"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say("error", f"{message}. See '{self.prog} --help'.")
        self.exit(2)


class _Censored(argparse.Action):
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        options: argparse.Namespace,
        words: Sequence[str] | None,
        _: str | None = None,
    ) -> None:
        for word in words or ():
            side, _, column = word.partition("=")
            has_side, before = side in ("left", "right") and column, options.censored
            if before is not None and (not has_side or isinstance(before, str) or side in before):
                parser.error("--censored takes left=COLUMN, right=COLUMN or both, or else one COLUMN")
            options.censored = (before or {}) | {side: column} if has_side else word


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    """The options on a command line. Those left out are None, so that the library's defaults apply."""
    parser = _Parser(
        prog="unitreg",
        allow_abbrev=False,  # an abbreviation in a script would break as soon as a new option shared its start
        description="Regression for rates, shares and right-skewed positive amounts.",
        epilog="example: unitreg fit data.csv 'share ~ x + region' --family qlep",
    )
    parser.add_argument("--version", action="version", version=f"unitreg {version('unitreg')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, usage, purpose, add_options in (
        ("fit", "FILE FORMULA --family F", "fit a model and print its summary", _add_fit),
        ("compare", "FILE FORMULA --family F F ...", "fit several families and rank them", _add_compare),
        ("predict", "FIT [FILE]", "write a saved fit's predictions as CSV", _add_predict),
    ):
        command = commands.add_parser(
            name,
            usage=f"%(prog)s {usage} [options]",
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            allow_abbrev=False,
        )
        add_options(command)
        _add_reading(command)
    return parser.parse_args(arguments)


def given(options: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    """Those of `names` that the user set, as keyword arguments."""
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def _add_fit(parser: argparse.ArgumentParser) -> None:
    _add_model(parser, "such as qlep, kumaraswamy or beta in (0, 1); wig, gamma or lognormal above 0")
    _add_output(parser, "DIR", "a folder for the summary, the figures and the saved fit")


def _add_compare(parser: argparse.ArgumentParser) -> None:
    _add_model(parser, "two or more families, such as: qlep kumaraswamy beta", several=True)
    add = parser.add_argument_group("comparison").add_argument
    add("--criterion", help="loo (default), kfold or mse; with --mle, aic (default), aicc, bic or hqic too")
    add(
        "--refit",
        action="store_true",
        default=None,
        help="refit without each row whose leave-one-out estimate is unreliable",
    )
    add("--subsample", type=int, metavar="N", help="estimate loo or mse from N rows")
    add("--test", help="with --mle: lr, vuong or bootstrap (default: whichever is valid)")
    add("--bootstrap", type=int, metavar="N", help="with --mle: replicates for a bootstrap test")
    _add_output(parser, "DIR", "a folder for comparison.csv")


def _add_predict(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("fit", metavar="FIT", type=_path, help="a saved fit, or the folder that 'unitreg fit --out' wrote")
    add("file", metavar="FILE", nargs="?", help=f"{_TABLE} of covariates (default: the fitted rows)")
    add = parser.add_argument_group("prediction").add_argument
    add("--kind", help="quantile, mean, or response for a new observation (default: as the family models)")
    add("--q", type=float, nargs="+", action="extend", help="the quantiles to predict, such as: 0.1 0.5 0.9")
    add("--level", type=float, help="the intervals' probability (default: 0.95)")
    add("--groups", help="group effects: known (default), new, average or none")
    add(
        "--keep",
        metavar="COLUMN",
        nargs="+",
        action="extend",
        default=[],
        help="columns to copy beside the predictions",
    )
    _add_output(parser, "CSV", "a file to write (default: standard output)")


def _add_model(parser: argparse.ArgumentParser, families: str, several: bool = False) -> None:
    parser.add_argument("file", metavar="FILE", help=_TABLE)
    parser.add_argument("formula", metavar="FORMULA", help="in quotes, such as 'y ~ x + log(z) + (1|g)'")
    add = parser.add_argument_group("model").add_argument
    if several:
        add("--family", metavar="F", required=True, nargs="+", action="extend", help=families)
    else:
        add("--family", metavar="F", required=True, help=families)
    add("--tau", type=float, help="the quantile that a quantile family models (default: 0.5)")
    add("--link", help="such as logit, probit, cloglog, log or inverse (default: the family's)")
    add("--shapes", help="for wig: relative (theta, p) or constant (lam, gamma) (default: relative under the log link)")
    add("--bounds", type=float, nargs=2, metavar=("LOWER", "UPPER"), help="the response's range: 0 100")
    add(
        "--inflated",
        action="store_true",
        default=None,
        help="give values exactly at a bound a probability of their own",
    )
    add("--ordered", dest="inflated", action="store_const", const="ordered", help="the same, from cut points on mu")
    add(
        "--submodel",
        metavar="FORMULA",
        nargs="+",
        action="extend",
        default=[],
        help="such as 'theta ~ z' or 'zero ~ z'",
    )
    add("--prior", nargs=2, action="append", metavar=("LABEL", "PRIOR"), help="such as: x 'Normal(0, 1)'")
    add("--weights", metavar="COLUMN", help="frequency weights")
    add(
        "--censored",
        metavar="SIDE=COLUMN",
        nargs="+",
        action=_Censored,
        help="left=COLUMN, right=COLUMN or both, where TRUE or 1 is censored; or one COLUMN of none, left and right",
    )
    add = parser.add_argument_group("fitting").add_argument
    add("--mle", action="store_true", help="maximise the likelihood instead of sampling the posterior")
    add("--seed", type=int, metavar="N", help="makes the result repeatable")
    add("--draws", type=int, metavar="N", help="per chain (default: 1000)")
    add("--chains", type=int, metavar="N", help="(default: 4)")
    add("--method", help="nuts (default), or laplace for large data")
    add("--backend", help="native (default), or pymc to sample the same posterior through PyMC")
    add("--exact", action="store_true", default=None, help="use no approximation on large data, however well it checks")


def _add_output(parser: argparse.ArgumentParser, metavar: str, purpose: str) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--out", type=_path, metavar=metavar, help=purpose)
    add("--overwrite", action="store_true", help="replace output files that exist")
    add("--progress", action=argparse.BooleanOptionalAction, help="whether to report on long work (default: yes)")


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading FILE (a message says when one is needed)").add_argument
    add("--sheet", metavar="NAME", help="the workbook's sheet")
    add("--header", type=int, metavar="LINE", help="the line with the column names; the first is 1")
    add("--skip", type=int, metavar="LINE", nargs="+", action="extend", help="lines to leave out")
    add("--delimiter", type=_delimiter, metavar="CHAR", help="the character between cells, or the word tab")
    add("--encoding", metavar="NAME", help="if not UTF-8, UTF-16 or cp1252")
    add("--decimal", metavar="MARK", help="the decimal mark: . or ,")
    add("--dayfirst", action=argparse.BooleanOptionalAction, help="whether 01/02/2024 is in February")
    add("--missing", metavar="CELL", nargs="+", action="extend", help="more cells that mean a missing value")
    add(
        "--labels",
        metavar="COLUMN",
        nargs="+",
        action="extend",
        help="columns that are factors, even if they hold digits",
    )
    add("--text", metavar="COLUMN", nargs="+", action="extend", help="columns to keep as written, where NA is a label")
    add("--keep-totals", action="store_true", default=None, help="read rows that look like totals as data")


def _delimiter(word: str) -> str:
    return "\t" if word in ("tab", r"\t") else word


def _path(word: str) -> Path:
    if not word:  # an unset shell variable, which would otherwise mean the current folder
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(os.path.expanduser(word))
