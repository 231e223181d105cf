"""Does what the interpreter's exit would, because the host drops an instance without notice."""

import gc
import io
import sqlite3
from contextlib import suppress

_BUFFERED_FILE_TYPES = (io.BufferedRandom, io.BufferedWriter, io.TextIOWrapper)


def finalize_call(*, is_stateful: bool) -> None:
    """Flushes open files. Unless `is_stateful`, it also releases the locks of open databases."""
    # This omits the objects of the snapshot, which are frozen.
    for value in gc.get_objects():
        if issubclass(type(value), _BUFFERED_FILE_TYPES):
            with suppress(ValueError):  # The file is closed.
                value.flush()
        elif not is_stateful and issubclass(type(value), sqlite3.Connection):
            value.close()
