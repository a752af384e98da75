"""Turn the stored verdicts into alerts, one night after another."""

from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial

from scorewatch.checks.base import VersionState
from scorewatch.checks.evaluator import Evaluator
from scorewatch.checks.external import CustomCheck
from scorewatch.checks.registry import get_checks
from scorewatch.common.periods import DAY, Period, list_days_between
from scorewatch.config.model import Model
from scorewatch.pipeline.alert_records import process_alerts
from scorewatch.pipeline.custom import run_custom_suites
from scorewatch.pipeline.night import Night
from scorewatch.pipeline.runner import Changes, Checkpoint, Job, run_job
from scorewatch.pipeline.verdicts import build_validation_entries
from scorewatch.queries.reader import History
from scorewatch.schemas.alert import REOPEN_WITHIN, Alert
from scorewatch.store.alerts import load_alerts
from scorewatch.store.records import RecordEntry

_FAREWELL = timedelta(days=90)


def replay_alerts(night: Night, evaluator: Evaluator, *, is_replaced: bool) -> None:
    work = partial(_replay, night, evaluator, is_replaced=is_replaced)
    run_job(night.version, Job("alerts", (), None, work))


def _replay(
    night: Night, evaluator: Evaluator, changes: Changes, *, is_replaced: bool
) -> Iterator[RecordEntry | Checkpoint]:
    """Each night sees only its own records. Its alerts commit by themselves, and bear repeating."""
    busy = _busy_nights(night, changes)
    closes_on = _closing_night(night.model) if is_replaced else date.max
    last_busy, last_processed = min(busy), min(busy) - DAY
    unresolved: list[Alert] = []
    for on in list_days_between(min(busy), night.day):
        if on in busy:
            last_busy = on
        elif on != closes_on and not any(_may_age(alert, on, last_busy) for alert in unresolved):
            continue
        if last_processed < on - DAY:
            # Otherwise a killed run would resume on a skipped night, with this night's alerts.
            yield Checkpoint(on - DAY)
        last_processed = on
        history = night.history.during(on)
        checks = get_checks(history.model)
        if on >= closes_on:
            with night.version.database.transaction():
                process_alerts(history, on, checks.values(), "closed")
                night.version.updated(closed_on=on)
            return
        # Before the alerts' transaction, since they may read a delivery.
        custom = run_custom_suites(history, evaluator) if on in busy and not is_replaced else None
        checks["custom"] = CustomCheck(custom)
        state: VersionState = "replaced" if is_replaced else "active"
        unresolved = process_alerts(history, on, checks.values(), state)
        if on < night.day:
            yield Checkpoint(on)
        elif custom:
            yield from build_validation_entries(night, evaluator)


def _busy_nights(night: Night, changes: Changes) -> set[date]:
    """The first and the last that are still to do, and those between that stored anything."""
    first, last = changes.first_night, changes.last_night
    between = night.records.nights(first) if first < last else []
    # A version's first run has no night before it.
    return {first if first > date.min else last, *between, last}


def _may_age(alert: Alert, night: date, last_busy: date) -> bool:
    """With nothing new, an acknowledgement can still run out, and a fault in the data grow old."""
    is_ageing = alert.finding.kind == "data" and night <= last_busy + REOPEN_WITHIN + DAY
    return is_ageing or alert.has_lapsed(night)


def _closing_night(replaced: Model) -> date:
    """No later cohort can clear a replaced version's alerts, so they are closed after a while."""
    assert replaced.scores.until
    quarter = Period.quarter(replaced.scores.until)
    matured = replaced.outcomes.matures_on(quarter) if replaced.outcomes else quarter.last
    return matured + _FAREWELL + DAY


def close_abandoned_versions(night: Night) -> None:
    """One that was replaced before it counted a row has no later night to resolve its alerts."""
    for version in night.other_versions():
        history = History(version)
        if history.last_day_with_rows() is None and load_alerts(version, since=date.max):
            history = History(version.updated(as_of=night.day))
            process_alerts(history, night.day, get_checks(history.model).values(), "closed")
