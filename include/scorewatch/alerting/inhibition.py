"""Inhibit rules: how an alert of one suite holds back the findings of another."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from scorewatch.checks.base import AlertContext, Selection
from scorewatch.checks.cohorts.early_warning import EARLY_RATIO_LOW, is_mature_excess
from scorewatch.config.model import Model
from scorewatch.schemas.alert import Alert
from scorewatch.schemas.decisions import PAST_CUTOFF
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.verdict import Finding, Inhibition, SuiteName


@dataclass(frozen=True)
class InhibitRule:
    """An active finding of `source` inhibits those of `target` that it `matches`.

    Sources are taken before any inhibition, so the order of the rules does not matter.
    """

    name: str
    source: SuiteName
    target: SuiteName
    # "suppress" drops the finding. "block_opening" drops it unless its alert is already open.
    # "downgrade_action" keeps it, with the action `investigate`.
    effect: Literal["suppress", "block_opening", "downgrade_action"]
    # Given the model, the source finding and the target finding.
    matches: Callable[[Model, Finding, Finding], bool]


def _covers_segment(model: Model, source: Finding, target: Finding) -> bool:
    return source.segment in (ALL, target.segment)


def _explains_cutoff_rate(model: Model, shift: Finding, rate: Finding) -> bool:
    return (
        rate.metric == PAST_CUTOFF
        and shift.subject == model.score.column
        and shift.severity in ("red", rate.severity)
        and _covers_segment(model, shift, rate)
    )


def _explains_early_warning(model: Model, mature: Finding, early: Finding) -> bool:
    """Return False if the young cohorts are clearly worse than even the mature ones."""
    explained_ratio = (mature.value or 0) * model.limits.calibration.amber[1]
    return is_mature_excess(mature) and early.evidence[EARLY_RATIO_LOW] <= explained_ratio


INHIBIT_RULES = (
    InhibitRule("score_drift", "stability", "decisions", "block_opening", _explains_cutoff_rate),
    InhibitRule(
        "score_change", "change_point", "decisions", "block_opening", _explains_cutoff_rate
    ),
    InhibitRule(
        "mature_excess", "calibration", "early_warning", "suppress", _explains_early_warning
    ),
    InhibitRule("lost_ranking", "ranking", "calibration", "downgrade_action", _covers_segment),
)


def apply_inhibitions(
    context: AlertContext, selections: Mapping[SuiteName, Selection]
) -> tuple[dict[SuiteName, Selection], list[Finding]]:
    """Return the selections after inhibition, and the findings that were dropped from them."""
    remaining, dropped = dict(selections), []
    for rule in INHIBIT_RULES:
        selection = remaining.get(rule.target)
        if not (selection and selection.findings):
            continue
        sources = context.get_active_findings(rule.source)
        open_keys = {alert.finding.key for alert in context.get_unresolved_alerts(rule.target)}
        findings = []
        for finding in selection.findings:
            matching = [
                item for item in sources if rule.matches(context.history.model, item, finding)
            ]
            if not matching or (rule.effect == "block_opening" and finding.key in open_keys):
                findings.append(finding)
                continue
            source = min(matching, key=lambda item: (item.segment != ALL, item.key))
            inhibition = Inhibition(rule=rule.name, source=source.key)
            inhibited = finding.model_copy(update={"inhibited_by": inhibition})
            if rule.effect == "downgrade_action":
                findings.append(inhibited.model_copy(update={"action": "investigate"}))
            else:
                dropped.append(inhibited)
        remaining[rule.target] = selection._replace(findings=findings)
    return remaining, dropped


def record_inhibitions(
    unresolved: Sequence[Alert],
    dropped: Sequence[Finding],
    selections: Mapping[SuiteName, Selection],
) -> None:
    """Store each dropped finding with its inhibitor, since it has no alert of its own."""
    for alert in unresolved:
        alert.inhibited_findings = [
            *(finding for finding in alert.inhibited_findings if finding.suite not in selections),
            *(
                finding
                for finding in dropped
                if finding.inhibited_by and finding.inhibited_by.source == alert.finding.key
            ),
        ]
