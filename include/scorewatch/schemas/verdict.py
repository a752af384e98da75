"""What the suites decided."""

from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import BaseModel, Field, PlainSerializer, PlainValidator

from scorewatch.common.periods import Period

Status = Literal["green", "amber", "red", "info", "inconclusive", "undefined", "pending", "no_data"]
Severity = Literal["amber", "red"]
Action = Literal["fix_data", "redevelop", "recalibrate", "review_calibration", "investigate"]
Half = Literal["safer", "riskier"]
HALVES: tuple[Half, ...] = get_args(Half)
# Each of these suites raises alerts of its own name. The first here are shown first.
_NamedKind = Literal[
    "ranking",
    "calibration",
    "early_warning",
    "revenue",
    "fairness",
    "decisions",
    "relationship",
    "migration",
    "change_point",
    "stability",
    "custom",
]
AlertKind = Literal["data", _NamedKind]
# The first four all raise `data` alerts.
SuiteName = Literal["deliveries", "exits", "outcomes", "run", _NamedKind]
# Those about the distribution of a column.
SHIFT_KINDS: tuple[AlertKind, ...] = ("change_point", "stability")
# Those that judge the book at a month's end.
MONTH_END_SUITES: tuple[SuiteName, ...] = ("exits", "migration")

_named_period = lru_cache(maxsize=4096)(Period.parse)
# Stored under its name in exports, such as "2026-Q1".
StoredPeriod = Annotated[
    Period,
    PlainValidator(lambda given: given if isinstance(given, Period) else _named_period(given)),
    PlainSerializer(str, when_used="json"),
]


class AlertKey(NamedTuple):
    """What an alert is about. One alert at most is unresolved for each key and cause."""

    kind: AlertKind
    segment: str
    subject: str
    is_column: bool
    onset: date | None = None


class Inhibition(BaseModel, frozen=True):
    """The inhibit rule that matched a finding, and the key of the alert that inhibited it."""

    rule: str
    source: AlertKey


def gravest(severities: Iterable[Severity]) -> Severity:
    return "red" if "red" in severities else "amber"


class Finding(BaseModel, frozen=True):
    """A failed expectation, with the figure that failed it."""

    # Only the suite that raised an alert can clear it.
    suite: SuiteName
    segment: str
    subject: str
    # Whether the subject is a column of the scores, which may share its name with a check.
    is_column: bool = False
    severity: Severity
    action: Action
    period: StoredPeriod
    metric: str
    value: float | None
    # In words, and the one end of it that the figure is past.
    limit: str
    bound: float | None = None
    # What the figure was judged with: its p-value, the ends of its interval.
    evidence: dict[str, float] = {}
    # Set where the figure is about half of a cohort's accounts.
    half: Half | None = None
    # Set where it is about one of several classes, or one grade of a rating.
    of_class: str = ""
    # What to call an incident that it leads, where its kind and metric do not say.
    cause: str = ""
    # One sentence for people. Code reads the fields above, and never this.
    summary: str
    expectation: str
    # Moves later when the same fault recurs while its alert is open, as in a second outage.
    episode: date = date.min
    # The first day of a change point. Findings with different onsets are different alerts.
    onset: date | None = None
    # Orders an alert's findings of one severity, period and metric. The highest is shown.
    priority: float = 0
    inhibited_by: Inhibition | None = None

    @property
    def kind(self) -> AlertKind:
        match self.suite:
            case "deliveries" | "exits" | "outcomes" | "run":
                return "data"
            case kind:
                return kind

    @property
    def key(self) -> AlertKey:
        return AlertKey(self.kind, self.segment, self.subject, self.is_column, self.onset)

    @property
    def fault(self) -> tuple[AlertKey, bool]:
        """Equal where two segments have the same thing wrong. Too few bads is not too many."""
        return self.key._replace(segment="", onset=None), self.is_too_few

    @property
    def is_too_few(self) -> bool:
        """Never so of a class, since too few in one is too many in another."""
        return self.kind == "calibration" and (self.value or 0) < 1 and not self.of_class


class Assessment(BaseModel):
    """A figure's status, and why."""

    status: Status
    reason: str = ""
    # Inconclusive, but with an estimate past the limit, which no older cohort's green outweighs.
    is_worrying: bool = False


NOT_VALIDATED = Assessment(status="pending", reason="not validated yet")


# In a cohort's assessments, in place of a metric.
EVERY_FIGURE = "*"


class Verdict(BaseModel, validate_by_name=True, serialize_by_alias=True):
    # By metric. Stored verdicts have them under "ratings".
    assessments: dict[str, Assessment] = Field(
        {}, validation_alias="ratings", serialization_alias="ratings"
    )
    findings: list[Finding] = []
