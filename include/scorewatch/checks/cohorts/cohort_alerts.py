"""What the latest mature cohorts' verdicts mean for their alerts."""

from datetime import date

from scorewatch.checks.cohorts.suites import CohortSuite
from scorewatch.config.model import Model
from scorewatch.queries.judged_cohorts import (
    JudgedCohort,
    deciding_cohorts,
    latest_mature,
)
from scorewatch.schemas.verdict import Finding


def select_performance_findings(
    model: Model, suite: CohortSuite, cohorts: list[JudgedCohort]
) -> tuple[list[Finding], date]:
    """Return one segment's findings, and the end of the latest period that is known to be sound."""

    def found(judged: JudgedCohort) -> list[Finding]:
        return [finding for finding in judged.findings if finding.kind == suite.kind]

    def is_red(judged: JudgedCohort) -> bool:
        return any(finding.severity == "red" for finding in found(judged))

    deciding = deciding_cohorts(cohorts, suite.verdicts)
    # A month whose outcomes are incomplete must not ease what the one before it showed.
    believed = [judged for judged in cohorts if judged.verdict and not judged.doubt]
    months = latest_mature(believed, "month", 2)
    findings = [finding for each in (*reversed(deciding), *months[:1]) for finding in found(each)]
    if model.kind.stays_open:
        # The latest cohorts have the most accounts open, so a breach may show only in older ones.
        findings = [
            finding for each in _since_sound(suite, cohorts) for finding in found(each)
        ] + findings
    is_lasting = (len(months) == 2 and all(map(is_red, months))) or any(
        # A quarter whose accounts are all of the latest month is no second look.
        is_red(each)
        and each.cohort.reconciliation not in [month.cohort.reconciliation for month in months[:1]]
        for each in deciding
    )
    if suite.kind == "ranking" and is_lasting:
        findings = [finding.model_copy(update={"action": "redevelop"}) for finding in findings]
    sound = [
        each.period.last
        for each in deciding
        if all(
            each.assessment(figure).status in ("green", "info") for figure in _clearing(suite, each)
        )
    ]
    return findings, max(sound, default=date.min)


def _since_sound(suite: CohortSuite, cohorts: list[JudgedCohort]) -> list[JudgedCohort]:
    """The months and quarters after the last that was green."""
    own, main = (
        [judged for judged in cohorts if judged.period.grain != "year"],
        next(iter(suite.verdicts)),
    )
    last = max(
        (judged.period.last for judged in own if judged.assessment(main).status == "green"),
        default=date.min,
    )
    return [each for each in own if each.period.last > last]


def _clearing(suite: CohortSuite, judged: JudgedCohort) -> list[str]:
    """The figures that must be sound for an alert to resolve. The book's revenue has its own."""
    known = [name for name in suite.verdicts if name in judged.figures] or [*suite.verdicts][:1]
    return known if suite.kind == "revenue" else known[:1]
