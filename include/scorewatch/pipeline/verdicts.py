"""Run the registered checks on the records that are due, and store each record's verdict.

A verdict rests only on what was known on its night. All nights of a backfill share one suite run.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import partial

from scorewatch.checks.base import Check, PendingRecord
from scorewatch.checks.context import CheckContext
from scorewatch.checks.evaluator import Evaluator
from scorewatch.checks.registry import build_all_thresholds, get_enabled_checks
from scorewatch.common.periods import DAY, DEVELOPMENT, Grain, Period, list_days_between
from scorewatch.pipeline.delivery_issues import update_delivery_issues
from scorewatch.pipeline.night import Night
from scorewatch.pipeline.runner import Changes, Job, run_job
from scorewatch.profiling.groups import get_monitored_groups
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.stability import SEGMENTS
from scorewatch.store.check_results import PendingEvaluation, group_by_run_date, save_check_results
from scorewatch.store.records import Record, RecordEntry, RecordKey, RecordKind, Records

# Alerts rest on the days this far back, so these are evaluated again when an input changes.
_REEVALUATION_WINDOW = timedelta(days=14)
_GRAINS: dict[RecordKind, tuple[Grain, ...]] = {
    "day": ("day",),
    "stability": ("day", "trailing", "month", "quarter"),
}


def evaluate_checks(night: Night, evaluator: Evaluator) -> None:
    model, snapshot = night.model, night.history.snapshot
    settings = (
        (model.limits, model.score, model.scores, model.calendar, model.fairness),
        # The thresholds themselves, so that a release which changes them evaluates again.
        build_all_thresholds(model, snapshot),
        list(snapshot.decisions),
    )
    inputs: tuple[RecordKind, ...] = (
        "day",
        "stability",
        "month end",
        "fairness",
        "cohort",
        "feed",
        "vintage",
    )
    run_job(night.version, Job("verdicts", inputs, settings, partial(_evaluate, night, evaluator)))


def _evaluate(night: Night, evaluator: Evaluator, changes: Changes) -> Iterator[RecordEntry]:
    checks = get_enabled_checks(night.model, night.history.snapshot)
    stale_from = _find_stale_days(night, changes)
    # By night, the days that became short or disputed, or ceased to be.
    resettled_days: dict[date, set[date]] = {}
    # In this order, so that a check can read the stored verdicts of the kinds before its own.
    selectors: dict[RecordKind, Callable[[], list[PendingEvaluation]]] = {
        "day": partial(_select_new_or_stale, night, changes, "day", stale_from),
        "stability": partial(_select_new_or_stale, night, changes, "stability", stale_from),
        "month end": partial(_select_month_ends, night, changes),
        "fairness": partial(_select_parities, night, changes),
        "cohort": partial(_select_cohorts, night, changes, resettled_days),
        "feed": partial(_select_new, night, changes, "feed", changes.is_everything),
        "early warning": partial(_select_early_warnings, changes),
    }
    for kind, select_due in selectors.items():
        if kind_checks := [check for check in checks if kind in check.record_kinds]:
            yield from _evaluate_kind(night, evaluator, kind_checks, kind, select_due())
        if kind == "day":
            changed_days = (record.period.last for record in changes.records["day"])
            first_day = min([*stale_from.values(), *changed_days], default=changes.last_night)
            resettled_days |= update_delivery_issues(night, changes, first_day)
    yield from build_validation_entries(night, evaluator)


def _evaluate_kind(
    night: Night,
    evaluator: Evaluator,
    checks: list[Check],
    kind: RecordKind,
    due: list[PendingEvaluation],
) -> Iterator[RecordEntry]:
    """Store the verdicts of `due`. An early warning has no record, so yield it as an entry."""
    if not due:
        return
    history, baselines = night.history, {}
    if kind == "cohort":
        development = history.cohorts(history.snapshot.segments, ["development"])
        baselines = {judged.segment: judged.cohort for judged in development}
    pending = []
    for run_date, records in group_by_run_date(due):
        context = CheckContext(history.during(run_date), run_date, kind, records, baselines)
        pending += [PendingRecord(context, record) for record in records]
    for check in checks:
        check.evaluate_records(evaluator, pending)
    if kind == "early warning":
        for item in pending:
            yield RecordEntry(kind, DEVELOPMENT, ALL, item.verdict, item.context.run_date)
        return
    encoded = (
        item.verdict.model_dump_json().encode()
        if item.encoded_verdict is None
        else item.encoded_verdict
        for item in pending
    )
    save_check_results(night.version, kind, zip(due, encoded, strict=True))


def build_validation_entries(night: Night, evaluator: Evaluator) -> Iterator[RecordEntry]:
    """Yield, for each suite, the expectations that `evaluator` has run and their results."""
    for suite, results in evaluator.validations.items():
        body = json.dumps(results, default=str).encode()
        yield RecordEntry("validation", Period.day(night.day), suite, body)


def _find_stale_days(night: Night, changes: Changes) -> dict[date, date]:
    """Return by night the first day whose verdict may have changed, though its record has not.

    Only the days that alerts rest on are judged again. Older verdicts stay as they were given.
    """
    scores = night.model.scores
    causes = [
        (record.as_of, record.period.last)
        for record in changes.records["day"]
        if record.verdict is None or record.as_of >= changes.first_night
    ]
    first_night = _get_first_night(changes)
    if changes.is_everything:
        causes.append((first_night, date.min))
    if scores.cadence == "monthly":
        # A month's deliveries are judged together, and again once the month is over.
        causes += [
            (on, on)
            for on in list_days_between(first_night, changes.last_night)
            if (on + DAY).day == 1
        ]
        causes = [(on, day.replace(day=1)) for on, day in causes]
    stale_from: dict[date, date] = {}
    for on, day in causes:
        stale_from[on] = min(day, stale_from.get(on, day))
    short_days = night.history.load_delivery_issues().list_unsettled_days()
    short_months = {day.replace(day=1) for day in short_days} if scores.is_monthly else set()
    for on, day in stale_from.items():
        # A late part of a short month changes the verdict of that month's last day, however old.
        if day in short_months:
            continue
        latest = night.history.during(on).last_day_with_rows() or on
        stale_from[on] = max(day, min(latest - _REEVALUATION_WINDOW, scores.get_recheck_start(on)))
    return stale_from


def _get_first_night(changes: Changes) -> date:
    """A version's first run has no night before it, and begins with its first delivery."""
    if changes.first_night > date.min:
        return changes.first_night
    return min((record.as_of for record in changes.records["day"]), default=changes.last_night)


def _group_unevaluated(changes: Changes, kind: RecordKind) -> dict[date, dict[RecordKey, Record]]:
    """Return by night the records that it left without a verdict."""
    by_night: dict[date, dict[RecordKey, Record]] = defaultdict(dict)
    for record in changes.records[kind]:
        key = record.period, record.segment
        by_night[record.as_of].pop(key, None)
        if record.verdict is None:
            by_night[record.as_of][key] = record
    return by_night


def _select_new_or_stale(
    night: Night, changes: Changes, kind: RecordKind, stale_from: dict[date, date]
) -> list[PendingEvaluation]:
    """Return new records, and those that a stale day falls in, in the order of their nights."""
    by_night = _group_unevaluated(changes, kind)
    for on, first in stale_from.items():
        standing = Records(night.version, on).latest(
            kind,
            segments=[ALL, SEGMENTS],
            grains=_GRAINS[kind],
            first=first,
            last=Period.quarter(on).last,
        )
        by_night[on] |= {(record.period, record.segment): record for record in standing}
    return _sort_by_night(by_night)


def _sort_by_night(by_night: dict[date, dict[RecordKey, Record]]) -> list[PendingEvaluation]:
    return [
        PendingEvaluation(on, record) for on in sorted(by_night) for record in by_night[on].values()
    ]


def _select_new(
    night: Night, changes: Changes, kind: RecordKind, include_all: bool
) -> list[PendingEvaluation]:
    """Return the records without a verdict, and with `include_all` the current ones too."""
    by_night = _group_unevaluated(changes, kind)
    if include_all:
        first_night = _get_first_night(changes)
        current = Records(night.version, first_night).latest(kind)
        by_night[first_night] |= {(record.period, record.segment): record for record in current}
    return _sort_by_night(by_night)


def _select_cohorts(
    night: Night, changes: Changes, resettled_days: dict[date, set[date]]
) -> list[PendingEvaluation]:
    has_new_baseline = any(
        period == DEVELOPMENT
        for records in _group_unevaluated(changes, "cohort").values()
        for period, _ in records
    )
    by_night: dict[date, dict[RecordKey, Record]] = defaultdict(dict)
    for run_date, record in _select_new(
        night, changes, "cohort", changes.is_everything or has_new_baseline
    ):
        by_night[run_date][record.period, record.segment] = record
    for run_date, days in resettled_days.items():
        records = Records(night.version, run_date).latest("cohort", first=min(days)) if days else []
        by_night[run_date] |= {
            (record.period, record.segment): record
            for record in records
            if any(day in record.period for day in days)
        }
    return _sort_by_night(by_night)


def _select_month_ends(night: Night, changes: Changes) -> list[PendingEvaluation]:
    """Return every segment of each due month, since the whole book's verdict affects them all."""
    due = _select_new(night, changes, "month end", changes.is_everything)
    return [
        PendingEvaluation(run_date, record)
        for run_date, last in dict.fromkeys((item.night, item.record.period.last) for item in due)
        for record in Records(night.version, run_date).latest("month end", first=last, last=last)
    ]


def _select_parities(night: Night, changes: Changes) -> list[PendingEvaluation]:
    """Return the due records of the watched attributes. Others keep the verdicts that they have."""
    watched = get_monitored_groups(night.model, night.history.snapshot).values()
    attributes = {groups.bins.column for groups in watched}
    return [
        item
        for item in _select_new(night, changes, "fairness", changes.is_everything)
        if item.record.segment in attributes and item.record.period != DEVELOPMENT
    ]


def _select_early_warnings(changes: Changes) -> list[PendingEvaluation]:
    """Return an empty record for each night on which a vintage changed."""
    nights = {changes.night_of(record.as_of) for record in changes.records["vintage"]}
    if changes.is_everything:
        nights.add(_get_first_night(changes))
    return [
        PendingEvaluation(run_date, Record(0, DEVELOPMENT, ALL, run_date, None, b"", None))
        for run_date in sorted(nights)
    ]
