"""Each month's days and followed accounts, fetched once however many figures need them."""

from collections import ChainMap
from collections.abc import Callable, Collection
from contextlib import ExitStack
from datetime import date
from functools import cache, cached_property, partial
from typing import Any, Self

from scorewatch.common.periods import DAY, DateRange, Period, add_months, from_month_number
from scorewatch.ledger.book import Book
from scorewatch.ledger.dated_rows import get_relevant_outcome_span
from scorewatch.ledger.engine_factory import open_model_sql_engine
from scorewatch.ledger.joined_cohort import JoinedCohort
from scorewatch.ledger.outcome_join import join_outcomes, select_unique_accounts
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.ledger.pooling import MonthRows
from scorewatch.ledger.sql_engine import SqlEngine
from scorewatch.ledger.stored_outcomes import StoredOutcomes
from scorewatch.ledger.windows import SNAPSHOT_LOOKBACK
from scorewatch.pipeline.cohorts import early
from scorewatch.pipeline.cohorts.outcome_sharing import get_outcome_set
from scorewatch.pipeline.night import Night
from scorewatch.schemas.cohort import Cohort, Vintage
from scorewatch.schemas.cohort_schedule import CohortSchedule
from scorewatch.schemas.day import Day
from scorewatch.schemas.snapshot import ALL


class CohortAccounts:
    def __init__(self, night: Night, agenda: CohortSchedule, lost: Collection[str]) -> None:
        """`lost` names ledger files that are damaged or gone, and cannot be rebuilt."""
        assert night.model.outcomes
        self._night, self._agenda, self._lost = night, agenda, lost
        self._model, self._outcomes = night.model, night.model.outcomes
        self.outcome_set = get_outcome_set(night.version)
        self._resources = ExitStack()
        self._held: tuple[date, StoredOutcomes] | None = None
        # Each with the first and the last night that it holds for.
        self._followed: dict[Period, list[tuple[DateRange, JoinedCohort]]] = {}
        self.days = cache(lambda month: night.history.days(month.first, month.last))
        self.vintage, self.rescored_share = cache(self._vintage), cache(self._rescored_share)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._resources.__exit__(*failure)

    @cached_property
    def space(self) -> SqlEngine:
        return self._resources.enter_context(open_model_sql_engine(self._model))

    @cached_property
    def baselines(self) -> dict[str, Cohort]:
        """Development's, by segment."""
        found = self._night.history.cohorts(None, ["development"])
        return {judged.segment: judged.cohort for judged in found}

    def scored(self, month: Period) -> dict[date, Day]:
        """The days whose accounts can be read."""
        days = self.days(month).items()
        return {
            when: day for when, day in days if day.rows and day.ledger.keys().isdisjoint(self._lost)
        }

    def lost_days(self, month: Period) -> list[date]:
        scored = self.scored(month)
        return [when for when, day in self.days(month).items() if day.rows and when not in scored]

    def booked_in(self, number: int) -> int:
        days = self.days(from_month_number(number)).values()
        return sum(day.rows if day.booked is None else day.booked for day in days)

    def is_kept(self, month: Period) -> bool:
        plan = self._agenda.months.get(month.last)
        return plan is not None and not plan.is_pruned

    def cutoffs(self, month: Period) -> dict[date, float | None]:
        return {when: day.cutoff for when, day in self.days(month).items() if day.rows}

    def outcomes_since(self, first: date) -> StoredOutcomes:
        """At least those dated from this day on."""
        first = first if self._outcomes.date else date.min
        if self._held is None or first < self._held[0]:
            deliveries = self.outcome_set.load_deliveries(first).values()
            self._held = first, StoredOutcomes(deliveries, self._lost)
        return self._held[1]

    def lost_outcomes(self, month: Period) -> list[DateRange]:
        """The dates of rows that bear on the month and were once read, but are no longer held."""
        bearing = DateRange(month.first, get_relevant_outcome_span(self._model, month).last)
        held = self.outcomes_since(month.first)
        months = {
            DateRange(end.replace(day=1), end): n
            for end, n in self._agenda.rows_before_ledger.items()
        }
        gone = [
            days
            for days, rows in months.items()
            if days.meets(bearing) and rows - sum(held.rows_by_day(days).values()) > rows / 10 + 2
        ]
        return [days for days in held.lost if days.meets(bearing)] + gone

    def followed(self, month: Period, night: date) -> JoinedCohort:
        """As this night sees it."""
        if self._outcomes.layout != "final" or not self._outcomes.date:
            # Rows that come into view later lie outside the windows, and change nothing.
            night = self._night.as_of
        for nights, known in self._followed.setdefault(month, []):
            if nights.holds(night):
                return known
        held = self.outcomes_since(
            min(
                get_relevant_outcome_span(self._model, month).first, month.first - SNAPSHOT_LOOKBACK
            )
        )
        others = partial(self._scored_around, month)
        found = join_outcomes(
            self.space, self._model, month, self.scored(month), held, night, others
        )
        until = found.later_rows_on[0] - DAY if found.later_rows_on else date.max
        self._followed[month].append((DateRange(night, until), found))
        return found

    def _scored_around(self, month: Period) -> dict[date, Day]:
        """The other months' days, from a year before: no book is rescored more seldom."""
        months = (Period.month(end) for end in self._agenda.months if end != month.last)
        around = (each for each in months if each.last >= add_months(month.last, -12))
        return dict(ChainMap(*map(self.scored, filter(self.is_kept, around))))

    def rows(self, month: Period, night: date) -> MonthRows | None:
        """None where its accounts have been deleted."""
        plan = self._agenda.months[month.last]
        if not plan.is_pruned:
            return MonthRows(self.followed(month, night).rows, self.cutoffs(month))
        if not plan.anonymous_files or not plan.anonymous_files.keys().isdisjoint(self._lost):
            return None
        rows = self.space.keep([f"SELECT * FROM {self.space.files(plan.anonymous_files)}"])
        return MonthRows(rows, self.cutoffs(month))

    def forget(self, before: date) -> None:
        """Frees the disk of the followed months that end before this day."""
        for month in [month for month in self._followed if month.last < before]:
            for _, followed in self._followed.pop(month):
                self.space.drop(followed.rows)

    def without_outcomes[T](self, month: Period, work: Callable[[Book], T]) -> T:
        """`work` on each part of the month's accounts, added up."""
        model, cutoffs = self._model, self.cutoffs(month)
        rows, _ = select_unique_accounts(self.space, model, self.scored(month))
        fate = (
            f"CAST(IF(booked, {int(OutcomeStatus.UNKNOWN)}, "
            f"{int(OutcomeStatus.DECLINED)}) AS TINYINT)"
        )
        return self.space.summed(
            f"SELECT * EXCLUDE (id, zeros), {fate} AS fate, false AS value FROM {rows}",
            lambda part: work(Book.of(model, part, cutoffs)),
        )

    def _vintage(self, month: Period, night: date) -> Vintage | None:
        followed, model = self.followed(month, night), self._model
        course = early.Course.of(self.space, model, followed.rows)
        ages = early.months_on_book(self._outcomes, month, date.max)
        if vintage := early.whole_vintage(course, followed.windows, self.scored(month), ages):
            layout, baseline = self._night.history.snapshot, self.baselines.get(ALL)
            vintage.expected_bads = early.expected_bads(model, layout, baseline, course)
        return vintage

    def _rescored_share(self, month: Period) -> float:
        months = (Period.month(add_months(month.last, -back)) for back in (1, 2, 3))
        earlier = dict(ChainMap(*map(self.scored, filter(self.is_kept, months))))
        return early.rescored_share(self.space, self._model, self.scored(month), earlier)
