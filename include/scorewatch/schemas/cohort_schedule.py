"""The schedule of each monthly cohort, so that a run processes only those with work due."""

from datetime import date
from typing import Literal

from pydantic import BaseModel


class MonthSchedule(BaseModel):
    # The next run date on which it is due, unless new data arrives earlier.
    next_night: date | None = None
    # A digest of its days when they were last processed.
    scores: str = ""
    is_estimated: bool = False
    # The months on book that its vintage covers.
    age: int = 0
    # The last outcome date that its metrics include.
    followed_to: date | None = None
    is_waiting: bool = False
    is_measured: bool = False
    # Its scores, outcomes or settings have changed since it was last processed.
    is_stale: bool = False
    # The count of accounts whose `final` rows conflict.
    conflicts: int = 0
    # Its accounts are rescored, and their `final` rows after its window belong to later scores.
    is_series: bool = False
    # The count of undated values of its rescored accounts that may belong to a later score.
    overwritten: int = 0
    # Its accounts have been deleted under `retention`. Until its last twelve-month cohort is
    # measured, their scores and outcomes stay in these files, without ids.
    is_pruned: bool = False
    anonymous_files: dict[str, int] = {}


class CohortSchedule(BaseModel):
    # Keyed by the last day of the month.
    months: dict[date, MonthSchedule] = {}
    # The last day of the twelve-month cohort.
    year_ends: date | None = None
    # The `METHOD_REVISION` that the cohorts were last computed with.
    method_revision: int = 1
    # Whether any account has been measured in two months.
    is_rescored: bool = False
    # The meaning of the dates of `final` rows, inferred from their timing if the model file does
    # not set it.
    dating: Literal["by outcome", "in doubt"] | None = None
    # Ledger files that cannot be rebuilt, with the run date on which each was first missing.
    lost_files: dict[str, date] = {}
    # By month, the count of outcome rows that were read before the ledger stored them.
    rows_before_ledger: dict[date, int] = {}
