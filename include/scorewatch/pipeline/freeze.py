"""Freeze the development snapshot."""

from contextlib import suppress
from datetime import date

import pyarrow as pa

from scorewatch.common.errors import DataError, ScorewatchError
from scorewatch.common.periods import DAY, DEVELOPMENT
from scorewatch.config.frozen import (
    compute_ledger_fingerprint,
    get_frozen_settings,
    validate_frozen_settings,
)
from scorewatch.config.model import Model
from scorewatch.ledger.files import Ledger
from scorewatch.pipeline.retries import Retries
from scorewatch.profiling.additive_score import get_score_unit
from scorewatch.profiling.decision_counts import count_development_decisions
from scorewatch.profiling.development import read_development
from scorewatch.profiling.group_learning import learn_fairness_groups
from scorewatch.queries.reader import History
from scorewatch.schemas.relationships import Relationships
from scorewatch.schemas.snapshot import ALL, Snapshot
from scorewatch.sources.parts import find_parts
from scorewatch.store.progress import load_progress
from scorewatch.store.records import ALWAYS_VISIBLE_DATE, RecordEntry, Records
from scorewatch.store.versions import Version


def freeze(model: Model, version: Version) -> Snapshot:
    """The version's snapshot, frozen now if it was not before, and ready for today's cut-off."""
    snapshot = _frozen(model, version)
    needs_score_fit = get_score_unit(model) and not (
        snapshot.score_fit or snapshot.is_score_fit_lost
    )
    if snapshot.relationships is None or needs_score_fit:
        snapshot = _complete_snapshot(model, version, snapshot)
    since = version.counted_to + DAY if version.counted_to else date.min
    groups = learn_fairness_groups(model, snapshot, version.as_of or model.today(), since)
    if groups != snapshot.groups:
        snapshot.groups = groups
        _store(version, snapshot, model, snapshot.ledger_recipe)
    if model.score.cutoff is None or model.score.cutoff in snapshot.decisions:
        return snapshot
    # If neither the ledger nor the sample is left, the data suite says that the baseline is lost.
    with suppress(DataError):
        try:
            rows = Ledger(model).read(snapshot.ledger)
        except DataError:
            return refreeze_ledger(model, version, snapshot)
        snapshot.decisions = _decisions(model, snapshot, rows)
        return _store(version, snapshot, model, snapshot.ledger_recipe)
    return snapshot


def _complete_snapshot(model: Model, version: Version, snapshot: Snapshot) -> Snapshot:
    """Add what an earlier release did not freeze, if the development sample is unchanged."""
    try:
        again = read_development(model, snapshot)[0]
    except ScorewatchError:
        # It may come back.
        return snapshot
    is_same = again.sha256 == snapshot.sha256
    if snapshot.relationships is None:
        snapshot.relationships = again.relationships if is_same else Relationships(is_lost=True)
        snapshot.constant_for_a_day = again.constant_for_a_day if is_same else []
    if snapshot.score_fit is None:
        snapshot.score_fit = again.score_fit if is_same else None
        snapshot.is_score_fit_lost = not is_same
    return _store(version, snapshot, model, snapshot.ledger_recipe)


def _decisions(model: Model, snapshot: Snapshot, rows: pa.Table) -> dict[float, list[list[float]]]:
    cutoffs = (*snapshot.decisions, model.score.cutoff)
    return {
        cutoff: count_development_decisions(model.score, snapshot, rows, cutoff)
        for cutoff in cutoffs
        if cutoff is not None
    }


def _frozen(model: Model, version: Version) -> Snapshot:
    if snapshot := History(version).frozen:
        validate_frozen_settings(model, snapshot.frozen)
        if snapshot.ledger_recipe == compute_ledger_fingerprint(model):
            return snapshot
        # Monitoring goes on, without a baseline for whatever needs the new column.
        with suppress(DataError):
            if not find_parts(model.development):
                # Its recipe stays, so that the sample is read if it comes back.
                return _store(version, snapshot, model, snapshot.ledger_recipe)
            return refreeze_ledger(model, version, snapshot)
        return _store(version, snapshot, model)
    snapshot, rows, deliveries = Retries().read(lambda: read_development(model))
    snapshot.ledger = Ledger(model).write("development", rows)
    snapshot.decisions = _decisions(model, snapshot, rows)
    entries = [
        RecordEntry(
            "development deliveries", DEVELOPMENT, segment, series.encode(), ALWAYS_VISIBLE_DATE
        )
        for segment, series in deliveries.items()
    ]
    with version.database.transaction():
        Records(version).store(entries)
        return _store(version.updated(settings=model.model_dump_json()), snapshot, model)


def refreeze_ledger(model: Model, version: Version, snapshot: Snapshot) -> Snapshot:
    """Read the development ledger again, from a source that is byte for byte the frozen one."""
    again, rows, _ = read_development(model, snapshot)
    if again.sha256 != snapshot.sha256:
        raise DataError("The development sample is no longer the one that was frozen.")
    ledger = Ledger(model)
    update = {
        "ledger": ledger.write("development", rows),
        "information_values": again.information_values,
        "decisions": _decisions(model, snapshot, rows),
    }
    renewed = _store(version, snapshot.model_copy(update=update), model)
    ledger.remove(snapshot.ledger)
    return renewed


def _store(version: Version, snapshot: Snapshot, model: Model, recipe: str = "") -> Snapshot:
    snapshot.frozen, snapshot.ledger_recipe = (
        get_frozen_settings(model),
        recipe or compute_ledger_fingerprint(model),
    )
    # A backfill or a catch-up needs it from its first night.
    counted, night = load_progress(version, "count"), ALWAYS_VISIBLE_DATE
    if counted and counted.night and version.as_of:
        night = min(counted.night + DAY, version.as_of)
    Records(version).store([RecordEntry("snapshot", DEVELOPMENT, ALL, snapshot, night)])
    return snapshot
