"""Read the outcome files that are new or have changed, once for all versions that share them."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from datetime import date
from functools import cache, partial
from typing import Any, Self

from scorewatch.common.errors import DataError, ServiceError
from scorewatch.common.hashing import compute_digest
from scorewatch.common.periods import DAY, DateRange, Period
from scorewatch.ledger.engine_factory import open_model_sql_engine
from scorewatch.ledger.files import Ledger, get_cash_column
from scorewatch.pipeline.cohorts.affected_cohorts import describe_arrival, load_agenda
from scorewatch.pipeline.cohorts.outcome_revision import (
    OutcomeChangeSet,
    OutcomeRevision,
    SourceReading,
)
from scorewatch.pipeline.cohorts.outcome_sharing import (
    delete_replaced_files,
    get_outcome_set,
    load_last_arrival,
    store_arrival,
)
from scorewatch.pipeline.night import Night
from scorewatch.pipeline.retries import Retries
from scorewatch.profiling.outcome_reader import OutcomeReader
from scorewatch.schemas.outcomes import CohortInvalidation, OutcomeDelivery, Reload
from scorewatch.sources.batch import Part
from scorewatch.sources.lakehouse.table_file import TableFile
from scorewatch.sources.parts import find_parts
from scorewatch.store.progress import load_progress

# Ends the inputs of undated rows that `retention` has pruned. Some may have been of accounts not
# yet scored, so they are read again whenever a month matures.
PRUNED_SUFFIX = " pruned"


def update_outcomes(nights: Sequence[Night], lost_files: Collection[str]) -> None:
    """Bring the outcome set of `nights` up to date with the source of the first."""
    with OutcomeUpdate(nights, lost_files) as update:
        update.commit(update.read_source())


class OutcomeUpdate:
    """One reading of the source. Until `commit`, it changes nothing that is stored."""

    def __init__(self, nights: Sequence[Night], lost_files: Collection[str]) -> None:
        """`nights` share an outcome set. The files behind `lost_files` are read again."""
        self._nights, self._night, self._lost_files = nights, nights[0], lost_files
        self._model = model = self._night.model
        assert model.outcomes
        self._outcomes, self._ledger = model.outcomes, Ledger(model)
        self._resources = ExitStack()
        self._open_sql_engine = cache(
            lambda: self._resources.enter_context(open_model_sql_engine(model))
        )
        self.outcome_set = get_outcome_set(self._night.version)
        delete_replaced_files(self.outcome_set, self._ledger)
        self._stored_state = self.outcome_set.load_state()
        self.state = self._stored_state.model_copy(update={"problem": ""}, deep=True)
        keys = self._outcomes.model_dump(exclude={"window", "lag", "cure_period"})
        self._settings = compute_digest(keys, model.id, model.timezone, get_cash_column(model))[:12]
        progress = load_progress(self._night.version, "cohorts")
        last_night = progress.night if progress else self._night.version.finished_on
        first_night = min(last_night + DAY if last_night else date.min, self._night.as_of)
        self._pending_nights = DateRange(first_night, self._night.as_of)
        self._inputs = self._load_inputs()
        # Whether any file that `read_source` read holds a row.
        self.has_source_rows = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._resources.__exit__(*failure)

    def _load_inputs(self) -> dict[str, str]:
        inputs, outcomes = self.outcome_set.load_inputs(), self._outcomes
        due = Period.month(outcomes.window.before(outcomes.lag.before(self._night.as_of)))
        maturities = map(outcomes.matures_on, (due, Period.month(due.first - DAY)))
        if self._night.first or any(map(self._pending_nights.holds, maturities)):
            return inputs
        return {name: value.removesuffix(PRUNED_SUFFIX) for name, value in inputs.items()}

    def read_source(self, reload_from: date | None = None) -> OutcomeChangeSet:
        """Return the changes to store. With `reload_from`, every file is read and is complete."""
        try:
            parts = {part.location: part for part in find_parts(self._outcomes)}
        except (DataError, ServiceError) as error:
            self.state.problem = str(error)
            return OutcomeChangeSet()
        new = self._read_parts([*parts.values()] if reload_from else self._select_unread(parts))
        self.state.flaws = {
            name: flaws for name, flaws in self.state.flaws.items() if name in parts
        }
        # A file that cannot be read may be the new name of one that has vanished.
        vanished = frozenset(() if self.state.problem else self._inputs.keys() - parts.keys())
        is_append = self._outcomes.update_mode == "append"
        if not (new or vanished or (is_append and self.outcome_set.load_disputed())):
            return OutcomeChangeSet()
        complete_from = date.min if self._outcomes.update_mode == "snapshot" else reload_from
        self.has_source_rows = any(delivery.ledger for delivery in new.values())
        is_complete = self.has_source_rows and not self.state.problem
        started_on = self._night.version.started_on or self._night.as_of
        reading = SourceReading(
            revision=self.state.revision + 1,
            deliveries=new,
            vanished_locations=vanished,
            reinterpreted_locations=frozenset(
                name for name in new if new[name].ledger and self._is_unchanged(parts[name])
            ),
            is_table=bool(parts) and all(isinstance(part, TableFile) for part in parts.values()),
            complete_from=complete_from if is_complete else None,
            lost_files=self._lost_files,
            visible_until=min(max(started_on, self._pending_nights.first), self._night.as_of),
            is_series=not self._model.has_bads
            or any(load_agenda(night).is_rescored for night in self._nights),
        )
        revision = OutcomeRevision(self.outcome_set, self._model, reading, self._open_sql_engine)
        return revision.compute_changes()

    def _format_inputs(self, part: Part) -> str:
        return f"{self._settings} {part.fingerprint}"

    def _is_unchanged(self, part: Part) -> bool:
        inputs = self._inputs.get(part.location, "").removesuffix(PRUNED_SUFFIX)
        return inputs.partition(" ")[2] == part.fingerprint

    def _select_unread(self, parts: Mapping[str, Part]) -> list[Part]:
        stored = self.outcome_set.load_named(parts) if self._lost_files else {}
        return [
            part
            for name, part in parts.items()
            # Nothing shows whether a query's rows have changed.
            if part.fingerprint is None
            or self._inputs.get(name) != self._format_inputs(part)
            or (name in stored and not stored[name].files.keys().isdisjoint(self._lost_files))
        ]

    def _read_parts(self, parts: list[Part]) -> dict[str, OutcomeDelivery]:
        reader, retries, deliveries = OutcomeReader(self._model), Retries(), {}
        for index, part in enumerate(parts):
            self._night.progress("Reading outcomes", index, len(parts))
            try:
                delivery = retries.read(partial(reader.keep, part, self._ledger))
            except (DataError, ServiceError) as error:
                self.state.problem = self.state.problem or str(error)
                continue
            delivery.location, delivery.inputs = part.location, self._format_inputs(part)
            deliveries[part.location] = delivery
            self.state.flaws.pop(part.location, None)
            if delivery.flaws:
                first_day = min(delivery.rows_by_day, default=date.min)
                self.state.flaws[part.location] = first_day, delivery.flaws
        return deliveries

    def commit(self, changes: OutcomeChangeSet, reload: Reload | None = None) -> None:
        """Store `changes`, and tell each version which of its cohorts they affect."""
        state, arrivals = self.state, []
        has_changes = bool(changes.deliveries or changes.settled_spans)
        state.revision += has_changes
        state.replaced_files = sorted(changes.replaced_files)
        state.reloads += [reload] if reload else []
        # Rows that are read with other settings have not changed at the source.
        is_read_alike = all(
            self._inputs.get(name, self._settings).startswith(self._settings)
            for name in changes.deliveries
        )
        for night in self._nights:
            # A version that was not running has missed the changes in between.
            if load_last_arrival(night.version).revision != self._stored_state.revision:
                arrival = CohortInvalidation(is_total=True)
            elif has_changes:
                arrival = describe_arrival(
                    night, changes, self._open_sql_engine, is_read_alike=is_read_alike
                )
            else:
                continue
            arrival.definition, arrival.revision = self.outcome_set.definition, state.revision
            arrival.is_reload = reload is not None
            arrivals.append((night.version, arrival))
        if arrivals or state != self._stored_state:
            with self.outcome_set.database.transaction():
                self.outcome_set.save(state, changes.deliveries)
                for version, arrival in arrivals:
                    store_arrival(version, arrival)
            delete_replaced_files(self.outcome_set, self._ledger)

    def discard(self, changes: OutcomeChangeSet) -> None:
        """Delete the ledger files that were written for `changes`."""
        files = {file for new in changes.deliveries.values() if new for file in new.files}
        if files := files - self.outcome_set.load_file_names():
            state = self._stored_state.model_copy(update={"replaced_files": sorted(files)})
            self.outcome_set.save(state, {})
            delete_replaced_files(self.outcome_set, self._ledger)
