"""Build a day's stored record from its counts, and recognise rows that were delivered before."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from scorewatch.common.hashing import compute_digest
from scorewatch.common.periods import DAY
from scorewatch.config.model import Model
from scorewatch.ledger.files import get_amount_column, get_group_columns
from scorewatch.pipeline.night import Night
from scorewatch.profiling.additive_score import to_stored_sums
from scorewatch.profiling.counter import DayCounts
from scorewatch.profiling.data_quality import drop_rare_levels
from scorewatch.profiling.deliveries import split_day_runs
from scorewatch.profiling.groups import DayGroups
from scorewatch.profiling.ledger_days import LedgerDays
from scorewatch.schemas.day import MAX_DUPLICATE_INTERVAL, Day
from scorewatch.schemas.snapshot import DECISION_CELLS, Snapshot

# Without ids, two distinct days can match by chance unless they fill at least this many bins.
MIN_FILLED_BINS = 10


def list_ledger_columns(model: Model) -> list[str]:
    """Return the ledger columns that a change to the model file can add or rename."""
    return [*filter(None, (model.id and "id", get_amount_column(model))), *get_group_columns(model)]


@dataclass(frozen=True)
class DayBuilder:
    night: Night
    snapshot: Snapshot
    stored_days: Mapping[date, Day]

    def encode_counts(self, counts: DayCounts) -> dict[str, bytes]:
        """Return the stored form of each segment that has rows."""
        by_segment = zip(self.snapshot.segments, counts.counts.astype("<i8"), strict=True)
        return {segment: bins.tobytes() for segment, bins in by_segment if bins.any()}

    def build_day(self, when: date, counts: DayCounts, repeated_id_count: int) -> Day:
        model, snapshot, totals = self.night.model, self.snapshot, counts.counts[0]
        cells = zip(snapshot.segments, counts.counts[:, -DECISION_CELLS:].tolist(), strict=True)
        decisions = {segment: row for segment, row in sorted(cells) if any(row)}
        column_totals = snapshot.by_column(totals).sum(axis=-1)
        missing = zip(snapshot.subjects, snapshot.missing(totals), column_totals, strict=True)
        stored, pair_sums = self.stored_days.get(when), []
        if counts.sample and snapshot.relationships:
            is_whole_day = len(counts.sample.hashes) == counts.rows
            pair_sums = counts.sample.sums(snapshot.relationships, is_whole_day=is_whole_day)
        return Day(
            state="counted",
            rows=counts.rows,
            booked=counts.booked,
            flaws=drop_rare_levels(counts.flaws, counts.rows),
            repeated_ids=repeated_id_count,
            empty_columns=[name for name, blank, total in missing if blank == total > 0],
            unsegmented=[
                bins.column
                for bins in snapshot.segment_columns
                if decisions.keys().isdisjoint(bins.named_segments)
            ],
            cutoff=stored.cutoff if stored and stored.cutoff is not None else model.score.cutoff,
            capacity=stored.capacity if stored and stored.rows else model.score.capacity,
            decisions=decisions,
            groups=counts.groups.to_rounded_sums(),
            score_sums=to_stored_sums(snapshot, counts.score_sums),
            id_marks=counts.groups.id_marks(),
            pair_sums=pair_sums,
            booked_by=model.scores.decision,
            content=compute_digest(sorted(self.encode_counts(counts).items())),
            histograms=compute_digest(totals[:-DECISION_CELLS].astype("<i8").tobytes()),
            ledger=counts.ledger,
            ledger_columns=list_ledger_columns(model),
        )

    def append_counts(
        self, when: date, new_counts: DayCounts, repeated_id_count: int
    ) -> tuple[Day, DayCounts]:
        """Return the record and counts of the stored day plus `new_counts`, of other accounts."""
        stored, segments = self.stored_days[when], self.snapshot.segments
        bins = np.zeros_like(new_counts.counts)
        for record in self.night.records.latest("counts", grains=["day"], first=when, last=when):
            bins[segments.index(record.segment)] = np.frombuffer(record.body, "<i8")
        group_sums = {
            column: sums
            for column, sums in stored.groups.items()
            if column in new_counts.groups.sums
        }
        score_sums = np.array([stored.score_sums.get(segment, (0, 0)) for segment in segments])
        stored_counts = replace(
            new_counts,
            rows=stored.rows,
            counts=bins,
            flaws=stored.flaws,
            ledger=stored.ledger,
            sample=None,
            groups=DayGroups(sums=group_sums),
            score_sums=score_sums[: len(new_counts.score_sums)],
        )
        counts = stored_counts + new_counts
        day = self.build_day(when, counts, stored.repeated_ids + repeated_id_count)
        # These come from samples of the stored rows, which cannot be drawn again.
        day.id_marks, day.pair_sums = stored.id_marks, stored.pair_sums
        day.score_sums = day.score_sums if stored.score_sums else {}
        day.keeps_bookings = stored.keeps_bookings or stored.booked_by != day.booked_by
        day.ledger_columns = [name for name in day.ledger_columns if name in stored.ledger_columns]
        return day, counts

    def is_stale_copy(self, when: date) -> bool:
        """Return True if the stored day repeats an earlier day's accounts and scores."""
        identity = self.stored_days[when].identity
        if not identity or self.night.model.limits.data.identical_days:
            return False
        earlier_days = self.night.history.days(when - MAX_DUPLICATE_INTERVAL, when - DAY)
        return any(day.identity == identity for day in earlier_days.values())

    def assign_identities(
        self,
        days: Mapping[date, tuple[Day, DayCounts]],
        ledger_days: LedgerDays,
        *,
        reuses_files: bool,
    ) -> None:
        """Give each day the identity of any day with the same rows, or else a new one.

        With `reuses_files`, a day whose rows are unchanged also keeps its stored ledger files.
        """
        by_histograms: dict[str, dict[date, Day]] = defaultdict(dict)
        for run in split_day_runs(sorted(days)):
            nearby_days = self.night.history.days(
                run[0] - MAX_DUPLICATE_INTERVAL, run[-1] + MAX_DUPLICATE_INTERVAL
            )
            for when, day in nearby_days.items():
                by_histograms[day.histograms][when] = day
        for when in sorted(days):
            (day, counts), stored = days[when], self.stored_days.get(when)
            if (
                stored
                and reuses_files
                and stored.content == day.content
                and ledger_days.have_same_rows(stored.ledger, day.ledger)
            ):
                day.ledger, day.identity = stored.ledger, stored.identity
            else:
                candidates = by_histograms[day.histograms]
                day.identity = self._find_identity(when, counts, candidates, ledger_days)
            by_histograms[day.histograms][when] = day

    def _find_identity(
        self, when: date, counts: DayCounts, candidates: dict[date, Day], ledger_days: LedgerDays
    ) -> str:
        is_distinctive = np.count_nonzero(counts.counts[0, :-DECISION_CELLS]) >= MIN_FILLED_BINS
        if not (self.night.model.id or is_distinctive):
            return ""
        for other_date, other in candidates.items():
            is_same = ledger_days.have_same_scores(other.ledger, counts.ledger)
            # Where the other day's ledger files are gone, equal counts are the only evidence.
            if other.identity and (
                is_same or (is_same is None and (is_distinctive or other_date == when))
            ):
                return other.identity
        return compute_digest(sorted(counts.ledger))
