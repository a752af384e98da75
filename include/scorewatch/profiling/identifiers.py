"""Detect ids and personal names, so that none is stored or shown as a level or a bin."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorewatch.common.errors import DataError

# A value shared by fewer accounts may identify a person.
MIN_ACCOUNTS_PER_LEVEL = 5
# Up to this many values may all be rare only because the sample is small.
_MAX_SMALL_SAMPLE_LEVELS = 15
_MAX_PERSONAL_COLUMN_LEVELS = 50
_MAX_DISTINCT_COUNT_VALUES = 1_000
_SHORT_CODE = re.compile(r"[A-Z0-9+-]{1,3}")
_PERSONAL_COLUMN = re.compile(
    r"((first|last|full|given|family|sur|fore|customer|client|applicant|borrower|holder)_?)?name"
    r"|(.*_)?(e_?mail(_address)?|phone|ssn|iban)"
)
_ID_COLUMN = re.compile(r"(.*_)?(id|no|num|number|ref|reference|key|phone|ssn)")


class IdentifiersError(DataError):
    def __init__(self, column: str) -> None:
        super().__init__(
            f"{column!r} holds ids, names or other values that hardly any accounts share, so it "
            "cannot be a feature or a segment. Take it out, or group its values. "
            "If they are amounts, make it numeric."
        )


def are_identifiers(column: str, row_counts: NDArray[Any], account_counts: NDArray[Any]) -> bool:
    """Return True if a column's levels are ids or names. Both arrays have a count per level."""
    if len(row_counts) > _MAX_PERSONAL_COLUMN_LEVELS and _PERSONAL_COLUMN.fullmatch(
        _to_snake_case(column)
    ):
        return True
    rare_row_count = row_counts[account_counts < MIN_ACCOUNTS_PER_LEVEL].sum()
    return len(row_counts) > _MAX_SMALL_SAMPLE_LEVELS and bool(
        rare_row_count >= 0.9 * row_counts.sum()
    )


def are_account_numbers(column: str, values: NDArray[Any]) -> bool:
    """Return True if `values` are high-cardinality integers and `column` is named like an id.

    The name is needed because amounts may also be all distinct.
    """
    if not _ID_COLUMN.fullmatch(_to_snake_case(column)):
        return False
    distinct, row_counts = np.unique(values[np.isfinite(values)], return_counts=True)
    has_high_cardinality = len(distinct) > _MAX_DISTINCT_COUNT_VALUES or are_identifiers(
        column, row_counts, row_counts
    )
    return has_high_cardinality and bool((distinct == np.floor(distinct)).all())


def is_level_safe_to_store(level: str, account_count: int, row_fraction: float) -> bool:
    """Return True if `level` is safe to store: it is frequent, or is a short code.

    `row_fraction` covers very small samples, in which even a frequent level has few accounts.
    """
    return (
        account_count >= MIN_ACCOUNTS_PER_LEVEL
        or row_fraction >= 0.1
        or bool(_SHORT_CODE.fullmatch(level))
    )


def _to_snake_case(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).lower()
