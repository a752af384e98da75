"""Learn the groups of each fairness attribute, whenever it is added to the model file."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta

import numpy as np

from scorewatch.common.errors import DataError, ServiceError, UsageError
from scorewatch.common.hashing import compute_digest
from scorewatch.config.groups import MIN_GROUP_SIZE
from scorewatch.config.model import Model
from scorewatch.config.section import describe_missing_column, suggest_choice
from scorewatch.ledger.files import get_group_columns
from scorewatch.profiling import rows
from scorewatch.profiling.binning import (
    MAX_LEVEL_COUNT,
    MAX_UNBINNED_VALUES,
    build_numeric_bins,
    level_bins,
)
from scorewatch.profiling.groups import GroupEncoder, compute_group_sums
from scorewatch.profiling.identifiers import IdentifiersError
from scorewatch.profiling.kernel import SINGLE_GROUP, Kernel, create_bin_counter
from scorewatch.profiling.sample import Sample
from scorewatch.schemas.groups import count_rows_by_group, sum_groups
from scorewatch.schemas.snapshot import Bins, Groups, Layout, LevelBins, Snapshot
from scorewatch.sources.arrays import from_strings
from scorewatch.sources.batch import Batch, Column, Part
from scorewatch.sources.parts import find_parts
from scorewatch.sources.scan import scan

# Groups learnt from deliveries are relearnt on each run until they are based on this many rows.
MIN_LEARNING_ROW_COUNT = 10_000
_MAX_ROW_COUNT, _MAX_FILE_COUNT = 200_000, 100
_QUERY_LOOKBACK = timedelta(days=62)


def learn_fairness_groups(
    model: Model, snapshot: Snapshot, run_date: date, since: date
) -> dict[str, Groups]:
    """Return the groups of each fairness attribute, by ledger column.

    Groups of removed attributes are kept, in case they are added again. Deliveries must contain a
    new attribute from the date `since`.
    """
    groups_by_column = dict(snapshot.groups)
    if not model.fairness:
        return groups_by_column
    parts: list[Part] = []
    with suppress(DataError, ServiceError):
        parts = find_parts(model.development)
    fingerprint = compute_digest(
        [part.fingerprint for part in parts], model.score.cutoff, model.scores.decision
    )
    for column, attribute in zip(
        get_group_columns(model), rows.get_split_columns(model, model.fairness), strict=True
    ):
        groups = groups_by_column.get(column) or Groups(
            bins=_build_group_bins(model, attribute.name, []), since=since
        )
        if groups.looked_at != fingerprint:
            # After a service error the fingerprint is not stored, so the next run retries.
            with suppress(ServiceError):
                groups = _update_from_development(model, snapshot, parts, attribute, groups)
                groups = groups.model_copy(update={"looked_at": fingerprint})
        configured_reference = model.fairness[attribute.name].reference
        if not groups.development and sum(groups.rows.values()) < MIN_LEARNING_ROW_COUNT:
            groups = _update_from_batches(
                model, groups, _read_recent_batches(model, attribute, run_date)
            )
        elif configured_reference and not _find_segment(groups.bins, configured_reference):
            # Deliveries may contain levels that the development sample lacks.
            bins = _build_group_bins(
                model, attribute.name, _read_recent_batches(model, attribute, run_date), groups.bins
            )
            groups = groups.model_copy(update={"bins": bins})
        groups_by_column[column] = groups.model_copy(
            update={"reference": _select_reference_group(model, groups)}
        )
    return groups_by_column


def _update_from_batches(model: Model, groups: Groups, batches: list[Batch]) -> Groups:
    """Return `groups` with its bins extended by `batches`, and their row counts."""
    if not batches:
        return groups
    bins = _build_group_bins(model, groups.bins.column, batches, groups.bins)
    groups, coder = groups.model_copy(update={"bins": bins}), GroupEncoder(bins)
    row_counts = np.bincount(
        np.concatenate([*map(coder, batches)]), None, len(bins.labels)
    ).tolist()
    groups.rows = {
        name: row_count
        for name, row_count in zip(groups.by_code, row_counts, strict=True)
        if row_count
    }
    return groups


def _update_from_development(
    model: Model, snapshot: Snapshot, parts: list[Part], attribute: Column, groups: Groups
) -> Groups:
    """Return `groups` updated from the development sample.

    If the sample is unusable, keep the previous values and set `why_no_development`.
    """
    try:
        sample = _read_development_sample(model, snapshot, parts, attribute)
    except DataError as error:
        return groups.model_copy(update={"why_no_development": str(error)})
    updated = _update_from_sample(model, groups, sample)
    if updated.rows.keys().isdisjoint(updated.bins.named_segments):
        reason = f"The development sample has no values in {attribute.name!r}."
        return groups.model_copy(update={"why_no_development": reason})
    return updated


def learn_sample_groups(model: Model, name: str, sample: Sample) -> Groups:
    """Return the groups of the attribute `name` in `sample`, with their sums and reference."""
    groups = _update_from_sample(
        model, Groups(bins=_build_group_bins(model, name, []), since=date.min), sample
    )
    return groups.model_copy(update={"reference": _select_reference_group(model, groups)})


def _update_from_sample(model: Model, groups: Groups, sample: Sample) -> Groups:
    """Return `groups` with the bins, row counts and development sums of `sample`."""
    groups = _update_from_batches(model, groups, sample.batches)
    coder, groups.cutoff = GroupEncoder(groups.bins), model.score.cutoff
    groups.development = sum_groups(
        compute_group_sums(model, groups, coder(batch), sample.ledger(batch, []), groups.cutoff)
        for batch in sample.batches
    )
    return groups


def _read_development_sample(
    model: Model, snapshot: Snapshot, parts: list[Part], attribute: Column
) -> Sample:
    """Read the development sample's scores and `attribute`, or raise `DataError`.

    The sample may have gained the column since it was frozen, so it is verified by comparing its
    score counts with `snapshot`.
    """
    description, source = "The development sample", model.development
    if not parts:
        raise DataError(f"{description} is gone.")
    score_only_model = model.model_copy(
        update={"features": {}, "segments": {}, "outcomes": None, "revenue": None}
    )
    sample = Sample.of(
        score_only_model,
        description,
        lambda columns: [
            *scan(
                source, parts, [*columns, attribute], lambda batch: batch, timezone=model.timezone
            )
        ],
    )
    if any(rows.absent_columns(batch, [attribute]) for batch in sample.batches):
        raise DataError(f"{description} has {describe_missing_column(attribute.name, [])}")
    kernel = Kernel(Layout(columns=snapshot.columns[:1], segment_columns=[]))
    span = snapshot.spans[0]
    counts = sum(
        kernel.count(batch, [SINGLE_GROUP], sample.weights(batch))[0][0, span]
        for batch in sample.batches
    )
    if not np.allclose(counts, snapshot.development()[span], rtol=1e-9):
        raise DataError(f"{description} no longer has the scores that were frozen.")
    return sample


def _read_recent_batches(model: Model, attribute: Column, run_date: date) -> list[Batch]:
    """Return batches from the latest deliveries that have `attribute`, up to the size limits.

    Read errors are ignored here, since the count step reports them.
    """
    source, batches = model.scores, list[Batch]()
    days = (run_date - _QUERY_LOOKBACK, run_date) if source.sql and source.date else None
    parts: list[Part] = []
    with suppress(DataError, ServiceError):
        parts = find_parts(source, run_date if source.sql else None)
    columns = [attribute, *([Column(source.date, "date")] if days and source.date else [])]
    for part in parts[::-1][:_MAX_FILE_COUNT]:
        with suppress(DataError, ServiceError):
            for batch in scan(
                source, [part], columns, lambda it: it, timezone=model.timezone, days=days
            ):
                if batch.rows and not rows.absent_columns(batch, [attribute]):
                    batches.append(batch)
                if sum(each.rows for each in batches) >= _MAX_ROW_COUNT:
                    return batches
    return batches


def _select_reference_group(model: Model, groups: Groups) -> str:
    """Return the segment of the configured reference group, or by default the largest group.

    Raise `UsageError` if the configured group does not exist, once there is enough data to tell.
    """
    name = groups.bins.column
    row_counts = count_rows_by_group(groups.development) or groups.rows
    if (configured := model.fairness[name].reference) is None:
        return max(
            groups.bins.named_segments, key=lambda segment: row_counts.get(segment, 0), default=""
        )
    if matched_segment := _find_segment(groups.bins, configured):
        return matched_segment
    reportable_segments = [
        segment
        for segment in groups.bins.named_segments
        if groups.rows.get(segment, 0) >= MIN_GROUP_SIZE
    ]
    if not reportable_segments or (
        not groups.development and sum(groups.rows.values()) < MIN_LEARNING_ROW_COUNT
    ):
        return f"{name}={configured}"
    choices = suggest_choice(
        configured, [segment.removeprefix(f"{name}=") for segment in reportable_segments]
    )
    raise UsageError(f"fairness.{name}.reference: there is no group {configured!r}. {choices}")


def _build_group_bins(
    model: Model, name: str, batches: Sequence[Batch], known: Bins | None = None
) -> Bins:
    """Build the bins of the attribute `name`, from its configured edges or from `batches`.

    Levels in `known` keep their indices, since the ledger stores those.
    """
    if bands := model.get_binning(name, model.fairness[name]):
        return build_numeric_bins(name, np.empty(0), bands)
    cardinality_error = UsageError(
        f"fairness.{name}: it has too many different values to be groups. If they are numbers, "
        f"say where to cut them, as in '{name}: {{edges: [24, 61]}}'."
    )
    try:
        levels = level_bins(name, batches, None, model.id).levels if batches else []
    except IdentifiersError:
        raise cardinality_error from None
    if len(levels) > MAX_UNBINNED_VALUES and all(map(_is_number, levels)):
        raise cardinality_error
    if isinstance(known, LevelBins) and known.levels:
        levels = [*known.levels, *(level for level in levels if not _find_segment(known, level))]
    return LevelBins(column=name, levels=levels[: 2 * MAX_LEVEL_COUNT], complete=False)


def _is_number(text: str) -> bool:
    return text.lstrip("-").replace(".", "", 1).isdigit()


def _find_segment(bins: Bins, value: str) -> str | None:
    """Return the segment that matches a `value` or bin label from the model file, or None."""
    if isinstance(bins, LevelBins):
        row = Batch(1, levels={bins.column: from_strings([value]).dictionary_encode()})
    elif _is_number(value):
        row = Batch(1, numbers={bins.column: np.array([float(value)])})
    else:
        return f"{bins.column}={value}" if value in bins.labels[:-1] else None
    segments, index = bins.named_segments, create_bin_counter(bins).codes(row)[0]
    return segments[index] if index < len(segments) else None
