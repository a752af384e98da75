"""Check that correlated columns still move together. A wrong join changes no histogram."""

from collections.abc import Iterator

from scipy.special import ndtr

from scorewatch.checks.base import (
    AlertContext,
    AlertPolicy,
    Check,
    MetricSpec,
    Observation,
    Selection,
    Threshold,
    build_data_resolution,
    build_loss_thresholds,
    index_metrics,
)
from scorewatch.checks.context import CheckContext, DiagnosisContext
from scorewatch.checks.stability.change_points import CHANGE_RATIO
from scorewatch.checks.stability.episodes import get_onset
from scorewatch.checks.stability.recent_findings import get_recent_periods, read_findings
from scorewatch.config.model import Model
from scorewatch.metrics.correlations import find_severed_pairs
from scorewatch.queries.reader import History
from scorewatch.queries.relationships import PairSeries
from scorewatch.schemas.alert import Alert, Ending
from scorewatch.schemas.snapshot import ALL, Snapshot
from scorewatch.schemas.text_formatting import join_names
from scorewatch.schemas.verdict import Finding
from scorewatch.store.records import Record

CORRELATION_LOST = "correlation_lost"


class RelationshipCheck(Check):
    suite = "relationship"
    metrics = index_metrics(
        MetricSpec(
            CORRELATION_LOST,
            "Share of a correlation that is lost",
            "investigate",
            "higher_is_worse",
        )
    )
    policy = AlertPolicy(ends_with_scores=True)
    record_kinds = ("day",)

    def is_enabled(self, model: Model, snapshot: Snapshot) -> bool:
        return bool(snapshot.relationships and snapshot.relationships.pairs)

    def build_thresholds(self, model: Model, snapshot: Snapshot) -> list[Threshold]:
        limits = model.limits.relationships
        pair_count = len(snapshot.relationships.pairs) if snapshot.relationships else 0
        significance = limits.significance / max(1, pair_count)
        return build_loss_thresholds(CORRELATION_LOST, limits.amber, limits.red, significance)

    def compute_observations(self, context: CheckContext, record: Record) -> Iterator[Observation]:
        """Yield each severed pair or, if there is none, the intact pair that has fallen most."""
        day, deliveries = record.period.last, context.recent_deliveries
        if day not in deliveries.days or not deliveries.days[day].pair_sums:
            return
        if (period := deliveries.judged_with(day)) is None:
            return
        limit, subjects = context.model.limits.relationships.amber, context.snapshot.subjects
        length, changes = PairSeries(context.history, day).measure_changes()
        intact = [change for change in changes if change.lost_share < limit]
        intact.sort(key=lambda change: -change.z_score)
        when = f"in {period}" if length == 1 else f"over the {length} deliveries to {period}"
        for change in find_severed_pairs(changes, limit) or intact[:1]:
            name, partner = subjects[change.column], subjects[change.partner]
            summary = (
                f"{name} no longer moves with {partner} as it did: their correlation was "
                f"{change.reference:.2f}, and is {change.current:.2f} {when}."
            )
            yield Observation(
                CORRELATION_LOST,
                change.lost_share,
                name,
                period,
                summary,
                evidence={"p_value": float(ndtr(-change.z_score)), "partner": change.partner},
                is_column=True,
                priority=change.z_score,
            )

    def select_findings(self, context: AlertContext) -> Selection | None:
        history = context.history
        last_day, relationships = history.last_day_with_rows(), history.snapshot.relationships
        if last_day is None or not (relationships and relationships.pairs):
            return None
        stored = read_findings(history, self.suite, last_day)
        recent_periods = get_recent_periods(history, last_day) if stored else set()
        findings = [finding for finding in stored if finding.period in recent_periods]
        changes = context.get_active_findings("change_point") if findings else []
        changes = [change for change in changes if change.segment == ALL]

        def resolve_alert(alert: Alert) -> Ending | None:
            """End the alert once the column's strongest pair is again near development's."""
            column = history.snapshot.subjects.index(alert.finding.subject)
            pairs = PairSeries(history, last_day).compare_with_development(column)
            if not pairs or pairs[0].lost_share >= history.model.limits.relationships.amber:
                return None
            return build_data_resolution(self.filter_findings(alert, stored))

        selected = [_choose_action(history, finding, changes) for finding in findings]
        return Selection(selected, resolve_alert)

    def explain_finding(self, context: DiagnosisContext, finding: Finding) -> Iterator[str]:
        history = context.history
        subjects, limit = history.snapshot.subjects, history.model.limits.relationships.amber
        column = subjects.index(finding.subject)
        _, changes = PairSeries(history, finding.period.last).measure_changes()
        changes.sort(key=lambda change: -change.z_score)
        losses = {
            sum(change.pair) - column: change.lost_share
            for change in changes
            if column in change.pair
        }
        lost = [partner for partner, share in losses.items() if share >= limit]
        if len(lost) > 1:
            other_names = join_names([subjects[other] for other in lost[1:]])
            yield f"It has also come apart from {other_names}."
        elif lost and sum(lost[0] in change.pair for change in changes) == 1:
            yield f"{subjects[lost[0]]} moves with no other column, so it may be the one at fault."
        if finding.subject in context.open_findings.of("change_point"):
            yield "Its own values have changed too, so a moved population may be the whole cause."
        elif kept := [subjects[partner] for partner in losses if partner not in lost]:
            yield (
                f"It still moves with {join_names(kept)}. So the population may have changed, or "
                "they may all come from one table that was joined to the wrong accounts."
            )
        else:
            yield (
                "Its values look as usual, but seem to belong to other accounts, as after a wrong "
                "join or a column sorted by itself."
            )
        yield (
            "Check how it is joined to the other columns. If the model was given these values, its "
            "scores are wrong too. A corrected file is recounted."
        )


def _choose_action(history: History, finding: Finding, changes: list[Finding]) -> Finding:
    """Blame the feed for a red finding, unless one of `changes` shows another population.

    That has other correlations, so the finding is amber at most if either of its columns has a
    change point, or if some feature changed in the same delivery.
    """
    if finding.severity != "red":
        return finding
    subjects = history.snapshot.subjects
    partner = subjects[int(finding.evidence.get("partner", subjects.index(finding.subject)))]
    score_subjects = history.model.score.subjects
    if any(
        change.subject in (finding.subject, partner)
        or (
            change.metric == CHANGE_RATIO
            and change.subject not in score_subjects
            and get_onset(change) in finding.period
        )
        for change in changes
    ):
        return finding.model_copy(update={"severity": "amber"})
    return finding.model_copy(update={"action": "fix_data"})
