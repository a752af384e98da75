"""Give each version of a model the outcome set that matches its definition of an outcome."""

from collections.abc import Iterable

from scorewatch.common.hashing import compute_digest
from scorewatch.common.periods import DEVELOPMENT
from scorewatch.config.model import Model
from scorewatch.ledger.files import Ledger, get_cash_column, get_checksum
from scorewatch.queries.reader import History
from scorewatch.schemas.outcomes import CohortInvalidation, LedgerPart, OutcomeDelivery
from scorewatch.schemas.snapshot import ALL
from scorewatch.store.outcome_sets import OutcomeSet, list_outcome_sets
from scorewatch.store.records import RecordEntry, Records
from scorewatch.store.versions import Version

_DEFINING_KEYS = {"layout", "label", "date", "bad", "good", "indeterminate", "closed"}


def compute_definition(model: Model) -> str:
    """Return a digest of the settings that decide what is stored of an outcome row."""
    assert model.outcomes
    keys = model.outcomes.model_dump(include=_DEFINING_KEYS)
    return compute_digest(_describe_rows(model), keys, get_cash_column(model))[:12]


def _describe_rows(model: Model) -> object:
    """Return what two versions must share for the stored rows of one to be valid in the other."""
    assert model.outcomes
    value_type = model.has_bads or (model.score.kind, [*model.score.columns])
    return model.id, model.outcomes.layout, value_type


def get_outcome_set(version: Version) -> OutcomeSet:
    """Return the set that `version` last used, which is empty if it has read no outcomes."""
    return OutcomeSet(version.database, version.model, load_last_arrival(version).definition)


def load_last_arrival(version: Version) -> CohortInvalidation:
    """Return the last change to the outcomes that `version` was given."""
    return History(version).only("arrival", CohortInvalidation) or CohortInvalidation()


def store_arrival(version: Version, arrival: CohortInvalidation) -> None:
    """Give `arrival` to the next cohorts job of `version`."""
    Records(version).store([RecordEntry("arrival", DEVELOPMENT, ALL, arrival)])


def assign_outcome_sets(versions: Iterable[Version]) -> None:
    """Move each version that is new, migrated or edited to its set, with the rows it has seen."""
    newest_first = [
        version
        for version in sorted(versions, key=lambda version: -version.id)
        if version.last_settings.outcomes
    ]
    for version in newest_first:
        own_set, definition = get_outcome_set(version), compute_definition(version.last_settings)
        if own_set.definition == definition:
            continue
        target = OutcomeSet(version.database, version.model, definition)
        with version.database.transaction():
            if own_set.definition:
                _copy_deliveries(own_set, target, is_redefined=False)
            elif target not in list_outcome_sets(version.database, version.model):
                _inherit_deliveries(version.last_settings, newest_first, target)
            revision = target.load_state().revision
            store_arrival(
                version, CohortInvalidation(definition=definition, revision=revision, is_total=True)
            )
            if own_set.definition and own_set not in map(get_outcome_set, newest_first):
                _delete_set(own_set, target)


def _inherit_deliveries(model: Model, versions: list[Version], target: OutcomeSet) -> None:
    """Start a new set from that of the newest version whose stored rows are valid for `model`."""
    assert model.outcomes
    for version in versions:
        other, source = version.last_settings, get_outcome_set(version)
        if source.definition and other.outcomes and _describe_rows(other) == _describe_rows(model):
            labels = [
                (outcomes.label, outcomes.bad) for outcomes in (model.outcomes, other.outcomes)
            ]
            _copy_deliveries(source, target, is_redefined=labels[0] != labels[1])
            return


def _copy_deliveries(source: OutcomeSet, target: OutcomeSet, *, is_redefined: bool) -> None:
    """Add the rows that `target` lacks. Both sets then refer to the same ledger files."""
    source_state, existing = source.load_state(), target.load_deliveries()
    state = target.load_state() if existing else source_state
    state.revision = max(state.revision, source_state.revision) + 1
    copies: dict[str, OutcomeDelivery | None] = {}
    for name, delivery in source.load_deliveries().items():
        if is_redefined:
            delivery.dispute = "other definition"
        if name not in existing:
            copies[name] = delivery
            continue
        if existing[name].inputs not in (None, delivery.inputs):
            # Reading the file again compares it with the rows that only `source` had kept.
            copies[name] = existing[name].model_copy(update={"inputs": "outdated"})
        if parts := [part for part in delivery.ledger if not _is_covered(part, existing[name])]:
            # The two versions last read this file at different times.
            update = {"inputs": None, "archived_in": delivery.archived_in or 1}
            copy_name = f"{delivery.location} (earlier rows, {compute_digest(delivery.files)[:12]})"
            copies[copy_name] = delivery.select_parts(parts).model_copy(update=update)
    target.save(state, copies)


def _is_covered(part: LedgerPart, delivery: OutcomeDelivery) -> bool:
    if delivery.days:
        return all(map(delivery.days.holds, part.days))
    return {*map(get_checksum, part.files)} <= {*map(get_checksum, delivery.files)}


def _delete_set(unused: OutcomeSet, heir: OutcomeSet) -> None:
    """Delete `unused`, and leave it to `heir` to delete the ledger files that it does not need."""
    files = {*unused.load_file_names(), *unused.load_state().replaced_files}
    state = heir.load_state()
    state.replaced_files = sorted({*files, *state.replaced_files} - heir.load_file_names())
    heir.save(state, {})
    unused.delete()


def delete_replaced_files(outcome_set: OutcomeSet, ledger: Ledger) -> None:
    """Delete the files that the set has replaced, unless another set of the model needs them."""
    state = outcome_set.load_state()
    if not state.replaced_files:
        return
    files = set(state.replaced_files)
    for other in list_outcome_sets(outcome_set.database, outcome_set.model):
        if other != outcome_set:
            files -= other.load_file_names()
    ledger.remove(files)
    state.replaced_files = []
    outcome_set.save(state, {})
