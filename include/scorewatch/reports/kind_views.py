"""What pages, packs and emails need of a kind of model."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple

from scorewatch.common.periods import Grain, Period
from scorewatch.config.model import Model
from scorewatch.metrics.results import Performance
from scorewatch.queries.judged_cohorts import JudgedCohort
from scorewatch.reports.blocks import Card, Choice, Section, Tile
from scorewatch.reports.scope import Scope
from scorewatch.reports.sheets import SheetCohorts
from scorewatch.schemas.verdict import AlertKind, Finding

Figures = dict[str, float]
# Given an alert's finding, a cohort's figures and development's.
LimitLines = Callable[[Model, Finding, Figures, Figures], Mapping[str, float]]
Interval = Callable[[Performance], tuple[float, float] | None]
MONTH_END_PAGE = "migration"


class Charted(NamedTuple):
    """A figure that is charted over time."""

    axis: str
    interval: Interval = lambda _: None
    note: str = ""
    # The metric whose verdict it shows, if not its own.
    assessed: str = ""
    scale: Literal["zero", "free"] = "zero"
    # A customary value, which is no limit.
    guide: float | None = None
    # The figure that the model promised for it.
    expected: str = ""
    # The least that the model file allows, if it says.
    floor: Callable[[Model], float | None] = lambda _: None
    limits: LimitLines = lambda *_: {}


class MonthEndViews(NamedTuple):
    """Of what a kind measures at each month's end, with or without outcomes."""

    sections: Callable[[Scope, Period, Iterable[Choice]], list[Section]]
    tile: Callable[[Scope], Tile]
    evidence: Callable[[Scope, Finding], Card | None]
    limits: Callable[[Model], Iterable[list[str]]]
    # Adds its sheets to a workbook, given the segments' months to show.
    sheets: Callable[[Any, list[tuple[Scope, Period]]], None]


class KindViews(NamedTuple):
    charted: Mapping[str, Charted]
    # Besides revenue: the figures that are charted from cohort to cohort, and those in tables.
    trended: tuple[str, ...]
    tabled: tuple[str, ...]
    # The figure to chart beside an alert, by its metric or else by its kind.
    evidence: Mapping[str, str]
    cohort_section: Callable[[Scope, JudgedCohort, Iterable[Choice]], Section]
    # Its rows in the table of limits; what it says of its score and outcomes; and its methods.
    limits: Callable[[Model], Iterable[list[str]]]
    definitions: Callable[[Model], Iterable[tuple[str, str]]]
    methods: Mapping[str, str]
    # Adds its own sheets to a workbook, given the cohorts to show.
    sheets: Callable[[Any, SheetCohorts], None]
    # By an alert's kind: a chart for what none of the charted figures shows, or else None.
    own_evidence: Mapping[AlertKind, Callable[[Scope, Finding, Grain], Card | None]]
    month_ends: MonthEndViews | None = None


def views_for(model: Model) -> KindViews:
    return model.kind.part("views")
