"""Notice a segment or a fairness group that stops arriving, which no PSI need show."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from itertools import groupby

import numpy as np
from scipy.special import bdtr

from scorewatch.checks.base import Observation
from scorewatch.common.periods import Period, list_days_between
from scorewatch.config.calendar import Calendar
from scorewatch.config.model import Model
from scorewatch.profiling.groups import get_monitored_groups
from scorewatch.schemas.day import Day
from scorewatch.schemas.groups import count_rows_by_group, sum_groups
from scorewatch.schemas.snapshot import ALL, Snapshot

# A segment is silent in a delivery that has under this much of its usual share.
TRICKLE = 0.1
# Longer than a branch is closed for a weekend. Holidays do not count towards it.
SHORTEST_SILENCE = timedelta(days=5)
LOST_GROUPS = "lost_group_share"
# A smaller group may well be absent from one delivery.
TELLING_SHARE = 0.05


def silent_segments(
    model: Model, snapshot: Snapshot, when: date, delivered: Mapping[date, Day]
) -> Iterator[Observation]:
    """`delivered` has the recent days with rows, in order, up to this one."""
    unit_of = model.scores.get_delivery_period
    calendar = model.holiday_calendar
    for bins in snapshot.segment_columns:
        # A column that has lost all of its levels has an alert of its own.
        if bins.column in delivered[when].unsegmented:
            continue
        for segment in bins.named_segments:
            is_plainly_there = (
                delivered[when].get_segment_row_count(segment) >= TRICKLE * delivered[when].rows
            )
            if is_plainly_there or segment in model.limits.data.closed_segments:
                continue
            units: dict[Period, list[int]] = {}
            for date_of_day, day in delivered.items():
                if bins.column not in day.unsegmented:
                    sums = units.setdefault(unit_of(date_of_day), [0, 0])
                    sums[0] += day.get_segment_row_count(segment)
                    sums[1] += day.rows
            yield from _silence(snapshot, calendar, when, bins.column, segment, units)


def _silence(
    snapshot: Snapshot,
    calendar: Calendar,
    when: date,
    column: str,
    segment: str,
    units: dict[Period, list[int]],
) -> Iterator[Observation]:
    own, rows = np.array(list(units.values())).T
    then, whole = (snapshot.development(name)[snapshot.spans[0]].sum() for name in (segment, ALL))
    usual = max(then / whole, own.sum() / rows.sum())
    is_silent = own < TRICKLE * usual * rows
    if not is_silent[-1]:
        return
    *earlier, length = [len(list(run)) for silent, run in groupby(is_silent) if silent]
    # Some segments come in batches. A silence that has ended twice before is their habit.
    habit = sorted(earlier)[-2] if len(earlier) > 1 else 0
    periods = list(units)
    since = periods[-length].first
    open_days = sum(
        not (calendar.may_be_holiday(day) or calendar.is_christmas_week(day))
        for day in list_days_between(since, periods[-1].last)
    )
    if length <= 1.5 * habit or open_days < SHORTEST_SILENCE.days:
        return
    came, among = int(own[-length:].sum()), int(rows[-length:].sum())
    text = (
        f"{segment} has stopped arriving: it has {came:,} of the {among:,} rows since {since}, "
        f"where it used to have {usual:.0%}."
    )
    # Half its usual share allows for a segment that is merely quiet.
    evidence = {"p_value": float(bdtr(came, among, usual / 2))}
    yield Observation(
        "vanished_share",
        usual,
        column,
        Period.day(when),
        text,
        segment,
        evidence,
        is_column=True,
    )


def lost_groups(
    model: Model, snapshot: Snapshot, when: date, days: list[Day], which: str
) -> Iterator[Observation]:
    """Groups that are all but absent from these `days`, whose rows `which` puts in words."""
    for column, groups in get_monitored_groups(model, snapshot).items():
        name = groups.bins.column
        now = count_rows_by_group(sum_groups(day.groups.get(column, {}) for day in days))
        # A column that is monitored anyway has an alert of its own when it is absent.
        if when < groups.since or not now or any(name in day.flaws.absent for day in days):
            continue
        rows, known = round(sum(now.values())), groups.bins.named_segments
        then = count_rows_by_group(groups.development) or groups.rows
        shares = {name: then[name] / sum(then.values()) for name in known if name in then}
        lost = {
            segment: share
            for segment, share in shares.items()
            if segment not in model.limits.data.closed_segments
            if share >= TELLING_SHARE and now.get(segment, 0) < TRICKLE * share * rows
        }
        usual = sum(lost.values())
        # A group's share swings from day to day, so the test allows it to halve.
        tested = usual / 2
        text = f"Hardly any of the {which} are {' or '.join(lost)}, as {usual:.0%} usually are."
        if not now.keys() & known:
            usual = tested = sum(shares.values()) or 1
            text = f"None of the {which} has a known {name!r}, so fairness cannot be judged."
        # The share tested is a half at most, so that a handful of rows is no fault.
        chance = bdtr(round(sum(now.get(name, 0) for name in lost)), rows, min(tested, 0.5))
        evidence = {"p_value": float(chance)}
        yield Observation(
            LOST_GROUPS,
            usual,
            name,
            Period.day(when),
            text,
            evidence=evidence,
            is_column=True,
        )
