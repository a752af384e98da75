"""Bring a day of ledger revision 1, which has no checksums, to revision 2."""

from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.common.periods import Period
from scorewatch.ledger.files import DamagedLedgerError, FileSizes, Ledger, has_checksum
from scorewatch.pipeline.night import Night
from scorewatch.schemas.day import Day
from scorewatch.schemas.snapshot import ALL
from scorewatch.sources.ids import HEXADECIMAL_ID
from scorewatch.store.records import RecordEntry


def upgrade_day(night: Night, ledger: Ledger, when: date, day: Day) -> bool:
    """False if it is of revision 2 already, or does not agree with what the store says of it."""
    if any(map(has_checksum, day.ledger)):
        return False
    edges = night.history.snapshot.score_edges
    files: FileSizes = {}
    rows, by_band, is_sound = 0, np.zeros(len(edges) + 1, int), True
    try:
        for name in day.ledger:
            table = ledger.read([name])
            rows += len(table)
            scores = table["score"].to_numpy()
            by_band += np.bincount(
                edges.searchsorted(scores[~np.isnan(scores)]), None, len(by_band)
            )
            if "id" in table.schema.names:
                is_sound &= _repeats(table["id"]) <= day.repeated_ids
                place = table.schema.get_field_index("id")
                table = table.set_column(place, "id", _in_lower_case_if_hexadecimal(table["id"]))
            files |= ledger.write(str(when), table, tag=name.split(".")[1][:12])
    except DamagedLedgerError:
        is_sound = False
    # The day's counts also hold the scores that were out of range, so they may be larger.
    counted = night.history.counts(Period.day(when))[: len(by_band)]
    if not (is_sound and rows == day.rows and (by_band <= counted).all()):
        ledger.remove(files)
        return False
    upgraded = day.model_copy(update={"ledger": files})
    night.records.store([RecordEntry("day", Period.day(when), ALL, upgraded)])
    ledger.remove(day.ledger)
    return True


def _repeats(ids: pa.ChunkedArray) -> int:
    return pc.count(ids).as_py() - pc.count_distinct(ids).as_py()


def _in_lower_case_if_hexadecimal(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_string(ids.type):
        return ids
    return pc.if_else(pc.match_substring_regex(ids, HEXADECIMAL_ID), pc.ascii_lower(ids), ids)
