"""Explain a finding of a check that runs on the whole book and on each segment."""

from collections.abc import Iterator
from typing import Protocol

from scorewatch.checks.context import DiagnosisContext
from scorewatch.schemas.snapshot import ALL, format_segment_names
from scorewatch.schemas.text_formatting import join_names
from scorewatch.schemas.verdict import Finding, Status


class Explainer(Protocol):
    def evidence(self, finding: Finding) -> Iterator[str]: ...

    def advice(self, finding: Finding) -> Iterator[str]: ...

    def status_in(self, segment: str, finding: Finding) -> Status:
        """Return the status of the finding's metric in the same period, but in `segment`."""


def explain_by_segment(
    context: DiagnosisContext, finding: Finding, explainer: Explainer
) -> Iterator[str]:
    """Yield the evidence for `finding`, the segments that show it, and the advice."""
    yield from explainer.evidence(finding)
    if finding.segment == ALL:
        yield from _locate_finding(context, finding, explainer)
    elif (whole := context.open_findings.whole_book.get(finding.fault)) is None:
        yield "The book as a whole has no such alert."
    elif finding.action in (whole.action, "investigate"):
        yield "The book as a whole has the same alert: start there."
        return
    yield from explainer.advice(finding)


def _locate_finding(
    context: DiagnosisContext, finding: Finding, explainer: Explainer
) -> Iterator[str]:
    snapshot, everywhere = context.history.snapshot, []
    for bins in (bins for bins in snapshot.segment_columns if bins.column != finding.subject):
        name = bins.column
        statuses = {
            repr(label): status
            for label, segment in zip(bins.labels, format_segment_names(bins), strict=True)
            if segment in snapshot.tested_segments
            and (status := explainer.status_in(segment, finding)) != "no_data"
        }
        hit = [level for level, status in statuses.items() if status in ("amber", "red")]
        sound = [level for level, status in statuses.items() if status == "green"]
        if len(statuses) < 2:
            continue
        if len(hit) == len(statuses):
            everywhere.append(f"every {name}")
        elif hit and sound:
            yield (
                f"By {name}, it sits in {join_names(hit)}; "
                f"{join_names(sound)} stayed within limits."
            )
        elif hit:
            yield f"By {name}, it shows in {join_names(hit)}; the rest are too small to tell."
        elif len(sound) == len(statuses) and name in context.open_findings.of(
            finding.kind
        ) | context.open_findings.of("stability"):
            yield f"Each {name} is within limits by itself, but their mix has changed."
    if everywhere:
        yield f"It shows in {join_names(everywhere, len(everywhere))}."
