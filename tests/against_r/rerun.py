"""Runs each R command of cases.toml and writes its figures below it: ``python -m tests.against_r.rerun Rscript``."""

import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from tests.real_tables import table

FOLDER = Path(__file__).parent
PRINT = r"""for (n in names(found)) cat(n, " = [", toString(sprintf("%.*g", if (n == "loglik") 11L else 8L, found[[n]])), "]\n", sep = "")"""  # noqa: E501


def main(rscript):
    head, *blocks = re.split(r"\n\n(?=\[)", (FOLDER / "cases.toml").read_text())
    blocks = [block.split("\nloglik = ")[0].strip() for block in blocks]
    with tempfile.TemporaryDirectory() as folder:
        script = [f'source("{FOLDER / "values.R"}")']
        for block in blocks:
            [(name, case)] = tomllib.loads(block).items()
            table(case["table"]).to_csv(Path(folder, f"{name}.csv"), index=False)
            script += [f'd <- read.csv("{name}.csv")', f"found <- {{{case['r']}}}", PRINT, r'cat("\n")']
        Path(folder, "all.R").write_text("\n".join(script))
        printed = subprocess.run([rscript, "all.R"], cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout
    pinned = [f"{block}\n{figures}" for block, figures in zip(blocks, printed.strip().split("\n\n"), strict=True)]
    (FOLDER / "cases.toml").write_text("\n\n".join([head, *pinned]) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
