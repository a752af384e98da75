"""What is wrong with the outcomes as a whole, or with the ledger, on each night."""

from collections import Counter
from collections.abc import Collection
from datetime import date
from itertools import pairwise

from scorewatch.common.periods import DAY, DateRange, Period
from scorewatch.ledger.files import is_outcome_file, parse_scoring_day
from scorewatch.ledger.windows import Windows
from scorewatch.pipeline.cohorts import early
from scorewatch.pipeline.cohorts.month_accounts import CohortAccounts
from scorewatch.pipeline.night import Night
from scorewatch.schemas.cohort_schedule import CohortSchedule
from scorewatch.schemas.outcomes import Feed, OutcomeQualityIssues
from scorewatch.sources.parts import render

# How long a loss is reported once its quarter has been measured.
_LOSS_REPORTED = DAY * 35


class FeedState:
    def __init__(
        self, night: Night, agenda: CohortSchedule, accounts: CohortAccounts, lost: Collection[str]
    ) -> None:
        assert night.model.outcomes
        self._outcomes, self._agenda, self._accounts = night.model.outcomes, agenda, accounts
        self._source = accounts.outcome_set.load_state()
        self._missing_row_counts: Counter[str] = Counter()
        for delivery in accounts.outcome_set.load_disputed().values():
            if delivery.dispute == "missing rows" and delivery.ledger:
                self._missing_row_counts[delivery.location] += sum(delivery.rows_by_day.values())
        # Whether a cohort lacks an undated row shows only in its accounts.
        is_dated_loss = self._outcomes.date and any(map(is_outcome_file, lost))
        self._lost_outcome_days = sorted(
            accounts.outcomes_since(date.min).lost if is_dated_loss else []
        )
        self.has_recovered_outcomes = any(map(is_outcome_file, agenda.lost_files.keys() - lost))
        self._ever_lost = {*agenda.lost_files, *lost}
        # No figure of the last twelve months needs an older file.
        needed_from = Period.year(agenda.year_ends).first if agenda.year_ends else date.min
        agenda.lost_files = {
            name: agenda.lost_files.get(name, night.as_of)
            for name in sorted(lost)
            if is_outcome_file(name)
            or (parse_scoring_day(name) or date.min) > needed_from - DAY * (needed_from > date.min)
        }

    @property
    def is_held(self) -> bool:
        """While some of the outcomes cannot be read, the rest could look like good news."""
        return bool(self._source.problem)

    def months_with_lost_files(self) -> set[date]:
        """The last day of each that has lost a file, or has just got one back."""
        return {Period.month(day).last for day in map(parse_scoring_day, self._ever_lost) if day}

    def nights_after(self, night: date) -> list[date]:
        """Those on which a flawed delivery's rows first come into view."""
        return [first for first, _ in self._source.flaws.values() if first > night]

    def on(self, night: date) -> Feed:
        plans = self._agenda.months
        feed = Feed(conflicts=sum(plan.conflicts for plan in plans.values()))
        feed.lost_days = sorted({*self._lost_days(night)})
        feed.missing_row_counts = dict(self._missing_row_counts)
        feed.lost_outcome_days = self._lost_outcome_days
        oldest, known_until = Period.month(min(plans)), self._outcomes.lag.before(night)
        is_needed = self._outcomes.matures_on(oldest) <= night
        if not (is_needed or early.months_on_book(self._outcomes, oldest, known_until)):
            return feed
        seen = (flaws for first, flaws in self._source.flaws.values() if first <= night)
        feed.flaws, feed.problem = sum(seen, OutcomeQualityIssues()), self._source.problem
        waiting = next((Period.month(end) for end, plan in plans.items() if plan.is_waiting), None)
        if waiting and not feed.problem:
            held = self._accounts.outcomes_since(waiting.first)
            held = held if held.latest(night) else self._accounts.outcomes_since(date.min)
            if held.has_deliveries:
                feed.waiting, feed.latest = waiting, held.latest(night)
                if self._outcomes.is_dated_by_score:
                    known_until = self._outcomes.window.before(known_until)
                feed.silent_days = (known_until - (feed.latest or waiting.first)).days
                # Statuses that come quarterly are not late until their quarter is over.
                recent = held.rows_by_day(DateRange(waiting.first, night))
                months = sorted(Windows.of(self._outcomes, recent).snapshots)
                usual = min((later - earlier for earlier, later in pairwise(months)), default=1)
                feed.silent_days = max(feed.silent_days - 31 * (usual - 1), 0)
            else:
                place = render(self._outcomes, None)
                feed.problem = f"The outcomes are missing: nothing is at {place}."
        return feed

    def _lost_days(self, night: date) -> list[date]:
        return [
            day
            for name, since in self._agenda.lost_files.items()
            if (day := parse_scoring_day(name)) and since <= night
            if night <= max(since + _LOSS_REPORTED, self._outcomes.matures_on(Period.quarter(day)))
        ]
