import json
import os
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import joblib
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import unitreg as ur
from tests.results.example_fits import EVERY_FIT, example, ml, table
from unitreg.regression import default_priors
from unitreg.results import netcdf, saving
from unitreg.results.loading import from_arrays

pytestmark = pytest.mark.filterwarnings("error")
SAVED = Path(__file__).parent / "saved"
PINNED = {
    "bayes": ([4.824063538, -0.6012917726, 9.513775496], [0.6580189109, 0.6210705995, 0.698174789]),
    "ml": ([4.848718817, -0.6096581875, 9.947798503], [0.6541540102, 0.6127555853, 0.6933416092]),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


@pytest.fixture
def saved(path):
    path.write_bytes((SAVED / "ml-1.nc").read_bytes())
    return path


def assert_same(found, fit):
    assert type(found) is type(fit) and repr(found) == repr(fit)
    assert_frame_equal(found.summary(), fit.summary(), check_exact=True)
    assert_frame_equal(found.predict(table().iloc[:5]), fit.predict(table().iloc[:5]), check_exact=True)
    assert found.residuals().equals(fit.residuals()) and found.regression.priors == fit.regression.priors


@pytest.mark.parametrize(("method", "name"), EVERY_FIT)
def test_a_fit_survives_saving_and_pickling(method, name, path):
    fit = example(method, name)
    fit.save(path)
    assert_same(ur.load(path), fit)
    assert_same(pickle.loads(pickle.dumps(fit)), fit)


def test_the_samplers_retries_are_saved(path):
    fit = example("bayes", "wig")
    retried = type(fit)(fit.regression, replace(fit.draws, retries=("3 of the draws diverged",)))
    retried.save(path)
    assert ur.load(path).retries == retried.retries and "run 1 was discarded: 3 of" in repr(ur.load(path))
    assert ur.load(SAVED / "bayes-1.nc").retries == ()


def test_a_distribution_survives_saving_and_joblib(path):
    fit = ur.fit_distribution(table().y, "lep")
    fit.save(path)
    assert_same(ur.load(path), fit)
    joblib.dump(fit, path)
    assert_same(joblib.load(path), fit)


def test_a_new_process_gets_identical_results(path):
    example("bayes", "beta").save(path)
    found = "[fit.summary().to_numpy().tolist(), fit.predict().to_numpy().tolist(), fit.loo(progress=False).elpd]"
    script = f"import json, sys, unitreg; fit = unitreg.load(sys.argv[1]); print(json.dumps({found}))"
    output = subprocess.run([sys.executable, "-c", script, path], capture_output=True, check=True).stdout
    fit = example("bayes", "beta")
    expected = [fit.summary().to_numpy().tolist(), fit.predict().to_numpy().tolist()]
    assert json.loads(output) == [*expected, fit.loo(progress=False).elpd]


def test_arviz_opens_the_file_alone():
    import arviz as az

    with az.from_netcdf(SAVED / "bayes-1.nc") as tree:
        assert "coef[log(income)]" in az.summary(tree).index and tree.sample_stats["diverging"].dtype == bool


@pytest.mark.parametrize("name", ["bayes", "ml"])
def test_files_of_format_1_keep_their_values(name):
    fit = ur.load(SAVED / f"{name}-1.nc")
    estimates, prediction = PINNED[name]
    assert_allclose(fit.summary().estimate, estimates, rtol=1e-8)
    assert_allclose(fit.predict({"income": 1000}).iloc[0], prediction, rtol=1e-8)


def test_a_file_of_format_2_keeps_its_values():
    """Engel's incomes, the lowest set to 0, by maximum likelihood: relative shapes and a cut point."""
    fit = ur.load(SAVED / "ml-2.nc")
    assert list(fit.summary().index) == ["Intercept", "food_share", "theta", "p", "zero_cut"]
    assert_allclose(fit.predict({"food_share": 0.8}, kind="mean").iloc[0], [713.0695, 642.74703, 791.08591], rtol=1e-6)


def test_a_change_of_default_priors_leaves_a_saved_fit_alone(monkeypatch):
    before = ur.load(SAVED / "bayes-1.nc").regression.priors
    monkeypatch.setattr(default_priors, "_WIDTH", 7.0)
    assert ur.load(SAVED / "bayes-1.nc").regression.priors == before


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_earlier_file_whole(failure, saved, monkeypatch):
    def fail(_):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        example("ml", "wig").save(saved)
    assert saved.read_bytes() == (SAVED / "ml-1.nc").read_bytes() and list(saved.parent.iterdir()) == [saved]


def test_only_a_netcdf_or_empty_file_is_replaced(tmp_path):
    fit, path = example("ml", "wig"), tmp_path / "table.csv"
    path.write_text("a,b\n1,2\n")
    with pytest.raises(FileExistsError, match=r"table\.csv is some other kind of file"):
        fit.save(path)
    assert path.read_text() == "a,b\n1,2\n" and list(tmp_path.iterdir()) == [path]
    for earlier in (b"", (SAVED / "bayes-1.nc").read_bytes()):
        path.write_bytes(earlier)
        fit.save(path)
        assert ur.load(path).loglik == fit.loglik


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_saving_over_a_private_file_keeps_it_private(saved):
    saved.chmod(0o600)
    example("ml", "wig").save(saved)
    assert saved.stat().st_mode & 0o777 == 0o600
    with pytest.raises(FileNotFoundError, match=r"absent/fit\.nc"):
        example("ml", "wig").save(saved.parent / "absent" / "fit.nc")


def test_foreign_truncated_and_oversized_files(saved, monkeypatch):
    whole = saved.read_bytes()
    foreign = bytes(xr.Dataset({"a": ("i", [1])}).to_netcdf(engine="h5netcdf"))
    for content, message in [
        (b"", "not a netCDF"),
        (b"a,b\n1,2", "not a netCDF"),
        (foreign, "no group"),
        (whole[:9000], "truncated"),
    ]:
        saved.write_bytes(content)
        with pytest.raises(ur.DataError, match=message):
            ur.load(saved)
    monkeypatch.setattr(netcdf, "MOST_BYTES", 1000)
    with pytest.raises(ur.DataError, match="at most 1,000 bytes"):
        ur.load(saved)


def edits(folder):
    (folder / "raw").write_bytes(bytes(80))
    return [
        (lambda group: group.attrs.modify("format_version", 3), "version 3.*Upgrade"),
        (lambda group: group.update(extra=h5py.ExternalLink(str(folder / "raw"), "/")), "link to somewhere else"),
        (lambda group: group.update(extra=h5py.SoftLink("/observed_data")), "link to somewhere else"),
        (lambda group: group.create_dataset("extra", (10,), "f8", external=str(folder / "raw")), "outside the file"),
        (lambda group: group.create_virtual_dataset("extra", h5py.VirtualLayout((3,), "f8")), "outside the file"),
        (lambda group: group.create_dataset("extra", data=np.zeros(9), compression="gzip"), "filter"),
        (lambda group: group.create_dataset("extra", (10**12,), "f8", chunks=(10,)), "larger than the file"),
        (lambda group: group.create_dataset("extra", data="text"), "plain numbers"),
        (lambda group: group.__delitem__("root"), "damaged"),
    ]


def test_edited_files_are_refused_with_the_reason(path):
    for edit, message in edits(path.parent):
        path.write_bytes((SAVED / "ml-1.nc").read_bytes()[: -netcdf._SEAL_LENGTH])
        with h5py.File(path, "r+") as file:
            edit(file["unitreg"])
        with pytest.raises(ur.DataError, match=message):
            ur.load(path)


def test_any_changed_or_cut_byte_is_noticed(saved):
    whole, rng = saved.read_bytes(), np.random.default_rng(0)
    for place in rng.integers(len(whole) - netcdf._SEAL_LENGTH, size=60):
        for content in (whole[:place], whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :]):
            saved.write_bytes(content)
            with pytest.raises(ur.DataError):
                ur.load(saved)


def encode(fit):
    return saving.encode(saving.State(fit.regression, fit.outcome))


def described(arrays, about):
    return arrays | {"description": np.frombuffer(json.dumps(about).encode(), dtype=np.uint8)}


def test_a_saved_formula_runs_no_code(tmp_path):
    arrays = encode(ml("y ~ x", table(), "beta"))
    about, marker = json.loads(arrays["description"].tobytes()), tmp_path / "ran"
    about["recipe"] = about["recipe"].replace("y ~ x", f"y ~ I(x + 0 * len(open('{marker.as_posix()}', 'w').name))")
    with pytest.raises(ur.DataError):
        from_arrays(described(arrays, about))
    assert not marker.exists()


JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-3, 9)
    | st.floats()
    | st.sampled_from(["", "mle", "nuts", "wig", "log", "zero", "lep"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["0", "3", "99", "mu"]), inner, max_size=2)
    ),
    max_leaves=3,
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.sampled_from([("ml", "wig"), ("bayes", "inflated")]), st.data())
def test_a_fuzzed_fit_is_refused_or_usable(which, data):
    arrays = encode(example(*which))
    about = part = json.loads(arrays["description"].tobytes())
    if data.draw(st.integers(0, 3)):
        key = data.draw(st.sampled_from(sorted(part)))
        while isinstance(part[key], dict) and part[key] and data.draw(st.booleans()):
            part, key = part[key], data.draw(st.sampled_from(sorted(part[key])))
        part[key] = data.draw(JUNK)
    else:
        name = data.draw(st.sampled_from(sorted(arrays)))
        arrays[name] = data.draw(
            st.sampled_from([arrays[name][1:], arrays[name][None], arrays[name][..., :0], arrays[name] * np.nan])
        )
    try:
        fit = from_arrays(described(arrays, about))
    except ur.DataError:
        return
    assert "Intercept" in repr(fit) and fit.residuals().notna().all()
