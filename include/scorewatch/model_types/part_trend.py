"""The chart beside a calibration alert that is about one half, class or grade of a cohort."""

from scorewatch.checks.base import Observation
from scorewatch.checks.cohorts.suites import Case, rules_for
from scorewatch.common.periods import Grain
from scorewatch.config.model import Model
from scorewatch.metrics.evidence import MAX_RATIO
from scorewatch.queries.judged_cohorts import JudgedCohort
from scorewatch.reports.blocks import Card
from scorewatch.reports.scope import Scope
from scorewatch.reports.views.trends import Trend
from scorewatch.schemas.verdict import Finding, Half, Status


def part_trend(scope: Scope, finding: Finding, grain: Grain) -> Card | None:
    """The part's own ratio, as the suite reads it. The whole cohort's may be well within limits."""
    if not (finding.half or finding.of_class):
        return None
    model, trend = scope.model, Trend(".2f")
    suite = next(suite for suite in rules_for(model).suites if suite.kind == finding.kind)
    for judged, now in scope.measured(grain):
        period = judged.period
        case = Case(model, period, scope.segment, now, scope.development)
        for observation in (
            each for each in suite.compute_observations(case) if _part(each) == _part(finding)
        ):
            low, high = (
                observation.evidence[f"{observation.metric}_{end}"] for end in ("low", "high")
            )
            status = status_of_part(judged, finding, model.kind.level)
            trend.line("Actual", period, observation.value)
            trend.point(period, observation.value, status, observation.summary)
            if high < MAX_RATIO:
                trend.interval(period, low, high)
            trend.export(period, ratio=observation.value, low_90=low, high_90=high, status=status)
    trend.guide("expected", 1)
    for threshold in suite.build_thresholds(model, 1):
        limit = threshold.high if (finding.value or 0) > 1 else threshold.low
        if threshold.column == finding.metric and threshold.severity and limit:
            trend.limit(threshold.severity, limit)
    part = _name_of_part(model, finding)
    title = f"Actual over expected in {part}, by {grain} scored"
    chart = trend.chart(".2f", "free")
    return trend.card("part", title, "Bars are 90% intervals.", chart, about={"part": part})


def status_of_part(judged: JudgedCohort, finding: Finding, assessed: str) -> Status:
    """Of the part that the finding is about, in any cohort. `assessed` carries the verdict."""
    for breach in judged.findings:
        if _part(breach) == _part(finding):
            return breach.severity
    whole = judged.assessment(assessed).status
    return "info" if whole in ("amber", "red") else whole


def _part(about: Finding | Observation) -> tuple[str, Half | None, str]:
    return about.metric, about.half, about.of_class


def _name_of_part(model: Model, finding: Finding) -> str:
    group = f"{'grade' if model.score.grades else 'the class'} {finding.of_class!r}"
    if finding.half is None:
        return group
    if model.has_bads:
        return f"the {finding.half} half of the scores"
    scores = f"probabilities of {group}" if finding.of_class else "estimates"
    return f"the {'lower' if finding.half == 'safer' else 'upper'} half of the {scores}"
