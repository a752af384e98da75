"""Signs that a month's realised values cannot be believed."""

from collections.abc import Iterator
from statistics import median
from typing import Literal

from scipy.special import bdtr, bdtrc

from scorewatch.common.periods import Period
from scorewatch.config.model import Model
from scorewatch.metrics.results import Performance
from scorewatch.model_types.regression.details import ValueDetails
from scorewatch.schemas.cohort import Cohort, CompletenessIssue

# Whatever is usual, the window should let about half of the workouts close.
_LEAST_USUAL_SHARE = 0.55
_USUAL_MONTHS = 3
# Cures are tiny too, and close first, so tiny values say nothing while more than this are open.
_MOST_OPEN = 0.2


def doubts(
    model: Model, month: Period, cohort: Cohort, baseline: Performance | None, earlier: list[Cohort]
) -> Iterator[CompletenessIssue]:
    now, counts = cohort.performance, cohort.reconciliation
    assert now and counts
    if counts.closed_share is not None:
        # Earlier months go on closing, so each is taken as it was when it matured.
        shares = [
            before.first_closed_share for before in earlier if before.first_closed_share is not None
        ]
        usual = max(median(shares[:_USUAL_MONTHS] or [0]), _LEAST_USUAL_SHARE)
        least = usual * model.limits.data.coverage
        yield CompletenessIssue(
            check="many_open",
            month=month,
            found=1 - counts.closed_share,
            usual=1 - usual,
            p_value=float(bdtr(counts.measured + counts.unscored, counts.booked, least)),
        )
    if not (now.n and model.limits.data.check_units):
        return

    def too_many(
        check: Literal["outsized", "undersized"], share: float, usual: float
    ) -> CompletenessIssue:
        rows = round(share * now.n)
        p_value = float(bdtrc(rows - 1, now.n, min(usual, 1))) if rows else 1
        return CompletenessIssue(check=check, month=month, found=rows, usual=now.n, p_value=p_value)

    own = now.parse_details(ValueDetails)
    then = baseline.parse_details(ValueDetails) if baseline and baseline.n else None
    # Each is held against well over development's share, which a true change seldom passes.
    yield too_many("outsized", own.outsized, 0.005 + 2 * then.outsized if then else 0.05)
    if now.figures["open_share"] <= _MOST_OPEN:
        yield too_many("undersized", own.undersized, (1 + then.undersized) / 2 if then else 0.95)
