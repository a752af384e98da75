"""Count a delivery's rows by day and write them to the ledger, in one pass."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scorewatch.common.addition import added
from scorewatch.common.errors import DataError
from scorewatch.config.model import Model
from scorewatch.ledger.files import FileSizes, Ledger, LedgerWriter
from scorewatch.profiling import rows
from scorewatch.profiling.additive_score import get_score_unit, sum_scores
from scorewatch.profiling.by_day import DayNumbers, filter_rows, group_by_day, scan_days
from scorewatch.profiling.data_quality import DataQualityInspector, merge_quality_issues
from scorewatch.profiling.decision_counts import compute_decision_cells
from scorewatch.profiling.deliveries import Delivery, get_source_rows
from scorewatch.profiling.groups import DayGroups, GroupEncoder, get_monitored_groups
from scorewatch.profiling.kernel import SINGLE_GROUP, Grouping, Kernel
from scorewatch.profiling.row_hashes import (
    Hashes,
    compute_id_hashes,
    count_duplicate_hashes,
    hash_integers,
)
from scorewatch.profiling.row_sample import RowSample, RowSampler
from scorewatch.profiling.source_digests import compute_source_digests
from scorewatch.schemas.day import DataQualityIssues, SourceDigest
from scorewatch.schemas.snapshot import DECISION_CELLS, Snapshot
from scorewatch.sources.arrays import from_numpy, to_numpy
from scorewatch.sources.batch import Batch, Column
from scorewatch.sources.shares import summed_over_shares

# Up to this many id hashes are kept in memory to detect duplicate ids.
MOST_HASHES_KEPT = 16_000_000


class MissingDecisionColumnError(DataError):
    """The delivery lacks the decision column, `scores.booked`."""


@dataclass
class DayCounts:
    rows: int
    # Shape (segment_count, layout.width).
    counts: NDArray[np.int64]
    flaws: DataQualityIssues
    ledger: FileSizes = field(default_factory=dict)
    # None if no column pair is monitored.
    sample: RowSample | None = None
    groups: DayGroups = field(default_factory=DayGroups)
    # As `sum_scores` returns them for one day. Empty if the model has no score attribution.
    score_sums: NDArray[np.float64] = field(default_factory=lambda: np.zeros((0, 2)))
    # By the location of each part that has rows.
    sources: dict[str, SourceDigest] = field(default_factory=dict)

    @property
    def booked(self) -> int:
        return int(self.counts[0, -DECISION_CELLS // 2 :].sum())

    def __add__(self, other: DayCounts) -> DayCounts:
        quality_issues = merge_quality_issues(self.flaws, other.flaws)
        ledger = self.ledger | other.ledger
        sample = self.sample + other.sample if self.sample and other.sample else None
        counts, groups = self.counts + other.counts, self.groups + other.groups
        score_sums = self.score_sums + other.score_sums
        row_count, sources = self.rows + other.rows, added(self.sources, other.sources)
        return DayCounts(
            row_count, counts, quality_issues, ledger, sample, groups, score_sums, sources
        )


@dataclass
class DeliveryCounts:
    """A delivery's counts by day. The counts of its shards sum to those of the delivery."""

    days: dict[date, DayCounts] = field(default_factory=dict)
    undated: int = 0
    # True if no day has a duplicate id, and that is known without a ledger query. False in a sum.
    has_distinct_ids: bool = False

    def __add__(self, other: DeliveryCounts) -> DeliveryCounts:
        return DeliveryCounts(added(self.days, other.days), self.undated + other.undated)


class _BatchResult(NamedTuple):
    """The counts, ledger rows and id hashes of one batch."""

    counts: DeliveryCounts
    # One table for each day in `counts.days`.
    ledger_rows: list[pa.Table]
    # Equal for rows that have the same id and day.
    hashes: Hashes


class DeliveryCounter:
    def __init__(self, model: Model, snapshot: Snapshot, cutoffs: Mapping[date, float]) -> None:
        """`cutoffs` maps each day that was already counted to its cut-off, which it keeps."""
        self._model = model
        self._cutoffs = cutoffs
        self._kernel = Kernel(snapshot)
        self._relationships = snapshot.relationships
        self._ledger = Ledger(model)
        self._booked_selector = (
            rows.Selector(model.scores.decision) if model.scores.decision else None
        )
        self.columns = [*self._kernel.columns, *rows.get_business_columns(model)]
        if model.id:
            self.columns.append(Column(model.id, "id"))
        # Fairness attributes are not required: earlier deliveries may predate them.
        self._find_quality_issues = DataQualityInspector(
            model, self._kernel, required=[*self.columns]
        )
        self._groups = get_monitored_groups(model, snapshot)
        self._coders = {
            column: GroupEncoder(groups.bins) for column, groups in self._groups.items()
        }
        self.columns += [coder.column for coder in self._coders.values()]

    def cutoff(self, day: date) -> float | None:
        return self._cutoffs.get(day, self._model.score.cutoff)

    def count(self, delivery: Delivery, excluded_ids: Hashes | None = None) -> DeliveryCounts:
        """Count `delivery` on the model's engine, less the ids that hash to `excluded_ids`."""
        return summed_over_shares(
            self._model,
            get_source_rows(self._model, delivery),
            lambda shard: self.tally(
                replace(delivery, parts=[*shard.parts]), shard.place, excluded_ids
            ),
        )

    def tally(
        self,
        delivery: Delivery,
        shard: tuple[int, int] = (0, 1),
        excluded_ids: Hashes | None = None,
    ) -> DeliveryCounts:
        """Count one `shard` (index, count) of `delivery` locally, and write its ledger files."""
        model, relationships, sampler = self._model, self._relationships, None
        if relationships and relationships.pairs:
            sampler = RowSampler(self._kernel, relationships, model.id)
        count_batch = partial(self._count_batch, delivery, sampler, excluded_ids)
        total, kept_hashes = DeliveryCounts(), list[Hashes]()
        # Keep no hashes for a shard: files from other workers must be read back anyway.
        hash_capacity = MOST_HASHES_KEPT if shard[1] == 1 and not model.is_on_spark else -1
        with ThreadPoolExecutor(1) as executor, LedgerWriter(self._ledger) as writer:
            for batch_counts, tables, hashes in scan_days(
                model, delivery, self.columns, count_batch, shard
            ):
                total += batch_counts
                hash_capacity -= len(hashes)
                kept_hashes = [*kept_hashes, hashes] if hash_capacity >= 0 else []
                for day, table in zip(batch_counts.days, tables, strict=True):
                    writer.add(str(day), table)
                    if sampler:
                        sampler.note(day, total.days[day].sample)
            # Count duplicates while the writer flushes its last files.
            duplicate_count = (
                executor.submit(count_duplicate_hashes, kept_hashes) if kept_hashes else None
            )
        total.has_distinct_ids = duplicate_count is not None and not duplicate_count.result()
        for day, day_counts in total.days.items():
            day_counts.ledger = writer.files[str(day)]
        return total

    def _count_batch(
        self,
        delivery: Delivery,
        sampler: RowSampler | None,
        excluded_ids: Hashes | None,
        batch: Batch,
        day_numbers: DayNumbers | None,
        undated_count: int,
    ) -> _BatchResult:
        if excluded_ids is not None:
            is_included = self._find_other_accounts(batch, excluded_ids)
            batch = filter_rows(batch, is_included)
            day_numbers = None if day_numbers is None else day_numbers[is_included]
        ids = self._get_ids(batch)
        hashes = compute_id_hashes(ids.drop_null())
        if not batch.rows:
            return _BatchResult(DeliveryCounts({}, undated_count), [], hashes)
        days, by_day = (
            (delivery.days, SINGLE_GROUP) if day_numbers is None else group_by_day(day_numbers)
        )
        counts, quality_issues, table = self._count_rows(batch, days, by_day)
        samples = sampler(batch, hashes, days, by_day) if sampler else [None] * len(days)
        score_sums = np.zeros((len(days), 0, 2))
        if get_score_unit(self._model):
            score_sums = sum_scores(self._model.score, self._kernel.layout, table, by_day)
        tables, counts_by_day = by_day.split(table), {}
        sources = compute_source_digests(batch.origins, by_day, table, hashes)
        for day_index, (day, day_rows) in enumerate(zip(days, tables, strict=True)):
            groups = DayGroups.of(self._model, self._groups, day_rows, self.cutoff(day))
            counts_by_day[day] = DayCounts(
                len(day_rows),
                counts[day_index],
                quality_issues[day_index],
                {},
                samples[day_index],
                groups,
                score_sums[day_index],
                sources[day_index],
            )
        if day_numbers is not None:
            hashes = hash_integers(day_numbers[to_numpy(ids.is_valid())], hashes)
        return _BatchResult(DeliveryCounts(counts_by_day, undated_count), tables, hashes)

    def _count_rows(
        self, batch: Batch, days: list[date], by_day: Grouping
    ) -> tuple[NDArray[np.int64], list[DataQualityIssues], pa.Table]:
        """Return each day's counts and data quality issues, and the batch's ledger rows.

        The counts have shape (day_count, segment_count, layout.width).
        """
        model, kernel = self._model, self._kernel
        scores, is_invalid = rows.parse_usable_scores(model.score, batch)
        booked = self._get_booked_mask(batch, days[0])
        if model.score.withdrawn_grades:
            booked = booked & (
                rows.find_grade_indices(model.score, batch) != model.score.withdrawn_index
            )
        cutoffs = np.array([self.cutoff(day) for day in days], float)
        decisions = compute_decision_cells(model.score, scores, booked, by_day.spread(cutoffs))
        segments = [splitter.codes(batch) for splitter in kernel.splitters]
        counts = kernel.count_segments(batch, by_day, segments, decisions=decisions)
        if (
            is_excluded := rows.find_excluded_rows(model.score, batch)
        ) is not None and is_excluded.any():
            # Subtracting the few excluded rows is cheaper than copying all the others.
            excluded_indices = np.flatnonzero(is_excluded)
            excluded_segments = [codes[excluded_indices] for codes in segments]
            counts -= kernel.count_segments(
                rows.take_rows(batch, excluded_indices),
                by_day.of(excluded_indices),
                excluded_segments,
            )
        quality_issues = self._find_quality_issues(
            batch, days, by_day, is_invalid, is_excluded, counts[:, 0]
        )

        columns = {"id": self._get_ids(batch)} if model.id else {}
        if model.id in batch.id_zeros:
            columns["zeros"] = from_numpy(batch.id_zeros[model.id])
        columns |= {column: from_numpy(coder(batch)) for column, coder in self._coders.items()}
        columns |= rows.build_ledger_columns(model, batch, scores, segments) | {
            "booked": from_numpy(booked)
        }
        return counts, quality_issues, pa.table(columns)

    def _find_other_accounts(self, batch: Batch, excluded_ids: Hashes) -> NDArray[np.bool_]:
        """Return a mask of the rows that have an id whose hash is not in `excluded_ids`."""
        ids = self._get_ids(batch)
        mask = to_numpy(ids.is_valid()).copy()
        mask[mask.copy()] = ~np.isin(compute_id_hashes(ids.drop_null()), excluded_ids)
        return mask

    def _get_ids(self, batch: Batch) -> pa.Array:
        """Return the id column of `batch`, or nulls if it has none."""
        id_column = self._model.id
        return batch.ids[id_column] if id_column in batch.ids else pa.nulls(batch.rows, pa.int64())

    def _get_booked_mask(self, batch: Batch, day: date) -> NDArray[np.bool_]:
        """Return a mask of the booked rows: all rows if the model has no decision column."""
        if self._booked_selector is None:
            return np.ones(batch.rows, bool)
        if (booked := self._booked_selector(batch)) is None:
            raise MissingDecisionColumnError(
                f"the delivery for {day} has no column {self._booked_selector.column!r} "
                "(scores.booked), so it cannot be told who was booked"
            )
        return booked
