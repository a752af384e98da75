"""Work out what one reading of the source does to the stored outcome deliveries."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date

from scorewatch.common.addition import added
from scorewatch.common.periods import DateRange
from scorewatch.config.model import Model
from scorewatch.ledger.files import get_checksum
from scorewatch.ledger.removals import RowAction, RowCounts, Succession, classify_missing_rows
from scorewatch.ledger.revisions import ByDeliveryAndDay, RowComparison
from scorewatch.ledger.sql_engine import Relation, SqlEngine
from scorewatch.profiling.outcome_reader import write_deliveries
from scorewatch.schemas.outcomes import UNDATED, LedgerPart, OutcomeDelivery
from scorewatch.store.outcome_sets import OutcomeSet


@dataclass(frozen=True)
class SourceReading:
    """What one look at the source found."""

    revision: int
    # The files that are new or have changed, by location.
    deliveries: Mapping[str, OutcomeDelivery]
    vanished_locations: frozenset[str]
    # Files that are unchanged and were read again under other settings, which replaces all rows.
    reinterpreted_locations: frozenset[str]
    # Whether the files are those of a Delta or Iceberg table.
    is_table: bool
    # From this day on the source holds the whole history, so other stored rows are removed.
    complete_from: date | None
    # Ledger files that are damaged or gone.
    lost_files: Collection[str]
    # See RowComparison.
    visible_until: date
    is_series: bool


@dataclass
class OutcomeChangeSet:
    # By name. None deletes a delivery.
    deliveries: dict[str, OutcomeDelivery | None] = field(default_factory=dict)
    replaced_files: set[str] = field(default_factory=set)
    # The parts of the files read that were not stored before.
    added: list[OutcomeDelivery] = field(default_factory=list)
    # The rows that came, went or changed. None if no stored row was compared.
    changed_rows: Relation | None = None
    # The dates of rows whose loss or dispute has ended without a change to any readable row.
    settled_spans: list[DateRange] = field(default_factory=list)
    # By location and day: the rows that are removed without a replacement.
    removed_counts: dict[str, dict[date | None, int]] = field(default_factory=dict)


class OutcomeRevision:
    """A stored row stays unless the source replaces it, or a file that spans its date lacks it."""

    def __init__(
        self,
        outcome_set: OutcomeSet,
        model: Model,
        reading: SourceReading,
        open_sql_engine: Callable[[], SqlEngine],
    ) -> None:
        assert model.outcomes
        self._model, self._outcomes, self._reading = model, model.outcomes, reading
        self._open_sql_engine, self._definition = open_sql_engine, outcome_set.definition
        # An empty file spans no dates, and so is treated as one that has vanished.
        self._new = {name: new for name, new in reading.deliveries.items() if new.ledger}
        self._previous = outcome_set.load_named({*reading.deliveries, *reading.vanished_locations})
        self._stored = outcome_set.load_disputed() | self._previous
        if (since := self._find_first_relevant_day()) is not None:
            self._stored = outcome_set.load_deliveries(since) | self._stored
        self._at_source = {
            name: stored.select_parts(filter(self._is_readable, stored.ledger))
            for name, stored in self._stored.items()
            if stored.is_at_source and name not in self._previous
        } | self._new
        self._new_spans = _list_spans(self._new.values())
        self._source_spans = _list_spans(self._at_source.values())

    def _find_first_relevant_day(self) -> date | None:
        reading = self._reading
        if reading.lost_files or (reading.is_table and self._previous):
            return date.min
        spans = _list_spans([*self._new.values(), *self._previous.values()])
        first_days = filter(None, [reading.complete_from, *(span.first for span in spans)])
        return min(first_days, default=None)

    def _is_readable(self, part: LedgerPart) -> bool:
        return part.files.keys().isdisjoint(self._reading.lost_files)

    def compute_changes(self) -> OutcomeChangeSet:
        """Return the changes, having written the ledger files that they refer to."""
        changes = OutcomeChangeSet()
        changes.added = [
            new.drop_parts(self._find_unchanged_parts(name)) for name, new in self._new.items()
        ]
        # The deliveries that are not, or no longer, the content of a file at the source.
        absent = {
            name: stored
            for name, stored in self._stored.items()
            if name in self._previous or not stored.is_at_source
        }
        compared = {
            name: stored.select_parts(parts)
            for name, stored in absent.items()
            if (parts := self._find_parts_to_compare(name, stored))
        }
        rewritten = self._compare(compared, changes) if compared else {}
        for index, (name, stored) in enumerate(absent.items()):
            self._archive(name, stored, f"{self._reading.revision}.{index}", rewritten, changes)
        for name, new in self._reading.deliveries.items():
            archived = None if new.ledger else changes.deliveries.get(name)
            inputs = {"inputs": new.inputs}
            changes.deliveries[name] = archived.model_copy(update=inputs) if archived else new
        old_files = {file for stored in absent.values() for file in stored.files}
        new_files = {file for new in changes.deliveries.values() if new for file in new.files}
        changes.replaced_files = old_files - new_files
        changes.deliveries = {
            name: new for name, new in changes.deliveries.items() if new != self._stored.get(name)
        }
        return changes

    def _find_unchanged_parts(self, name: str) -> list[LedgerPart]:
        """Return the parts that a file has kept. Ledger files of one name hold the same rows."""
        previous, new = self._previous.get(name), self._new.get(name)
        if not (previous and new and previous.is_at_source):
            return []
        return [part for part in previous.ledger if part in new.ledger and self._is_readable(part)]

    def _find_parts_to_compare(self, name: str, stored: OutcomeDelivery) -> list[LedgerPart]:
        """Return the readable parts of which this reading may replace or remove a row."""
        reading, is_final = self._reading, self._outcomes.layout == "final"
        parts = list(filter(self._is_readable, stored.ledger))
        if name in self._new:
            unchanged = self._find_unchanged_parts(name)
            return [part for part in parts if part not in unchanged]
        if name in self._previous:
            has_overlap = any(_meets_any(part, self._source_spans) for part in parts)
            if reading.is_table or (self._new if is_final else has_overlap):
                return parts
        # Of the `final` rows of different files, the cohort's query takes the latest.
        is_comparable = not is_final or stored.dispute or stored.location in self._new
        return [
            part
            for part in parts
            if (is_comparable and _meets_any(part, self._new_spans))
            or (stored.dispute and part.days == UNDATED and self._new)
            or (reading.complete_from and part.days.last >= reading.complete_from)
        ]

    def _compare(
        self, compared: Mapping[str, OutcomeDelivery], changes: OutcomeChangeSet
    ) -> dict[str, _RewrittenParts]:
        """Return what stays of each compared delivery that loses a row or gains a dispute."""
        reading, sql_engine, names = self._reading, self._open_sql_engine(), [*compared]
        current = self._select_current(compared.values())
        comparison = RowComparison(
            sql_engine,
            self._model,
            [*compared.values()],
            [*current.values()],
            rewritten_locations=frozenset(self._new),
            visible_until=reading.visible_until,
            is_series=reading.is_series,
        )
        counts = comparison.count_rows()
        actions = self._classify(compared, [*current], comparison, counts)
        is_reinterpreted = [name in reading.reinterpreted_locations for name in names]
        retained = comparison.select_retained(actions, reading.complete_from, is_reinterpreted)
        changes.changed_rows = comparison.select_changed(retained, changes.added)
        retained_counts = comparison.count_by_day(retained)
        for index, by_day in comparison.count_by_day(comparison.unreplaced_rows).items():
            removed = {
                day: count - retained_counts[index].get(day, 0)
                for day, count in by_day.items()
                if count != retained_counts[index].get(day)
            }
            if removed:
                location = compared[names[index]].location
                changes.removed_counts = added(changes.removed_counts, {location: removed})
        # What stays of a rewritten file gets new ledger files, since its old content may return.
        indexes = [
            index
            for index, name in enumerate(names)
            if name in self._new
            or actions.get(index)
            or retained_counts[index] != {day: count.stored for day, count in counts[index].items()}
        ]
        written = write_deliveries(
            sql_engine,
            self._model,
            f"SELECT * EXCLUDE (origin), 2 * origin + row_action AS origin FROM {retained} "
            f"WHERE origin IN ({', '.join(map(str, [-1, *indexes]))})",
            f"{self._definition} {reading.revision}",
        )
        return {
            names[index]: _RewrittenParts(
                compared[names[index]].ledger,
                kept=written.get(2 * index + RowAction.KEEP, OutcomeDelivery()),
                disputed=written.get(2 * index + RowAction.DISPUTE, OutcomeDelivery()),
            )
            for index in indexes
        }

    def _select_current(self, compared: Iterable[OutcomeDelivery]) -> dict[str, OutcomeDelivery]:
        """Return the parts of the source's files that can replace a compared row."""
        if self._outcomes.layout == "final":
            return self._new
        spans = _list_spans(compared)
        return {
            name: delivery.select_parts(parts)
            for name, delivery in self._at_source.items()
            if (parts := [part for part in delivery.ledger if _meets_any(part, spans)])
        }

    def _classify(
        self,
        compared: Mapping[str, OutcomeDelivery],
        current_names: list[str],
        comparison: RowComparison,
        counts: ByDeliveryAndDay[RowCounts],
    ) -> ByDeliveryAndDay[RowAction]:
        """Return the actions for missing rows. A disputed row waits for the data or a reload."""
        if self._outcomes.update_mode == "append" or not self._source_spans:
            return {}
        # The rows of one file, or of one table, are judged together.
        groups: dict[tuple[str, Succession, DateRange], dict[int, dict[date, RowCounts]]]
        groups = defaultdict(dict)
        table_span = DateRange(min(self._source_spans).first, date.max)
        successors = comparison.find_successors(
            [stored.location not in self._new for stored in compared.values()]
        )
        for index, (name, stored) in enumerate(compared.items()):
            by_day = {day: count for day, count in counts[index].items() if day}
            successor = current_names[successors[index]] if index in successors else None
            successor = stored.location if stored.location in self._new else successor
            span = self._at_source[successor].days if successor else None
            if stored.dispute:
                continue
            if self._reading.is_table and name in self._previous:
                groups["", Succession.TABLE, table_span][index] = by_day
            elif span and successor == stored.location:
                if name != successor:
                    by_day = {day: count for day, count in by_day.items() if span.holds(day)}
                unchanged = self._stored[name].select_parts(self._find_unchanged_parts(name))
                by_day |= {day: RowCounts(count, 0) for day, count in unchanged.rows_by_day.items()}
                groups[stored.location, Succession.REWRITE, span][index] = by_day
            elif span and name in self._previous and successor in self._new:
                groups[name, Succession.RENAME, span][index] = by_day
            # Only among events does the absence of a row from another file contradict it.
            elif span and self._outcomes.layout == "events":
                groups[name, Succession.OVERLAP, span][index] = by_day
        actions: ByDeliveryAndDay[RowAction] = {}
        for (_, succession, span), members in groups.items():
            total: dict[date, RowCounts] = {}
            for by_day in members.values():
                total = added(total, by_day)
            group_actions = classify_missing_rows(total, span, succession)
            for index, by_day in members.items():
                actions[index] = {
                    day: action
                    for day, action in group_actions.items()
                    if day in by_day and by_day[day].missing
                }
        return actions

    def _archive(
        self,
        name: str,
        stored: OutcomeDelivery,
        suffix: str,
        rewritten: Mapping[str, _RewrittenParts],
        changes: OutcomeChangeSet,
    ) -> None:
        """Add to `changes` what stays of a delivery that is not at the source."""
        lost = [part for part in stored.ledger if not self._is_readable(part)]
        settled = [part for part in lost if self._is_loss_settled(name, stored, part)]
        changes.settled_spans += [part.days for part in settled]
        parts = rewritten.get(name) or _RewrittenParts([], OutcomeDelivery(), OutcomeDelivery())
        kept = stored.select_parts(lost) if name in self._new else stored.drop_parts(parts.replaced)
        kept = kept.drop_parts(settled) + parts.kept
        is_accepted = self._outcomes.update_mode == "append" and stored.dispute == "missing rows"
        provenance = {
            "location": stored.location,
            "archived_in": stored.archived_in or self._reading.revision,
            "pruned_to": stored.pruned_to,
        }
        changes.deliveries[name] = None
        if kept.ledger or kept.rows_by_day:
            is_renamed = name in self._new
            kept_name = f"{stored.location} (earlier rows, {suffix})" if is_renamed else name
            changes.deliveries[kept_name] = kept.model_copy(
                update=provenance
                | {
                    "dispute": None if is_accepted else stored.dispute,
                    "inputs": None if name in self._previous else stored.inputs,
                }
            )
        if parts.disputed.ledger:
            changes.deliveries[f"{stored.location} (missing rows, {suffix})"] = (
                parts.disputed.model_copy(update=provenance | {"dispute": "missing rows"})
            )
        if is_accepted:
            changes.settled_spans += [part.days for part in stored.ledger]

    def _is_loss_settled(self, name: str, stored: OutcomeDelivery, part: LedgerPart) -> bool:
        """Return True if the files just read hold the rows of a lost part, or supersede them."""
        reading = self._reading
        checksums = {get_checksum(file) for new in self._new.values() for file in new.files}
        if (
            name in reading.reinterpreted_locations
            or checksums.issuperset(map(get_checksum, part.files))
            or (reading.complete_from and part.days.first >= reading.complete_from)
        ):
            return True
        # The rows themselves are gone, so only their number on each day can be compared.
        return part.days != UNDATED and all(
            sum(new.rows_by_day.get(day, 0) for new in self._new.values()) >= count
            for day, count in stored.select_parts([part]).rows_by_day.items()
        )


@dataclass(frozen=True)
class _RewrittenParts:
    replaced: list[LedgerPart]
    kept: OutcomeDelivery
    disputed: OutcomeDelivery


def _list_spans(deliveries: Iterable[OutcomeDelivery]) -> list[DateRange]:
    return [
        part.days for delivery in deliveries for part in delivery.ledger if part.days != UNDATED
    ]


def _meets_any(part: LedgerPart, spans: list[DateRange]) -> bool:
    return part.days != UNDATED and any(map(part.days.meets, spans))
