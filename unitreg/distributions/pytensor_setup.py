"""What PyTensor needs of a process: a folder to compile in, and double precision. Importing this loads no PyTensor."""

import atexit
import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from unitreg.errors import ModelError


def provide_folders() -> None:
    """PyTensor cannot be imported without a writable folder, so it gets a temporary one if the home folder has none.

    The setting is made in the environment, which worker processes inherit.
    """
    flags, home = os.environ.get("PYTENSOR_FLAGS", ""), Path(os.path.expanduser("~"))
    homeless = not home.is_absolute()
    if "pytensor" in sys.modules or (not homeless and ("compiledir" in flags or _writable(home / ".pytensor"))):
        return
    with contextlib.suppress(OSError):  # a process whose programs are all cached needs no folder
        folder = tempfile.mkdtemp(prefix="unitreg-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={Path(folder).as_posix()},{flags}"
        if homeless:  # PyTensor and ArviZ look there for their settings, and fail if the user has none at all
            os.environ["HOME"] = folder


def _writable(folder: Path) -> bool:
    try:
        tempfile.TemporaryFile(dir=next(path for path in (folder, *folder.parents) if os.path.exists(path))).close()
    except OSError:
        return False
    return True


@contextlib.contextmanager
def float64() -> Iterator[None]:
    """Build graphs in double precision. Under ``floatX=float32`` every Python number in one would be rounded."""
    try:
        import pytensor
    except (OSError, RuntimeError, ValueError) as error:
        raise ModelError(
            f"PyTensor could not start: {error} It needs a folder that it can write to. "
            "Name one in the environment, as PYTENSOR_FLAGS=base_compiledir=/some/folder."
        ) from error
    # The other policy holds a constant such as 2.0 in single precision, and so its logarithm too.
    with pytensor.config.change_flags(floatX="float64", cast_policy="numpy+floatX"):
        yield
