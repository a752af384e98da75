"""The long table of every figure."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from scorewatch.common.periods import Period
from scorewatch.queries.fairness import fairness_rows
from scorewatch.queries.judged_cohorts import JudgedCohort, verdict_of
from scorewatch.queries.psi_assessments import chance_reason, rows_to_settle
from scorewatch.queries.reader import History
from scorewatch.queries.vintages import vintage_points
from scorewatch.schemas.cohort import RESTATEMENT_REASONS
from scorewatch.schemas.decisions import compute_decision_rates
from scorewatch.schemas.month_end import MonthEnd
from scorewatch.schemas.queue import QUEUE, compute_daily_queues, sum_queues
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.stability import METRICS, PSI_GRADES, PsiGrade, Stability
from scorewatch.schemas.verdict import Assessment
from scorewatch.store.records import Record

SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("period", "segment", "subject", "metric")),
        ("value", pa.float64()),
        ("n", pa.int64()),
        ("status", pa.string()),
        ("reason", pa.string()),
        ("as_of", pa.date32()),
    ]
)
TableRow = tuple[Any, ...]


def table_of(rows: list[TableRow], schema: pa.Schema) -> pa.Table:
    columns = list(zip(*rows, strict=True)) if rows else [() for _ in schema]
    return pa.table(
        [pa.array(column, field.type) for column, field in zip(columns, schema, strict=True)],
        schema=schema,
    )


def measurements(history: History) -> pa.Table:
    return pa.concat_tables(
        [
            stability_table(history, history.stability_records()),
            month_end_table(history, history.records.latest("month end")),
            cohort_table(history, cohorts := history.cohorts(None)),
            fairness_table(history, cohorts),
            table_of(list(_early_rows(history)), SCHEMA),
        ]
    )


def stability_table(history: History, records: list[Record]) -> pa.Table:
    if not records:
        return SCHEMA.empty_table()
    results = [Stability.decode(record.body, record.verdict) for record in records]
    figures = np.stack([result.figures for result in results]).transpose(0, 2, 1)
    n, values = figures[..., 0].astype(np.int64), figures[..., 1:]
    # A period without rows has the score's PSI alone, to say so.
    shown = np.broadcast_to((n.sum(axis=1) > 0)[:, None, None], values.shape).copy()
    shown[:, 0, 0] = True
    record, column, metric = np.nonzero(shown)
    value, rows = values[shown], n[record, column]
    grade = np.stack([result.grades for result in results])[record, column].astype(np.int64)
    absent = np.where(rows > 0, PsiGrade.NO_BASELINE, PsiGrade.NO_ROWS)
    grade = np.where(np.isnan(value), absent, np.where(metric == 0, grade, PsiGrade.NO_LIMIT))
    statuses, reasons = zip(*PSI_GRADES.values(), strict=True)
    segments, needed = np.array([each.segment for each in records]), np.zeros(n.shape)
    is_chance, reason = grade == PsiGrade.CHANCE, grade.copy()
    for segment in set(segments[np.unique(record[is_chance])]):
        needed[segments == segment] = rows_to_settle(history, segment, n[segments == segment])
    sizes, size_of = np.unique(needed[record[is_chance], column[is_chance]], return_inverse=True)
    reason[is_chance] = len(reasons) + size_of
    columns = [
        pa.array([str(record.period) for record in records]).take(record),
        pa.array([record.segment for record in records]).take(record),
        pa.array(history.snapshot.subjects).take(column),
        pa.array(METRICS).take(metric),
        pa.array(value, mask=np.isnan(value)),
        pa.array(rows),
        pa.array(statuses).take(grade),
        pa.array([*reasons, *map(chance_reason, sizes)]).take(reason),
        pa.array([record.as_of for record in records]).take(record),
    ]
    score, has_decisions = history.model.score.column, history.model.scores.decision is not None
    rates = [
        (
            str(record.period),
            record.segment,
            score,
            name,
            rate,
            int(result["n"][0]),
            "info",
            "",
            record.as_of,
        )
        for record, result in zip(records, results, strict=True)
        for name, rate in compute_decision_rates(result.decisions, has_decisions).items()
    ]
    queues = _queue_table(history, records)
    return pa.concat_tables([pa.table(columns, schema=SCHEMA), table_of(rates, SCHEMA), queues])


def month_end_table(history: History, records: list[Record]) -> pa.Table:
    def rows(record: Record) -> Iterator[TableRow]:
        found, verdict = MonthEnd.model_validate_json(record.body), verdict_of(record)
        for metric in (*found.figures, *found.undefined):
            assessment = found.assessment(metric, verdict)
            key = (str(record.period), record.segment, history.model.score.column, metric)
            value = found.figures.get(metric)
            yield (*key, value, found.accounts, assessment.status, assessment.reason, record.as_of)

    return table_of([row for record in records for row in rows(record)], SCHEMA)


def _queue_table(history: History, stability: list[Record]) -> pa.Table:
    """For the periods of the whole book's records."""
    model = history.model
    records = (
        [record for record in stability if record.segment == ALL] if model.score.capacity else []
    )
    first = min((record.period.first for record in records), default=date.max)
    queues = compute_daily_queues(model, history.days(first.replace(day=1)))
    rows = [
        (
            str(record.period),
            ALL,
            model.score.column,
            name,
            value,
            queue.places,
            "info",
            "",
            record.as_of,
        )
        for record in records
        if (queue := sum_queues(record.period, queues)).places
        for name, value in (("queue", queue.cases), (QUEUE, queue.ratio))
    ]
    return table_of(rows, SCHEMA)


def fairness_table(
    history: History, cohorts: list[JudgedCohort], periods: list[Period] | None = None
) -> pa.Table:
    return table_of(list(fairness_rows(history, cohorts, periods)), SCHEMA)


def cohort_table(history: History, cohorts: list[JudgedCohort]) -> pa.Table:
    return table_of([row for each in cohorts for row in _cohort_rows(history, each)], SCHEMA)


def _cohort_rows(history: History, judged: JudgedCohort) -> Iterator[TableRow]:
    model, cohort, score = history.model, judged.cohort, history.model.score.column
    performance, reconciliation = cohort.performance, cohort.reconciliation
    # Only a change of method or a reload is named here, since no delivery would explain it.
    cause = cohort.restated_because
    restated = f"restated: {RESTATEMENT_REASONS[cause]}" if cause in ("method", "reload") else ""

    def row(
        subject: str, metric: str, value: Any, n: Any, assessment: Assessment | None = None
    ) -> TableRow:
        assessment = assessment or judged.assessment(metric)
        key = (str(judged.period), judged.segment, subject, metric)
        return (*key, value, n, assessment.status, assessment.reason or restated, judged.as_of)

    if performance is None or reconciliation is None:
        yield row(score, "auc" if model.has_bads else model.kind.ranking, None, None)
        return
    for metric in (*performance.figures, *performance.undefined):
        yield row(score, metric, performance.figures.get(metric), performance.n)
    for column, own in performance.by_column.items():
        yield from (row(column, *figure, own.n) for figure in own.figures.items())
        for metric, why in own.undefined.items():
            yield row(column, metric, None, own.n, Assessment(status="undefined", reason=why))
    nobody = Assessment(status="undefined", reason="no account was booked")
    coverage = reconciliation.coverage
    yield row(
        score, "coverage", coverage, reconciliation.booked, nobody if coverage is None else None
    )
    for name, count in reconciliation.counts(model.has_bads).items():
        if count is not None:
            yield row(
                score, f"accounts_{name}", count, reconciliation.scored, Assessment(status="info")
            )
    if model.has_bads and judged.segment == ALL and judged.period.grain != "year":
        why = cohort.why_no_information_values or "it needs both goods and bads"
        for feature in history.snapshot.subjects[history.snapshot.first_feature :]:
            value = cohort.information_values.get(feature)
            undefined = Assessment(status="undefined", reason=why) if value is None else None
            yield row(feature, "iv", value, performance.n, undefined)


def _early_rows(history: History) -> Iterator[TableRow]:
    """Estimates and early bad rates, under names that no query can take for mature figures."""
    score, records = history.model.score.column, history.records
    stamps = {
        (kind, record.period): record.as_of
        for kind in ("estimate", "vintage")
        for record in records.latest(kind)
    }
    for period, estimate in history.estimates().items():
        why = "estimated: true only if the model is still calibrated"
        for metric, value in estimate.figures.items():
            key = (str(period), ALL, score, f"estimated_{metric}")
            yield (*key, value, estimate.accounts, "info", why, stamps["estimate", period])
    latest = {point.cohort: point for point in vintage_points(history) if point.is_early}
    for period, point in latest.items():
        why = f"early: after {point.months_on_book} months on book"
        key = (str(period), ALL, score, "early_bad_rate")
        yield (*key, point.bad_rate, point.accounts, "info", why, stamps["vintage", period])
