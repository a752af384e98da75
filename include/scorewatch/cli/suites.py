"""The command that writes out the suites and their results."""

import json
from pathlib import Path
from typing import Annotated

import typer

from scorewatch.cli.arguments import ModelFile, load, say
from scorewatch.common.errors import UsageError

commands = typer.Typer()


@commands.command()
def suites(
    path: ModelFile,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Made if need be.")
    ],
) -> None:
    """Write the suites in force and their latest results, as Great Expectations JSON."""
    model = load(path)
    if output.is_file():
        raise UsageError(f"{output} is a file. Name a folder to write the suites in.")
    from scorewatch.checks.suite_files import suite_files
    from scorewatch.queries.reader import history_of

    if (history := history_of(model)) is None:
        raise UsageError(f"{model.name} has not been run yet, and its suites rest on its bins.")
    files = {output / name: content for name, content in suite_files(history)}
    own = {Path(entry.path).resolve() for entry in model.alerts.suites}
    if clashes := [file for file in files if file.resolve() in own]:
        raise UsageError(f"{clashes[0]} is one of the model's own suites. Name another folder.")
    output.mkdir(parents=True, exist_ok=True)
    for file, content in files.items():
        file.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
    say(f"{len(files)} files are in {output}")
