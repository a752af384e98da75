"""Whether a month's accounts drop out of the outcomes in a way that could hide bads."""

import statistics
from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
from scipy.special import bdtr, ndtr

from scorewatch.common.periods import DateRange, Period, to_month_number
from scorewatch.metrics.ranking import compute_auc, compute_placements
from scorewatch.metrics.score_counts import ScoreCounts
from scorewatch.metrics.sums import Floats, dot
from scorewatch.pipeline.cohorts.thinning import MonthCalendar, Thinning
from scorewatch.schemas.cohort import Attrition, Cohort, CompletenessIssue

# Prepayment that takes more than a tenth of a book in a month is not ordinary.
_LEAST_MONTHLY_STAY = 0.9
# Where fewer have a row in a month, the feed reports changes, and not every account.
_REGULAR_SHARE = 0.5
# Even a full feed lacks a row now and then.
_FULLEST_SHARE = 0.98
# Riskier accounts do close sooner, but no book's usual leavers suggest more bads than this share.
_MOST_LEAVERS_BADS = 0.2
# The mean rank by risk, from 0 to 1, under which leavers are clearly safer than the rest.
_REPAYERS_RANK = 0.4


def status_doubts(
    calendar: MonthCalendar, thinning: Thinning, tally: ScoreCounts, earlier: list[Attrition]
) -> tuple[Attrition, list[CompletenessIssue]]:
    """How the month's statuses thin out, and where that departs from earlier months'."""
    month, left = calendar.month, thinning.leavers
    # A feed that reports only changes has rows for the bads, and none for the rest.
    counts = {
        age: (seen.goods, seen.goods_due)
        for age, seen in thinning.reported.items()
        if seen.goods_due and seen.bads <= seen.goods
    }
    goods, leavers = int(tally.all_goods), int(left.all_goods) if left else 0
    hidden, p_value = _hidden_bads(left, tally, among_goods=True)
    attrition = Attrition(
        reported={age: round(seen / due, 4) for age, (seen, due) in counts.items()},
        stayed=1 - leavers / max(goods, 1),
        leavers_bads=hidden / max(tally.all_bads, 1),
    )
    # Where it is the safest that leave, they have repaid.
    if left and _mean_rank(left, tally.goods, tally) < _REPAYERS_RANK - leavers**-0.5:
        return attrition, []
    doubts = [*_short_snapshots(calendar, counts, earlier)]
    # Bads that vanished from an earlier month too must not make that usual.
    known = [each.leavers_bads for each in earlier]
    usual_bads = min(statistics.median(known or [1]), _MOST_LEAVERS_BADS)
    if earlier:
        usual = statistics.median(each.stayed for each in earlier)
        chance = _chance_of_share(goods - leavers, goods, usual)
        doubts.append(
            CompletenessIssue(
                check="departures", month=month, found=attrition.stayed, usual=usual, p_value=chance
            )
        )
    excess = hidden - usual_bads * tally.all_bads
    if excess > 0:
        # The evidence must be for the excess, and not for the part that is usual.
        _, p_value = _hidden_bads(left, tally, among_goods=True, beyond=hidden - excess)
        doubts.append(
            CompletenessIssue(
                check="risky_leavers",
                month=month,
                found=excess,
                usual=tally.all_bads,
                p_value=p_value,
            )
        )
    return attrition, doubts


def _short_snapshots(
    calendar: MonthCalendar, counts: Mapping[int, tuple[int, int]], earlier: list[Attrition]
) -> Iterator[CompletenessIssue]:
    shares = {age: seen / due for age, (seen, due) in counts.items()}
    ages = list(shares)
    steps = [shares[b] / shares[a] for a, b in pairwise(ages) if shares[a]]
    stay = max(min(statistics.median(steps or [1]), 1), _LEAST_MONTHLY_STAY)
    for place, age in enumerate(ages):
        from_before = [shares[then] * stay ** (age - then) for then in ages[:place]]
        # A new account may miss its first snapshot, so only later months are held to what follows.
        from_after = [shares[then] for then in ages[place + 1 :]] if place or age > 1 else []
        usual = max([*from_before, *from_after], default=0)
        # A fall that earlier cohorts had at the same age is in the product, as when a term ends.
        if known := [each.reported[age] for each in earlier if age in each.reported]:
            usual = min(usual, statistics.median(known))
        if usual >= _REGULAR_SHARE:
            yield CompletenessIssue(
                check="few_statuses",
                month=calendar.month,
                days=DateRange(
                    *calendar.windows.snapshot(to_month_number(calendar.month.first) + age)
                ),
                found=shares[age],
                usual=usual,
                p_value=_chance_of_share(*counts[age], usual),
            )


def _chance_of_share(found: int, accounts: int, usual: float) -> float:
    # The usual share is an estimate too, which is allowed for as half the accounts.
    return float(bdtr(found // 2, max(accounts // 2, 1), min(usual, _FULLEST_SHARE)))


def risky_unknowns(month: Period, thinning: Thinning, tally: ScoreCounts) -> CompletenessIssue:
    hidden, p_value = _hidden_bads(thinning.unknowns, tally, among_goods=False)
    return CompletenessIssue(
        check="risky_unknowns",
        month=month,
        found=hidden,
        usual=tally.all_bads,
        p_value=p_value,
    )


def _mean_rank(chosen: ScoreCounts, peers: Floats, tally: ScoreCounts) -> float:
    places = tally.risk.searchsorted(chosen.risk).clip(max=len(tally.risk) - 1)
    return dot(compute_placements(peers)[places], chosen.goods) / chosen.all_goods


def _hidden_bads(
    chosen: ScoreCounts | None, tally: ScoreCounts, *, among_goods: bool, beyond: float = 0
) -> tuple[float, float]:
    """How many more of the chosen must be bad for them to score as they do, and its p-value.

    They are held against the goods if they are counted among those, and else against all.
    """
    if not (chosen and tally.all_goods):
        return 0.0, 1.0
    peers, count = tally.goods if among_goods else tally.accounts, chosen.all_goods
    skew = (_mean_rank(chosen, peers, tally) - 0.5) * count
    # Without known bads to compare with, any skew is taken at the strength of a usual model.
    separation = compute_auc(peers, tally.bads) - 0.5 if tally.all_bads >= 5 else 0.2
    separation = max(separation, 0.05)
    error = (count / 12 * (1 + count / peers.sum() * (-1 if among_goods else 1))) ** 0.5
    p_value = float(ndtr((beyond * separation - skew) / error)) if error > 0 else 1.0
    return float(np.clip(skew / separation, 0, count)), p_value


def late_bads(
    month: Period, thinning: Thinning, tally: ScoreCounts, before: Cohort
) -> CompletenessIssue:
    """`final` bads that are dated long after their window, beyond the share of goods that are."""
    goods, bads, late = int(tally.all_goods), int(tally.all_bads), thinning.late_bads
    usual = thinning.late_goods / max(goods, 1)
    excess = float(late - usual * bads)
    if (then := before.reconciliation) and then.bad and before.performance:
        # Where every row is stamped anew, the late bads are those that it did not have before.
        in_time = then.bad - sum(each.found for each in before.doubts if each.check == "late_bads")
        excess = max(excess, min(late, bads - in_time * (bads + goods) / before.performance.n))
    return CompletenessIssue(
        check="late_bads",
        month=month,
        found=excess,
        usual=bads,
        p_value=_chance_of_share(round(bads - excess), bads, 1) if excess > 0 else 1,
    )
