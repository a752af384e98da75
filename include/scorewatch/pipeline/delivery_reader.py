"""Read deliveries, and give each of their days a result that accounts for its stored rows."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, partial

from scorewatch.common.addition import added
from scorewatch.common.errors import DataError, ServiceError
from scorewatch.common.hashing import compute_digest
from scorewatch.common.periods import DateRange, Period
from scorewatch.config.model import Model
from scorewatch.ledger.engine_factory import open_model_sql_engine
from scorewatch.ledger.files import get_amount_column, get_group_columns
from scorewatch.pipeline.day_records import DayBuilder
from scorewatch.pipeline.day_updates import (
    DayEvidence,
    DayUpdate,
    decide_retired_update,
    decide_update,
)
from scorewatch.pipeline.days import Archived, Disputed, NoRows, ReadResult, Rows, Unreadable
from scorewatch.pipeline.night import Night
from scorewatch.pipeline.retries import Retries
from scorewatch.pipeline.schedule import DaysDue
from scorewatch.pipeline.source_changes import SourceChange, SourceHistory
from scorewatch.profiling.counter import (
    DayCounts,
    DeliveryCounter,
    DeliveryCounts,
    MissingDecisionColumnError,
)
from scorewatch.profiling.deliveries import Delivery
from scorewatch.profiling.ledger_days import AccountDiff, LedgerDays
from scorewatch.profiling.model_type_guards import get_guards
from scorewatch.profiling.row_hashes import Hashes
from scorewatch.schemas.day import ARCHIVED_ROWS, UNKNOWN_SOURCE, Day, SourceDigest
from scorewatch.schemas.snapshot import ALL, Snapshot
from scorewatch.store.records import RecordEntry

Sources = dict[str, SourceDigest]


def compute_fingerprint(model: Model, delivery: Delivery) -> str | None:
    """Return a digest that is equal only if reading `delivery` again would give the same result."""
    settings = (
        model.scores,
        model.id,
        model.timezone,
        get_amount_column(model),
        *get_group_columns(model),
    )
    return delivery.fingerprint and compute_digest(delivery.fingerprint, *settings)


def compute_day_fingerprints(model: Model, delivery: Delivery) -> dict[date, str | None]:
    """Fingerprint each day's own files, so that a change to one day leaves the others unread."""
    indices_by_day = delivery.get_part_indices_by_day(model)
    fingerprints = {
        indices: compute_fingerprint(
            model, replace(delivery, parts=[delivery.parts[index] for index in indices])
        )
        for indices in set(indices_by_day.values())
    }
    return {day: fingerprints[indices] for day, indices in indices_by_day.items()}


def mark_unreadable(
    delivery: Delivery, error: Exception | str, blamed: date | None
) -> dict[date, ReadResult]:
    lacks_decisions = isinstance(error, MissingDecisionColumnError)
    return {day: Unreadable(str(error), day == blamed, lacks_decisions) for day in delivery.days}


@dataclass
class DeliveryReader:
    night: Night
    snapshot: Snapshot
    schedule: DaysDue
    counter: DeliveryCounter
    stored_days: Mapping[date, Day]
    # Everything that was listed, including the files that need not be read.
    listed: list[Delivery]
    # Days that are read only to show whether their source still holds them.
    reference_days: Collection[date]
    previous_spans: Mapping[str, DateRange]
    # False if ledger files are replaced even where they seem to hold the same rows.
    reuses_files: bool = True
    results: dict[date, ReadResult] = field(default_factory=dict)
    _counts: dict[date, DayCounts] = field(default_factory=dict)
    _fingerprints: dict[date, str | None] = field(default_factory=dict)
    _written_files: set[str] = field(default_factory=set)
    # For each day that was read or is unchanged: its sources as stored, and as they are now.
    _stored_sources: dict[date, Sources] = field(default_factory=dict)
    _current_sources: dict[date, Sources] = field(default_factory=dict)
    _retries: Retries = field(default_factory=Retries)

    def read_deliveries(
        self, deliveries: list[Delivery], count_delivery: Callable[[Delivery], DeliveryCounts]
    ) -> None:
        """Fill in `results` for the days of `deliveries`."""
        if not deliveries:
            return
        with ExitStack() as resources:
            ledger_days = LedgerDays(
                lambda: resources.enter_context(open_model_sql_engine(self.night.model))
            )
            for index, delivery in enumerate(deliveries):
                self.night.progress("Counting", index, len(deliveries))
                try:
                    counts = self._retries.read(partial(count_delivery, delivery))
                    self._record_delivery(delivery, counts, ledger_days)
                except (DataError, ServiceError) as error:
                    self.results |= mark_unreadable(
                        delivery, error, self._find_blamed_day(delivery)
                    )
                    if isinstance(error, MissingDecisionColumnError):
                        self._fingerprints |= compute_day_fingerprints(self.night.model, delivery)
            # A query's days may come in several deliveries, so all are read before any is merged.
            for delivery in deliveries:
                self._merge_delivery(delivery, ledger_days)
            days = {
                when: (result.day, self._counts[when])
                for when, result in self.results.items()
                if isinstance(result, Rows)
            }
            self._builder.assign_identities(days, ledger_days, reuses_files=self.reuses_files)

    def build_entries(self, when: date, state: Day | None, night: date) -> Iterator[RecordEntry]:
        """Yield what to store for a day's new state."""
        stored, period = self.stored_days.get(when), Period.day(when)
        if state != stored or when in self._fingerprints:
            yield RecordEntry("day", period, ALL, state, night, self._fingerprints.get(when))
        if (state.content if state else "") != (stored.content if stored else ""):
            counts = self._builder.encode_counts(self._counts[when]) if state and state.rows else {}
            for segment in self.snapshot.segments:
                yield RecordEntry("counts", period, segment, counts.get(segment), night)

    def list_unused_files(self, states: Mapping[date, Day | None]) -> set[str]:
        """Return the ledger files that `states` replace, and the new ones that they do not name."""
        stored_days = filter(None, map(self.stored_days.get, states))
        candidates = self._written_files.union(*(day.ledger for day in stored_days))
        return candidates.difference(*(state.ledger for state in states.values() if state))

    def compute_source_spans(self, days: Mapping[date, Day]) -> dict[str, DateRange]:
        """Return the next run's `previous_spans`, given the new state of `days`."""
        return self._history.compute_next_spans({when: day.sources for when, day in days.items()})

    @cached_property
    def _builder(self) -> DayBuilder:
        return DayBuilder(self.night, self.snapshot, self.stored_days)

    @cached_property
    def _existing_sources(self) -> set[str]:
        return set[str]().union(*(each.source_by_location.values() for each in self.listed))

    @cached_property
    def _history(self) -> SourceHistory:
        """Valid once every delivery has been recorded."""
        return SourceHistory(
            self._stored_sources,
            self._current_sources,
            self._existing_sources,
            self.previous_spans,
            self.night.model.scores.get_recheck_start(self.night.day),
        )

    def _find_blamed_day(self, delivery: Delivery) -> date | None:
        """Return the day that reports a broken file. The run's own day reports a failed query."""
        if not delivery.fingerprint:
            return None
        if not delivery.is_dated:
            return delivery.days[0]
        if any(map(self.schedule.is_own, delivery.days)):
            return None
        return max(self._filter_counted(delivery.days), default=None)

    def _filter_counted(self, days: Collection[date]) -> list[date]:
        return [when for when in days if (day := self.stored_days.get(when)) and day.rows]

    def _record_delivery(
        self, delivery: Delivery, counts: DeliveryCounts, ledger_days: LedgerDays
    ) -> None:
        """Set each day's result as if the day had no stored rows."""
        model = self.night.model
        self._written_files.update(*(day.ledger for day in counts.days.values()))
        days = {when: day for when, day in counts.days.items() if when not in self.reference_days}
        if counts.undated and (column := model.scores.date):
            if days:
                days[max(days)].flaws.unreadable[column] = counts.undated
            elif not self._filter_counted({*delivery.unchanged} - {*self.reference_days}):
                raise DataError(
                    f"{delivery.place} has {counts.undated:,} rows with no readable {column!r}"
                )
        self._counts |= days
        self._record_sources(delivery, counts)
        unit_errors = get_guards(model).deliveries(model, self.snapshot, delivery, days)
        for when in delivery.days:
            if when not in days:
                self.results[when] = NoRows(delivery.place, delivery.is_dated)
                continue
            repeats = 0 if counts.has_distinct_ids else ledger_days.repeated_ids(days[when].ledger)
            day = self._builder.build_day(when, days[when], repeats)
            day.sources = self._current_sources[when]
            if when in unit_errors:
                self.results[when] = Unreadable(unit_errors[when], histograms=day.histograms)
            elif repeats and len(day.sources) > 1:
                self.results[when] = Rows(self._resolve_overlap(delivery, when, day, ledger_days))
            else:
                self.results[when] = Rows(day)
        self._fingerprints |= compute_day_fingerprints(model, delivery)

    def _record_sources(self, delivery: Delivery, counts: DeliveryCounts) -> None:
        source_by_location = delivery.source_by_location
        for when in delivery.days:
            sources: Sources = {}
            for location, rows in counts.days[when].sources.items() if when in counts.days else ():
                sources = added(sources, {source_by_location[location]: rows})
            self._current_sources[when] = {
                source: sources[source].normalize() for source in sorted(sources)
            }
        # A day from before sources were recorded has a known one only if its path is one source.
        is_single = delivery.place in self._existing_sources
        default_source = delivery.place if is_single else UNKNOWN_SOURCE
        for when in self._filter_counted([*delivery.days, *delivery.unchanged]):
            day = self.stored_days[when]
            stored = day.sources or {default_source: SourceDigest(day.rows, None)}
            self._stored_sources[when] = stored
            self._current_sources.setdefault(
                when, {name: stored[name] for name in stored if name in self._existing_sources}
            )

    def _resolve_overlap(
        self, delivery: Delivery, when: date, day: Day, ledger_days: LedgerDays
    ) -> Day:
        """Return a day whose files share accounts: disputed, or with resent files counted once."""
        stored = self.stored_days.get(when)
        if conflict_count := ledger_days.count_conflicting_accounts(day.ledger):
            if stored and stored.dispute:
                is_accepted = self.schedule.is_forced(when)
            else:
                is_accepted = stored is not None and stored.sources == day.sources
            if (
                not is_accepted
                and day.repeated_ids > self.night.model.limits.data.repeated_ids * day.rows
            ):
                day.state = "disputed"
                day.dispute = day.problem = (
                    f"The delivery for {when} is disputed: its {len(day.sources)} files give "
                    f"{conflict_count:,} accounts more than one set of values. Correct or remove "
                    f"the wrong file, or run with --from {when} to accept them as they are."
                )
            return day
        # Of files with the same rows, the latest may have corrected features.
        written_at = {part.location: part.written_at or 0 for part in delivery.parts}
        by_age = sorted(day.sources, key=written_at.__getitem__)
        distinct_sources = {day.sources[source]: source for source in by_age}.values()
        if len(distinct_sources) == len(day.sources):
            return day
        counts = self._counts[when] = self._count_sources(delivery, when, distinct_sources)
        distinct = self._builder.build_day(when, counts, ledger_days.repeated_ids(counts.ledger))
        distinct.sources = day.sources
        return distinct

    def _count_sources(
        self,
        delivery: Delivery,
        when: date,
        sources: Collection[str],
        excluded_ids: Hashes | None = None,
    ) -> DayCounts:
        selected = delivery.select_sources(when, sources)
        counts = self._retries.read(partial(self.counter.count, selected, excluded_ids))
        if when not in counts.days:
            raise DataError(f"{delivery.place} changed while it was read")
        self._written_files.update(counts.days[when].ledger)
        return counts.days[when]

    def _merge_delivery(self, delivery: Delivery, ledger_days: LedgerDays) -> None:
        for when in self._filter_counted(delivery.days):
            result = self.results[when]
            if when not in self.reference_days and isinstance(result, Rows | NoRows):
                try:
                    self.results[when] = self._merge_day(delivery, when, result, ledger_days)
                except (DataError, ServiceError) as error:
                    self.results[when] = Unreadable(str(error))

    def _merge_day(
        self, delivery: Delivery, when: date, result: Rows | NoRows, ledger_days: LedgerDays
    ) -> ReadResult:
        """Return `result`, or whatever must replace it so that no stored row is lost."""
        stored = self.stored_days[when]
        stored_sources, current_sources = self._stored_sources[when], self._current_sources[when]
        changes = {
            source: self._classify_source(delivery, when, source) for source in stored_sources
        }
        is_trimmed = SourceChange.TRIMMED in changes.values()
        retained_digests = {
            rows
            for source, rows in current_sources.items()
            if any(stored_rows.matches(rows) for stored_rows in stored_sources.values())
            or changes.get(source) is SourceChange.TRIMMED
            or (is_trimmed and source not in changes)
        }
        evidence = DayEvidence(
            changes.values(),
            row_count=result.day.rows if isinstance(result, Rows) else 0,
            retained_row_count=sum(rows.row_count for rows in retained_digests),
            compare_accounts=partial(_compare_accounts, ledger_days, stored, result),
            is_disputed=bool(stored.dispute),
            is_forced=self.schedule.is_forced(when),
        )
        is_retired = self.schedule.replaced_on is not None and not stored.problem
        update = decide_retired_update(evidence) if is_retired else decide_update(evidence)
        if update is DayUpdate.APPEND and self._builder.is_stale_copy(when):
            update = DayUpdate.REPLACE
        sources = stored_sources | current_sources
        if any(not rows.matches(sources[source]) for source, rows in stored_sources.items()):
            sources[ARCHIVED_ROWS] = SourceDigest(0, 0)
        sources = dict(sorted(sources.items()))
        match update:
            case DayUpdate.REPLACE:
                return result
            case DayUpdate.KEEP:
                return Archived(sources if current_sources and not is_retired else stored.sources)
            case DayUpdate.APPEND:
                distinct_sources = {rows: name for name, rows in current_sources.items()}.values()
                stored_ids = ledger_days.hash_ids(stored.ledger)
                counts = self._count_sources(delivery, when, distinct_sources, stored_ids)
                repeats = ledger_days.repeated_ids(counts.ledger)
                day, self._counts[when] = self._builder.append_counts(when, counts, repeats)
                day.sources = sources
                return Rows(day)
            case DayUpdate.DISPUTE:
                return Disputed(
                    f"The delivery for {when} is disputed: {stored.rows:,} rows were counted, "
                    f"{delivery.place} now has {evidence.row_count:,}, and those that are missing "
                    "may have been either archived or corrected. Restore them, or run with "
                    f"--from {when} to count only the rows that are there."
                )

    def _classify_source(self, delivery: Delivery, when: date, source: str) -> SourceChange:
        if source == ARCHIVED_ROWS:
            return SourceChange.DROPPED
        if delivery.is_dated:
            return self._history.classify_dated_source(when, source)
        if self._history.is_unchanged(when, source):
            return SourceChange.UNCHANGED
        if source not in self._existing_sources:
            return SourceChange.VANISHED
        # An empty file spans no date, so it withdraws its rows only when --from asks for that.
        is_withdrawn = self.schedule.is_forced(when) and delivery.fingerprint is not None
        has_rows = source in self._current_sources[when]
        return SourceChange.REWRITTEN if has_rows or is_withdrawn else SourceChange.DROPPED


def _compare_accounts(
    ledger_days: LedgerDays, stored: Day, result: Rows | NoRows
) -> AccountDiff | None:
    if isinstance(result, NoRows):
        return None
    has_same_bookings = stored.booked_by == result.day.booked_by and not stored.keeps_bookings
    diff = ledger_days.compare_accounts(
        stored.ledger, result.day.ledger, has_same_bookings=has_same_bookings
    )
    if diff is None and stored.histograms == result.day.histograms:
        return AccountDiff(0, 0, shared_row_count=stored.rows, added_row_count=0)
    return diff
