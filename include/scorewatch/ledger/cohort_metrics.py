"""The interface that a model type implements to compute cohort metrics."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

from scorewatch.common.periods import Period
from scorewatch.config.model import Model
from scorewatch.ledger.book import Book
from scorewatch.metrics.results import NO_REPEATS, DesignEffects, Performance
from scorewatch.metrics.sums import Floats
from scorewatch.schemas.cohort import Cohort, CompletenessIssue, Estimate, Reconciliation
from scorewatch.schemas.proposal import Proposal
from scorewatch.schemas.snapshot import Layout


class Summable(Protocol):
    """Sufficient statistics for a model type's metrics. Months sum to their quarter."""

    @property
    def rows(self) -> int: ...

    @property
    def unpriced(self) -> int:
        """Return the number of accounts that lack an amount which the metrics need."""

    def __add__(self, other: Self) -> Self: ...


# Applies a function to each chunk of accounts, as a `Book`, and sums the results.
SumOverBooks = Callable[[Callable[[Book], Any]], Any]
Months = list[Period]
Split = tuple[Months, Months]


@dataclass
class Pool[Summed: Summable]:
    """The summary, reconciliation and design effects of one segment's accounts."""

    summary: Summed
    reconciliation: Reconciliation
    effects: DesignEffects = NO_REPEATS

    def __add__(self, other: Pool[Summed]) -> Pool[Summed]:
        return Pool(self.summary + other.summary, self.reconciliation + other.reconciliation)

    @property
    def has_declined(self) -> bool:
        return self.reconciliation.booked < self.reconciliation.scored


def _find_no_completeness_issues(*_: object) -> list[CompletenessIssue]:
    return []


class CohortMetricFunctions(NamedTuple):
    summarise: Callable[[Model, Book], Summable]
    # Compute a cohort's performance, given the baseline if there is one; and the baseline itself.
    measure: Callable[[Model, Layout, Pool[Any], Performance | None], Performance]
    measure_baseline: Callable[[Model, Layout, Pool[Any]], Performance]
    # Given a summary, return a function that yields (`DesignEffects` field, per-row terms).
    row_terms: Callable[[Model, Any], Callable[[Book], Iterator[tuple[str, Floats]]]]
    # Describe the baseline performance, for the `check` command.
    describe_baseline: Callable[[Model, Performance], str]
    # Estimate the performance of accounts that have no outcomes yet.
    estimate: Callable[[Model, SumOverBooks], Estimate | None] = lambda *_: None
    # Select the months to fit and to test a correction on; and propose it, given their accounts.
    choose_months: Callable[[Model, dict[Period, Performance]], Split] = lambda *_: ([], [])
    propose: Callable[[Model, list[tuple[Months, Pool[Any]]]], Proposal | None] = lambda *_: None
    # Find a measured month's completeness issues, given the baseline and earlier cohorts,
    # latest first.
    doubts: Callable[
        [Model, Period, Cohort, Performance | None, list[Cohort]], Iterable[CompletenessIssue]
    ] = _find_no_completeness_issues
    # Build a calibration table to replace that of bad rates, as named tuples that start with `bin`.
    bands: Callable[[Layout, Performance], Iterable[Any]] | None = None
    # Build the columns that add to, or override, the common columns of the `accounts` command.
    account_columns: Callable[[Model, Book], dict[str, Any]] = lambda *_: {}


def get_cohort_metric_functions(model: Model) -> CohortMetricFunctions:
    """Return the cohort metric functions of the model's type."""
    return model.kind.part("figures")
