"""Assign rows to a fairness attribute's groups, and sum each group's decisions and scores."""

import zlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import BaseModel

from scorewatch.config.model import Model
from scorewatch.ledger.files import get_group_columns
from scorewatch.profiling.decision_counts import compute_decision_cells
from scorewatch.profiling.kernel import create_bin_counter
from scorewatch.profiling.rows import get_ledger_weights
from scorewatch.schemas.groups import sum_groups
from scorewatch.schemas.snapshot import (
    DECISION_CELLS,
    Bins,
    Groups,
    GroupSums,
    Snapshot,
)
from scorewatch.sources.batch import Batch

_SAMPLED_ID_COUNT = 32


def get_monitored_groups(model: Model, snapshot: Snapshot) -> dict[str, Groups]:
    """Return the stored groups of the model's fairness attributes, by ledger column."""
    stored_groups = snapshot.groups
    return {
        column: stored_groups[column]
        for column in get_group_columns(model)
        if column in stored_groups
    }


class GroupEncoder:
    """Encodes each row's group as an index in `Groups.by_code`."""

    def __init__(self, bins: Bins) -> None:
        self._counter = create_bin_counter(bins)
        self.column = self._counter.column
        # The last two bins come first, so that codes stay the same when levels are added.
        self._code_by_bin = np.roll(np.arange(len(bins.labels), dtype=np.uint8), -2)

    def __call__(self, batch: Batch) -> NDArray[np.uint8]:
        return self._code_by_bin.take(self._counter.codes(batch))


def compute_group_sums(
    model: Model, groups: Groups, codes: NDArray[Any], rows: pa.Table, cutoff: float | None
) -> GroupSums:
    """Return the weighted sums of the ledger `rows` in each non-empty group.

    Each list has the `DECISION_CELLS` counts, then the scored rows' weight, sum of scores and sum
    of squared scores. Without a `booked` column, every row counts as booked.
    """
    column_names, group_count = rows.schema.names, len(groups.by_code)
    scores = rows["score"].to_numpy()
    booked = rows["booked"].to_numpy() if "booked" in column_names else np.ones(len(rows), bool)
    weights = get_ledger_weights(rows)
    codes = codes.astype(np.intp)
    cells = compute_decision_cells(
        model.score, scores, booked, np.nan if cutoff is None else cutoff
    )
    decisions = np.bincount(codes * DECISION_CELLS + cells, weights, group_count * DECISION_CELLS)
    if (is_unscored := np.isnan(scores)).any():
        codes, scores = np.where(is_unscored, group_count, codes), np.where(is_unscored, 0, scores)
    # Clip so that the square of any score is finite.
    scores = scores.clip(-1e100, 1e100)
    weighted = scores if weights is None else scores * weights
    moments = [
        np.bincount(codes, addends, group_count)[:group_count]
        for addends in (weights, weighted, weighted * scores)
    ]
    sums = np.column_stack([decisions.reshape(group_count, -1), *moments]).tolist()
    return {
        name: group_sums
        for name, group_sums in zip(groups.by_code, sums, strict=True)
        if any(group_sums)
    }


class DayGroups(BaseModel):
    """The group sums and lowest ids of some of a day's rows. Instances merge with `+`."""

    # By the attribute's column in the ledger.
    sums: dict[str, GroupSums] = {}
    # The same ids recur across days if accounts are rescored.
    lowest_ids: list[int | str] = []

    @classmethod
    def of(
        cls, model: Model, watched: dict[str, Groups], rows: pa.Table, cutoff: float | None
    ) -> DayGroups:
        sums = {
            column: compute_group_sums(model, groups, rows[column].to_numpy(), rows, cutoff)
            for column, groups in watched.items()
        }
        if not (watched and model.id and len(ids := rows["id"].drop_null())):
            return cls(sums=sums)
        return cls(
            sums=sums, lowest_ids=ids.take(pc.bottom_k_unstable(ids, _SAMPLED_ID_COUNT)).to_pylist()
        )

    def __add__(self, other: DayGroups) -> DayGroups:
        ids = sorted(
            {*self.lowest_ids, *other.lowest_ids},
            key=lambda account_id: (isinstance(account_id, str), account_id),
        )
        sums = {
            column: sum_groups([group_sums, other.sums[column]])
            for column, group_sums in self.sums.items()
        }
        return DayGroups(sums=sums, lowest_ids=ids[:_SAMPLED_ID_COUNT])

    def to_rounded_sums(self) -> dict[str, GroupSums]:
        """Return `sums` to 10 significant digits, since row order affects the later digits."""
        return {
            column: {
                name: [float(f"{value:.10g}") for value in group_sums[name]]
                for name in sorted(group_sums)
            }
            for column, group_sums in self.sums.items()
        }

    def id_marks(self) -> list[int]:
        """Return sorted 16-bit hashes of `lowest_ids`.

        16 bits distinguish a few thousand accounts without identifying any.
        """
        return sorted(
            zlib.crc32(str(account_id).encode()) & 0xFFFF for account_id in {*self.lowest_ids}
        )
