"""Decide which change points continue an alert, and which are new causes."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date, timedelta

from scorewatch.common.periods import DAY, Period
from scorewatch.metrics.fault_signs import FaultSign
from scorewatch.schemas.alert import Alert
from scorewatch.schemas.verdict import AlertKey, Finding

# A change without a fault sign is a new cause if it exceeds its episode's peak, and is this many
# times as far as the episode's latest finding.
FURTHER_CHANGE_FACTOR = 1.5
# Two estimates of one onset differ by at most this.
ONSET_TOLERANCE = timedelta(days=3)


@dataclass
class _Episode:
    """The findings of one alert."""

    onset: date
    # The greatest finding, or a fault's latest.
    finding: Finding
    last_day: date
    is_open: bool
    # Of the finding that was added last. It falls as the reference absorbs the change.
    last_distance: float = 1

    def includes(self, finding: Finding) -> bool:
        if finding.period.last < self.onset:
            return False
        sign, onset = get_fault_sign(finding), get_onset(finding)
        overlaps = onset <= self.last_day + DAY
        if sign != get_fault_sign(self.finding):
            if sign:
                # A change can take some deliveries to show its sign.
                return not get_fault_sign(self.finding) and onset <= self.onset
            # A window that still holds a corrected fault has lost its sign.
            return onset <= self.last_day
        if sign:
            return overlaps or self.is_open
        further_distance = max(self.finding.priority, FURTHER_CHANGE_FACTOR * self.last_distance)
        is_further = onset > self.onset + ONSET_TOLERANCE and finding.priority > further_distance
        is_repeat = self.is_open and finding.evidence["bin"] == self.finding.evidence["bin"]
        return (overlaps or is_repeat) and not is_further

    def extend(self, finding: Finding) -> None:
        is_latest = finding.period.last >= self.last_day
        # A changed limit or a corrected file gives the same delivery another finding.
        is_peak = finding.priority > self.finding.priority or finding.period == self.finding.period
        if is_latest if get_fault_sign(finding) else is_peak:
            self.finding = finding
        self.last_distance = finding.priority
        self.last_day = max(self.last_day, finding.period.last)


def get_column_key(finding: Finding) -> AlertKey:
    return finding.key._replace(onset=None)


def get_onset(finding: Finding) -> date:
    assert finding.onset
    return finding.onset


def get_fault_sign(finding: Finding) -> FaultSign:
    return FaultSign(int(finding.evidence["sign"]))


def assign_onsets(
    findings: Iterable[Finding], recent_periods: Collection[Period], alerts: Iterable[Alert]
) -> list[Finding]:
    """Return a finding for each episode that reaches `recent_periods`, with the episode's onset.

    `findings` are in the order of their deliveries, and `alerts` are the recent change points. An
    alert is identified by its onset, so a finding that continues no episode opens a new one.
    """
    episodes: dict[AlertKey, list[_Episode]] = defaultdict(list)
    for alert in sorted(alerts, key=lambda alert: alert.id):
        finding = alert.finding
        episodes[get_column_key(finding)].append(
            _Episode(get_onset(finding), finding, finding.period.last, not alert.resolved_on)
        )
    active: dict[tuple[AlertKey, date], _Episode] = {}
    for finding in findings:
        known, is_recent = episodes[get_column_key(finding)], finding.period in recent_periods
        episode = next((episode for episode in reversed(known) if episode.includes(finding)), None)
        if episode is None:
            onset = get_onset(finding)
            while any(episode.onset == onset for episode in known):
                onset += DAY
            known.append(episode := _Episode(onset, finding, finding.period.last, is_recent))
        if get_fault_sign(finding) or not get_fault_sign(episode.finding):
            episode.extend(finding)
            if is_recent:
                active[get_column_key(finding), episode.onset] = episode
    return [
        episode.finding.model_copy(update={"onset": episode.onset}) for episode in active.values()
    ]
