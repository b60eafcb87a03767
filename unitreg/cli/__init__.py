"""The ``unitreg`` command."""

import io
import os
import sys
from collections.abc import Sequence

from unitreg.cli import messages
from unitreg.cli.options import parse
from unitreg.errors import DataError, ModelError
from unitreg.progress import set_progress

__all__ = ["main"]

MISTAKE, NOT_CONVERGED = 1, 3  # argparse exits with 2
INTERRUPTED, PIPE_CLOSED = 130, 141  # as a shell reports those signals


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options = parse(arguments)
        if options.progress is not None:
            set_progress(options.progress)
        with messages.plain_warnings():
            from unitreg.cli import commands  # loads NumPy and pandas, which --help must not wait for

            getattr(commands, options.command)(options)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    except messages.NotConverged as error:
        messages.say("error", error)
        return NOT_CONVERGED
    except (DataError, ModelError, messages.UsageError) as error:
        messages.say("error", error)
        return MISTAKE
    except OSError as error:
        messages.say("error", f"{error.filename or 'Cannot write the output'}: {error.strerror or error}.")
        return MISTAKE
    except MemoryError:
        messages.say("error", "There is not enough memory. Use fewer rows, terms or draws.")
        return MISTAKE
    finally:
        _drop_unwritable_output()
    return 0


def _drop_unwritable_output() -> None:
    """Python flushes these streams as it exits, and would complain of a closed pipe there."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
