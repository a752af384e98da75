"""Take each cohort through its life, night by night: pending, waiting, measured, restated."""

from collections.abc import Collection, Generator, Iterator
from datetime import date
from functools import partial
from itertools import groupby

from scorewatch.checks.cohorts.outcomes import is_whole
from scorewatch.common.hashing import compute_digest
from scorewatch.common.periods import DAY, DEVELOPMENT, DateRange, Period, add_months
from scorewatch.ledger.cohort_metrics import get_cohort_metric_functions
from scorewatch.ledger.dated_rows import get_relevant_outcome_span, infer_outcome_windows
from scorewatch.ledger.windows import SNAPSHOT_LOOKBACK
from scorewatch.pipeline.cohorts import dating, disputes, early, measuring, retention
from scorewatch.pipeline.cohorts.baseline import METHOD_REVISION
from scorewatch.pipeline.cohorts.feed import FeedState
from scorewatch.pipeline.cohorts.longer import LongerCohorts
from scorewatch.pipeline.cohorts.month_accounts import CohortAccounts
from scorewatch.pipeline.cohorts.silences import could_be_chance
from scorewatch.pipeline.cohorts.standing import CohortResults
from scorewatch.pipeline.night import Night
from scorewatch.pipeline.runner import Changes, Job
from scorewatch.schemas.cohort import Cohort, CompletenessIssue, RestatementCause
from scorewatch.schemas.cohort_schedule import CohortSchedule, MonthSchedule
from scorewatch.schemas.outcomes import CohortInvalidation
from scorewatch.schemas.snapshot import ALL
from scorewatch.store.records import RecordEntry

# A backfill restates a month on each night that brings it `final` rows for this long after it
# matures, which is while alerts rest on it, and from then on at each month's end.
_RESTATED_NIGHTLY = DAY * 92
_EARLIER_COHORTS = 12
_OF_THE_FEED = ("silence", "few_events")


def cohorts_job(night: Night, lost: Collection[str]) -> Job:
    """`lost` names ledger files that are damaged or gone, and cannot be rebuilt."""
    model, scores = night.model, night.model.scores
    calendar = scores.model_dump(include={"cadence", "first_day", "until", "holidays", "booked"})
    calendar["public holidays"] = model.calendar
    outcomes = model.outcomes and model.outcomes.model_dump(
        include={"layout", "date", "date_of", "window", "lag", "update_mode"}
    )
    if outcomes and model.outcomes and model.outcomes.layout != "final":
        outcomes["cure_period"] = model.outcomes.cure_period
    limits = model.limits.data, model.limits.calibration
    development = night.history.snapshot.ledger_recipe
    settings = model.id, model.score, model.revenue, outcomes, calendar, limits, development

    def work(changes: Changes) -> Iterator[RecordEntry]:
        agenda = night.history.only("agenda", CohortSchedule) or CohortSchedule()
        with CohortAccounts(night, agenda, lost) as accounts:
            yield from _Nights(night, agenda, accounts, changes, lost).entries()

    return Job("cohorts", ("day", "arrival"), (*settings, METHOD_REVISION), work)


class _Nights:
    def __init__(
        self,
        night: Night,
        agenda: CohortSchedule,
        accounts: CohortAccounts,
        changes: Changes,
        lost: Collection[str],
    ) -> None:
        assert night.model.outcomes
        self._night, self._model, self._outcomes = night, night.model, night.model.outcomes
        self._agenda, self._accounts, self._changes = agenda, accounts, changes
        is_upgraded, agenda.method_revision = (
            agenda.method_revision < METHOD_REVISION,
            METHOD_REVISION,
        )
        cause: RestatementCause = "upgrade" if is_upgraded else "settings"
        self._results = CohortResults(night, accounts, cause if changes.is_everything else None)
        self._longer = LongerCohorts(night, agenda, accounts, self._results)
        self._feed = FeedState(night, agenda, accounts, lost)
        self._is_reload = False

    def entries(self) -> Iterator[RecordEntry]:
        self._note_changes()
        plans, last = self._agenda.months, self._changes.last_night
        night = (
            self._changes.first_night - DAY if self._changes.first_night > date.min else date.min
        )
        while night < last:
            due = [plan.next_night for plan in plans.values() if plan.next_night]
            # A month that is overdue is looked at every night, as the outcomes' silence grows.
            night = max(night + DAY, min([last, *due, *self._feed.nights_after(night)]))
            yield from self._on(night)
        retention.expire(self._night, self._agenda, self._accounts)
        yield RecordEntry("agenda", DEVELOPMENT, ALL, self._agenda)

    def _note_changes(self) -> None:
        """Brings forward the next night of each month that something has happened to."""
        changes, plans = self._changes, self._agenda.months

        def wake(end: date, night: date, *, is_stale: bool = False) -> None:
            plan = plans.setdefault(end, MonthSchedule())
            plan.next_night = min(plan.next_night or date.max, changes.night_of(night))
            plan.is_stale |= is_stale

        for record in changes.records["day"]:
            wake(Period.month(record.period.last).last, record.as_of)
        for month in Period(max(plans), min(plans), "year").months() if plans else ():
            if month.last not in plans:
                wake(month.last, month.last)
        self._agenda.months = plans = dict(sorted(plans.items()))
        for end in self._feed.months_with_lost_files():
            wake(end, date.min)
        arrivals = [
            CohortInvalidation.model_validate_json(each.body) for each in changes.records["arrival"]
        ]
        days = [arrival.days for arrival in arrivals if arrival.days]
        ends = {month.last for arrival in arrivals for month in arrival.months}
        was_in_doubt = self._agenda.dating == "in doubt"
        dating.review_dating(self._model, self._agenda, self._accounts, changes)
        if was_in_doubt != (self._agenda.dating == "in doubt"):
            for end in (end for end, plan in plans.items() if plan.is_measured):
                wake(end, date.min, is_stale=True)
        for arrival in () if changes.is_everything else arrivals:
            for end, accounts in arrival.overwritten.items():
                # Values that could not be believed were there to be corrected.
                month = Period.month(end)
                if is_whole(month, self._results.whole(month), self._model):
                    plans[end].overwritten += accounts
        is_total = changes.is_everything or self._feed.has_recovered_outcomes
        is_total = is_total or any(arrival.is_total for arrival in arrivals)
        self._is_reload = any(arrival.is_reload for arrival in arrivals)
        for end, plan in plans.items():
            if not (plan.scores and (is_total or arrivals)):
                continue
            reaches = plan.followed_to and any(
                each.first <= plan.followed_to
                and each.last >= get_relevant_outcome_span(self._model, Period.month(end)).first
                for each in days
            )
            if is_total or reaches or end in ends:
                wake(end, date.min, is_stale=True)

    def _on(self, night: date) -> Iterator[RecordEntry]:
        plans = self._agenda.months
        due = [
            Period.month(end)
            for end, plan in plans.items()
            if (plan.next_night or date.max) <= night
        ]
        changed: set[Period] = set()
        for quarter, months in groupby(due, lambda month: Period.quarter(month.last)):
            self._night.progress(
                "Measuring performance",
                [*plans].index(max(end for end in plans if end <= quarter.last)),
                len(plans),
            )
            for month in months:
                if (yield from self._review(month, plans[month.last], night)):
                    changed.add(month)
            yield from self._longer.quarter(quarter, night, changed, is_held=self._feed.is_held)
            self._accounts.forget(add_months(quarter.last, -14))
        if changed:
            yield from self._longer.year_and_proposal(night, changed)
        if plans:
            yield RecordEntry("feed", DEVELOPMENT, ALL, self._feed.on(night), night)

    def _review(
        self, month: Period, plan: MonthSchedule, night: date
    ) -> Generator[RecordEntry, None, bool]:
        """Returns whether the month's figures have been measured anew."""
        plan.next_night = None
        if plan.is_pruned:
            return False
        accounts, matures_on = self._accounts, self._outcomes.matures_on(month)
        days = [(when, day.ledger, day.cutoff) for when, day in accounts.days(month).items()]
        scores = compute_digest(days, accounts.lost_days(month))
        has_new_scores, plan.scores = scores != plan.scores, scores
        plan.is_stale |= has_new_scores
        is_due, is_final = night >= matures_on, self._outcomes.layout == "final"
        has_figures = self._results.whole(month).performance is not None
        is_ready = is_due and not self._feed.is_held and self._is_reached(month, night)
        # Outcomes that cannot be read tonight, or are no longer held, take no figure away.
        may_return = self._feed.is_held or is_final
        if is_due and has_figures and not is_ready and (may_return or self._must_stand(month)):
            plan.is_measured = True
            plan.next_night = self._changes.last_night if may_return else None
            return False
        if not is_ready:
            yield from self._pend(month, plan, night)
            return False
        is_new = plan.is_stale or not plan.is_measured
        is_new = is_new or (not is_final and self._have_doubts_changed(month, night))
        if is_new:
            yield from self._measure(month, plan, night, has_new_scores)
        if not is_final and night < measuring.hindsight_ends(self._model, month):
            plan.next_night = self._next_rows_night(month, night)
        return is_new

    def _have_doubts_changed(self, month: Period, night: date) -> bool:
        """Rows that come after a window can show that the feed was thin within it."""
        before = [doubt.check for doubt in self._results.whole(month).doubts]
        now = [check for check in before if check not in _OF_THE_FEED]
        now += [doubt.check for doubt in self._feed_doubts(month, night)]
        return sorted(now) != sorted(before)

    def _is_reached(self, month: Period, night: date, age: int | None = None) -> bool:
        """Whether the outcomes go on to the end of every account's window, or of so many months."""
        booked = [when for when, day in self._accounts.scored(month).items() if day.booked != 0]
        if not booked:
            return True
        held = self._accounts.outcomes_since(month.first - SNAPSHOT_LOOKBACK)
        if self._outcomes.is_dated_by_score:
            return (held.latest(night) or date.min) >= month.first
        if age is None and self._outcomes.layout == "final":
            return held.has_deliveries or self._accounts.outcomes_since(date.min).has_deliveries
        windows, latest = infer_outcome_windows(self._model, month, held, night), held.latest(night)
        if latest and windows.is_window_covered(month.last if age else booked[-1], latest, age):
            return True
        if latest is None or age or self._outcomes.layout != "events":
            return False
        # A book that is small, or has ended, may have had no event since.
        silent_days = (self._outcomes.lag.before(night) - latest).days
        return silent_days > self._model.limits.data.silent_outcome_days and could_be_chance(
            held.rows_by_day(DateRange(month.first - SNAPSHOT_LOOKBACK, night)) or {latest: 0},
            windows.window(booked[-1]).closes_on,
        )

    def _next_rows_night(self, month: Period, night: date) -> date:
        """A backfill can skip to the next rows that it holds. New ones may come on any night."""
        following = self._accounts.outcomes_since(month.first).next_day(night)
        return min(following or date.max, self._changes.last_night)

    def _pend(self, month: Period, plan: MonthSchedule, night: date) -> Iterator[RecordEntry]:
        matures_on = self._outcomes.matures_on(month)
        plan.is_waiting, plan.is_measured = night >= matures_on, False
        pending = Cohort(matures_on=matures_on, waiting=plan.is_waiting)
        yield from self._results.replace(month, {ALL: pending}, night)
        if month.last <= night < matures_on and (plan.is_stale or not plan.is_estimated):
            plan.is_estimated = True
            summed = partial(self._accounts.without_outcomes, month)
            estimate = get_cohort_metric_functions(self._model).estimate(self._model, summed)
            yield RecordEntry("estimate", month, ALL, estimate, night)
        known_until, has_vintages = self._outcomes.lag.before(night), self._model.has_vintages
        age = due = early.months_on_book(self._outcomes, month, known_until) if has_vintages else 0
        if self._feed.is_held:
            age = plan.age
        else:
            while age > plan.age and not self._is_reached(month, night, age):
                age -= 1
            if age and (plan.is_stale or age != plan.age):
                yield self._vintage(month, plan, night, age)
            plan.is_stale = False
        older = self._outcomes.lag.after(add_months(month.last, due + 1))
        coming = [month.last, matures_on, *([older] if has_vintages else [])]
        if plan.is_waiting:
            plan.next_night = matures_on
        else:
            awaited = [self._next_rows_night(month, night)] if age < due else []
            plan.next_night = min([*(day for day in coming if day > night), *awaited])

    def _vintage(self, month: Period, plan: MonthSchedule, night: date, age: int) -> RecordEntry:
        vintage = self._accounts.vintage(month, self._changes.last_night)
        if vintage:
            vintage = vintage.model_copy(update={"bads": vintage.bads[:age], "is_early": True})
            vintage.unseen_ages = [each for each in vintage.unseen_ages if each <= age]
            vintage.rescored = self._accounts.rescored_share(month)
        plan.age, plan.followed_to = age, add_months(month.last, age)
        return RecordEntry("vintage", month, ALL, vintage, night)

    def _must_stand(self, month: Period) -> bool:
        """Whether it has figures that rest on rows which the ledger no longer holds."""
        has_figures = self._results.whole(month).performance is not None
        accounts = self._accounts
        return has_figures and bool(accounts.lost_days(month) or accounts.lost_outcomes(month))

    def _measure(
        self, month: Period, plan: MonthSchedule, night: date, has_new_scores: bool
    ) -> Iterator[RecordEntry]:
        plan.is_measured, plan.is_waiting, plan.is_stale = True, False, False
        plan.followed_to = get_relevant_outcome_span(self._model, month).last
        is_final, before = self._outcomes.layout == "final", self._results.whole(month)
        if self._must_stand(month) and (not is_final or self._accounts.lost_days(month)):
            yield from self._keep_figures(month, night)
            return
        months = (
            Period.month(add_months(month.last, -back - 1)) for back in range(_EARLIER_COHORTS)
        )
        earlier, snapshot = [*map(self._results.whole, months)], self._night.history.snapshot
        measured = measuring.MeasuredMonth(
            self._model, snapshot, self._accounts, month, night, earlier, before
        )
        plan.conflicts, plan.is_series = measured.conflicts, measured.followed.is_series
        if later := measured.followed.later_rows_on[:1]:
            is_recent = later[0] <= self._outcomes.matures_on(month) + _RESTATED_NIGHTLY
            month_end = min(Period.month(later[0]).last, max(later[0], self._changes.last_night))
            plan.next_night, plan.is_stale = later[0] if is_recent else month_end, True
        counts = measured.pools[ALL].reconciliation
        may_have_lost_rows = before.is_outdated or self._must_stand(month)
        unknown_before = before.reconciliation.unknown if before.reconciliation else counts.booked
        if is_final and may_have_lost_rows and counts.unknown - plan.conflicts > unknown_before:
            yield from self._keep_figures(month, night)
            return
        measured.shared.doubts += disputes.find_disputes(
            self._model, self._accounts, month, measured.followed.rows, plan.conflicts
        )
        if self._outcomes.date or counts.unknown > plan.conflicts:
            measured.shared.doubts += disputes.find_losses(self._model, self._accounts, month)
        measured.shared.doubts += self._feed_doubts(month, night)
        if before.reconciliation is None or not before.reconciliation.measured:
            plan.overwritten += dating.count_ambiguous_values(
                self._model, self._accounts, month, measured.followed, self._night.as_of
            )
        measured.shared.doubts += dating.dating_doubts(
            self._model, self._agenda, month, measured.followed, counts
        )
        if self._model.has_bads:
            yield from self._results.information_values(month, measured, night)
        cause: RestatementCause = "reload" if self._is_reload else "outcomes"
        cause = "scores" if has_new_scores else cause
        cohorts = measured.cohorts()
        self._add_kinds_doubts(month, cohorts, earlier, before)
        yield from self._results.replace(month, cohorts, night, cause)
        yield RecordEntry("estimate", month, ALL, None, night)
        if self._model.has_vintages:
            yield RecordEntry("vintage", month, ALL, self._accounts.vintage(month, night), night)
        plan.age = 0

    def _keep_figures(self, month: Period, night: date) -> Iterator[RecordEntry]:
        """Keep the figures of a month that cannot be measured again, with any loss of outcomes."""
        losses = disputes.find_losses(self._model, self._accounts, month)
        if losses:
            yield from self._results.add_doubts(month, losses, night)

    def _add_kinds_doubts(
        self, month: Period, cohorts: dict[str, Cohort], earlier: list[Cohort], before: Cohort
    ) -> None:
        model, whole = self._model, cohorts[ALL]
        if model.kind.stays_open and whole.reconciliation:
            first_share = before.first_closed_share
            whole.first_closed_share = (
                whole.reconciliation.closed_share if first_share is None else first_share
            )
        baseline = self._accounts.baselines.get(ALL, Cohort()).performance
        found = measuring.notable(
            [*get_cohort_metric_functions(model).doubts(model, month, whole, baseline, earlier)]
        )
        for cohort in cohorts.values():
            cohort.doubts = cohort.doubts + found

    def _feed_doubts(self, month: Period, night: date) -> list[CompletenessIssue]:
        scored_until = max(self._agenda.months)
        return measuring.feed_doubts(self._model, self._accounts, month, night, scored_until)
