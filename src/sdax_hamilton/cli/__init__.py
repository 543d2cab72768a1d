"""The `sdax-hamilton` command. Hamilton and the dataframe libraries load only when needed."""

import gc
import signal
import sys
import warnings

from .commands import app
from .errors import Terminated, report

__all__ = ["main"]

# Imports make millions of objects that live to the end, and the collector would keep visiting them.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main() -> None:
    """Run the command in `sys.argv`, and exit. This takes over the process's standard output."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    signal.signal(signal.SIGTERM, _terminate)
    # Hamilton imports PySpark wherever it is installed, so this would head every command's output.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    try:
        app(prog_name="sdax-hamilton")
    except Exception as error:
        sys.exit(report(error))


def _terminate(*_: object) -> None:
    raise Terminated
