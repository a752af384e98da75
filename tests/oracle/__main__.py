"""Compare two checkouts on the same inputs: `python -m tests.oracle OLD NEW`.

Each checkout needs its own `.venv`. Outputs are cached by a hash of its source and the scenarios.
The exit status is 1 if any export, suite or email differs.
"""

import argparse
import csv
import difflib
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.oracle.scenarios import SCENARIOS
from tests.support.lender import Lender

TESTS = Path(__file__).parents[1]
# Wall-clock times, and an expectation's batch and index in its suite.
_IGNORED = re.compile(
    r'\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\dZ| UTC)|"batch_id": "[^"]*", |"rule": \d+, '
)


def hash_sources(checkout: Path) -> str:
    """Return a digest of the package in `checkout`, and of the code that makes the inputs."""
    digest = hashlib.sha256()
    roots = checkout / "include/scorewatch", TESTS / "oracle"
    paths = [path for root in roots for path in sorted(root.rglob("*"))]
    for path in paths:
        if path.is_file() and path.suffix != ".pyc" and path != Path(__file__):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def collect_outputs(checkout: Path, names: list[str], cache: Path) -> dict[str, dict[str, str]]:
    """Return each scenario's outputs, and first run the scenarios that are not in `cache`."""
    root = cache / hash_sources(checkout)
    missing = [root / name for name in names if not (root / name / "outputs.json").exists()]
    for directory in missing:
        shutil.rmtree(directory, ignore_errors=True)
        commands = SCENARIOS[directory.name](Lender(directory / "inputs"))
        (directory / "inputs/commands.json").write_text(json.dumps(commands))
    if missing:
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("SCOREWATCH_", "AIRFLOW", "PYTHONPATH"))
        }
        command = [checkout / ".venv/bin/python", "-B", "-P", TESTS / "oracle/worker.py", *missing]
        subprocess.run(command, check=True, cwd=root, env=environment)
    return {name: json.loads((root / name / "outputs.json").read_text()) for name in names}


def compare_outputs(old: dict[str, str], new: dict[str, str]) -> dict[str, list[str]]:
    """Return the differing lines of each output. An export may gain columns at its end."""
    differences = {}
    for name in sorted(old.keys() | new.keys()):
        texts = [_IGNORED.sub("", outputs.get(name, "")) for outputs in (old, new)]
        lines = [text.splitlines() for text in texts]
        if name.endswith(".csv") and texts[0]:
            tables = [list(csv.reader(io.StringIO(text))) for text in texts]
            column_count = len(tables[0][0])
            lines = [[",".join(row[:column_count]) for row in table] for table in tables]
        if changed := list(difflib.unified_diff(*lines, n=0, lineterm=""))[2:]:
            differences[name] = [line for line in changed if not line.startswith("@@")]
    return differences


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "oracle-cache"))
    parser.add_argument("--max-lines", type=int, default=10, help="for each differing output")
    arguments = parser.parse_args()
    old, new = (
        collect_outputs(checkout.resolve(), arguments.scenarios, arguments.cache.resolve())
        for checkout in (arguments.old, arguments.new)
    )
    differences = {name: compare_outputs(old[name], new[name]) for name in arguments.scenarios}
    for name, by_output in differences.items():
        print(f"{name}: {len(by_output)} of {len(old[name])} outputs differ")
        for output, lines in by_output.items():
            print(f"  {output}: {len(lines)} lines", *lines[: arguments.max_lines], sep="\n    ")
    return int(any(differences.values()))


if __name__ == "__main__":
    sys.exit(main())
