"""A page, and the choices in its address."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Literal

import pyarrow as pa
from pydantic import BaseModel, Field

from scorewatch.common.errors import UsageError
from scorewatch.common.periods import Grain, Period
from scorewatch.config.model import Model
from scorewatch.queries.reader import History, histories
from scorewatch.queries.status import ModelStatus, model_status
from scorewatch.reports.blocks import NO_SEGMENT, Card, Choice, Option, Section, Tile
from scorewatch.reports.kind_views import MONTH_END_PAGE
from scorewatch.reports.scope import Scope, page_url
from scorewatch.reports.views.incident_cards import ShownIncident
from scorewatch.schemas.snapshot import ALL

GRAINS: tuple[Grain, ...] = ("day", "month", "quarter")
_TABS = {
    "": "Overview",
    MONTH_END_PAGE: MONTH_END_PAGE.capitalize(),
    "performance": "Performance",
    "fairness": "Fairness",
    "alerts": "Alerts",
    "setup": "Limits and packs",
}


class NotFoundError(UsageError):
    """An address that names a version, segment, column or period that the model does not have."""


class PageQuery(BaseModel):
    version: str | None = None
    segment: str = ALL
    grain: Literal["day", "month", "quarter"] | None = None
    # The last day shown, and the place of the first feature, when paging.
    until: date | None = Field(None, gt=date(1900, 1, 1), lt=date(9000, 1, 1))
    skip: int = Field(0, ge=0)
    column: str | None = None
    period: str | None = None
    bin: int | None = Field(None, ge=0)
    cohort: str | None = None
    # The card whose figures to download.
    csv: str | None = None


@dataclass(frozen=True)
class Page:
    title: str
    sections: Sequence[Section] = ()
    tiles: Sequence[Tile] = ()
    # Those that the page leads with.
    incidents: Sequence[ShownIncident] = ()
    # Whether the address's segment decides what it shows.
    is_by_segment: bool = True

    def card(self, name: str) -> Card | None:
        return next(
            (card for section in self.sections for card in section.cards if card.id == name), None
        )


@dataclass(frozen=True)
class Visit:
    """One look at one of a model's pages."""

    model: Model
    airflow_url: str
    path: str
    query: PageQuery
    # Why its model file cannot be used. The model is then that of the last run.
    fault: str = ""

    @cached_property
    def status(self) -> ModelStatus:
        status = model_status(self.model)
        return replace(status, state="broken", reason=self.fault) if self.fault else status

    @cached_property
    def versions(self) -> list[History]:
        own = self.status.history
        stored = histories(self.model.name)
        return [
            own if own and own.version.id == history.version.id else history for history in stored
        ]

    @property
    def is_earlier_version(self) -> bool:
        return self.query.version not in (None, self.model.version)

    @cached_property
    def scope(self) -> Scope | None:
        """None until the version has been frozen."""
        version = self.query.version or self.model.version
        history = next(
            (history for history in self.versions if history.version.version == version), None
        )
        if history is None and self.is_earlier_version:
            raise NotFoundError(f"{self.model.name} has no version {version}.")
        if history is None or history.frozen is None:
            return None
        if self.query.segment not in history.snapshot.segments:
            raise NotFoundError(f"{self.model.name} has no segment {self.query.segment}.")
        earlier = version if self.is_earlier_version else None
        return Scope(history, self.query.segment, self.airflow_url, earlier)

    def incidents(self, *, unresolved: bool) -> list[ShownIncident]:
        """The incidents of every version, the most urgent first."""
        found = [
            ShownIncident(history, incident, self.model.version, self.airflow_url)
            for history in self.versions
            for incident in (history.open_incidents() if unresolved else history.incidents())
        ]
        return sorted(found, key=lambda shown: shown.incident.urgency)

    def own_incidents(self, scope: Scope) -> list[ShownIncident]:
        """The open ones of the version on show."""
        found = self.incidents(unresolved=True)
        return [shown for shown in found if shown.history is scope.history]

    def here(self, anchor: str = "", **changes: object) -> str:
        """This page's address, with some choices changed."""
        query = self.query.model_dump(exclude_defaults=True) | changes
        return page_url(self.airflow_url, self.model.name, self.path, **query) + anchor

    def segment_of(self, page: Page, card: Card) -> str:
        if card.segment is not None:
            return card.segment
        return self.query.segment if page.is_by_segment else NO_SEGMENT

    def whose(self, page: Page, card: Card) -> str:
        """A card's label, on a page where some figures are a segment's."""
        shown = {self.segment_of(page, card) for section in page.sections for card in section.cards}
        segment = self.segment_of(page, card) if shown - {ALL, NO_SEGMENT} else NO_SEGMENT
        return "Whole book" if segment == ALL else segment

    def download(self, page: Page) -> tuple[pa.Table, str]:
        """The figures of the card that is asked for, saying what they are; and the file's name."""
        card = page.card(self.query.csv or "")
        if card is None or card.download is None:
            raise NotFoundError("This page has no such table.")
        version, segment = self.query.version or self.model.version, self.segment_of(page, card)
        front = {"model": self.model.name, "version": version, "segment": segment}
        labels = {**front, **card.about, "last_night": self.status.last_night}
        table = card.download()
        named = {name.lower() for name in table.column_names}
        added = {name: str(value) for name, value in labels.items() if value and name not in named}
        for place, (name, value) in enumerate(added.items()):
            at = place if name in front else table.num_columns
            table = table.add_column(at, name, pa.repeat(value, len(table)))
        parts = [self.model.name, card.id, "" if segment == ALL else segment]
        parts += [str(card.about.get(name, "")) for name in ("subject", "period", "alert_id")]
        return table, re.sub(r"[^A-Za-z0-9_.=-]+", "-", "_".join(filter(None, parts)))[:150]

    @property
    def tabs(self) -> list[Option]:
        kept = self.query.model_dump(include={"version", "segment"}, exclude_defaults=True)
        chosen = "" if self.path == "feature" else self.path.partition("/")[0]
        return [
            Option(label, page_url(self.airflow_url, self.model.name, path, **kept), path == chosen)
            for path, label in _TABS.items()
            if path != MONTH_END_PAGE or self.model.kind.has_month_ends
            if path != "fairness" or self.model.fairness
        ]

    @property
    def version_choice(self) -> Choice:
        names = dict.fromkeys(
            [*(history.version.version for history in self.versions), self.model.version]
        )
        path = "" if self.path == "feature" else self.path.partition("/")[0]
        chosen = self.query.version or self.model.version
        options = [
            Option(
                name,
                page_url(self.airflow_url, self.model.name, path, version=name),
                name == chosen,
            )
            for name in names
        ]
        return Choice("Version", options)

    def segment_choice(self, scope: Scope, anchor: str = "") -> Choice:
        names = dict.fromkeys([*scope.history.snapshot.tested_segments, scope.segment])
        options = [
            Option(name, self.here(anchor, segment=name), name == scope.segment) for name in names
        ]
        return Choice("Segment", options)

    def period_choice(
        self, scope: Scope, periods: Sequence[Period], chosen: Period, anchor: str = ""
    ) -> Choice:
        grain = self.query.grain or (chosen.grain if chosen.grain in GRAINS else None)
        options = [
            Option(scope.name(each), self.here(anchor, period=each, grain=grain), each == chosen)
            for each in dict.fromkeys([*periods, chosen])
        ]
        return Choice("Period", options)

    def grain_choice(self, grains: Sequence[Grain], chosen: Grain, anchor: str = "") -> Choice:
        reset = {"period": None, "cohort": None, "skip": None}
        options = [
            Option(grain.capitalize(), self.here(anchor, grain=grain, **reset), grain == chosen)
            for grain in grains
        ]
        return Choice("By", options)
