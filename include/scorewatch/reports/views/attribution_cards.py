"""What moved the score: each feature's contribution to a period's change in mean score."""

import math

from scorewatch.common.periods import Period
from scorewatch.profiling.additive_score import get_score_unit
from scorewatch.queries.score_attribution import (
    MIN_R_SQUARED,
    UNEXPLAINED,
    FeatureEffect,
    ScoreAttribution,
    compute_characteristics,
)
from scorewatch.queries.tables import typed_table
from scorewatch.reports.blocks import Card, Cell, Line, Table, assessment_cell, figure
from scorewatch.reports.scope import Scope
from scorewatch.schemas.stability import Stability

_CARD_ID, _TITLE = "score-attribution", "What moved the score"
_MAX_LISTED_FEATURES = 10
# From this share of rows in bins without a fitted effect, a contribution is marked as partial.
_MIN_UNKNOWN_SHARE = 0.01


def get_contribution_heading(attribution: ScoreAttribution) -> str:
    return "Contribution" + ("" if attribution.unit == "value" else f" ({attribution.unit})")


def build_contribution_cell(attribution: ScoreAttribution, effect: FeatureEffect | None) -> Cell:
    """Return the cell of a feature's contribution, which is empty if `effect` is None."""
    cell = figure(effect and effect.contribution, _get_number_format(attribution))
    if effect is None or effect.unknown_share < _MIN_UNKNOWN_SHARE:
        return cell
    return cell._replace(
        note=f"Leaves out {effect.unknown_share:.0%} of rows, in bins that development lacked"
    )


def build_attribution_card(
    scope: Scope, period: Period, result: Stability, attribution: ScoreAttribution | None
) -> Card | None:
    if attribution is None:
        return _explain_missing_fit(scope)
    subjects, number_format = scope.history.snapshot.subjects, _get_number_format(attribution)
    rows: list[Line] = [
        [
            Cell(effect.feature, href=scope.link("feature", column=effect.feature, period=period)),
            assessment_cell(scope.psi_assessment(result, subjects.index(effect.feature))),
            build_contribution_cell(attribution, effect),
        ]
        for effect in attribution.features[:_MAX_LISTED_FEATURES]
    ]
    totals = {"Unexplained": attribution.unexplained, "Total change": attribution.total_change}
    if unlisted := attribution.features[_MAX_LISTED_FEATURES:]:
        label = f"{len(unlisted):,} other feature{'s' * (len(unlisted) > 1)}"
        totals = {label: sum(effect.contribution for effect in unlisted)} | totals
    rows += [[label, "", figure(value, number_format)] for label, value in totals.items()]
    exported = [*attribution.contributions.items(), (UNEXPLAINED, attribution.unexplained)]
    return Card(
        _CARD_ID,
        _TITLE,
        f"{_describe_change(scope, period, attribution)} {_describe_fit(attribution)}",
        table=Table(["Feature", "PSI status", get_contribution_heading(attribution)], rows)
        if attribution.can_rank
        else None,
        export=lambda: typed_table("subject:s contribution:f", exported),
        about={"period": period},
    )


def build_characteristics_card(scope: Scope, period: Period) -> Card | None:
    if not scope.model.scorecard:
        return None
    counts = scope.history.counts(period, scope.segment)
    if not (effects := compute_characteristics(scope.history, counts, scope.segment)):
        return None
    rows = [
        [
            Cell(effect.feature, href=scope.link("feature", column=effect.feature, period=period)),
            figure(effect.development_mean, ".1f"),
            figure(effect.current_mean, ".1f"),
            figure(effect.contribution, "+.1f"),
        ]
        for effect in effects
    ]
    total = sum(effect.contribution for effect in effects)
    return Card(
        "characteristics",
        "Characteristic analysis",
        f"The scorecard's mean moved {total:+.1f} points by {scope.name(period)}.",
        table=Table(["Feature", "Development points", "Current points", "Change"], rows),
        is_long=True,
        about={"period": period},
    )


def _get_number_format(attribution: ScoreAttribution) -> str:
    """Return a format that resolves at least a hundredth of the score's standard deviation."""
    decimals = 2 - math.floor(math.log10(attribution.standard_deviation or 1))
    return f"+z,.{min(max(decimals, 0), 8)}f"


def _describe_change(scope: Scope, period: Period, attribution: ScoreAttribution) -> str:
    change = format(attribution.total_change, _get_number_format(attribution))
    unit = {"value": "", "log-odds": " in log-odds"}.get(attribution.unit, f" {attribution.unit}")
    text = f"In {scope.name(period)}, the mean score differs from development's by {change}{unit}"
    if attribution.standard_deviation:
        deviations = abs(attribution.total_change) / attribution.standard_deviation
        text += f", or {deviations:.2f} standard deviations"
    return text + (", estimated from the score's bins." if attribution.is_total_estimated else ".")


def _describe_fit(attribution: ScoreAttribution) -> str:
    text = f"The features' bins explain {attribution.r_squared:.0%} of its variance in development."
    if not attribution.can_rank:
        return f"{text} That is under {MIN_R_SQUARED:.0%}, too poor a fit to rank the features by."
    if attribution.scorecard_features:
        return f"{text} Features on the scorecard count with their exact points."
    return text


def _explain_missing_fit(scope: Scope) -> Card | None:
    """Return a card that says why a version that could have a fit has none."""
    snapshot = scope.history.snapshot
    if snapshot.score_fit or get_score_unit(scope.model) is None:
        return None
    cause = (
        "its development sample has changed since. The next version will have one."
        if snapshot.is_score_fit_lost
        else "it gets one from the first run that finds its development sample unchanged."
    )
    note = f"Not available. This version was frozen without a fit of the score, and {cause}"
    return Card(_CARD_ID, _TITLE, note)
