import csv
import io
import os
import pickle
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import unitreg as ur
from unitreg.cli import main, report
from unitreg.cli.messages import spelt
from unitreg.cli.output import as_csv
from unitreg.errors import Option, joined, message_of, option, wording

MLE = ("--family", "qlep", "--mle")
COMMAND = (sys.executable, "-m", "unitreg")


@pytest.fixture
def data(tmp_path, monkeypatch):
    """A table, saved as data.csv in the current folder."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x = rng.normal(size=48).round(3)
    y = (1 / (1 + np.exp(0.5 - 0.6 * x - 0.5 * rng.normal(size=48)))).round(4)
    table = pd.DataFrame({"y": y, "x": x, "site": ["007", "12", "A3"] * 16, "town": ["=1+1", "Łódź"] * 24})
    table.to_csv("data.csv", index=False)
    return table


@pytest.fixture
def run(capsys):
    def call(*arguments):
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call


@pytest.fixture
def saved(data):
    """A fit, saved as fit.nc."""
    fit = ur.Model("y ~ x + C(site)", "data.csv", "qlep").fit_mle()
    fit.save("fit.nc")
    return fit


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(report, "_figures", lambda recipe: {})


@pytest.fixture
def no_fitting(monkeypatch):
    monkeypatch.setattr(ur.Model, "fit_mle", lambda self: pytest.fail("The fit was started."))


def read(text):
    return pd.read_csv(io.StringIO(text), dtype={"site": str, "id": str})


def assert_one_error(result, words, status=1):
    assert (result.status, result.out) == (status, "")
    assert result.err.startswith("unitreg: error: ") and result.err.count("\n") == 1
    assert words in result.err


def test_every_model_option_reaches_the_model(run, data):
    table = data.assign(y=(100 * data["y"]).round(2), w=[1, 2] * 24, c=["none"] * 47 + ["right"])
    table.loc[:5, "y"] = 0
    table.to_csv("data.csv", index=False)
    options = "--tau 0.4 --link probit --bounds 0 100 --inflated --weights w --censored c"
    result = run("fit", "data.csv", "y ~ x", *MLE, *options.split(), "--submodel", "theta ~ x", "zero ~ x")
    settings = {"bounds": (0, 100), "inflated": True, "weights": "w", "censored": "c"}
    model = ur.Model(["y ~ x", "theta ~ x", "zero ~ x"], table, "qlep", tau=0.4, link="probit", **settings)
    assert (result.status, result.out, result.err) == (0, f"{model.fit_mle()!r}\n", "")


def test_the_censored_side_is_named(run, data):
    table = data.assign(low=data["y"] < 0.3, high=(data["y"] > 0.7).astype(int))
    table.to_csv("data.csv", index=False)
    command = ("fit", "data.csv", "y ~ x", *MLE, "--censored")
    sides = table.assign(c=np.select([table["low"], table["high"] == 1], ["left", "right"], "none"))
    expected = ur.Model("y ~ x", sides, "qlep", censored="c").fit_mle()
    assert run(*command, "left=low", "right=high").out == f"{expected!r}\n"
    assert "Pass --censored left=low if" in run(*command, "low").err
    assert run(*command, "left=low", "left=high").status == 2


def test_sampling_options_and_priors_reach_the_sampler(run, data):
    options = ("--seed", "3", "--draws", "1500", "--chains", "2", "--prior", "x", "Normal(mu=0, sigma=0.5)")
    result = run("fit", "data.csv", "y ~ x", "--family", "qlep", *options)
    fit = ur.Model("y ~ x", data, "qlep", priors={"x": "Normal(0, 0.5)"}).fit(1500, 2, seed=3)
    assert (result.status, result.out, result.err) == (0, f"{fit!r}\n", "")


def test_reading_options_reach_the_reader_and_warnings_are_single_lines(run, data, tmp_path):
    lines = data[["y", "x"]].to_csv(index=False, sep=":", decimal=",").splitlines()
    lines[1:1] = ["share:metres", "0,5:?"]
    (tmp_path / "odd.txt").write_text("\n".join(["Łódź", *lines]), encoding="cp1250")
    options = "--delimiter : --decimal , --header 2 --skip 3 --missing ? --encoding cp1250"
    result = run("fit", "odd.txt", "y ~ x", *MLE, *options.split())
    assert f"{ur.Model('y ~ x', data, 'qlep').fit_mle().loglik:.4f}" in result.out
    assert result.err == "unitreg: warning: Dropped 1 row with missing values; 48 remain.\n"


def test_labels_makes_a_factor_of_a_column_of_digits(run, data):
    data.assign(k=[10, 2] * 24).to_csv("data.csv", index=False)
    assert "k[T.10]" in run("fit", "data.csv", "y ~ k", *MLE, "--labels", "k").out


def test_out_holds_the_table_the_figures_and_the_fit(run, data, tmp_path):
    data.rename(columns={"x": "../$x_"}).to_csv("data.csv", index=False)
    result = run("fit", "data.csv", "y ~ `../$x_`", *MLE, "--out", "a/b")
    folder = tmp_path / "a" / "b"
    assert (result.status, result.err) == (0, "")
    assert (folder / "summary.txt").read_text(encoding="utf-8") == result.out
    table = pd.read_csv(folder / "summary.csv", index_col="term")
    np.testing.assert_allclose(table, ur.load(folder / "fit.nc").summary(), rtol=1e-12)
    figures = {path.stem: path.read_bytes()[:4] for path in folder.glob("*.png")}
    assert figures == dict.fromkeys(["residuals", "predictive", "distribution", "quantiles-_x_"], b"\x89PNG")


def test_nothing_is_overwritten_unasked_and_that_is_known_before_the_fit(run, data, tmp_path, no_fitting):
    (tmp_path / "quantiles-x.png").write_text("mine")
    assert_one_error(run("fit", "data.csv", "y ~ x", *MLE, "--out", "."), "--overwrite")
    assert_one_error(run("fit", "data.csv", "y ~ x", *MLE, "--out", "data.csv"), "a folder is needed")
    assert (tmp_path / "quantiles-x.png").read_text() == "mine"


def test_overwrite_replaces_outputs(run, data, tmp_path, no_figures):
    (tmp_path / "summary.txt").write_text("old")
    result = run("fit", "data.csv", "y ~ x", *MLE, "--out", ".", "--overwrite")
    assert (tmp_path / "summary.txt").read_text(encoding="utf-8") == result.out


def test_an_input_is_never_overwritten(run, saved, tmp_path):
    os.link("data.csv", "summary.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert_one_error(run("fit", "data.csv", "y ~ x", *MLE, "--out", ".", "--overwrite"), "is an input")
    for name in ("data.csv", "fit.nc", "summary.csv"):
        assert_one_error(run("predict", "fit.nc", "data.csv", "--out", name, "--overwrite"), "is an input")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_fit_that_did_not_converge_gives_no_results(run, data, tmp_path):
    result = run("fit", "data.csv", "y ~ x", "--family", "qlep", "--draws", "20", "--seed", "1", "--out", "out")
    assert_one_error(result, "did not converge", status=3)
    assert "--draws" in result.err and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fit", "nowhere.csv", "y ~ x", *MLE], "Cannot read 'nowhere.csv'"),
        (["fit", "data.csv", "y ~ twon", *MLE], "Did you mean 'town'?"),
        (["fit", "data.csv", "y ~ x", "--family", "qlpe"], "Did you mean 'qlep'?"),
        (["fit", "data.csv", "I(100 * y) ~ x", *MLE], "pass --bounds 0 100."),
        (["fit", "data.csv", "I(y * (x > -1)) ~ x", *MLE], "Pass --inflated to"),
        (["fit", "data.csv", "y ~ site", *MLE], "--missing A3 if it marks a missing value, --skip 4"),
        (["fit", "data.csv", "y ~ (1|site)", *MLE], "Leave out --mle."),
        (["fit", "data.csv", "y ~ x", *MLE, "--draws", "5"], "--draws cannot be used with --mle"),
        (["fit", "data.csv", "y ~ x", *MLE, "--labels", "sight"], "'sight' is not in the file"),
        (["compare", "data.csv", "y ~ x", *MLE], "two or more families"),
        (["compare", "data.csv", "y ~ x", "--family", "beta", "gamma", "--tau", "0.3"], "takes no tau"),
        (["predict", "data.csv"], "not a saved fit"),
        (["predict", "nowhere.nc"], "nowhere.nc: No such file"),
    ],
)
def test_a_mistake_is_one_line_that_names_options(run, data, arguments, words):
    assert_one_error(run(*arguments), words)


def test_bad_usage_is_one_line(run):
    assert_one_error(run("fit", "data.csv", "y ~ x"), "--family", status=2)
    assert_one_error(run(), "COMMAND", status=2)


def test_messages_count_rows_from_one(run, data):
    data.assign(y=[2.0, *data["y"][1:]]).to_csv("data.csv", index=False)
    assert_one_error(run("fit", "data.csv", "y ~ x", *MLE), "outside in row 1.")


@pytest.mark.parametrize(
    ("message", "python", "shell"),
    [
        (option("decimal", ","), "decimal=','", "--decimal ,"),
        (option("dayfirst", False), "dayfirst=False", "--no-dayfirst"),
        (option("keep_totals", True), "keep_totals=True", "--keep-totals"),
        (option("skip", [100, 240]), "skip=[100, 240]", "--skip 100 240"),
        (option("missing", ["$(x)"]), "missing=['$(x)']", "--missing '$(x)'"),
        (option("missing", ["-999"]), "missing=['-999']", "--missing -999"),
        (option("missing", ["-x"]), "missing=['-x']", "--missing=-x"),
        (option("censored", {"left": "a b"}), "censored={'left': 'a b'}", "--censored 'left=a b'"),
        (joined(["Use", wording("fit_mle()", "--mle") + "."]), "Use fit_mle().", "Use --mle."),
    ],
)
def test_a_message_is_spelt_for_each_interface_also_after_pickling(message, python, shell):
    for kind in (ur.DataError, ur.ModelError, ur.FitWarning):
        problem = pickle.loads(pickle.dumps(kind("link=2: " + message)))
        assert (str(problem), spelt(message_of(problem))) == (f"link=2: {python}", f"link=2: {shell}")


def test_an_error_carries_its_option(data):
    with pytest.raises(ur.DataError) as raised:
        ur.Model("I(100 * y) ~ x", data, "qlep")
    assert raised.value.options == (Option("bounds", (0, 100)),)


def test_the_users_words_are_never_rewritten(run, data):
    data.rename(columns={"x": "link=2", "town": "ur.compare"}).to_csv("data.csv", index=False)
    assert_one_error(run("fit", "data.csv", "y ~ z", *MLE), "Its columns: y, link=2, site, ur.compare.")


def test_printed_concerns_are_in_the_command_lines_words(run, data):
    pd.DataFrame({"y": np.r_[np.linspace(0.01, 0.02, 140), np.linspace(0.9, 0.99, 60)]}).to_csv("data.csv", index=False)
    result = run("fit", "data.csv", "y ~ 1", "--family", "unit_logistic", "--mle")
    assert all("'unitreg compare'" in " ".join(text.split()) for text in (result.out, result.err))


def test_backend_and_progress_reach_the_sampler(run, data, monkeypatch):
    def fit(self, **options):
        raise ur.ModelError(f"{options} {os.environ['UNITREG_PROGRESS']}")

    monkeypatch.setenv("UNITREG_PROGRESS", "1")
    monkeypatch.setattr(ur.Model, "fit", fit)
    result = run("fit", "data.csv", "y ~ x", "--family", "qlep", "--backend", "pymc", "--no-progress")
    assert_one_error(result, "{'backend': 'pymc'} 0")


def test_compare_ranks_as_the_library_does_and_gives_tau_where_it_applies(run, data, tmp_path):
    result = run("compare", "data.csv", "y ~ x", *MLE, "--family", "beta", "--tau", "0.4", "--out", "out")
    models = {"qlep": ur.Model("y ~ x", data, "qlep", tau=0.4), "beta": ur.Model("y ~ x", data, "beta")}
    expected = ur.compare({name: model.fit_mle() for name, model in models.items()})
    assert (result.status, result.out) == (0, f"{expected!r}\n")
    written = pd.read_csv(tmp_path / "out" / "comparison.csv", index_col="family")
    assert written["aic"].to_dict() == pytest.approx(expected["aic"].to_dict())


def test_predictions_match_levels_and_keep_their_rows(run, saved, tmp_path):
    (tmp_path / "new.csv").write_text("id;x;site\n01;-0,5;007\n02;NA;12\n03;1,5;12\n")
    result = run("predict", "fit.nc", "new.csv", "--q", "0.1", "0.9", "--level", "0.8", "--keep", "id", "x")
    new = {"x": [-0.5, np.nan, 1.5], "site": ["007", "12", "12"]}
    table = read(result.out)
    np.testing.assert_array_equal(table.iloc[:, 4:], saved.predict(new, q=[0.1, 0.9], level=0.8))
    assert table.iloc[0, :4].to_dict() == {"row": 1, "id": "01", "x": -0.5, "q": 0.1}
    assert table["row"].tolist() == [1, 1, 2, 2, 3, 3]
    assert "no prediction for row 2" in result.err


def test_predict_takes_a_folder_and_defaults_to_the_fitted_rows(run, saved, tmp_path):
    assert run("predict", ".", "--kind", "mean", "--keep", "site", "--out", "p.csv").out == ""
    table = read((tmp_path / "p.csv").read_text())
    np.testing.assert_array_equal(table["estimate"], saved.predict(kind="mean")["estimate"])
    assert table["site"].tolist() == ["007", "12", "A3"] * 16
    assert_one_error(run("predict", ".", "--out", "p.csv"), "--overwrite")


def test_text_stays_text_in_csv_and_negative_numbers_stay_numbers():
    cells = ["=1+1", "+A1", "-x", "@SUM(1)", "\t=1", "-2.5", "a\r=1"]
    table = pd.DataFrame({"=name": cells, "level": pd.Categorical(cells), "number": -1e-9})
    header, *rows = csv.reader(io.StringIO(as_csv(table), newline=""))
    safe = ["'=1+1", "'+A1", "'-x", "'@SUM(1)", "'\t=1", "-2.5", "a\n=1"]
    assert header == ["'=name", "level", "number"]
    assert rows == [[cell, cell, "-1e-09"] for cell in safe]


def test_output_survives_an_ascii_stdout(saved, monkeypatch):
    def written(*arguments):
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
        assert main(arguments) == 0
        return sys.stdout.buffer.getvalue()

    assert rb"town[T.\u0141\xf3d\u017a]" in written("fit", "data.csv", "y ~ town", *MLE)
    table = read(written("predict", "fit.nc", "data.csv", "--keep", "town").decode())
    assert table["town"][:2].tolist() == ["'=1+1", "Łódź"]


def test_ctrl_c_is_quiet(run, data, monkeypatch):
    monkeypatch.setattr(ur.Model, "fit_mle", lambda self: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    result = run("fit", "data.csv", "y ~ x", *MLE)
    signal.signal(signal.SIGINT, previous)
    assert (result.status, result.out, result.err) == (130, "", "")


def test_a_closed_pipe_is_quiet(data):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "fit", "data.csv", "y ~ x", *MLE], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_help_loads_no_numerical_library():
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([*COMMAND, "fit", "--help"], capture_output=True, text=True, env=environment)
    assert done.returncode == 0 and "--family" in done.stdout and "argparse" in done.stderr
    assert "numpy" not in done.stderr and "pandas" not in done.stderr


def test_version(run):
    assert run("--version").out == f"unitreg {ur.__version__}\n"
