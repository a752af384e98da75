"""The role of a finding in a causal chain, which orders an incident's alerts."""

from typing import Literal, get_args

from scorewatch.config.model import Model
from scorewatch.schemas.decisions import PAST_CUTOFF
from scorewatch.schemas.queue import QUEUE
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.verdict import Finding

# Causes before symptoms. The three kinds of change are change points without a fault sign.
Role = Literal[
    "delivery_fault",
    "column_fault",
    "exits",
    "outcomes",
    "ranking",
    "calibration",
    "early_warning",
    "mix_change",
    "feature_change",
    "relationship",
    "score_change",
    "feature_drift",
    "migration",
    "score_drift",
    "volume_spike",
    "fairness",
    "past_cutoff",
    "queue",
    "overrides",
    "revenue",
    "other",
]
_ROLES: tuple[Role, ...] = get_args(Role)
FAULT_ROLES = {"delivery_fault", "column_fault"}
CHANGE_ROLES = {"mix_change", "feature_change", "score_change"}
DRIFT_ROLES = {"feature_drift", "score_drift"}
SHIFT_ROLES = {*CHANGE_ROLES, *DRIFT_ROLES, "past_cutoff"}
PERFORMANCE_ROLES = {"ranking", "calibration", "early_warning"}


def get_role(model: Model, finding: Finding) -> Role:
    is_score = finding.subject in model.score.subjects
    match finding.suite:
        case "deliveries":
            is_spike = finding.metric == "volume_ratio" and (finding.value or 0) > 1
            return "volume_spike" if is_spike else "delivery_fault"
        case "change_point" | "stability" if finding.action == "fix_data":
            return "column_fault"
        case "change_point" if is_score:
            return "score_change"
        case "change_point":
            return "mix_change" if finding.subject in model.segments else "feature_change"
        case "stability":
            return "score_drift" if is_score else "feature_drift"
        case "decisions" if finding.metric == PAST_CUTOFF:
            return "past_cutoff"
        case "decisions":
            return "queue" if finding.metric == QUEUE else "overrides"
        case suite:
            return next((role for role in _ROLES if role == suite), "other")


def get_causal_rank(model: Model, finding: Finding) -> int:
    """Return a sort key that is lowest for a root cause, and lower for the book than a segment."""
    role, is_segment = get_role(model, finding), finding.segment != ALL
    # What the whole book's outcomes show comes before any one segment's ranking.
    if is_segment and role in PERFORMANCE_ROLES:
        role = "early_warning"
    # A wrong join also changes its column within each segment that the column went with.
    if role == "relationship" and finding.action == "fix_data":
        role = "column_fault"
    # The whole book's score leads a drift incident before any one segment's feature.
    if is_segment and role == "feature_drift":
        role = "score_drift"
    return 2 * _ROLES.index(role) + is_segment
