"""Run scenarios under one checkout's interpreter: `worker.py OUTPUT_DIRECTORY...`.

Each directory holds `inputs/`. Only the command line is used, so any release can run this.
"""

import contextlib
import email
import email.policy
import io
import json
import os
import sys
from importlib.metadata import entry_points
from pathlib import Path

TABLES = (
    *("measurements", "bins", "recalibration", "vintages", "characteristics", "between_segments"),
    *("deliveries", "incidents", "alerts", "alert_events", "calibration", "migrations"),
)


def run_command(directory: Path, name: str, *arguments: str) -> tuple[int, str]:
    """Return the exit status and the standard output of one `scorewatch` command."""
    sys.argv = ["scorewatch", name, str(directory / "inputs/loans.yaml"), *arguments]
    output, status = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), 0
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(io.StringIO()):
        try:
            entry_points(group="console_scripts")["scorewatch"].load()()
        except SystemExit as stop:
            status = stop.code or 0
    return status, output.buffer.getvalue().decode().replace(str(directory), "")


def run_scenario(directory: Path) -> None:
    """Write `outputs.json`, which maps the name of each output to its text."""
    os.environ["SCOREWATCH_HOME"] = str(directory / "home")
    commands = json.loads((directory / "inputs/commands.json").read_text())
    outputs = {"statuses.txt": "", "outbox.txt": ""}
    for command in commands:
        outputs["statuses.txt"] += f"{' '.join(command)}: {run_command(directory, *command)[0]}\n"
    for table in TABLES:
        outputs[f"{table}.csv"] = run_command(directory, "export", table)[1]
    for table in ("measurements", "alerts", "incidents"):
        arguments = "export", table, "--as-of", commands[0][2]
        outputs[f"{table}.as_of.csv"] = run_command(directory, *arguments)[1]
    for path in sorted((directory / "home/outbox").glob("*.eml")):
        message = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
        body = message.get_body(("plain",)).get_content().replace(str(directory), "")
        outputs["outbox.txt"] += f"Subject: {message['Subject']}\n{body}\n"
    run_command(directory, "suites", "-o", str(directory / "suites"))
    for path in sorted((directory / "suites").glob("*.json")):
        suite = json.loads(path.read_text())
        rows = suite.get("expectations") or suite["results"]
        lines = sorted(json.dumps(row, sort_keys=True) for row in rows)
        outputs[f"suites/{path.name}"] = "\n".join(lines)
    (directory / "outputs.json").write_text(json.dumps(outputs))


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        run_scenario(Path(argument))
