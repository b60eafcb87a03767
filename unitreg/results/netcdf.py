"""The file of a saved fit: written whole or not at all, and read without trusting it."""

import hashlib
import io
import os
import secrets
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from unitreg.errors import DataError, wording

if TYPE_CHECKING:
    import h5py
    import xarray as xr

GROUP = "unitreg"
MOST_BYTES = 8 * 2**30
_SAVING = wording("fit.save().", "'unitreg fit --out'.")
_HDF5 = b"\x89HDF\r\n\x1a\n"
_SEAL = b"unitreg sha256 "  # HDF5 ignores what follows its own end, so the checksum goes there
_SEAL_LENGTH = len(_SEAL) + hashlib.sha256().digest_size


def write(tree: "xr.DataTree", path: Path) -> None:
    """Replace `path` in one step. The file is made in memory, because HDF5 does not survive a full disk."""
    content = tree.to_netcdf(engine="h5netcdf")
    if len(content) > MOST_BYTES:
        raise DataError(f"The fit needs {len(content):,} bytes, and a saved fit is limited to {MOST_BYTES:,}.")
    path = path.resolve()
    if path.is_file():
        with open(path, "rb") as earlier:
            if earlier.read(len(_HDF5)) not in (_HDF5, b""):
                raise FileExistsError(f"{path} is some other kind of file. Choose another name, or remove it first.")
    temporary = path.with_name(f".{secrets.token_hex(8)}.unitreg.tmp")
    mode = path.stat().st_mode & 0o777 if path.exists() else 0o666  # a private file stays private
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.write(_SEAL + hashlib.sha256(content).digest())
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


def read(path: Path, newest: int) -> dict[str, np.ndarray]:
    """The numeric arrays of unitreg's own group, in a file whose format version is at most `newest`."""
    import h5py

    if path.stat().st_size > MOST_BYTES + _SEAL_LENGTH or not path.is_file():
        raise DataError(f"{path} is not a saved fit: it is not a plain file of at most {MOST_BYTES:,} bytes.")
    content = path.read_bytes()
    if not content.startswith(_HDF5):
        raise DataError(f"{path} is not a saved fit: it is not a netCDF-4 file. Fits are written by " + _SAVING)
    body, seal = memoryview(content)[:-_SEAL_LENGTH], content[-_SEAL_LENGTH:]
    if seal.startswith(_SEAL) and seal != _SEAL + hashlib.sha256(body).digest():
        raise DataError(f"{path} is damaged: its checksum does not match. Copy or save it again.")
    try:
        with h5py.File(io.BytesIO(content), "r") as file:
            if GROUP not in list(file):
                raise DataError(f"{path} is not a saved fit: it has no group {GROUP!r}. Use " + _SAVING)
            group = _inside(file, GROUP)
            version = int(np.asarray(group.attrs["format_version"]).item())
            if not 1 <= version <= newest:
                raise DataError(
                    f"{path} has format version {version}, and this unitreg reads up to {newest}. Upgrade unitreg."
                )
            return _arrays(group, len(content))
    except DataError:
        raise
    except Exception as error:
        raise DataError(f"{path} is truncated, damaged or not a saved fit: {error}") from error


def _inside(group: "h5py.Group", name: str) -> "h5py.HLObject":
    import h5py

    if not isinstance(group.get(name, getlink=True), h5py.HardLink):
        raise ValueError(f"{name} is a link to somewhere else")
    return group[name]


def _arrays(group: "h5py.Group", room: int) -> dict[str, np.ndarray]:
    """Nothing is compressed, so the arrays cannot be larger than the file, whose `room` they share."""
    arrays = {}
    for name in group:
        dataset = _inside(group, name)
        if dataset.attrs.get("CLASS") == b"DIMENSION_SCALE":
            continue
        layout = dataset.id.get_create_plist()
        if dataset.is_virtual or layout.get_external_count() or layout.get_nfilters():
            raise ValueError(f"{name} is stored outside the file, or through a filter")
        if dataset.dtype.kind not in "fiu":
            raise ValueError(f"{name} does not hold plain numbers")
        room -= dataset.nbytes
        if room < 0:
            raise ValueError(f"{name} claims to be larger than the file")
        arrays[name] = dataset[...]
    return arrays
