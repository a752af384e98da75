"""Each cohort's bad rate by months on book, beside that of earlier cohorts at the same age."""

from typing import NamedTuple

from scorewatch.common.periods import Period
from scorewatch.queries.reader import History

EARLIER_COHORTS = 12


class VintagePoint(NamedTuple):
    cohort: Period
    months_on_book: int
    accounts: int
    bads: int
    bad_rate: float
    # The twelve cohorts before it, pooled.
    earlier_accounts: int
    earlier_bad_rate: float | None
    # Whether the cohort has yet to mature.
    is_early: bool


def vintage_points(history: History) -> list[VintagePoint]:
    vintages = list(history.vintages().items())
    points = []
    for place, (cohort, vintage) in enumerate(vintages):
        before = [earlier for _, earlier in vintages[max(0, place - EARLIER_COHORTS) : place]]
        for age, bads in enumerate(vintage.bads):
            old_enough = [vintage for vintage in before if len(vintage.bads) > age]
            accounts = sum(vintage.accounts for vintage in old_enough)
            rate = sum(vintage.bads[age] for vintage in old_enough) / accounts if accounts else None
            own = (vintage.accounts, bads, bads / vintage.accounts)
            points.append(VintagePoint(cohort, age + 1, *own, accounts, rate, vintage.is_early))
    return points
