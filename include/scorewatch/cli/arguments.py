"""What several commands share: their arguments, and how they print."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scorewatch.common.errors import UsageError

if TYPE_CHECKING:
    from scorewatch.config.load import LoadedModels
    from scorewatch.config.model import Model

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="The path of a model file.")]
ModelFiles = Annotated[
    Path, typer.Argument(metavar="MODEL|FOLDER", help="A model file, or a folder of them.")
]


def date_option(name: str, help_text: str) -> Any:
    return typer.Option(name, parser=_parse_date, metavar="YYYY-MM-DD", help=help_text)


def _parse_date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a date like 2026-03-31") from None


def load(path: Path) -> Model:
    from scorewatch.config.load import load_model

    if path.is_dir():
        raise UsageError(f"{path} is a folder, and this command takes one model file.")
    return load_model(path)


def load_schedulable_model(path: Path) -> Model:
    """Load the model file at `path`, and raise UsageError if Airflow would give it no DAG."""
    from scorewatch.airflow.model_files import validate_schedule

    validate_schedule(model := load(path))
    return model


def load_all(path: Path) -> LoadedModels:
    """A folder's usable models, and what is wrong with its other files. A lone file must load."""
    from scorewatch.airflow.model_files import load_schedulable_models
    from scorewatch.config.load import LoadedModels

    if not path.is_dir():
        return LoadedModels([load_schedulable_model(path)], {})
    if not any(found := load_schedulable_models(path)):
        raise UsageError(f"{path} holds no model file. Their names end in .yaml or .yml.")
    return found


def show(text: str) -> None:
    """Levels and notes are users' text, which must not steer the terminal."""
    typer.echo("".join(each if each.isprintable() or each == "\n" else " " for each in text))


def aligned(rows: Sequence[Sequence[str]], words: int = 1) -> Iterator[str]:
    """A table whose first columns hold `words`, and the rest figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        left = map(str.ljust, row[:words], widths, strict=False)
        yield "  ".join([*left, *map(str.rjust, row[words:], widths[words:], strict=True)]).rstrip()


def say(text: str) -> None:
    """Messages go to standard error; standard output is for results."""
    typer.echo(text, err=True)
