"""Measure every timing and write it into docs/speed.md: `python -m benchmarks.run [GROUP ...]`."""

import argparse
import os
import re
import subprocess
import sys
import time
from datetime import date
from pathlib import Path

from benchmarks.environments import ROOT, python_of
from benchmarks.group import MEASURES, publish
from benchmarks.page import GROUPS, Row, duration
from benchmarks.timing import SCALE_VARIABLE

_NO_TELEMETRY = {"NML_DISABLE_USAGE_LOGGING": "1", "DO_NOT_TRACK": "1", "WHYLOGS_NO_ANALYTICS": "1"}
# These would reach the user's own store, or have each command compile its modules again.
_UNWANTED = ("SCOREWATCH_", "PYTHONDONTWRITEBYTECODE", SCALE_VARIABLE)


def _machine() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    python = "Python {}.{}".format(*sys.version_info)
    return ", ".join([*processor, f"{os.cpu_count()} cores", f"{memory:.0f} GiB", python])


def _succeeds(group: str) -> bool:
    """In a process of its own, so that neither its memory nor its failure reaches the next."""
    print(f"\n== {group}", flush=True)
    start = time.perf_counter()
    try:
        python = python_of("spark") if group == "spark" else sys.executable
        subprocess.run([python, "-m", "benchmarks.group", group], cwd=ROOT, check=True)
        has_failed = False
    except subprocess.CalledProcessError:
        has_failed = True
    took = duration(time.perf_counter() - start)
    cells = {
        "Group": f"`{group}`",
        "Run on": str(date.today()),
        "Took": f"**failed** after {took}" if has_failed else took,
        "Machine": _machine(),
    }
    publish([Row(GROUPS, cells)])
    return not has_failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"by default all: {', '.join(MEASURES)}")
    parser.add_argument("--scale", type=float, help="of sizes and turns; the page is left alone")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(MEASURES):
        parser.error(f"there is no group {', '.join(unknown)}")
    for name in [name for name in os.environ if name.startswith(_UNWANTED)]:
        del os.environ[name]
    os.environ.update(_NO_TELEMETRY)
    if options.scale is not None:
        os.environ[SCALE_VARIABLE] = str(options.scale)
    if failed := [group for group in options.groups or MEASURES if not _succeeds(group)]:
        sys.exit(f"\nTo try the failed groups again: python -m benchmarks.run {' '.join(failed)}")


if __name__ == "__main__":
    main()
