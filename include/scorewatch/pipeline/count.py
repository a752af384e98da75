"""Count the deliveries that are new or have changed, and note those that are missing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from functools import partial

from scorewatch.common.errors import UsageError
from scorewatch.common.hashing import compute_digest
from scorewatch.common.periods import DAY, DEVELOPMENT, Period, format_day_ranges
from scorewatch.config.model import Model
from scorewatch.ledger.files import Ledger, parse_scoring_day
from scorewatch.pipeline.day_capacity import create_capacity_job
from scorewatch.pipeline.day_records import list_ledger_columns
from scorewatch.pipeline.days import NoRows, NotThere, Rows, Unchanged, Unreadable, next_state
from scorewatch.pipeline.delivery_reader import (
    DeliveryReader,
    compute_day_fingerprints,
    mark_unreadable,
)
from scorewatch.pipeline.freeze import freeze
from scorewatch.pipeline.handover import replaced_on
from scorewatch.pipeline.night import Night, ReportedError
from scorewatch.pipeline.runner import Changes, Checkpoint, Job, run_job
from scorewatch.pipeline.schedule import DaysDue
from scorewatch.profiling.counter import DeliveryCounter, DeliveryCounts
from scorewatch.profiling.deliveries import Delivery, find_deliveries, split_day_runs
from scorewatch.queries.judged_cohorts import verdict_of
from scorewatch.schemas.day import Backlog, Day
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.verdict import Verdict
from scorewatch.sources.parts import render
from scorewatch.store.records import RecordEntry

# An empty ledger file that is there while deliveries are read. A killed run leaves it behind.
UNFINISHED = "unfinished"
# Longer than an alert remembers a delivery's fault.
_REVISIONS_KEPT = timedelta(days=35)
_CORRECTIONS_AWAITED = timedelta(days=365)


def count(night: Night) -> None:
    Counting(night).finish()


def recount(night: Night, days: Iterable[date]) -> None:
    """Write these days' ledger files anew, where their deliveries can still be read."""
    model, snapshot = night.model, night.history.snapshot
    days = sorted(set(days))
    reference_days = _find_reference_days(night, days)
    examined_days = sorted({*days, *reference_days})
    known, _ = _stored_days(night, examined_days)
    schedule = DaysDue(night, None, night.day, night.day, frozenset())
    found = [
        delivery for delivery in find_deliveries(model.scores, examined_days) if delivery.parts
    ]
    counter = DeliveryCounter(model, snapshot, _cutoffs(known))
    spans = night.history.backlog().source_spans
    reader = DeliveryReader(
        night, snapshot, schedule, counter, known, found, reference_days, spans, reuses_files=False
    )
    states = {}
    with _writing_ledger(night) as unused:
        reader.read_deliveries(found, counter.count)
        entries: list[RecordEntry] = []
        for when, result in reader.results.items():
            if isinstance(result, Rows):
                occasion = schedule.occasion(when, night.as_of, known)
                states[when] = next_state(known.get(when), result, occasion)
                entries += reader.build_entries(when, states[when], night.as_of)
        night.records.store(entries)
        unused += reader.list_unused_files(states)


class Counting:
    """Plans what to read, then stores it all in one transaction."""

    def __init__(self, night: Night, successor_from: date | None = None) -> None:
        self._night, model = night, night.model
        snapshot = night.history.snapshot if successor_from else freeze(model, night.version)
        self._schedule = schedule = DaysDue.of(night, successor_from)
        self._backlog = night.history.backlog()
        self._ledger_settings = compute_digest(list_ledger_columns(model), model.scores.decision)
        unsettled = self._backlog.days
        if self._backlog.ledger_settings != self._ledger_settings:
            every_day = night.history.days().items()
            unsettled = [when for when, day in every_day if not _is_settled(model, day)]
        short_days = night.history.load_delivery_issues().list_unsettled_days()
        awaited = schedule.awaited([*unsettled, *self._backlog.faulty, *short_days])
        self._days = sorted({*schedule.watched, *unsettled, *awaited})
        reference_days = _find_reference_days(night, self._days)
        examined_days = sorted({*self._days, *reference_days})
        self._known, self._stamps = _stored_days(night, examined_days)
        self.counter = DeliveryCounter(model, snapshot, _cutoffs(self._known))
        # A day without rows stops being missed once the model file says that it was not scored.
        looked_for = [
            when
            for when in examined_days
            if model.scores.covers(when) or (when in self._known and self._known[when].rows)
        ]
        self._found = find_deliveries(model.scores, looked_for)
        self._reader = DeliveryReader(
            night,
            snapshot,
            schedule,
            self.counter,
            self._known,
            self._found,
            reference_days,
            self._backlog.source_spans,
        )
        self.deliveries = [
            delivery.narrowed(model, days)
            for delivery in self._found
            if delivery.parts and (days := self._days_to_read(delivery))
        ]

    def _days_to_read(self, delivery: Delivery) -> set[date]:
        schedule, known = self._schedule, self._known
        stamps = compute_day_fingerprints(self._night.model, delivery)
        # A day without rows has no record, but its files may have been read for another day.
        read_before = {self._stamps[when] for when in delivery.days if when in known}
        return {
            when
            for when, stamp in stamps.items()
            # A query has no stamp, and nor has a day that no file holds.
            if stamp is None
            or schedule.is_named(when)
            or schedule.is_new(when)
            or stamp not in ([self._stamps[when]] if when in known else read_before)
            or (when in known and known[when].state == "failed")
        }

    def finish(self, tally_of: Callable[[Delivery], DeliveryCounts] | None = None) -> None:
        """`tally_of` gives a delivery's counts where other workers have made them."""
        night, version = self._night, self._night.version
        states: dict[date, Day | None] = {}
        job = Job("count", ("day",), self._ledger_settings, partial(self._settle, states=states))
        # Never past the version's end, so that extending it counts the days since.
        reached = max(night.day, version.counted_to or night.day)
        reached = min(reached, night.model.scores.until or reached)
        self._note_unread()
        with _writing_ledger(night) as unused:
            self._reader.read_deliveries(self.deliveries, tally_of or self.counter.count)
            with version.database.transaction():
                run_job(version, job)
                if night.model.score.capacity is not None:
                    run_job(version, create_capacity_job(night))
                version.updated(started_on=self._schedule.started, counted_to=reached)
            unused += self._reader.list_unused_files(states)
        if self._schedule.replaced_on:
            return
        _count_for_predecessors(night)
        if fault := self._fault(states):
            raise ReportedError(fault)

    def _note_unread(self) -> None:
        """What the listing alone shows. Reading a delivery replaces this."""
        seen = self._reader.results
        for delivery in self._found:
            if delivery.problem:
                seen |= mark_unreadable(delivery, delivery.problem, blamed=None)
                continue
            for when in delivery.days:
                if not delivery.parts:
                    seen[when] = NotThere(delivery.place)
                elif when in self._known and self._known[when].rows:
                    seen[when] = Unchanged()
                else:
                    seen[when] = NoRows(delivery.place, delivery.is_dated)

    def _settle(
        self, changes: Changes, states: dict[date, Day | None]
    ) -> Iterator[RecordEntry | Checkpoint]:
        """Fills in each day's new state, in order, since a later day may be due for lack of it."""
        days, backlog = dict(self._known), []
        for run in split_day_runs(self._days):
            for when in run:
                night = changes.night_of(max(when, self._schedule.first))
                seen = self._reader.results.get(when, NotThere())
                occasion = self._schedule.occasion(when, night, days)
                states[when] = state = next_state(days.pop(when, None), seen, occasion)
                yield from self._reader.build_entries(when, state, night)
                if state:
                    days[when] = state
                    if state.problem or (isinstance(seen, Unreadable) and not seen.lacks_decisions):
                        backlog.append(when)
            # Storing two runs together would read all the days between them.
            yield Checkpoint(changes.last_night)
        revisions = self._backlog.revised | {
            when: day.revised_on for when, day in days.items() if day.revised_on
        }
        body = Backlog(
            days=backlog,
            faulty=self._faulty_days(changes),
            revised={
                when: night
                for when, night in sorted(revisions.items())
                if night - changes.first_night >= -_REVISIONS_KEPT
            },
            ledger_settings=self._ledger_settings,
            source_spans=self._reader.compute_source_spans(days),
        )
        yield RecordEntry("backlog", DEVELOPMENT, ALL, body)

    def _faulty_days(self, changes: Changes) -> list[date]:
        """Only of files, since a query would have to be run again to see whether it has changed."""
        if self._night.model.scores.sql:
            return []
        is_faulty = dict.fromkeys(self._backlog.faulty, True)
        for record in changes.records["day"]:
            is_faulty[record.period.last] = any(
                finding.suite == "deliveries"
                and (finding.severity == "red" or finding.metric == "volume_ratio")
                for finding in (verdict_of(record) or Verdict()).findings
            )
        oldest = self._night.as_of - _CORRECTIONS_AWAITED
        return sorted(when for when in is_faulty if is_faulty[when] and when >= oldest)

    def _fault(self, states: dict[date, Day | None]) -> str:
        """Of the night's own days, the latest at fault, and the names of the rest."""
        faults = {
            when: day.problem
            or f"The delivery for {when} lacks {', '.join(map(repr, day.flaws.absent))}."
            for when, day in states.items()
            if day and self._schedule.is_own(when) and day.state != "disputed"
            if day.problem or day.flaws.absent
        }
        if not faults:
            return ""
        *others, last = faults
        return faults[last] + (
            f" Other days at fault: {format_day_ranges(others)}." if others else ""
        )


def _count_for_predecessors(night: Night) -> None:
    """A version's last deliveries may come after the next version has begun."""
    for earlier in night.predecessors():
        if day := replaced_on(earlier.version):
            # Nobody can mend its settings now, as when its database has been given up.
            with suppress(UsageError):
                Counting(earlier, day).finish()


def _is_settled(model: Model, day: Day) -> bool:
    """Whether it was read whole, and for today's settings."""
    has_columns = set(list_ledger_columns(model)) <= set(day.ledger_columns)
    return not day.problem and has_columns and day.booked_by == model.scores.decision


def _find_reference_days(night: Night, days: list[date]) -> set[date]:
    """Return the last counted day before each run of `days`, where it may share their source.

    Only an earlier day shows whether a source's first examined day was corrected or rolled off.
    """
    scores = night.model.scores
    if scores.date is None:
        return set()
    return {
        previous
        for run in split_day_runs(days)
        if (previous := night.history.last_day_with_rows(run[0] - DAY))
        and render(scores, previous) == render(scores, run[0])
    }.difference(days)


def _stored_days(night: Night, days: list[date]) -> tuple[dict[date, Day], dict[date, str | None]]:
    """The records and stamps of these sorted days, and of those that could make one not due."""
    known, stamps = {}, {}
    for run in split_day_runs(days):
        first = min((night.model.get_due_period(day) or Period.day(day)).first for day in run)
        for record in night.records.latest(
            "day", segments=[ALL], grains=["day"], first=first, last=run[-1]
        ):
            known[record.period.last] = Day.model_validate_json(record.body)
            stamps[record.period.last] = record.inputs
    return known, stamps


def _cutoffs(days: dict[date, Day]) -> dict[date, float]:
    return {when: day.cutoff for when, day in days.items() if day.cutoff is not None}


@contextmanager
def _writing_ledger(night: Night) -> Iterator[list[str]]:
    """Gives a list for the files that are no longer needed, which go since they hold accounts."""
    ledger = Ledger(night.model)
    # Spark repeats a task that was cut short, and its first files are then nobody's.
    was_cut_short = night.model.is_on_spark or not ledger.lacking({UNFINISHED: 0})
    ledger.touch(UNFINISHED)
    unused: list[str] = []
    yield unused
    if was_cut_short:
        named = {name for day in night.history.days().values() for name in day.ledger}
        unused += filter(parse_scoring_day, ledger.listing().keys() - named)
    ledger.remove([*unused, UNFINISHED])
