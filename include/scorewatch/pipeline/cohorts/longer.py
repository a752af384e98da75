"""What rests on several months: quarters, the latest twelve months, and the proposal."""

from collections.abc import Collection, Iterator
from datetime import date
from typing import Any

from scorewatch.checks.cohorts.outcomes import is_whole
from scorewatch.common.periods import DEVELOPMENT, Period
from scorewatch.ledger.cohort_metrics import Pool, get_cohort_metric_functions
from scorewatch.ledger.pooling import PooledCohorts, pool_months
from scorewatch.pipeline.cohorts import measuring
from scorewatch.pipeline.cohorts.month_accounts import CohortAccounts
from scorewatch.pipeline.cohorts.standing import CohortResults
from scorewatch.pipeline.night import Night
from scorewatch.schemas.cohort import Cohort, CompletenessIssue
from scorewatch.schemas.cohort_schedule import CohortSchedule
from scorewatch.schemas.snapshot import ALL
from scorewatch.store.records import RecordEntry


class LongerCohorts:
    def __init__(
        self, night: Night, agenda: CohortSchedule, accounts: CohortAccounts, results: CohortResults
    ) -> None:
        assert night.model.outcomes
        self._night, self._model, self._outcomes = night, night.model, night.model.outcomes
        self._agenda, self._accounts, self._results = agenda, accounts, results

    def quarter(
        self, quarter: Period, night: date, changed: Collection[Period], *, is_held: bool
    ) -> Iterator[RecordEntry]:
        """After any of its months has been looked at."""
        months = [month for month in quarter.months() if month.last in self._agenda.months]
        plans = [self._agenda.months[month.last] for month in months]
        matures_on = self._outcomes.matures_on(quarter)
        is_ready = night >= matures_on and all(plan.is_measured for plan in plans)
        has_figures = self._results.whole(quarter).performance is not None
        if (
            is_ready
            and not is_held
            and (not has_figures or any(each in changed for each in months))
        ):
            yield from self._measure(quarter, months, night)
        elif not (is_ready and has_figures):
            pending = Cohort(matures_on=matures_on, waiting=night >= matures_on)
            yield from self._results.replace(quarter, {ALL: pending}, night)
            # Where scoring stopped within the quarter, no month of its own would wake it.
            if plans[-1].is_measured:
                again = max(matures_on, self._night.as_of) if is_ready else matures_on
                plans[-1].next_night = min(plans[-1].next_night or date.max, again)

    def year_and_proposal(self, night: date, changed: Collection[Period]) -> Iterator[RecordEntry]:
        agenda = self._agenda
        measured = [Period.month(end) for end, plan in agenda.months.items() if plan.is_measured]
        recent = measured[-12:]
        if not any(month in changed for month in recent):
            return
        year = Period.year(recent[-1].last)
        if agenda.year_ends and (agenda.year_ends != year.last or recent != year.months()):
            yield from self._results.replace(Period.year(agenda.year_ends), {}, night)
            agenda.year_ends = None
        if recent == year.months():
            agenda.year_ends = year.last
            yield from self._measure(year, recent, night)
        yield self._proposal(recent, night)

    def _pooled(self, months: list[Period], night: date) -> tuple[PooledCohorts, list[Period]]:
        """With the months that the ledger can no longer give as they were measured."""
        held = {month: rows for month in months if (rows := self._accounts.rows(month, night))}
        pooled = pool_months(
            self._accounts.space,
            self._model,
            self._night.history.snapshot,
            [*held.values()],
            was_rescored=self._agenda.is_rescored,
        )
        self._agenda.is_rescored |= pooled.is_rescored
        found = dict(zip(held, pooled.reconciliations, strict=True))
        return pooled, [
            month
            for month in months
            if not (
                month in found and found[month].matches(self._results.whole(month).reconciliation)
            )
        ]

    def _measure(self, period: Period, months: list[Period], night: date) -> Iterator[RecordEntry]:
        pooled, altered = self._pooled(months, night)
        # It would not be the sum of its months, so it keeps any figures that it has.
        if altered:
            return
        if any(self._agenda.months[month.last].is_pruned for month in months):
            self._restore_design_effects(period, pooled)
        shared = measuring.shared_facts(self._model, self._accounts, period)
        shared.incomplete_months = [month for month in months if not self._is_whole(month)]
        shared.stops_short = any(self._results.whole(month).stops_short for month in months)
        respelt = CompletenessIssue(check="respelt_ids", month=months[-1], found=pooled.respelt_ids)
        shared.doubts = measuring.notable([respelt])
        if period.grain == "quarter" and self._model.has_bads:
            whole = pooled.by_segment[ALL].reconciliation
            self._results.fill_information_values(period, whole, shared)
        layout = self._night.history.snapshot
        cohorts = measuring.cohorts_of(
            self._model, layout, pooled.by_segment, shared, self._accounts.baselines
        )
        causes = [self._results.whole(month).restated_because for month in reversed(months)]
        yield from self._results.replace(
            period, cohorts, night, next(filter(None, causes), "outcomes")
        )

    def _restore_design_effects(self, period: Period, pooled: PooledCohorts) -> None:
        """Reuse the stored design effects, which rows without ids can only bound from above."""
        stored = self._night.history.cohorts(None, [period.grain], period.last, period.last)
        for judged in stored:
            if judged.cohort.performance and judged.segment in pooled.by_segment:
                pooled.by_segment[judged.segment].effects = judged.cohort.performance.design_effects

    def _is_whole(self, month: Period) -> bool:
        return is_whole(month, self._results.whole(month), self._model)

    def _proposal(self, recent: list[Period], night: date) -> RecordEntry:
        sound = {
            month: performance
            for month in recent
            if (performance := self._results.whole(month).performance)
            if self._is_whole(month)
        }
        proposal, kind = None, get_cohort_metric_functions(self._model)
        while sound and (chosen := kind.choose_months(self._model, sound))[0]:
            pools: list[tuple[list[Period], Pool[Any]]] = []
            for months in filter(None, chosen):
                pooled, altered = self._pooled(months, night)
                for month in altered:
                    del sound[month]
                if not altered:
                    pools.append((months, pooled.by_segment[ALL]))
            if len(pools) == len([*filter(None, chosen)]):
                proposal = kind.propose(self._model, pools)
                break
        return RecordEntry("proposal", DEVELOPMENT, ALL, proposal, night)
