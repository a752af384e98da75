"""The cohorts that have yet to mature, with the mature ones that say how soon bads come."""

from typing import NamedTuple

from scorewatch.common.periods import Period, add_months, to_month_number
from scorewatch.metrics.young_cohorts import REFERENCE_COHORTS, Curve, Run, runs
from scorewatch.queries.reader import History
from scorewatch.schemas.cohort import Vintage


class YoungVintages(NamedTuple):
    # The oldest first, as `runs` count them.
    young: dict[Period, Vintage]
    runs: list[Run]


def young_vintages(history: History) -> YoungVintages:
    outcomes, night = history.model.outcomes, history.as_of
    assert outcomes
    assert night
    latest_due = outcomes.get_latest_due_day(night)
    first = add_months(latest_due, -2 * REFERENCE_COHORTS)
    vintages = history.vintages(first)
    young = {month: each for month, each in vintages.items() if each.is_early}
    # Outcomes that were missing from a mature cohort would make every later one look early.
    final_bads = {
        judged.period: judged.figures["bads"]
        for judged in history.cohorts(grains=["month"], first=first, last=latest_due)
        if judged.figures and judged.verdict and not judged.doubt
    }
    is_scaled = all(each.expected_bads is not None for each in young.values())
    target = history.model.limits.calibration.target
    # Nothing shows whether cohorts from before the first bad had none, or had no outcomes feed.
    first_bad = min(
        (
            to_month_number(month.last) + each.bads.count(0) + 1
            for month, each in vintages.items()
            if any(each.bads)
        ),
        default=0,
    )
    followed = {month for month in vintages if to_month_number(month.last) + 1 >= first_bad}
    mature = [
        Curve(
            each.bads,
            max(final_bads[month], each.bads[-1]) if is_scaled else each.accounts,
            unseen_ages=each.unseen_ages,
        )
        for month, each in vintages.items()
        if month in final_bads and month in followed and not each.is_early
    ]
    curves = [
        Curve(
            each.bads,
            (each.expected_bads or 0) * target if is_scaled else each.accounts,
            each.rescored,
            is_reference=month in followed,
            unseen_ages=each.unseen_ages,
        )
        for month, each in young.items()
    ]
    ages = len(Period(outcomes.window.after(night), night, "year").months()) - 1
    return YoungVintages(young, runs(mature, curves, max(ages, 1), is_scaled=is_scaled))
