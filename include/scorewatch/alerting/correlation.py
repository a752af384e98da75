"""Decide whether two alerts have one cause."""

from collections.abc import Iterable
from datetime import date, timedelta
from functools import cache, partial

from scorewatch.alerting.roles import (
    CHANGE_ROLES,
    DRIFT_ROLES,
    FAULT_ROLES,
    PERFORMANCE_ROLES,
    SHIFT_ROLES,
    get_causal_rank,
    get_role,
)
from scorewatch.checks.fairness import REFERENCE_MOVE
from scorewatch.checks.stability.episodes import ONSET_TOLERANCE
from scorewatch.queries.reader import History
from scorewatch.queries.score_attribution import compute_score_attribution
from scorewatch.queries.segment_mix import compute_mix_effects
from scorewatch.schemas.alert import Alert
from scorewatch.schemas.incident import Incident, nearness_to_cause
from scorewatch.schemas.snapshot import ALL, format_segment_names
from scorewatch.schemas.verdict import MONTH_END_SUITES, Finding

# Checks that wait for evidence date one event up to this far apart.
_WEEK = timedelta(days=7)
_MONTH = timedelta(days=31)
_QUARTER = timedelta(days=92)
# An approval rate is unchanged if it moved by less than this share.
_MAX_STEADY_CHANGE = 0.05
# A cause explains a shift if it accounts for this share of it.
_MIN_EXPLAINED_SHARE = 0.5


class AlertCorrelator:
    """Links alerts from what `history` knows on one night."""

    def __init__(self, history: History) -> None:
        self._history, self._model = history, history.model
        self._get_role = partial(get_role, history.model)
        self.get_causal_rank = partial(get_causal_rank, history.model)
        self._get_attribution = cache(partial(compute_score_attribution, history))
        get_counts = cache(history.counts)
        self._get_mix_effects = cache(
            lambda subject, period: compute_mix_effects(
                history.snapshot, get_counts, subject, period
            )
        )

    def estimate_onset(self, finding: Finding) -> date:
        """Return the first day whose accounts `finding` concerns."""
        if finding.onset:
            return finding.onset
        period = finding.period
        is_rate = period.grain == "trailing" and self._get_role(finding) not in SHIFT_ROLES
        first_day = period.last if is_rate else period.first
        return max(first_day, min(self._history.version.started_on or first_day, period.last))

    def find_incident(self, alert: Alert, incidents: Iterable[Incident]) -> Incident | None:
        """Return the incident that explains `alert`: by a repeat of it, or else by its lead."""
        finding = alert.finding
        candidates = [
            incident
            for incident in sorted(incidents, key=lambda each: nearness_to_cause(each.lead))
            if not (incident.state == "remediated" and finding.kind == "ranking")
            # Other people answer for fairness, so no other incident may absorb its email.
            if finding.kind != "fairness" or incident.lead.finding.kind == "fairness"
        ]
        for incident in candidates:
            if any(self._is_repeat(member, alert) for member in incident.current):
                return incident
        # These follow from the score, which need not be the lead.
        follows_score = self._get_role(finding) in ("past_cutoff", "queue")
        for incident in candidates:
            causes = incident.current if follows_score else [incident.lead]
            if any(self.are_linked(cause, alert) for cause in causes):
                return incident
        return None

    def are_linked(self, one: Alert, other: Alert) -> bool:
        cause, effect = sorted((one, other), key=lambda alert: self.get_causal_rank(alert.finding))
        cause_role, effect_role = self._get_role(cause.finding), self._get_role(effect.finding)
        delay = _get_onset(effect) - _get_onset(cause)
        if cause_role in MONTH_END_SUITES or effect_role in MONTH_END_SUITES:
            return self._shows_at_month_end(cause, effect) or self._shows_at_month_end(
                effect, cause
            )
        if effect_role in DRIFT_ROLES:
            # Other drift joins an incident only as a repeat.
            is_sudden = cause_role in CHANGE_ROLES or cause.follows_change
            return is_sudden and effect_role == "score_drift" and self._moves_score(cause, effect)
        if cause_role == "fairness":
            # If the reference fares as it did, the whole book's change is this group's.
            is_steady = cause.finding.evidence.get(REFERENCE_MOVE, 1) < _MAX_STEADY_CHANGE
            is_near = (
                -_MONTH - _WEEK <= effect.finding.period.last - _get_onset(cause) <= _MONTH + _WEEK
            )
            return effect_role in ("past_cutoff", "overrides") and is_steady and is_near
        if effect_role == "queue":
            # It takes up to its whole window to pass its limit.
            is_of_the_score = cause_role in ("score_change", "score_drift", "past_cutoff")
            is_near = -_WEEK <= effect.opened_on - cause.opened_on <= _MONTH
            return is_near and (is_of_the_score or cause_role == "volume_spike")
        if effect_role == "past_cutoff":
            return self._moves_score(cause, effect)
        if cause_role in FAULT_ROLES:
            return self._follows_fault(cause, effect)
        if cause_role == effect_role == "outcomes":
            earlier, later = sorted((cause.finding.period, effect.finding.period))
            return later.first <= earlier.last
        if cause_role in PERFORMANCE_ROLES:
            return self._follows_performance(cause, effect)
        if cause_role in CHANGE_ROLES and effect_role in CHANGE_ROLES:
            return self._are_simultaneous(cause, effect) or self._follows_change(cause, effect)
        if cause_role in CHANGE_ROLES and effect_role == "volume_spike":
            return self._are_simultaneous(cause, effect)
        if effect_role == "revenue" and cause_role in (*SHIFT_ROLES, "overrides"):
            # Revenue that held for months after a shift has fallen for another reason.
            return delay <= _QUARTER and _get_onset(cause) <= effect.finding.period.last
        is_of_a_join = cause_role == "relationship" and effect_role in (
            "relationship",
            "score_change",
        )
        return is_of_a_join and abs(delay) <= _WEEK

    def _is_repeat(self, member: Alert, alert: Alert) -> bool:
        """Return True for one fault in another segment, or one change that two checks have seen."""
        one, other = member.finding, alert.finding
        kinds, delay = {one.kind, other.kind}, abs(_get_onset(member) - _get_onset(alert))
        is_same_column = one.is_column and other.is_column and one.subject == other.subject
        if kinds == {"change_point", "stability"}:
            change, drift = (member, alert) if one.kind == "change_point" else (alert, member)
            if (change.finding.action == "fix_data") or drift.finding.action == "fix_data":
                return is_same_column and one.action == other.action
            # Drift that was open before the change is another cause.
            return is_same_column and drift.opened_on >= _get_onset(change)
        if kinds == {"relationship", "stability"}:
            # A wrong join makes its column drift within segments only.
            is_in_segment = other.kind == "stability" and other.segment != ALL
            return is_same_column and is_in_segment and one.action == "fix_data"
        if kinds == {"change_point", "relationship"}:
            return is_same_column and delay <= _WEEK
        if kinds == {"change_point"}:
            return is_same_column and one.segment != other.segment and delay <= ONSET_TOLERANCE
        if one.fault != other.fault:
            return False
        if one.kind == "fairness":
            return min(delay, abs(member.opened_on - alert.opened_on)) <= _WEEK
        return one.kind not in ("data", "stability")

    def _are_simultaneous(self, one: Alert, other: Alert) -> bool:
        get_delivery = self._model.scores.get_delivery_period
        return get_delivery(_get_onset(one)) == get_delivery(_get_onset(other))

    def _follows_change(self, cause: Alert, effect: Alert) -> bool:
        """Return True if a changed feature or segment mix accounts for most of a later change."""
        finding = effect.finding
        if self._get_role(finding) == "score_change" and self._moves_score(cause, effect):
            return True
        if self._get_role(cause.finding) != "mix_change":
            return False
        if finding.segment != ALL:
            # A segment that grows by accounts of a new type changes its own columns too.
            is_near = abs(_get_onset(effect) - _get_onset(cause)) <= _WEEK
            return is_near and finding.segment == self._get_grown_segment(cause.finding)
        mix = self._get_mix_effects(finding.subject, finding.period).get(cause.finding.subject)
        limit = self._model.limits.stability.amber
        return bool(mix and mix.share >= _MIN_EXPLAINED_SHARE and mix.remaining_psi < limit)

    def _get_grown_segment(self, mix_change: Finding) -> str:
        """Return the segment name of the bin that grew most in `mix_change`."""
        snapshot = self._history.snapshot
        bins = snapshot.columns[snapshot.subjects.index(mix_change.subject)]
        return format_segment_names(bins)[int(mix_change.evidence["bin"])]

    def _moves_score(self, cause: Alert, effect: Alert) -> bool:
        """Return True if `cause` is the score's own shift, or made most of it in that period."""
        source, target = cause.finding, effect.finding
        role = self._get_role(source)
        if role not in (*FAULT_ROLES, *SHIFT_ROLES, "relationship") or not source.is_column:
            return False
        if not -_WEEK <= effect.opened_on - cause.opened_on <= _MONTH:
            return False
        if source.subject in self._model.score.subjects:
            return source.kind != target.kind
        attribution = self._get_attribution(target.period, target.segment)
        if not (attribution and attribution.can_rank and attribution.total_change):
            return False
        contribution = attribution.contributions.get(source.subject, 0)
        return contribution / attribution.total_change >= _MIN_EXPLAINED_SHARE

    def _shows_at_month_end(self, change: Alert, month_end: Alert) -> bool:
        """Return True if the scores changed in the months that `month_end` is about."""
        role, finding = self._get_role(change.finding), month_end.finding
        if finding.suite not in MONTH_END_SUITES or change.finding.metric == "delivered_rows":
            return False
        is_near = _get_onset(month_end) - _WEEK <= _get_onset(change) <= finding.period.last + _WEEK
        return is_near and role in (*FAULT_ROLES, *SHIFT_ROLES, "relationship")

    def _follows_fault(self, fault: Alert, effect: Alert) -> bool:
        source, target, role = fault.finding, effect.finding, self._get_role(effect.finding)
        if target.suite not in ("deliveries", "change_point", "relationship", "decisions"):
            return False
        # A delivery that never came shows nothing else.
        if "delivered_rows" in (source.metric, target.metric) or role == "overrides":
            return False
        is_same_column = source.is_column and target.is_column and source.subject == target.subject
        delay = abs(_get_onset(fault) - _get_onset(effect))
        if "vanished_share" in (source.metric, target.metric):
            # It is reported some days after the changes that it makes.
            return is_same_column or (delay <= _WEEK and role != "delivery_fault")
        if role == "relationship":
            return is_same_column or delay <= _WEEK
        if target.suite != "change_point":
            return is_same_column or self._are_simultaneous(fault, effect)
        # One column's fault explains its own change and the score's, but no other feature's.
        if role in ("mix_change", "feature_change") and source.is_column and not is_same_column:
            return False
        is_near = delay <= ONSET_TOLERANCE and (is_same_column or role == "score_change")
        return is_near or self._are_simultaneous(fault, effect)

    def _follows_performance(self, cause: Alert, effect: Alert) -> bool:
        findings = cause.finding, effect.finding
        kinds = {finding.kind for finding in findings}
        if not kinds <= {*PERFORMANCE_ROLES, "revenue"} or self._are_disjoint(*findings):
            return False
        calibration = next((finding for finding in findings if finding.kind == "calibration"), None)
        if "ranking" in kinds:
            # Lost ranking bends the halves. It explains a wrong level only if both came together.
            if calibration is None or calibration.half:
                return True
            delay = abs(_get_onset(cause) - _get_onset(effect))
            return delay.days < 28 and not self._exceeds_ranking_effect(calibration)
        if kinds == {"calibration"}:
            return any(finding.half for finding in findings)
        # Too few bads cost nothing, and warn of nothing.
        return calibration is None or calibration.half is not None or not calibration.is_too_few

    def _exceeds_ranking_effect(self, calibration: Finding) -> bool:
        """Return True for a red excess of bads in a book without declines.

        Lost ranking adds bads only by letting more of them be booked.
        """
        is_red_excess = calibration.severity == "red" and (calibration.value or 0) > 1
        return is_red_excess and calibration.segment == ALL and not self._model.scores.decision

    def _are_disjoint(self, one: Finding, other: Finding) -> bool:
        """Return True for two segments of one column, which share no account."""
        segments, columns = {one.segment, other.segment}, self._history.snapshot.segment_columns
        return len(segments) == 2 and any(
            segments <= {*format_segment_names(bins)} for bins in columns
        )


def _get_onset(alert: Alert) -> date:
    return alert.began_on or alert.opened_on
