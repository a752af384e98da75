"""What pages, packs and emails are made of. Views fill these in; templates lay them out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from scorewatch.schemas.verdict import Assessment

ChartRows = list[dict[str, Any]]
# A card's segment, where each row names its own or the rows are about none.
NO_SEGMENT = ""


class Cell(NamedTuple):
    text: str
    # The figure in full precision, for CSV.
    value: float | None = None
    status: str = ""
    # Why the status is what it is, or any other remark.
    note: str = ""
    href: str | None = None
    is_figure: bool = False


Line = list[Cell | str]


def figure(value: float | None, style: str, assessment: Assessment | None = None) -> Cell:
    """None and NaN are both a figure that does not exist. The style 'p' is for p-values."""
    if value is None or value != value:
        value, text = None, "–"
    elif style == "p":
        text = "< 0.0001" if value < 0.0001 else f"{value:.4f}"
    else:
        text = format(value, style)
    if assessment is None or assessment.status == "info":
        return Cell(text, value, is_figure=True)
    return Cell(text, value, assessment.status, assessment.reason, is_figure=True)


def status_cell(status: str, reason: str = "") -> Cell:
    return Cell("", status=status, note=reason)


def assessment_cell(assessment: Assessment) -> Cell:
    return status_cell(assessment.status, assessment.reason)


class Table:
    def __init__(
        self,
        header: Sequence[str],
        rows: Sequence[Sequence[Cell | str]],
        *,
        is_matrix: bool = False,
    ) -> None:
        self.header, self.is_matrix = header, is_matrix
        self.rows = [
            [Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
        ]
        self.is_figures = [any(row[at].is_figure for row in self.rows) for at in range(len(header))]

    @property
    def stacks(self) -> bool:
        """Whether a phone shows each row as a block, since its columns would not fit."""
        has_prose = any(len(cell.text) > 40 for row in self.rows for cell in row[1:])
        return not self.is_matrix and len(self.header) > (2 if has_prose else 4)

    def to_arrow(self) -> pa.Table:
        columns: dict[str, pa.Array] = {}
        for place, name in enumerate(self.header):
            cells = [row[place] for row in self.rows]
            if self.is_figures[place]:
                columns[name] = pa.array([cell.value for cell in cells], pa.float64())
            else:
                columns[name] = pa.array([cell.text or cell.status for cell in cells], pa.string())
            if any(cell.status and cell.text for cell in cells):
                columns[f"{name} status"] = pa.array([cell.status for cell in cells])
            if any(cell.note for cell in cells):
                columns[f"{name} note"] = pa.array([cell.note for cell in cells])
        return pa.table(columns)


@dataclass(frozen=True)
class Chart:
    """A shared definition, and the data that it is drawn with this time."""

    definition: dict[str, Any]
    datasets: dict[str, ChartRows]
    height: int = 200
    # Values that the definition's expressions refer to by name.
    params: dict[str, Any] = field(default_factory=dict)

    def spec(self, width: int | str = "container") -> dict[str, Any]:
        # A layer without rows would still take its time to compile.
        layers = [
            layer for layer in self.definition["layer"] if self.datasets[layer["data"]["name"]]
        ]
        # The width of a grid's row names, which a page narrows on a phone.
        params = {"label_width": 190} | self.params
        return self.definition | {
            "layer": layers or self.definition["layer"],
            "datasets": self.datasets,
            "params": [{"name": name, "value": value} for name, value in params.items()],
            "width": width,
            "height": self.height,
        }


class Option(NamedTuple):
    label: str
    href: str | None
    is_chosen: bool = False


@dataclass(frozen=True)
class Card:
    """One question, answered by a chart, a table or both."""

    id: str
    title: str
    note: str = ""
    chart: Chart | None = None
    table: Table | None = None
    sentences: Sequence[str] = ()
    # How many fit side by side.
    across: int = 1
    # Marks figures that must not be taken for final ones.
    tag: str = ""
    # The statuses that the chart shows, for its key.
    key: Sequence[str] = ()
    # Ways to page through it.
    options: Sequence[Option] = ()
    # The figures behind a chart, made only when someone downloads them.
    export: Callable[[], pa.Table] | None = None
    # A page folds a long table, where a pack prints it whole.
    is_long: bool = False
    # Whose figures these are, if not those of the segment on show.
    segment: str | None = None
    # What else its download must say of them, such as their period.
    about: Mapping[str, object] = field(default_factory=dict)

    @property
    def download(self) -> Callable[[], pa.Table] | None:
        return self.export or (self.table.to_arrow if self.table else None)


class Tile(NamedTuple):
    """One aspect of a model, at a glance."""

    title: str
    value: str
    status: str
    note: str
    href: str | None = None


class Choice(NamedTuple):
    label: str
    options: Sequence[Option]


class Section:
    """Cards under one heading. A view with nothing to show gives None, which is left out."""

    def __init__(
        self,
        id: str,
        title: str,
        cards: Iterable[Card | None] = (),
        note: str = "",
        choices: Iterable[Choice] = (),
    ) -> None:
        self.id, self.title, self.note = id, title, note
        self.cards = [card for card in cards if card]
        self.choices = [choice for choice in choices if len(choice.options) > 1]
