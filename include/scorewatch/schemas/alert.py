"""An alert: one failing check, from opening to resolution."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel

from scorewatch.common.periods import DAY, format_day_ranges
from scorewatch.schemas.signature import Signature
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.verdict import (
    SHIFT_KINDS,
    Action,
    AlertKind,
    Finding,
    Severity,
    StoredPeriod,
)

# "updated" is no event to a reader: only the figure or the diagnosis moved.
EventName = Literal[
    "opened",
    "worsened",
    "eased",
    "acknowledged",
    "lapsed",
    "resolved",
    "reopened",
    "closed",
    "remediated",
    "updated",
]
Notification = Literal["opened", "worsened", "changed", "lapsed", "resolved"]
# Which alerts form one incident: those that correlation links, or all those of a suite.
Grouping = Literal["by_cause", "by_suite"]
AlertState = Literal["open", "acknowledged", "resolved", "remediated", "closed"]

ADVICE: dict[Action, str] = {
    "fix_data": "Fix the data",
    "redevelop": "Redevelop the model",
    "recalibrate": "Recalibrate",
    "review_calibration": "Review the calibration",
    "investigate": "Investigate",
}
REOPEN_WITHIN = timedelta(days=35)
_SEVERITY_RANKS: dict[Severity | None, int] = {None: 0, "amber": 1, "red": 2}
# Changes of action that say the same fault has become graver.
ESCALATIONS = {
    ("investigate", "redevelop"),
    ("investigate", "recalibrate"),
    ("investigate", "fix_data"),
    ("review_calibration", "fix_data"),
    ("review_calibration", "recalibrate"),
    ("recalibrate", "redevelop"),
}


class Acknowledgement(BaseModel):
    by: str
    note: str
    until: date | None = None
    signature: Signature | None = None

    def __str__(self) -> str:
        said = f"Acknowledged by {self.by} until {self.until or 'it worsens'}: {self.note}"
        return f"{said} ({self.signature})" if self.signature else said


class Gravity(BaseModel, frozen=True):
    """How bad an incident is."""

    severity: Severity
    action: Action
    # Whether the whole book has an alert, and not only segments.
    is_everywhere: bool
    # Of a drift incident: the severity of the score's own alert, if it has one.
    score_severity: Severity | None = None

    def exceeds(self, other: Gravity) -> bool:
        return (
            (other.severity, self.severity) == ("amber", "red")
            or (other.action, self.action) in ESCALATIONS
            or self.is_everywhere > other.is_everywhere
            or _SEVERITY_RANKS[self.score_severity] > _SEVERITY_RANKS[other.score_severity]
        )

    def combine(self, other: Gravity) -> Gravity:
        """Return the graver value of each field."""
        return Gravity(
            severity=max(self.severity, other.severity, key=_SEVERITY_RANKS.__getitem__),
            action=min(self.action, other.action, key=list(ADVICE).index),
            is_everywhere=self.is_everywhere or other.is_everywhere,
            score_severity=max(
                self.score_severity, other.score_severity, key=_SEVERITY_RANKS.__getitem__
            ),
        )


class NotificationState(BaseModel, frozen=True):
    """An incident as its recipients last knew it."""

    state: AlertState
    gravity: Gravity
    episode: date

    @property
    def is_open(self) -> bool:
        return self.state in ("open", "acknowledged")


class Closure(BaseModel, frozen=True):
    """The end of an incident whose checks may go on failing."""

    state: Literal["closed", "remediated"]
    on: date
    by: str | None = None
    note: str
    signature: Signature | None = None
    # The evidence that it was closed on. Only worse reopens it.
    gravity: Gravity
    finding: Finding

    def __str__(self) -> str:
        if self.state == "closed":
            said = f"Closed by {self.by} on {self.on}: {self.note}"
            return f"{said} ({self.signature})" if self.signature else said
        return f"{self.note} Do not shift the scores again for this version's cohorts."


class Impact(BaseModel, frozen=True):
    """The accounts that an incident touches, of those scored from `first` to `last`."""

    accounts: int
    first: date
    last: date
    # Revenue short of development's rate.
    monthly_cost: float | None = None


class Ending(BaseModel, frozen=True):
    """Why an alert is no longer open."""

    reason: Literal[
        "passed", "still_missing", "uncorrected", "replaced", "removed", "matured", "superseded"
    ]
    # The periods whose fault was never put right.
    periods: list[StoredPeriod] = []

    def __str__(self) -> str:
        if all(period.grain == "day" for period in self.periods):
            named = format_day_ranges([period.last for period in self.periods])
        else:
            named = ", ".join(map(str, self.periods))
        return {
            "passed": "Its check passes again.",
            "still_missing": f"Ended, as later deliveries came. Still missing: {named}.",
            "uncorrected": f"Ended, as later data lack this fault. Never corrected: {named}.",
            "replaced": "Ended, as its version was replaced.",
            "matured": "Mature figures have taken over from this early warning.",
            "superseded": "Ended, as its check now fails in another way, with an alert of its own.",
            "removed": "Ended, as the model file no longer has this check.",
        }[self.reason]


PASSED = Ending(reason="passed")


class Turn(NamedTuple):
    """The night on which an alert took a severity, or with None ended."""

    on: date
    severity: Severity | None


class Alert(BaseModel):
    # Zero until it is stored.
    id: int = 0
    # The id of the first alert with the same cause. Zero until it has been grouped.
    incident: int = 0
    finding: Finding
    # How far it is from a root cause. An incident's nearest alert leads; the rest are symptoms.
    remoteness: int = 0
    began_on: date | None = None
    opened_on: date
    reopened_on: date | None = None
    resolved_on: date | None = None
    ending: Ending | None = None
    turns: list[Turn] = []
    acknowledgement: Acknowledgement | None = None
    # The night on which its last acknowledgement ran out.
    lapsed_on: date | None = None
    # Its check is still watched, for worse evidence.
    closure: Closure | None = None
    # Measured while it leads its incident.
    impact: Impact | None = None
    # Why it happened and what to do, in plain sentences.
    diagnosis: list[str] = []
    # The causes that it opened with. A finding with any other cause opens another alert.
    cause_ids: list[str] = []
    # The findings that it holds back, which have no alert of their own.
    inhibited_findings: list[Finding] = []
    # Its incident's state as last sent. None until it has been part of a notified incident.
    last_sent: NotificationState | None = None
    # `alerting.policy.label_alerts` derives these three from the finding and its check.
    grouping: Grouping = "by_cause"
    cause_id: str = ""
    is_score_drift: bool = False
    # Whether it is drift that joined the incident of a sudden change, and not the suite's own.
    follows_change: bool = False

    @property
    def identity(self) -> tuple[object, ...]:
        """The subject of an incident that it leads. Segments with the same fault share it."""
        finding = self.finding
        # The shifts of one incident are one event, whichever of them lasts longest.
        if finding.kind in SHIFT_KINDS:
            return SHIFT_KINDS
        if self.grouping == "by_suite":
            return (finding.suite,)
        return finding.suite, finding.subject, finding.is_column, self.cause_id

    @property
    def ended_on(self) -> date | None:
        return max(self.closure.on, self.opened_on) if self.closure else self.resolved_on

    @property
    def state(self) -> AlertState:
        if self.closure:
            return self.closure.state
        if self.resolved_on:
            return "resolved"
        return "acknowledged" if self.acknowledgement else "open"

    def close(self, closure: Closure) -> None:
        self.closure, self.acknowledgement = closure, None

    def severity_on(self, night: date) -> Severity | None:
        return next((turn.severity for turn in reversed(self.turns) if turn.on <= night), None)

    def note_severity(self, night: date) -> None:
        severity = None if self.ended_on else self.finding.severity
        if severity != self.severity_on(date.max):
            self.turns = [*(turn for turn in self.turns if turn.on < night), Turn(night, severity)]

    def has_lapsed(self, night: date) -> bool:
        """Whether its acknowledgement has run out."""
        return bool(self.acknowledgement and (self.acknowledgement.until or night) < night)

    @property
    def urgency(self) -> tuple[object, ...]:
        """Sorts the alert to act on first to the front."""
        is_quiet = self.ended_on is not None, self.state == "acknowledged"
        return *is_quiet, self.finding.severity != "red", *precedence(self.finding)


def precedence(finding: Finding) -> tuple[object, ...]:
    """Within a severity: causes before symptoms, and proven harm before shifts that may do none."""
    return (
        finding.action != "fix_data",
        finding.kind not in ("data", "ranking", "calibration"),
        finding.segment != ALL,
        list(ADVICE).index(finding.action),
        get_args(AlertKind).index(finding.kind),
        -finding.priority if finding.kind in SHIFT_KINDS else 0,
        finding.key,
    )


def severity_since(alerts: Sequence[Alert]) -> date:
    """The night on which the worst severity among these alerts last changed."""

    def worst(night: date) -> str:
        # "red" sorts after "amber".
        return max(alert.severity_on(night) or "" for alert in alerts)

    nights = sorted({turn.on for alert in alerts for turn in alert.turns}, reverse=True)
    changes = (night for night in nights if worst(night - DAY) != worst(night))
    return next(changes, min(alert.opened_on for alert in alerts))


class Change(NamedTuple):
    """An alert as a night left it, and what happened to it that night."""

    alert: Alert
    events: list[EventName]


@dataclass(frozen=True)
class Event:
    name: EventName
    # The business date that it belongs to, and the alert as it stood afterwards.
    on: date
    alert: Alert
    recorded_at: datetime | None = None
