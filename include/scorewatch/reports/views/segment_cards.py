"""The segments side by side."""

from dataclasses import replace

from scorewatch.common.periods import Period
from scorewatch.config.groups import MIN_GROUP_SIZE
from scorewatch.queries.judged_cohorts import JudgedCohort
from scorewatch.queries.psi_assessments import psi_assessment
from scorewatch.reports.blocks import NO_SEGMENT, Card, Cell, Table, assessment_cell, figure
from scorewatch.reports.scope import Scope
from scorewatch.reports.views.cohort_cards import metrics_tables
from scorewatch.schemas.stability import PsiGrade, Stability
from scorewatch.schemas.text_formatting import format_period


def describe_withheld_segments(scope: Scope, segments: list[str], period: Period) -> str:
    """Return a sentence, with a leading space, if any of `segments` is withheld in `period`."""
    small_groups = scope.history.small_groups
    if not any(small_groups.is_segment_withheld(segment, period) for segment in segments):
        return ""
    return f" Figures that would reveal a group of under {MIN_GROUP_SIZE} accounts are withheld."


def stability_by_segment(scope: Scope, period: Period) -> Card | None:
    snapshot = scope.history.snapshot
    if not snapshot.segment_columns:
        return None
    rows = []
    for record in scope.history.stability_records(None, [period.grain], period.last, period.last):
        result = Stability.decode(record.body, record.verdict)
        features = result.grades[snapshot.first_feature :]
        rows.append(
            [
                Cell(record.segment, href=scope.link(segment=record.segment)),
                assessment_cell(psi_assessment(scope.history, record.segment, result, 0)),
                *(figure(result["psi"][0], ".3f"), figure(result["n"][0], ",.0f")),
                *(
                    figure(int((features == grade).sum()), ".0f")
                    for grade in (PsiGrade.RED, PsiGrade.AMBER)
                ),
            ]
        )
    return Card(
        "segments",
        f"Segments in {scope.name(period)}",
        "Each is held against the same segment of development."
        + describe_withheld_segments(scope, snapshot.segments, period),
        table=Table(
            ["Segment", "Score", "Score PSI", "Rows", "Red features", "Amber features"], rows
        ),
        is_long=True,
        segment=NO_SEGMENT,
        about={"period": period},
    )


def performance_by_segment(scope: Scope, period: Period) -> list[Card]:
    segments = scope.history.snapshot.segments
    if len(segments) == 1:
        return []
    records = scope.history.records.latest(
        "cohort", grains=[period.grain], first=period.last, last=period.last
    )
    named = [
        (
            Cell(
                judged.segment,
                href=scope.link("performance", segment=judged.segment, cohort=period),
            ),
            judged,
        )
        for judged in sorted(
            map(JudgedCohort.of, records), key=lambda judged: segments.index(judged.segment)
        )
    ]
    title = f"Segments of {format_period(period)}"
    cards = metrics_tables(scope, "cohort-segments", title, "Segment", named)
    return [replace(card, segment=NO_SEGMENT) for card in cards]
