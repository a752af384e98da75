"""The tables that can be exported. Adding one here adds it to every interface."""

from collections import ChainMap
from collections.abc import Callable, Iterable
from datetime import date, datetime
from itertools import combinations

import numpy as np
import pyarrow as pa

from scorewatch.common.errors import DataError, UsageError
from scorewatch.common.periods import DEVELOPMENT, Period
from scorewatch.config.model import Model
from scorewatch.config.model_types import MODEL_TYPES
from scorewatch.config.section import suggest_choice
from scorewatch.metrics.psi import compute_psi_contributions
from scorewatch.metrics.results import Performance
from scorewatch.queries.measurements import TableRow, measurements, table_of
from scorewatch.queries.reader import History, histories
from scorewatch.queries.score_attribution import (
    UNEXPLAINED,
    compute_characteristics,
    compute_score_attributions,
)
from scorewatch.queries.vintages import vintage_points
from scorewatch.schemas.alert import Alert
from scorewatch.schemas.snapshot import ALL, format_segment_names

_TYPES = {"s": pa.string(), "f": pa.float64(), "i": pa.int64(), "d": pa.date32(), "b": pa.bool_()}
_SIGNED = "recorded_at:s identified_by:s login:s"
# A run can fail, and so raise an alert, before anything is frozen.
_UNFROZEN = ("alerts", "incidents")


def export(model_name: str, name: str, as_of: date | None = None) -> pa.Table:
    """A table over all of the model's versions."""
    versions = [
        history for history in histories(model_name, as_of) if history.frozen or name in _UNFROZEN
    ]
    if not versions:
        until = f" as of {as_of}" if as_of else ""
        raise DataError(f"{model_name} has no results{until}. See 'scorewatch run'.")
    # A version of another kind may lack the table, or have other columns in it.
    tables = [
        labelled(history, make(history))
        for history in versions
        if (make := tables_for(history.model).get(name))
    ]
    if tables:
        return pa.concat_tables(tables, promote_options="default")
    known = ChainMap(TABLES, *(kind.part("tables") for kind in MODEL_TYPES.values()))
    if name not in known:
        raise UsageError(f"There is no table {name!r}. {suggest_choice(name, [*known])}")
    # Another kind's table has no rows, so that one program can export a whole inventory.
    before_any_result = versions[-1].during(date.min)
    return labelled(before_any_result, known[name](before_any_result))


def tables_for(model: Model) -> dict[str, Callable[[History], pa.Table]]:
    return TABLES | model.kind.part("tables")


def labelled(history: History, table: pa.Table) -> pa.Table:
    for column in ("version", "model"):
        table = table.add_column(0, column, pa.repeat(getattr(history.version, column), len(table)))
    return table


def typed_table(columns: str, rows: Iterable[TableRow]) -> pa.Table:
    """`columns` are like 'period:s depth:f', each with the letter of its type."""
    named = (column.split(":") for column in columns.split())
    return table_of(list(rows), pa.schema([(name, _TYPES[kind]) for name, kind in named]))


def _bins(history: History) -> pa.Table:
    measured = history.stability_grades()
    return pa.concat_tables(
        [bins_of(history, segment, [*periods]) for segment, periods in measured.items()]
    )


def bins_of(history: History, segment: str, periods: list[Period]) -> pa.Table:
    """Bins that are empty on both sides are left out."""
    snapshot = history.snapshot
    development = snapshot.by_column(snapshot.development(segment))
    current = snapshot.by_column(history.period_counts(segment, periods))
    terms, filled = map(
        snapshot.flat,
        compute_psi_contributions(development, current, snapshot.sample_size(segment)),
    )
    then, now = snapshot.flat(development), snapshot.flat(current)
    shown = ((then > 0) | (now > 0)) & now.any(axis=1, keepdims=True)
    period, place = np.nonzero(shown)
    withheld = history.small_groups.find_withheld_bins(segment, [DEVELOPMENT, *periods])
    withheld_then, withheld_now = withheld[0, : len(then)], withheld[1:, : len(then)]
    has_no_term = np.isnan(terms) | withheld_then | withheld_now
    names = [(bins.column, label) for bins in snapshot.columns for label in bins.labels]
    return pa.table(
        {
            "period": pa.array(map(str, periods), pa.string()).take(period),
            "segment": pa.repeat(segment, len(period)),
            "subject": pa.array([subject for subject, _ in names]).take(place),
            "bin": pa.array([label for _, label in names]).take(place),
            "development_count": pa.array(then[place], mask=withheld_then[place]),
            "count": pa.array(now[shown].astype(np.int64), mask=withheld_now[shown]),
            "psi_term": pa.array(terms[shown], mask=has_no_term[shown]),
            "filled": filled[shown],
        }
    )


def of_cohorts(
    columns: str, points: Callable[[Performance], Iterable[TableRow]]
) -> Callable[[History], pa.Table]:
    """A table with some rows for each mature cohort."""
    return lambda history: typed_table(
        f"period:s segment:s {columns}",
        (
            (str(each.period), each.segment, *point)
            for each in history.cohorts(None)
            if each.cohort.performance
            for point in points(each.cohort.performance)
        ),
    )


def _alerts(history: History) -> pa.Table:
    return typed_table(
        "id:i kind:s segment:s subject:s severity:s state:s action:s opened_on:d resolved_on:d "
        "period:s metric:s value:f limit:s summary:s diagnosis:s expectation:s "
        f"acknowledged_by:s note:s acknowledged_until:d incident:i {_SIGNED} "
        "inhibited_by:s inhibits:s",
        (
            (
                *(alert.id, found.kind, found.segment, found.subject),
                *(found.severity, alert.state, found.action),
                *(alert.opened_on, alert.ended_on, str(found.period), found.metric, found.value),
                *(found.limit, found.summary, " ".join(alert.diagnosis), found.expectation),
                *_decision(alert),
                alert.incident,
                *_signed(alert),
                found.inhibited_by and found.inhibited_by.rule,
                " ".join(inhibited.summary for inhibited in alert.inhibited_findings) or None,
            )
            for alert in history.alerts()
            for found in [alert.finding]
        ),
    )


def _decision(alert: Alert) -> TableRow:
    """Who closed or acknowledged it, why, and until when."""
    if closure := alert.closure:
        return closure.by, closure.note, None
    seen = alert.acknowledgement
    return (seen.by, seen.note, seen.until) if seen else (None, None, None)


def _signed(alert: Alert, stored_at: datetime | None = None) -> TableRow:
    """When that was really done, and how the person was identified. Revision 1 kept only a time."""
    decision = alert.closure or alert.acknowledgement
    signature = decision.signature if decision else None
    at = signature.at if signature else stored_at
    how = (signature.means, signature.login) if signature else (None, None)
    return at and f"{at:%Y-%m-%dT%H:%M:%SZ}", *how


def _incidents(history: History) -> pa.Table:
    return typed_table(
        "id:i cause:s severity:s state:s action:s opened_on:d resolved_on:d alerts:i summary:s "
        "began_on:d accounts:i monthly_cost:f",
        (
            (
                *(incident.id, incident.cause, incident.severity, incident.state, incident.action),
                *(incident.opened_on, incident.ended_on, len(incident.alerts)),
                *(incident.lead.finding.summary, incident.began_on),
                *((impact.accounts, impact.monthly_cost) if impact else (None, None)),
            )
            for incident in history.incidents()
            for impact in [incident.lead.impact]
        ),
    )


def _alert_events(history: History) -> pa.Table:
    return typed_table(
        f"id:i date:d event:s severity:s action:s summary:s by:s note:s until:d {_SIGNED}",
        (
            (
                *(event.alert.id, event.on, event.name),
                *(found.severity, found.action, found.summary),
                *_decision(event.alert),
                *_signed(event.alert, event.recorded_at if event.name == "acknowledged" else None),
            )
            for event in history.events()
            for found in [event.alert.finding]
        ),
    )


def _deliveries(history: History) -> pa.Table:
    return typed_table(
        "period:s state:s rows:i cutoff:f repeated_ids:i invalid_scores:i problem:s",
        (
            (str(when), day.state, day.rows, day.cutoff, *faults, day.problem)
            for when, day in history.days().items()
            for faults in [(day.repeated_ids, day.flaws.invalid_scores)]
        ),
    )


def _vintages(history: History) -> pa.Table:
    return typed_table(
        "period:s months_on_book:i accounts:i bads:i bad_rate:f "
        "earlier_accounts:i earlier_bad_rate:f early:b",
        ((str(point.cohort), *point[1:]) for point in vintage_points(history)),
    )


def _characteristic_analysis(history: History) -> pa.Table:
    measured = history.stability_grades(["month", "quarter"])

    def rows(segment: str) -> Iterable[TableRow]:
        periods = list(measured[segment])
        for period, counts in zip(periods, history.period_counts(segment, periods), strict=True):
            for effect in compute_characteristics(history, counts, segment):
                means = effect.development_mean, effect.current_mean
                yield str(period), segment, effect.feature, *means, effect.contribution

    return typed_table(
        "period:s segment:s subject:s development_points:f points:f change:f",
        (row for segment in history.snapshot.segments for row in rows(segment)),
    )


def _build_score_attribution(history: History) -> pa.Table:
    """Return each feature's contribution and the unexplained rest, by month and quarter."""
    days = history.days()
    rows = (
        (str(period), segment, subject, contribution)
        for segment, periods in history.stability_grades(["month", "quarter"]).items()
        for period, attribution in compute_score_attributions(
            history, days, list(periods), segment
        ).items()
        for subject, contribution in (
            *attribution.contributions.items(),
            (UNEXPLAINED, attribution.unexplained),
        )
    )
    return typed_table("period:s segment:s subject:s contribution:f", rows)


def _between_segments(history: History) -> pa.Table:
    """The PSI between each two segments of one column, by month and quarter."""
    snapshot, periods = history.snapshot, list(history.stability_grades(["month", "quarter"])[ALL])
    is_withheld = history.small_groups.is_segment_withheld

    def rows() -> Iterable[TableRow]:
        for split in snapshot.segment_columns:
            names = format_segment_names(split)
            counts = {
                name: snapshot.by_column(history.period_counts(name, periods)) for name in names
            }
            for one, other in combinations([name for name in names if counts[name].any()], 2):
                psi = compute_psi_contributions(counts[one], counts[other])[0].sum(axis=-1)
                sizes = [counts[name].sum(axis=-1) for name in (one, other)]
                is_shown = np.minimum(*sizes) >= history.model.get_min_account_count(one)
                for at in zip(*np.nonzero(np.isfinite(psi) & is_shown), strict=True):
                    if (subject := snapshot.subjects[at[1]]) != split.column:
                        n = (
                            None if is_withheld(name, periods[at[0]]) else int(size[at])
                            for name, size in zip((one, other), sizes, strict=True)
                        )
                        yield str(periods[at[0]]), one, other, subject, psi[at], *n

    return typed_table("period:s segment:s other_segment:s subject:s psi:f n:i other_n:i", rows())


def _recalibration(history: History) -> pa.Table:
    rows = []
    if proposal := history.proposal():
        fit = proposal.recalibration
        facts = proposal.fitted_on, fit.intercept, fit.slope, proposal.tried_on, proposal.held
        rows = [(*facts, old, new) for old, new in proposal.table]
    return typed_table("fitted_on:s intercept:f slope:f tried_on:s held:b old:f new:f", rows)


TABLES: dict[str, Callable[[History], pa.Table]] = {
    "measurements": measurements,
    "bins": _bins,
    "recalibration": _recalibration,
    "vintages": _vintages,
    "characteristics": _characteristic_analysis,
    "score_attribution": _build_score_attribution,
    "between_segments": _between_segments,
    "deliveries": _deliveries,
    "incidents": _incidents,
    "alerts": _alerts,
    "alert_events": _alert_events,
}
