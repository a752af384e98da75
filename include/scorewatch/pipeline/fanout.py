"""Count a large night on several workers, then add their tallies and commit them together.

Workers share only the sources, the store and the ledger, which is where they leave their tallies.
"""

import base64
import math
import zlib
from datetime import date

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from scorewatch.common.errors import DataError, ServiceError
from scorewatch.common.hashing import compute_digest
from scorewatch.ledger.files import FileSizes, Ledger
from scorewatch.pipeline.count import UNFINISHED, Counting
from scorewatch.pipeline.delivery_reader import compute_fingerprint
from scorewatch.pipeline.night import Night
from scorewatch.profiling.counter import DayCounts, DeliveryCounts
from scorewatch.profiling.deliveries import Delivery
from scorewatch.profiling.groups import DayGroups
from scorewatch.profiling.row_sample import RowSample
from scorewatch.schemas.day import DataQualityIssues, SourceDigest

# However small, a delivery costs about as much as reading this many bytes.
DELIVERY_BYTES = 10_000_000


def count_or_share(night: Night) -> int:
    """Count a small night at once and return 0. For a large one, return its number of shares."""
    counting, schedule = Counting(night), night.model.schedule
    work = sum(max(delivery.size, DELIVERY_BYTES) for delivery in _shareable(counting))
    shares = min(schedule.max_tasks, math.floor(work / (schedule.task_megabytes * 1e6)))
    if shares > 1 and not night.model.is_on_spark:
        return shares
    counting.finish()
    return 0


def count_share(night: Night, share: int, shares: int) -> None:
    """Needs no lock: it changes nothing in the store, and repeating it does no harm."""
    counting, ledger = Counting(night), Ledger(night.model)
    # Tells `add_up` to look for files left by a share that was repeated or is out of date.
    ledger.touch(UNFINISHED)
    for delivery, name, part in _pieces(night, counting, shares):
        if name.endswith(f".{share}"):
            try:
                tally = counting.counter.tally(delivery, part)
            except DataError:
                # Whoever adds up finds this share absent, meets the same fault, and reports it.
                continue
            ledger.write(name, pa.table({"tally": [_Share.of(tally).model_dump_json()]}))


def add_up(night: Night, shares: int) -> None:
    """A share that is absent, or whose delivery has changed since, is counted here instead."""
    counting, ledger = Counting(night), Ledger(night.model)
    listing = ledger.listing()
    left = {file.rsplit(".", 2)[0]: file for file in listing if file.startswith("share.")}
    parts: dict[str, dict[str, tuple[int, int]]] = {}
    for delivery, name, part in _pieces(night, counting, shares):
        parts.setdefault(delivery.place, {})[name] = part

    def counted(name: str) -> DeliveryCounts | None:
        try:
            tally = _Share.model_validate_json(ledger.read([left[name]])[0][0].as_py()).tally()
        except KeyError, DataError, ServiceError:
            return None
        is_whole = all(day.ledger.items() <= listing.items() for day in tally.days.values())
        return tally if is_whole else None

    def read(delivery: Delivery) -> DeliveryCounts:
        if delivery.place not in parts:
            return counting.counter.count(delivery)
        whole = DeliveryCounts()
        for name, part in parts[delivery.place].items():
            whole += counted(name) or counting.counter.tally(delivery, part)
        return whole

    try:
        counting.finish(read)
    finally:
        ledger.remove(file for file in listing if file.startswith("share."))


def _shareable(counting: Counting) -> list[Delivery]:
    """A query is left out: nothing would show that its rows had changed between two workers."""
    return [delivery for delivery in counting.deliveries if delivery.fingerprint]


def _pieces(
    night: Night, counting: Counting, shares: int
) -> list[tuple[Delivery, str, tuple[int, int]]]:
    """Each piece of work: its delivery, a name that ends with its worker, and its part of the rows.

    A large delivery is split among all workers; small ones are dealt out whole.
    """
    pieces = []
    for place, delivery in enumerate(_shareable(counting)):
        cutoffs = [counting.counter.cutoff(day) for day in delivery.days]
        key = compute_digest(
            compute_fingerprint(night.model, delivery), delivery.days, cutoffs, shares
        )
        if delivery.size >= night.model.schedule.task_megabytes * 1e6:
            pieces += [(delivery, f"share.{key}.{part}", (part, shares)) for part in range(shares)]
        else:
            pieces.append((delivery, f"share.{key}.{place % shares}", (0, 1)))
    return pieces


class _DayShare(BaseModel):
    rows: int
    segments: int
    counts: bytes
    flaws: DataQualityIssues
    ledger: FileSizes
    sample_hashes: list[int]
    sample_numbers: bytes
    groups: DayGroups
    score_sums: list[list[float]]
    sources: dict[str, SourceDigest]

    def sample(self) -> RowSample | None:
        if not self.sample_hashes:
            return None
        hashes = np.array(self.sample_hashes, np.uint64)
        numbers = np.frombuffer(base64.b64decode(self.sample_numbers), np.int8)
        return RowSample(hashes, numbers.reshape(len(hashes), -1))


class _Share(BaseModel):
    undated: int
    days: dict[date, _DayShare]

    @classmethod
    def of(cls, tally: DeliveryCounts) -> _Share:
        days = {
            day: _DayShare(
                rows=counted.rows,
                segments=len(counted.counts),
                counts=base64.b64encode(zlib.compress(counted.counts.astype("<i8").tobytes(), 1)),
                flaws=counted.flaws,
                ledger=counted.ledger,
                groups=counted.groups,
                sources=counted.sources,
                score_sums=counted.score_sums.tolist(),
                sample_hashes=counted.sample.hashes.tolist() if counted.sample else [],
                sample_numbers=base64.b64encode(
                    counted.sample.numbers.tobytes() if counted.sample else b""
                ),
            )
            for day, counted in tally.days.items()
        }
        return cls(undated=tally.undated, days=days)

    def tally(self) -> DeliveryCounts:
        days = {}
        for day, counted in self.days.items():
            counts = np.frombuffer(zlib.decompress(base64.b64decode(counted.counts)), "<i8")
            days[day] = DayCounts(
                counted.rows,
                counts.reshape(counted.segments, -1),
                counted.flaws,
                counted.ledger,
                counted.sample(),
                counted.groups,
                np.reshape(counted.score_sums, (-1, 2)),
                counted.sources,
            )
        return DeliveryCounts(days, self.undated)
