"""An account's outcome status, which is stored separately from the outcome's value."""

from enum import IntEnum


class OutcomeStatus(IntEnum):
    """An outcome row has one of the first three. Among several rows, the maximum applies."""

    KNOWN = 0
    UNKNOWN = 1
    INDETERMINATE = 2
    ALREADY_BAD = 4
    DECLINED = 5
