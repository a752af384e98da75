"""A worksheet written row by row, in which only a `Formula` is ever a formula."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from scorewatch.queries.judged_cohorts import JudgedCohort
from scorewatch.reports.blocks import Card, Table
from scorewatch.reports.scope import Scope


class Formula(NamedTuple):
    text: str
    # Shown by viewers that do not calculate.
    value: float | str


Value = Formula | str | float | None


class Sheet:
    def __init__(self, book: Any, name: str, widths: Sequence[int], *, wraps: bool = False) -> None:
        self._sheet = book.add_worksheet(name)
        self._title = book.add_format({"bold": True, "font_size": 13})
        self._header = book.add_format(
            {"bold": True, "bg_color": "#e8edf6", "bottom": 1, "text_wrap": True, "valign": "top"}
        )
        self._formula = book.add_format({"font_color": "#1f4e9e"})
        self._text = book.add_format({"text_wrap": wraps, "valign": "top"})
        self._sheet.set_landscape()
        self._sheet.fit_to_pages(1, 0)
        for column, width in enumerate(widths):
            self._sheet.set_column(column, column, width)
        # The row to be written next, as formulas name it.
        self.row = 1

    def add(self, values: Iterable[Value], style: Any = None) -> None:
        for column, value in enumerate(values):
            at = (self.row - 1, column)
            if isinstance(value, Formula):
                self._sheet.write_formula(*at, value.text, self._formula, value.value)
            elif isinstance(value, str):
                # XlsxWriter would take text in this shape for its own markup.
                text = f"{value} " if value.endswith("</r>") else value
                self._sheet.write_string(*at, text, style or self._text)
            elif value is not None and value == value:
                self._sheet.write_number(*at, value)
        self.row += 1

    def title(self, text: str) -> None:
        self.add([text], self._title)

    def header(self, names: Sequence[str]) -> None:
        if self.row == 1:
            self._sheet.freeze_panes(1, 0)
        self.add(names, self._header)

    def table(self, table: Table) -> None:
        columns = table.to_arrow().to_pydict()
        self.header([*columns])
        for row in zip(*columns.values(), strict=True):
            self.add(row)

    def cards(self, cards: Iterable[Card | None]) -> None:
        for card in cards:
            if card and card.table:
                self.title(card.title)
                self.table(card.table)
                self.add([])


# The cohorts to show in a workbook, each with its version.
SheetCohorts = list[tuple[Scope, JudgedCohort]]


def cohort_sheet(
    book: Any, name: str, *headings: str, wide: Mapping[str, int] | None = None
) -> Sheet:
    """Its first three columns are for `cohort_key`. `wide` has the widths of some of the others."""
    widths = [(wide or {}).get(heading, 15) for heading in headings]
    sheet = Sheet(book, name, [10, 16, 20, *widths])
    sheet.header(["Version", "Cohort", "Segment", *headings])
    return sheet


def cohort_key(scope: Scope, judged: JudgedCohort) -> tuple[str, str, str]:
    return scope.history.version.version, str(judged.period), judged.segment


def both_headings(names: Iterable[str]) -> list[str]:
    return [f"{way} {name}" for name in names for way in ("Reported", "Recomputed")]


def both_ways(figures: Mapping[str, float], formulas: Mapping[str, str]) -> Iterator[Value]:
    """Each named figure as it is reported, and beside it any formula that recomputes it."""
    for name, formula in formulas.items():
        value = figures.get(name)
        yield "undefined" if value is None else value
        yield Formula(f"={formula}", value) if formula and value is not None else None
