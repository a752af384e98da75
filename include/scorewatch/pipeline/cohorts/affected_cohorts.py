"""Find the cohorts of one version that a change to the model's outcomes affects."""

from collections.abc import Callable
from datetime import date

from scorewatch.common.periods import DateRange, Period
from scorewatch.ledger.files import DamagedLedgerError
from scorewatch.ledger.relations import select_outcome_rows, select_version_scores
from scorewatch.ledger.rescored import build_replaced_values_query, count_rescored_by_month
from scorewatch.ledger.sql_engine import MaterialisedRelation, Relation, SqlEngine
from scorewatch.ledger.windows import MAX_CLOSING_DELAY
from scorewatch.pipeline.cohorts.outcome_revision import OutcomeChangeSet
from scorewatch.pipeline.night import Night
from scorewatch.schemas.cohort_schedule import CohortSchedule
from scorewatch.schemas.outcomes import CohortInvalidation

# Most `final` rows are about accounts of unmeasured months, or of this many months before them.
_RECENT_MONTH_COUNT = 3
_MIN_OVERWRITTEN_ACCOUNTS = 10


def load_agenda(night: Night) -> CohortSchedule:
    """Return the stored cohort schedule of the night's version, or an empty one."""
    return night.history.only("agenda", CohortSchedule) or CohortSchedule()


def describe_arrival(
    night: Night,
    changes: OutcomeChangeSet,
    open_sql_engine: Callable[[], SqlEngine],
    *,
    is_read_alike: bool,
) -> CohortInvalidation:
    """Return the dates that `changes` affect or, for `final` outcomes, the measured months."""
    assert night.model.outcomes
    rows, spans = changes.changed_rows, [*changes.settled_spans]
    if night.model.outcomes.layout != "final":
        if rows is None:
            spans += [part.days for delivery in changes.added for part in delivery.ledger]
        else:
            first, last = open_sql_engine().row(f"SELECT min(day), max(day) FROM {rows}")
            spans += [DateRange(first, last)] if first else []
        days = DateRange(min(spans).first, max(span.last for span in spans)) if spans else None
        return CohortInvalidation(days=days)
    agenda = load_agenda(night)
    if spans:
        return CohortInvalidation(is_total=True)
    if not any(plan.is_measured and not plan.is_pruned for plan in agenda.months.values()):
        return CohortInvalidation()
    search = _AccountSearch(night, agenda, open_sql_engine())
    files = {name: 0 for delivery in changes.added for name in delivery.files}
    try:
        months = search.find_months(
            rows or select_outcome_rows(open_sql_engine(), night.model, files)
        )
        is_comparable = rows and months and is_read_alike
        overwritten = search.count_overwritten(rows, months) if rows and is_comparable else {}
    except DamagedLedgerError:
        # The cohorts job repairs the score files that it needs.
        return CohortInvalidation(is_total=True)
    return CohortInvalidation(months=months, overwritten=overwritten)


class _AccountSearch:
    def __init__(self, night: Night, agenda: CohortSchedule, sql_engine: SqlEngine) -> None:
        assert night.model.outcomes
        self._night, self._agenda, self._sql_engine = night, agenda, sql_engine
        self._model, self._outcomes = night.model, night.model.outcomes
        self._plans = {
            Period.month(end): plan for end, plan in agenda.months.items() if not plan.is_pruned
        }

    def find_months(self, rows: Relation) -> list[Period]:
        """Return the measured months that hold an account of `rows`, or that have a conflict.

        Older months are searched only for accounts that the recent ones lack, unless accounts
        are scored again.
        """
        plans, sql_engine = self._plans, self._sql_engine
        measured = sorted(month for month, plan in plans.items() if plan.is_measured)
        # Archiving one of two files that disagree settles it, and changes no row.
        affected = {month for month in measured if plans[month].conflicts}
        if self._outcomes.is_dated_by_score:
            days = sql_engine.rows(f"SELECT DISTINCT day FROM {rows} WHERE day IS NOT NULL")
            affected.update(Period.month(day) for (day,) in days)
            return sorted(affected.intersection(measured))
        accounts = sql_engine.keep([f"SELECT id, min(day) AS day FROM {rows} GROUP BY id"])
        recent_from = measured[-_RECENT_MONTH_COUNT:][0].first
        scores = self._find_scores(
            accounts, [month for month in plans if month.first >= recent_from]
        )
        affected |= self._list_months(scores)
        older = [month for month in measured if month.first < recent_from]
        ids = accounts.align_id_type(scores)
        unmatched = f"SELECT id FROM {ids} ANTI JOIN {scores.align_id_type(ids)} USING (id)"
        # In a series, a rescored account's row affects no month whose window closed before it.
        closed_by = self._outcomes.window.after(recent_from) + MAX_CLOSING_DELAY
        early = f"SELECT id FROM {ids} WHERE day IS NULL OR day <= DATE '{closed_by}'"
        for is_series, query in (
            (False, ids.query if self._agenda.is_rescored else unmatched),
            (True, f"{unmatched} UNION {early}"),
        ):
            if months := [month for month in older if plans[month].is_series == is_series]:
                affected |= self._list_months(self._find_scores(sql_engine.keep([query]), months))
        return sorted(affected.intersection(measured))

    def count_overwritten(self, rows: Relation, measured: list[Period]) -> dict[date, int]:
        """Return, by month's end, the rescored accounts whose undated value `rows` replace."""
        if self._outcomes.date or self._model.has_bads:
            return {}
        accounts = self._sql_engine.keep([build_replaced_values_query(rows)])
        if accounts.count < _MIN_OVERWRITTEN_ACCOUNTS:
            return {}
        months = [month for month in self._plans if month.last >= measured[0].last]
        counts = count_rescored_by_month(self._sql_engine, self._find_scores(accounts, months))
        return {end: count for end, count in counts.items() if Period.month(end) in measured}

    def _find_scores(
        self, accounts: MaterialisedRelation, months: list[Period]
    ) -> MaterialisedRelation:
        """Return the id and scoring day of each score of `accounts` in `months`."""
        span = DateRange(min(months).first, max(months).last)
        days = {
            scored_on: day
            for scored_on, day in (
                self._night.history.days(*span) if accounts.count else {}
            ).items()
            if Period.month(scored_on) in months
            and day.ledger.keys().isdisjoint(self._agenda.lost_files)
        }
        scores = select_version_scores(self._sql_engine, self._model, days)
        scores, ids = scores.align_id_type(accounts), accounts.align_id_type(scores)
        query = f"SELECT id, scored_on FROM {scores} SEMI JOIN {ids} USING (id)"
        return self._sql_engine.keep([query])

    def _list_months(self, scores: MaterialisedRelation) -> set[Period]:
        days = self._sql_engine.rows(f"SELECT DISTINCT scored_on FROM {scores}")
        return {Period.month(day) for (day,) in days}
