"""Exclude long-lived objects from garbage collection, without breaking interpreter shutdown."""

import atexit
import gc
import sys


def freeze_heap() -> None:
    """Move every existing object to the permanent generation, which is never collected."""
    gc.freeze()


@atexit.register
def _release_duckdb_default_connection() -> None:
    """Drop the capsule that owns DuckDB's default connection, while the interpreter still runs.

    A frozen module never releases it, and DuckDB 1.5 then aborts the process after finalisation.
    """
    for module_name in sys.modules.keys() & {"duckdb", "_duckdb"}:
        vars(sys.modules[module_name]).pop("_clean_default_connection", None)
