"""Measure each month that has ended, and again whenever a day that it rests on changes."""

from collections.abc import Collection, Iterator
from datetime import date
from functools import cache, partial

from scorewatch.checks.month_end import ClosingMonth, watch_for
from scorewatch.common.periods import Period, from_month_number, to_month_number
from scorewatch.ledger.engine_factory import open_model_sql_engine
from scorewatch.pipeline.cohorts.retention import has_expired
from scorewatch.pipeline.night import Night
from scorewatch.pipeline.runner import Changes, Job
from scorewatch.store.records import RecordEntry

# Incrementing this recomputes the stored months that the ledger still holds.
_METHOD_REVISION = 2


def month_ends_job(night: Night, lost: Collection[str]) -> Job:
    """`lost` names ledger files that are damaged or gone, and cannot be rebuilt."""
    model = night.model
    settings = model.id, model.exposure, model.limits.data.volume, _METHOD_REVISION
    return Job("month ends", ("day",), settings, partial(_measure, night, lost))


def _due(night: Night, changes: Changes) -> dict[Period, date]:
    """The months, in order, each with the night that its result belongs to."""
    first = changes.first_night if not changes.is_everything else date.min
    since = to_month_number(max(first, night.version.started_on or changes.last_night))
    changed_on = dict.fromkeys(range(since, to_month_number(changes.last_night) + 1), date.min)
    for record in changes.records["day"]:
        for ahead in (0, *watch_for(night.model).months_back):
            number = to_month_number(record.period.last) + ahead
            changed_on[number] = max(changed_on.get(number, date.min), record.as_of)
    months = {from_month_number(number): changed_on[number] for number in sorted(changed_on)}
    return {
        month: changes.night_of(max(month.last, on))
        for month, on in months.items()
        if month.last <= changes.last_night
    }


def _measure(night: Night, lost: Collection[str], changes: Changes) -> Iterator[RecordEntry]:
    model, due = night.model, _due(night, changes)
    days = cache(lambda month: night.history.days(month.first, month.last))

    def is_kept(on: date, month: Period) -> bool:
        if model.retention and has_expired(model, model.retention, month, on):
            return False
        return all(day.ledger.keys().isdisjoint(lost) for day in days(month).values())

    if not due:
        return
    with open_model_sql_engine(model) as space:
        for done, (month, on) in enumerate(due.items()):
            night.progress("Measuring months' ends", done, len(due))
            if not is_kept(on, month):
                continue
            records = night.records.latest("month end", first=month.last, last=month.last)
            stored = {record.segment: record.body for record in records}
            closing = ClosingMonth(night.history, month, space, days, partial(is_kept, on), stored)
            found = watch_for(model).measure(closing) if closing.scored(month) else {}
            found = {
                name: it
                for name, it in found.items()
                if it.accounts >= model.get_min_account_count(name)
            }
            for segment in {**stored, **found}:
                yield RecordEntry("month end", month, segment, found.get(segment), on)
