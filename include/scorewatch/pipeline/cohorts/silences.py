"""Stretches of a dated feed that have no rows, or far fewer than the time around them."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from itertools import pairwise

import numpy as np

from scorewatch.common.periods import (
    DAY,
    DateRange,
    Period,
    add_months,
    from_month_number,
    to_month_number,
)
from scorewatch.config.feeds import Outcomes
from scorewatch.metrics.evidence import compute_poisson_lower_tail
from scorewatch.schemas.cohort import CompletenessIssue

# How long after a window the feed still tells something of what was usual within it.
HINDSIGHT = DAY * 35
LOOK_BACK = DAY * 200
# A feed with this many rows on a usual date has none by chance once in 20,000.
_STEADY_ROWS = 10
_NEIGHBOURS = 12
# Longer than Easter or Christmas closes a bank.
_LONGEST_BREAK_DAYS = 11
_LONG_WEEKEND_DAYS = 4
# Rows that come at random leave a gap of this many times their mean once in a million.
_UNLIKELY_GAPS = 14
_STRAY_SHARE = 0.12
_EVENT_SWING = 0.15


def silences(
    outcomes: Outcomes, month: Period, window: DateRange, rows_by_day: Mapping[date, int]
) -> Iterator[CompletenessIssue]:
    rows_by_day = _without_strays(rows_by_day)
    yield from _long_gaps(month, window, rows_by_day)
    yield from _many_breaks(month, window, rows_by_day)
    # Events take months to begin, but an account has a status from the start.
    if outcomes.layout == "statuses" and _begins_late(month, rows_by_day):
        yield CompletenessIssue(
            check="silence", month=month, days=DateRange(window.first, min(rows_by_day) - DAY)
        )


def _gaps_between(days: Sequence[date]) -> list[int]:
    return [(later - earlier).days for earlier, later in pairwise(days)]


def _begins_late(month: Period, rows_by_day: Mapping[date, int]) -> bool:
    """Whether a steady feed, monthly or more often, lacks the two months after this one."""
    days = sorted(rows_by_day)
    return (
        len(days) > 1
        and statistics.median(_gaps_between(days)) <= 35
        and statistics.median(rows_by_day.values()) >= _STEADY_ROWS
        and to_month_number(days[0]) > to_month_number(month.last) + 2
    )


def _long_gaps(
    month: Period, window: DateRange, rows_by_day: Mapping[date, int]
) -> Iterator[CompletenessIssue]:
    """Each gap between two dates is held against the gaps on either side of it."""
    days = sorted(rows_by_day)
    gaps = _gaps_between(days)
    for place, gap in enumerate(gaps):
        silent = DateRange(days[place] + DAY, days[place + 1] - DAY)
        if gap <= _LONGEST_BREAK_DAYS or not silent.meets(window):
            continue
        start = max(place - _NEIGHBOURS, 0)
        before, after = gaps[start:place], gaps[place + 1 : place + 1 + _NEIGHBOURS]
        # A stray row or two does not show that the feed was still meant to be running.
        has_resumed = sum(rows_by_day[day] for day in days[place + 1 : place + 4]) >= 3
        if not (has_resumed and (before or after)):
            continue
        near = [rows_by_day[day] for day in days[start : place + _NEIGHBOURS]]
        if statistics.median(near) >= _STEADY_ROWS:
            usual = statistics.median(before + after)
            # What is missing are the dates in between, on which rows were due.
            margin = DAY * int(usual * 0.8)
            due = DateRange(silent.first + margin, silent.last - margin)
            is_long = gap > 1.5 * usual and due.meets(window)
            if usual >= 28:
                silent = _months_between(days[place], days[place + 1])
        else:
            usual = max(statistics.mean(side) for side in (before, after) if side)
            is_long = gap > _UNLIKELY_GAPS * usual and len(before + after) >= _NEIGHBOURS
        if is_long:
            yield CompletenessIssue(check="silence", month=month, days=silent, usual=usual)


def _months_between(earlier: date, later: date) -> DateRange:
    """Those that two monthly snapshots skip. A snapshot a few days off keeps its month."""
    to_mid_month = DAY * (15 - earlier.day)
    first, last = earlier + DAY * 30 + to_mid_month, later - DAY * 30 + to_mid_month
    return DateRange(Period.month(first).first, Period.month(last).last)


def _without_strays(rows_by_day: Mapping[date, int]) -> dict[date, int]:
    """A few rows do not end a silence. They are few by both sides, since a book can grow."""
    days = sorted(rows_by_day)
    counts = [rows_by_day[day] for day in days]

    def is_stray(place: int) -> bool:
        sides = filter(None, (counts[:place], counts[place + 1 :]))
        busy_days = [sorted(side)[len(side) * 3 // 4] for side in sides]
        return counts[place] <= _STRAY_SHARE * min(busy_days, default=0)

    return {day: counts[place] for place, day in enumerate(days) if not is_stray(place)}


def _many_breaks(
    month: Period, window: DateRange, rows_by_day: Mapping[date, int]
) -> Iterator[CompletenessIssue]:
    """In a busy daily feed, breaks that each pass for a holiday but together are too long."""
    days = sorted(day for day in rows_by_day if window.holds(day))
    gaps = [DateRange(earlier + DAY, later - DAY) for earlier, later in pairwise(days)]
    if len(gaps) < _NEIGHBOURS or statistics.median(gap.length for gap in gaps):
        return
    breaks = [gap for gap in gaps if gap.length > _LONG_WEEKEND_DAYS]
    is_busy = statistics.median(rows_by_day[day] for day in days) >= 3
    if is_busy and sum(gap.length for gap in breaks) > max(_LONGEST_BREAK_DAYS, window.length / 10):
        yield CompletenessIssue(
            check="silence", month=month, days=max(breaks, key=lambda gap: gap.length)
        )


def thin_event_months(
    month: Period,
    window: DateRange,
    rows_by_day: Mapping[date, int],
    booked_in: Callable[[int], int],
) -> Iterator[CompletenessIssue]:
    """Each whole month of the window, against the three before it and any whole ones after.

    `booked_in` gives the accounts of a month, by its number.
    """
    rows: Counter[int] = Counter()
    for day, count in rows_by_day.items():
        rows[to_month_number(day)] += count
    if not rows:
        return
    first, last_whole = min(rows), to_month_number(max(rows_by_day) + DAY * 4) - 1
    length = to_month_number(window.last) - to_month_number(month.last)

    def on_book(number: int) -> int:
        return sum(map(booked_in, range(number - length, number + 1)))

    for number in range(
        max(to_month_number(window.first), first + 1), to_month_number(window.last) + 1
    ):
        # An empty month is a silence, or else lies beyond the feed's end.
        if number > last_whole or rows[number] < 3:
            continue
        before = range(max(number - 3, first), number)
        usual = float(statistics.median(rows[earlier] for earlier in before))
        after = max((rows[later] for later in range(number + 1, last_whole + 1)), default=0)
        if rows[number] < usual > after:
            # A book that shrinks has fewer events by nature, and more so if they come early.
            shrunk = min(on_book(number) / (max(map(on_book, before)) or 1), 1)
            booked = booked_in(number)
            is_running_off = not booked or booked < max(map(booked_in, before)) / 2
            usual = max(usual * shrunk / (2 if is_running_off else 1), after)
        thin = from_month_number(number)
        yield CompletenessIssue(
            check="few_events",
            month=month,
            days=DateRange(thin.first, thin.last),
            found=rows[number],
            usual=usual,
            p_value=compute_poisson_lower_tail(rows[number], usual, _EVENT_SWING),
        )


def stopped_bads(
    month: Period, own: Sequence[int], earlier: Sequence[Sequence[int]]
) -> list[CompletenessIssue]:
    """A feed can freeze, or change its ids, and still bring its usual rows.

    Each cohort is given as its bads after 1, 2, ... months on book.
    """
    usual = np.sum([each for each in earlier if len(each) == len(own)] or [[0] * len(own)], axis=0)
    doubts = []
    for age in range(len(own) - 1):
        if min(int(usual[age]), own[age]) >= _STEADY_ROWS:
            expected = float(own[age] * (usual[-1] / usual[age] - 1))
            swing = (
                _EVENT_SWING**2 + 1 / own[age] + 1 / max(int(usual[-1] - usual[age]), 1)
            ) ** 0.5
            found = own[-1] - own[age]
            days = DateRange(
                add_months(month.last, age + 1) + DAY, add_months(month.last, len(own))
            )
            chance = compute_poisson_lower_tail(found, expected, swing)
            doubts.append(
                CompletenessIssue(
                    check="bads_stop",
                    month=month,
                    days=days,
                    found=found,
                    usual=expected,
                    p_value=chance,
                )
            )
    return sorted(doubts, key=lambda doubt: doubt.p_value)[:1]


def could_be_chance(rows_by_day: Mapping[date, int], closes_on: date) -> bool:
    """Whether so few events were still to come that their absence says nothing of the feed."""
    rows, first, last = sum(rows_by_day.values()), min(rows_by_day), max(rows_by_day)
    return rows >= _STEADY_ROWS and rows * (closes_on - last).days <= 4 * (last - first).days
