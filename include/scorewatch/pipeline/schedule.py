"""Which days a night has to look at, and whether its delivery has come."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date

from scorewatch.common.errors import DataError
from scorewatch.common.periods import DAY, Period, list_days_between
from scorewatch.config.feeds import Scores
from scorewatch.config.model import Model
from scorewatch.pipeline.days import Occasion
from scorewatch.pipeline.handover import anothers_days
from scorewatch.pipeline.night import Night
from scorewatch.profiling.by_day import scan_days
from scorewatch.profiling.deliveries import Delivery, find_deliveries, get_source_rows
from scorewatch.queries.reader import history_of
from scorewatch.schemas.day import Day
from scorewatch.sources import ready
from scorewatch.sources.batch import Column


@dataclass(frozen=True)
class DaysDue:
    night: Night
    # The first day of the version that has replaced this one.
    replaced_on: date | None
    # When monitoring of this version began, and the first day that this night is about.
    started: date
    first: date
    # The days from then on, and those within `recheck`, as far as this version scored them.
    watched: frozenset[date]

    @classmethod
    def of(cls, night: Night, replaced_on: date | None = None) -> DaysDue:
        scores, reached = night.model.scores, night.version.counted_to
        if night.first:
            first = min(night.first, reached + DAY) if reached else night.first
        elif reached:
            first = min(reached + DAY, night.day)
        else:
            first = min(scores.first_day or night.day, night.day)
        # A month's rows may be dated on any of its days.
        begins = first.replace(day=1) if scores.cadence == "monthly" and not night.first else first
        started = min(night.version.started_on or begins, begins)
        recent = min(first, max(started, scores.get_recheck_start(night.day)))
        last = min(night.day, scores.until or date.max, (replaced_on or date.max) - DAY)
        theirs = anothers_days(night.model, recent, min(last, (night.first or night.day) - DAY))
        days = list_days_between(recent, last)
        watched = frozenset(day for day in days if scores.covers(day) and day not in theirs)
        return cls(night, replaced_on, started, first, watched)

    def is_own(self, day: date) -> bool:
        """A fault in one of the night's own days fails the run."""
        return day >= self.first and day in self.watched

    def is_named(self, day: date) -> bool:
        """A day that the call names is read even if unchanged."""
        return day >= (self.night.first or self.night.day) and day in self.watched

    def is_forced(self, day: date) -> bool:
        """Return True if the run's --from includes `day`."""
        return self.night.first is not None and self.is_named(day)

    def is_new(self, day: date) -> bool:
        """No night has looked for it before."""
        version = self.night.version
        return not (version.started_on or date.max) <= day <= (version.counted_to or date.min)

    def awaited(self, backlog: Iterable[date]) -> set[date]:
        """These days, and those on which the rows that they lack may be dated."""
        scores, days = self.night.model.scores, set()
        for day in backlog:
            due = scores.get_due_period_by_cadence(_deadline(scores, day)) or Period.day(day)
            days |= {day, *(other for other in due.days() if scores.covers(other))}
        return {day for day in days if self.started <= day <= self.night.day}

    def occasion(self, day: date, night: date, earlier: Mapping[date, Day]) -> Occasion:
        """`earlier` has the states of the days before this one."""
        scores = self.night.model.scores
        due = self.night.model.get_due_period(day)
        if due and (
            (scores.cadence == "irregular" and due.first < self.started)
            or any(other in earlier and earlier[other].rows for other in due.days()[:-1])
        ):
            due = None
        return Occasion(
            day,
            night,
            due,
            is_own=self.is_own(day),
            is_named=self.is_named(day),
            is_forced=self.is_forced(day),
            is_overdue=not self.is_new(day) and _deadline(scores, day) < night,
            booked_by=scores.decision,
        )


def _deadline(scores: Scores, day: date) -> date:
    return Period.month(day).last if scores.cadence == "monthly" else day


def has_arrived(model: Model, day: date) -> bool:
    """Whether the night can start: its delivery is there, or none is due."""
    due = model.get_due_period(day)
    if due is None or model.scores.cadence == "irregular":
        return True
    deliveries = find_deliveries(model.scores, due.days())
    return any(_has_rows(model, delivery) for delivery in deliveries if delivery.parts)


def has_fallen_silent(model: Model, day: date) -> bool:
    """Whether nothing came in the week before this delivery, or the month for a monthly feed."""
    history, due = history_of(model), model.get_due_period(day)
    began = (history and history.version.started_on) or model.scores.first_day
    if due is None or began is None:
        return False
    last = due.first - DAY
    first = last.replace(day=1) if due.grain == "month" else due.first - 7 * DAY
    return began <= first and not any(
        delivery.problem or (delivery.parts and _has_rows(model, delivery))
        for delivery in find_deliveries(model.scores, list_days_between(first, last))
    )


def _has_rows(model: Model, delivery: Delivery) -> bool:
    settle = ready.SETTLE_WHEN_AWAITED if model.scores.settle is None else model.scores.settle
    if ready.seconds_unsettled(delivery.parts, settle):
        return False
    columns = [Column(model.score.delivered[0], "number")]
    try:
        if model.scores.sql:
            from scorewatch.sources.databases.probe import has_any_row

            days = get_source_rows(model, delivery).days
            return has_any_row(model.scores, delivery.parts[0], days, model.timezone)
        # A file that is still being written fails to read, and is waited for.
        return sum(scan_days(model, delivery, columns, lambda batch, *_: batch.rows)) > 0
    except DataError as error:
        if not error.may_pass:
            raise
        return False
