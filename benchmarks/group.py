"""Measure one group of timings in this process. `benchmarks.run` starts one for each."""

import os
import signal
import sys
import tempfile
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from benchmarks.page import PAGE, Row, with_rows
from benchmarks.timing import SCALE_VARIABLE, at_home

# Those with a row in the page's first table come first.
MEASURES = {
    "counting": "counting.measure",
    "peers": "peers.compare.measure",
    "join": "cohorts.measure_join",
    "folder": "nights.measure_folder",
    "dag": "nights.measure_dag",
    "files": "counting.measure_files",
    "store": "store.measure",
    "shapes": "counting.measure_shapes",
    "commands": "commands.measure",
    "sources": "sources.measure",
    "kinds": "kinds.measure",
    "ageing": "ageing.measure",
    "pages": "pages.measure",
    "inventory": "inventory.measure",
    "spark": "spark.measure",
    "rescoring": "cohorts.measure_rescoring",
}
PATIENCE_MINUTES = 20


def publish(rows: Iterable[Row]) -> None:
    """Those that came before a failure are kept too."""
    found = []
    try:
        for row in rows:
            print(row, flush=True)
            found.append(row)
    finally:
        # Also when scaled, which shows that the page has a place for each row.
        page = with_rows(PAGE.read_text(), found)
        if SCALE_VARIABLE not in os.environ:
            PAGE.write_text(page)


def main(group: str) -> None:
    # As Ctrl-C, so that a group that hangs still stops its servers.
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(60 * PATIENCE_MINUTES)
    module, _, function = MEASURES[group].rpartition(".")
    measure = getattr(import_module(f"benchmarks.{module}"), function)
    with (
        tempfile.TemporaryDirectory(prefix="scorewatch-bench") as name,
        at_home(Path(name, "home")),
    ):
        publish(measure(Path(name)))


if __name__ == "__main__":
    main(*sys.argv[1:])
