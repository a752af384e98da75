"""The outcomes and performance of the accounts scored in a period."""

from datetime import date
from typing import Literal, NamedTuple

from pydantic import BaseModel

from scorewatch.common.periods import DateRange
from scorewatch.metrics.results import Performance
from scorewatch.schemas.snapshot import GroupSums
from scorewatch.schemas.verdict import StoredPeriod

RestatementCause = Literal["scores", "outcomes", "reload", "settings", "upgrade", "method"]
RESTATEMENT_REASONS: dict[RestatementCause, str] = {
    "scores": "its scores came late or were corrected",
    "outcomes": "its outcomes came late or were corrected",
    "reload": "its outcomes were reloaded from the source",
    "settings": "the model file changed",
    "upgrade": "a new release of Scorewatch computes it differently",
    "method": "Scorewatch now counts month ends, the scoring day and rescored accounts as banks do",
}


class Reconciliation(BaseModel):
    """Account counts by outcome status. `booked` is the sum of the six counts that follow it."""

    scored: int
    booked: int
    already_bad: int
    good: int
    bad: int
    indeterminate: int
    unknown: int
    # Good or bad, but without a usable score.
    unscored: int
    # Good accounts whose statuses end before their window closes. None in store revision 1.
    left_early: int | None = None

    def __add__(self, other: Reconciliation) -> Reconciliation:
        return Reconciliation(**{name: count + getattr(other, name) for name, count in self})

    def matches(self, other: Reconciliation | None) -> bool:
        """Return True if all counts equal those of `other`, ignoring `left_early`."""
        return other is not None and self == other.model_copy(
            update={"left_early": self.left_early}
        )

    def counts(self, has_bads: bool) -> dict[str, int | None]:
        """Return the counts to display. Unless `has_bads`, `measured` replaces `good` and `bad`."""
        if has_bads:
            return self.model_dump()
        other_counts = self.model_dump(include={"indeterminate", "unknown", "unscored"})
        return {
            "scored": self.scored,
            "booked": self.booked,
            "measured": self.measured,
            **other_counts,
        }

    @property
    def measured(self) -> int:
        return self.good + self.bad

    @property
    def closed_share(self) -> float | None:
        return (self.measured + self.unscored) / self.booked if self.booked else None

    @property
    def coverage(self) -> float | None:
        return (self.booked - self.unknown) / self.booked if self.booked else None


class CompletenessIssue(BaseModel):
    """Evidence that a month's outcomes are incomplete, which the outcomes suite evaluates."""

    check: Literal[
        "disputed",  # accounts with a disputed outcome row
        "lost_outcomes",  # the ledger has lost the outcome rows of `days`
        "silence",  # `days` have no rows
        "few_events",  # the row count of `days`, against a month's expected count
        "few_statuses",  # the share of accounts reported on `days`, against the expected share
        "departures",  # the share of good accounts retained, against the expected share
        "risky_leavers",  # the bads implied by the leavers' scores, against the known bads
        "risky_unknowns",  # the same, for accounts with an unknown outcome
        "hidden_class",  # a class's implied accounts among the unknown, against its known ones
        "late_bads",  # `final` bads dated long after their window, against all bads
        "bads_stop",  # the bads of its last months, against those expected from earlier cohorts
        "respelt_ids",  # ids that occur in two formats
        "unplaced",  # rescored accounts whose rows may all be of other scores, against all booked
        "dated_as_scored",  # accounts with a skipped row on their scoring day, likewise
        "overwritten",  # undated values that may be a later score's, against all measured
        "many_open",  # the share of accounts still open, against the expected share at maturity
        "outsized",  # accounts with an estimate or a value far too large, against all closed
        "undersized",  # accounts with a value far below their estimate, likewise
    ]
    month: StoredPeriod
    days: DateRange | None = None
    of_class: str = ""
    found: float = 0
    usual: float = 0
    p_value: float = 0

    @property
    def ratio(self) -> float:
        return self.found / (self.usual or 1)


class Attrition(BaseModel):
    """The attrition in a cohort's status rows, which is the baseline for later cohorts."""

    # By months after the cohort's: the share of its good accounts that had a status.
    reported: dict[int, float]
    # The share of its good accounts that were reported to the end.
    stayed: float
    # The bads implied by the leavers' scores, as a share of the known bads.
    leavers_bads: float


class Departure(NamedTuple):
    """A segment or feature bin whose bad rate differs from that of accounts with equal scores."""

    column: str
    # The index among the column's bins, or among its segments.
    place: int
    is_segment: bool
    accounts: float
    bads: float
    # The expected bads, adjusted for the cohort's overall calibration error.
    fitted: float
    q_value: float


class Cohort(BaseModel):
    """The results of one cohort. It is pending while `performance` is None."""

    matures_on: date | None = None
    # Past its maturity date, but the outcomes do not reach the end of its window.
    waiting: bool = False
    reconciliation: Reconciliation | None = None
    performance: Performance | None = None
    # The cut-off that most of its rows were counted with.
    cutoff: float | None = None
    # Development only: its performance at each earlier cut-off.
    at_earlier_cutoffs: dict[float, Performance] = {}
    missing_days: list[date] = []
    doubts: list[CompletenessIssue] = []
    # The statuses are too infrequent to cover the end of its window.
    stops_short: bool = False
    attrition: Attrition | None = None
    # Where accounts stay open: the share that had closed when the month was first measured.
    first_closed_share: float | None = None
    # Its bads after 1, 2, ... months on book, where outcomes are dated by when they happened.
    bads_by_age: list[int] = []
    # Quarters and twelve-month cohorts only: the months whose outcomes are incomplete.
    incomplete_months: list[StoredPeriod] = []
    # True if no outcome row matches an account of the period.
    is_unmatched: bool = False
    # The count of accounts with no exposure or no realised cash.
    unpriced: int = 0
    information_values: dict[str, float] = {}
    why_no_information_values: str = ""
    # Whole portfolio only, the strongest first.
    departures: list[Departure] = []
    # Whole portfolio of a month only: accounts, outcomes and predictions by attribute and group.
    groups: dict[str, GroupSums] = {}
    # The cause of the last change to its metrics since it matured, if any.
    restated_because: RestatementCause | None = None
    # Measured by rules that have since changed.
    is_outdated: bool = False

    def baseline_for(self, cohort: Cohort) -> Performance | None:
        """Return this development cohort's performance at the cut-off of `cohort`."""
        if cohort.cutoff is None:
            return self.performance
        return self.at_earlier_cutoffs.get(cohort.cutoff, self.performance)

    @property
    def pending_reason(self) -> str:
        if self.waiting:
            return f"due since {self.matures_on}, but its outcomes are not all in"
        return f"matures on {self.matures_on}"


class Estimate(BaseModel):
    """The expected metrics of a pending cohort, assuming that the model is still calibrated."""

    accounts: int
    figures: dict[str, float]


class Vintage(BaseModel):
    """Cumulative bads after 1, 2, ... complete months on book."""

    accounts: int
    bads: list[int]
    is_early: bool
    # The ages that end between two statuses, so that their bads are those of an earlier age.
    unseen_ages: list[int] = []
    # Over the whole window. None for unscaled points where development has no outcomes.
    expected_bads: float | None = None
    # If `is_early`, the share of its accounts also scored in the previous three months.
    rescored: float = 0
