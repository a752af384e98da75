"""Measure the stability of every period that a changed day falls in, night by night."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from itertools import groupby

from scorewatch.common.periods import DAY, TRAILING_DAYS, Period
from scorewatch.pipeline.night import Night
from scorewatch.pipeline.runner import Changes, Checkpoint, Job, run_job
from scorewatch.queries.period_views import DayRevisions, View, group_by_quarter, read_view_counts
from scorewatch.schemas.snapshot import ALL, DECISION_CELLS
from scorewatch.schemas.stability import (
    NO_RESULT,
    SEGMENTS,
    compute_counts_checksum,
    encode_stability_records,
)
from scorewatch.store.records import RecordEntry


def measure_stability(night: Night) -> None:
    for each in (night, *night.predecessors()) if night.history.frozen else ():
        run_job(each.version, Job("stability", ("day",), None, partial(_measure_changes, each)))


def _measure_changes(night: Night, changes: Changes) -> Iterator[RecordEntry | Checkpoint]:
    # A month of nights, and a quarter of periods, at a time keep a long backfill's memory flat.
    months = [list(views) for _, views in groupby(_touched(changes), _month_of_night)]
    for done, views in enumerate(months):
        night.progress("Measuring stability", done, len(months))
        for together in group_by_quarter(views):
            yield from _measure(night, together)
        if views is not months[-1]:
            yield Checkpoint(views[-1].night)


def _month_of_night(view: View) -> date:
    return view.night.replace(day=1)


def _touched(changes: Changes) -> list[View]:
    views = set()
    for record in changes.records["day"]:
        day, night = record.period.last, changes.night_of(record.as_of)
        later = (day + DAY * ahead for ahead in range(min(TRAILING_DAYS, (night - day).days + 1)))
        periods = (record.period, Period.month(day), Period.quarter(day))
        views |= {View(night, period) for period in (*periods, *map(Period.trailing, later))}
    return sorted(views)


def _measure(night: Night, views: list[View]) -> Iterator[RecordEntry]:
    snapshot = night.history.snapshot
    # A period has a result if one of its days has a record; a window, only if its last day has.
    deciding = [
        View(when, Period.day(period.last) if period.grain == "trailing" else period)
        for when, period in views
    ]
    days = DayRevisions.for_views(night.version, "day", ALL, deciding)
    is_known = days.select(deciding).any(axis=1)
    # The whole book keeps a result for a period without rows, to show that it had none.
    bodies = encode_stability_records(
        snapshot, ALL, read_view_counts(night.history, ALL, views)[is_known]
    )
    by_segment = [_checksums(night, segment, views) for segment in snapshot.segments[1:]]
    for view, has_days, *checksums in zip(views, is_known, *by_segment, strict=True):
        yield RecordEntry(
            "stability", view.period, ALL, next(bodies) if has_days else None, view.night
        )
        has_results = has_days and any(checksum != NO_RESULT for checksum in checksums)
        body = b"".join(checksums) if has_results else None
        yield RecordEntry("stability", view.period, SEGMENTS, body, view.night)


def _checksums(night: Night, segment: str, views: list[View]) -> list[bytes]:
    counts = read_view_counts(night.history, segment, views)
    is_enough = counts[:, -DECISION_CELLS:].sum(axis=1) >= night.model.get_min_account_count(
        segment
    )
    return [
        compute_counts_checksum(own) if is_shown else NO_RESULT
        for own, is_shown in zip(counts, is_enough & counts.any(axis=1), strict=True)
    ]
