"""Decide how the rows now at the source update a day that has been counted."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto

from scorewatch.pipeline.source_changes import SourceChange
from scorewatch.profiling.ledger_days import AccountDiff


class DayUpdate(Enum):
    # The rows at the source are the whole day. If there are none, the day is withdrawn.
    REPLACE = auto()
    # The stored rows stand, and the source adds nothing.
    KEEP = auto()
    # The stored rows stand, and the source's other accounts are added.
    APPEND = auto()
    # The stored rows stand, and the day is disputed.
    DISPUTE = auto()


@dataclass(frozen=True)
class DayEvidence:
    # One for each stored source.
    changes: Collection[SourceChange]
    row_count: int
    # The current rows that are in unchanged or trimmed sources, and so were counted before.
    retained_row_count: int
    # Compares stored and current accounts. Returns None without ids or readable ledger files.
    compare_accounts: Callable[[], AccountDiff | None]
    is_disputed: bool = False
    # The run's --from includes the day.
    is_forced: bool = False


_SPANNING = {SourceChange.REWRITTEN, SourceChange.AMBIGUOUS}
_COMPLETE = {SourceChange.REWRITTEN, SourceChange.UNCHANGED}


def decide_update(evidence: DayEvidence) -> DayUpdate:
    """Return the update that loses no stored account without evidence that it was removed."""
    changes = set(evidence.changes)
    if changes <= _COMPLETE and not evidence.is_disputed:
        return DayUpdate.REPLACE
    is_spanned = bool(changes & _SPANNING)
    # Even --from drops a vanished file's rows only once a dispute has reported them.
    is_accepted = evidence.is_forced and (
        evidence.is_disputed or SourceChange.VANISHED not in changes
    )
    if is_accepted:
        return DayUpdate.REPLACE if evidence.row_count or is_spanned else DayUpdate.KEEP
    if not evidence.row_count:
        return DayUpdate.DISPUTE if is_spanned else DayUpdate.KEEP
    diff = evidence.compare_accounts()
    if diff is None:
        is_retained = evidence.row_count == evidence.retained_row_count and not is_spanned
        return DayUpdate.KEEP if is_retained else DayUpdate.DISPUTE
    if not diff.missing_count:
        return DayUpdate.REPLACE
    # Another file repeats only some of the stored accounts: a correction, or a partial resend.
    has_partial_resend = diff.shared_row_count > evidence.retained_row_count
    if evidence.is_disputed or is_spanned or diff.conflict_count or has_partial_resend:
        return DayUpdate.DISPUTE
    if diff.added_row_count:
        return DayUpdate.DISPUTE if diff.null_id_count else DayUpdate.APPEND
    return DayUpdate.KEEP


def decide_retired_update(evidence: DayEvidence) -> DayUpdate:
    """Return the update for a replaced version, whose days the next one may have rescored."""
    diff = evidence.compare_accounts() if evidence.row_count else None
    if diff is None:
        is_intact = set(evidence.changes) == {SourceChange.UNCHANGED}
        return DayUpdate.REPLACE if is_intact else DayUpdate.KEEP
    if diff.conflict_count:
        return DayUpdate.KEEP
    if not diff.missing_count:
        return DayUpdate.REPLACE
    return DayUpdate.APPEND if decide_update(evidence) is DayUpdate.APPEND else DayUpdate.KEEP
