"""A cohort's figures in every segment: of a month, or of several together."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from scorewatch.checks.cohorts.outcomes import BADS_THAT_MUST_SHOW
from scorewatch.common.periods import DAY, DateRange, Period, to_month_number
from scorewatch.config.model import Model
from scorewatch.ledger.book import Book
from scorewatch.ledger.cohort_metrics import Pool, get_cohort_metric_functions
from scorewatch.ledger.files import get_group_aliases
from scorewatch.ledger.group_outcomes import sum_outcomes_by_group
from scorewatch.ledger.joined_cohort import JoinedCohort
from scorewatch.ledger.pooling import Cutoffs, MonthRows, summarise_by_segment
from scorewatch.metrics.sums import Floats
from scorewatch.pipeline.cohorts import attrition, silences
from scorewatch.pipeline.cohorts.month_accounts import CohortAccounts
from scorewatch.pipeline.cohorts.thinning import MonthCalendar, Thinning
from scorewatch.schemas.cohort import Cohort, CompletenessIssue
from scorewatch.schemas.day import Day
from scorewatch.schemas.snapshot import ALL, Layout, Snapshot

# A doubt that chance explains this easily is not worth storing.
_NOTABLE = 0.01
_USUAL_MONTHS = 6
_NONE_IN_A_SEGMENT: dict[str, Any] = {
    "information_values": {},
    "attrition": None,
    "bads_by_age": [],
    "groups": {},
}
_EVIDENCE = ("outcome_on", "months_seen", "is_matched", "is_disputed")


def cohorts_of(
    model: Model,
    layout: Layout,
    pools: Mapping[str, Pool[Any]],
    shared: Cohort,
    baselines: Mapping[str, Cohort],
) -> dict[str, Cohort]:
    """By segment. `shared` holds what the segments have in common."""
    then = model if shared.cutoff is None else model.with_cutoff(shared.cutoff)
    return {
        segment: shared.model_copy(
            update={
                "reconciliation": pool.reconciliation,
                "performance": get_cohort_metric_functions(model).measure(
                    then, layout, pool, baselines.get(segment, Cohort()).baseline_for(shared)
                ),
                "unpriced": pool.summary.unpriced,
                **({} if segment == ALL else _NONE_IN_A_SEGMENT),
            }
        )
        for segment, pool in pools.items()
        if pool.summary.rows >= model.get_min_account_count(segment)
    }


def shared_facts(model: Model, accounts: CohortAccounts, period: Period) -> Cohort:
    assert model.outcomes
    days: dict[date, Day] = {}
    lost: list[date] = []
    rows: Counter[float | None] = Counter()
    for month in period.months():
        days |= accounts.days(month)
        lost += accounts.lost_days(month)
    seen = {day.identity for day in accounts.days(Period.month(period.first - DAY)).values()}
    for when, day in days.items():
        rows[day.cutoff] += day.rows
        # An old file that was sent again leaves the day's own accounts out.
        if day.identity and day.identity in seen and not model.limits.data.identical_days:
            lost.append(when)
        seen.add(day.identity)
    return Cohort(
        matures_on=model.outcomes.matures_on(period),
        cutoff=max(+rows, key=rows.__getitem__, default=None),
        missing_days=sorted({*_missing_days(model, period, days), *lost}),
    )


def _missing_days(model: Model, cohort: Period, days: dict[date, Day]) -> list[date]:
    def lacks_rows(day: date) -> bool:
        due = None if model.scores.cadence == "irregular" else model.get_due_period(day)
        within = [day] if day in days or due is None else due.days()
        is_expected = day in days or due is not None
        return is_expected and not any(each in days and days[each].rows for each in within)

    return [*filter(lacks_rows, cohort.days())]


class _Sums(NamedTuple):
    """All that is needed of a month's accounts."""

    pools: dict[str, Pool[Any]]
    matched: int
    disputed: int
    thinning: Thinning | None
    groups: dict[str, dict[str, Floats]]

    @classmethod
    def of(
        cls, calendar: MonthCalendar, layout: Snapshot, cutoffs: Cutoffs, part: pa.Table
    ) -> _Sums:
        model = calendar.model
        book = Book.of(model, part, cutoffs)
        matched, disputed = (
            int(np.count_nonzero(part[name].to_numpy())) if name in part.schema.names else 0
            for name in ("is_matched", "is_disputed")
        )
        thinning = calendar.thinning(part, book) if model.has_bads and len(part) else None
        groups = sum_outcomes_by_group(model, layout, book, part)
        return cls(summarise_by_segment(model, layout, book), matched, disputed, thinning, groups)


class MeasuredMonth:
    def __init__(
        self,
        model: Model,
        layout: Snapshot,
        accounts: CohortAccounts,
        month: Period,
        night: date,
        earlier: list[Cohort],
        before: Cohort,
    ) -> None:
        """`earlier` are the months before it, the latest first, and `before` is its last result."""
        assert model.outcomes
        self._model, self._layout, self._baselines = model, layout, accounts.baselines
        self.followed: JoinedCohort = accounts.followed(month, night)
        rows = MonthRows(self.followed.rows, accounts.cutoffs(month))
        windows, scored_on, reported_on = self.followed.windows, [*accounts.scored(month)], []
        if model.outcomes.layout == "statuses":
            window = DateRange(month.first, windows.last_day(month))
            reported_on = [*accounts.outcomes_since(month.first).rows_by_day(window)]
        evidence = [*_EVIDENCE, *get_group_aliases(model)]
        calendar = MonthCalendar(model, month, windows, scored_on, reported_on)
        self.pools, matched, self.conflicts, thinning, groups = accounts.space.summed(
            f"SELECT {rows.book_columns(model, evidence)} FROM {rows.rows}",
            partial(_Sums.of, calendar, layout, rows.cutoffs),
        )
        self.shared = shared_facts(model, accounts, month)
        self.shared.is_unmatched = rows.rows.count > 0 and not matched
        self.shared.groups = {
            column: {name: sums.round(6).tolist() for name, sums in by_name.items() if sums[0]}
            for column, by_name in groups.items()
        }
        self.shared.stops_short = any(map(windows.closes_between_statuses, scored_on))
        doubts = [
            CompletenessIssue(check="respelt_ids", month=month, found=self.followed.respelt_ids)
        ]
        booked, unplaced = self.pools[ALL].reconciliation.booked, self.followed.unplaced
        if unplaced > booked * (1 - model.limits.data.coverage):
            doubts.append(
                CompletenessIssue(check="unplaced", month=month, found=unplaced, usual=booked)
            )
        if thinning and (tally := self.pools[ALL].summary.tally):
            doubts.append(attrition.risky_unknowns(month, thinning, tally))
            if model.outcomes.layout == "statuses":
                usual = [each.attrition for each in earlier[:_USUAL_MONTHS] if each.attrition]
                self.shared.attrition, found = attrition.status_doubts(
                    calendar, thinning, tally, usual
                )
                doubts += found
            elif model.outcomes.layout == "final" and model.outcomes.date:
                doubts.append(attrition.late_bads(month, thinning, tally, before))
        if model.outcomes.layout != "final" and (vintage := accounts.vintage(month, night)):
            self.shared.bads_by_age = vintage.bads
            sound = [each.bads_by_age for each in earlier if not (each.doubts or each.stops_short)]
            if not self.shared.stops_short:
                doubts += silences.stopped_bads(month, vintage.bads, sound)
        self.shared.doubts = notable(doubts)

    def cohorts(self) -> dict[str, Cohort]:
        return cohorts_of(self._model, self._layout, self.pools, self.shared, self._baselines)


def feed_doubts(
    model: Model, accounts: CohortAccounts, month: Period, night: date, scored_until: date
) -> list[CompletenessIssue]:
    """Those that the feed's rows by day raise, without a look at any account."""
    outcomes, scored_on = model.outcomes, [*accounts.scored(month)]
    assert outcomes
    if outcomes.layout == "final" or not scored_on:
        return []
    window = DateRange(scored_on[0], outcomes.window.after(scored_on[-1]))
    around = DateRange(month.first - silences.LOOK_BACK, min(night, hindsight_ends(model, month)))
    held = accounts.outcomes_since(around.first)
    rows_by_day = held.rows_by_day(around)
    # However long a silence lasts, the rows that end it show that it was one.
    if (
        (resumed := held.next_day(around.last))
        and resumed <= night
        and not held.rows_by_day(DateRange(window.last, around.last))
    ):
        rows_by_day |= held.rows_by_day(DateRange(resumed, min(night, resumed + DAY * 35)))
    doubts = [*silences.silences(outcomes, month, window, rows_by_day)]
    doubts += [
        CompletenessIssue(check="silence", month=month, days=days)
        for days in accounts.lost_outcomes(month)
        if days.meets(window) and days not in held.lost
    ]
    if outcomes.layout == "events":
        doubts += silences.thin_event_months(month, window, rows_by_day, accounts.booked_in)
        doubts += _late_start(accounts, month, min(rows_by_day, default=night), night, scored_until)
    return notable(doubts)


def _late_start(
    accounts: CohortAccounts, month: Period, begins: date, night: date, scored_until: date
) -> list[CompletenessIssue]:
    """Events take months to begin, so only a later cohort shows whether the first are missing."""
    unseen, later = to_month_number(begins) - to_month_number(month.last) - 1, Period.month(begins)
    if unseen < 1 or later.last > min(scored_until, night) or not accounts.is_kept(later):
        return []
    vintage = accounts.vintage(later, night)
    if vintage is None or vintage.bads[:unseen][-1] < BADS_THAT_MUST_SHOW:
        return []
    return [
        CompletenessIssue(
            check="silence", month=month, days=DateRange(month.last + DAY, begins - DAY)
        )
    ]


def hindsight_ends(model: Model, month: Period) -> date:
    assert model.outcomes
    return model.outcomes.matures_on(month) + silences.HINDSIGHT


def notable(doubts: Sequence[CompletenessIssue]) -> list[CompletenessIssue]:
    """Of each check, the one that found the least of what is usual."""
    telling = [each for each in doubts if each.p_value < _NOTABLE and (each.days or each.found)]
    return [*{each.check: each for each in sorted(telling, key=lambda each: -each.ratio)}.values()]
