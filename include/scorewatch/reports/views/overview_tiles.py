"""A model at a glance: one tile for each thing that can go wrong with it."""

from collections import Counter
from collections.abc import Iterator

from scorewatch.common.periods import Period
from scorewatch.queries.judged_cohorts import deciding_cohorts, speaking_cohort
from scorewatch.reports.blocks import Tile
from scorewatch.reports.kind_views import views_for
from scorewatch.reports.scope import Scope
from scorewatch.reports.views.cohort_cards import cell_of, figures_of
from scorewatch.reports.views.fairness_cards import fairness_tile
from scorewatch.reports.wording import LABELS, LOOKS, judged_revenues, subject_of
from scorewatch.schemas.alert import Alert
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.stability import Stability
from scorewatch.schemas.text_formatting import format_count, format_period
from scorewatch.schemas.verdict import gravest


def tiles(scope: Scope, period: Period | None, unresolved: list[Alert]) -> list[Tile]:
    """`period` is the one whose stability is shown."""
    result = scope.stability_in(period) if period else None
    found = [_data(scope, unresolved)]
    if period and result:
        found += _stability(scope, period, result)
    else:
        found.append(Tile("Score PSI", "–", "no_data", "no rows were counted"))
    if month_ends := views_for(scope.model).month_ends:
        found.append(month_ends.tile(scope))
    if scope.model.outcomes:
        judged = scope.model.kind.ranking, scope.model.kind.level, *judged_revenues(scope.model)
        found += [_performance(scope, LABELS[name].text, name) for name in judged]
    if scope.model.fairness:
        found.append(fairness_tile(scope))
    return found


def gone_stale(found: list[Tile]) -> list[Tile]:
    """What was green when the runs stopped is not known to be green now."""
    return [tile._replace(status="stale") if tile.status == "green" else tile for tile in found]


def _data(scope: Scope, unresolved: list[Alert]) -> Tile:
    if faults := [alert for alert in unresolved if alert.finding.kind == "data"]:
        severity = gravest(alert.finding.severity for alert in faults)
        whose = "" if scope.segment == ALL else "whole book: "
        note = whose + subject_of(faults[0])
        return Tile(
            "Data", format_count(len(faults), "alert"), severity, note, scope.link("alerts")
        )
    if (last := scope.last_day) is None:
        return Tile("Data", "–", "no_data", "nothing has been delivered")
    due = scope.model.scores.get_delivery_period(last)
    if scope.segment == ALL:
        rows = sum(day.rows for day in scope.history.days(due.first, last).values())
    elif scope.history.small_groups.is_segment_withheld(scope.segment, due):
        return Tile("Data", "–", "green", f"rows withheld, latest delivery, {due}")
    else:
        rows = int(scope.history.counts(due, scope.segment)[scope.history.snapshot.spans[0]].sum())
    return Tile(
        "Data", format_count(rows, "row"), "green" if rows else "no_data", f"latest delivery, {due}"
    )


def _stability(scope: Scope, period: Period, result: Stability) -> Iterator[Tile]:
    subjects, psi = scope.history.snapshot.subjects, result["psi"][0]
    when = scope.name(period).removeprefix("the ")
    href = scope.link("feature", column=subjects[0], period=period)
    yield Tile("Score PSI", "–" if psi != psi else f"{psi:.3f}", result.status(0), when, href)
    features = range(scope.history.snapshot.first_feature, len(subjects))
    statuses = Counter[str](map(result.status, features))
    if statuses:
        worst_first = [status for status in LOOKS if status in statuses]
        note = ", ".join(
            f"{statuses[status]} {LOOKS[status].word.lower()}" for status in worst_first
        )
        moved = f"{statuses['red'] + statuses['amber']} of {len(features)}"
        href = scope.link()
        yield Tile("Features moved", moved, worst_first[0], note, href and f"{href}#features")


def _performance(scope: Scope, title: str, metric: str) -> Tile:
    if not deciding_cohorts(scope.cohorts, []):
        waiting = next((judged for judged in scope.cohorts if not judged.cohort.performance), None)
        note = f"{waiting.period} {waiting.cohort.pending_reason}" if waiting else "no cohort yet"
        return Tile(title, "–", "pending", note, scope.link("performance"))
    judged = speaking_cohort(scope.cohorts, metric)
    cell, note = cell_of(judged, metric), format_period(judged.period)
    charted = views_for(scope.model).charted.get(metric)
    if charted and charted.expected in figures_of(judged):
        note += f", expected {cell_of(judged, charted.expected).text}"
    elif metric in figures_of(baseline := scope.baseline_for(judged)):
        note += f", dev. {cell_of(baseline, metric).text}"
    href = scope.link("performance", cohort=judged.period)
    return Tile(title, cell.text, judged.assessment(metric).status, note, href)
