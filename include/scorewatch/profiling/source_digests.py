"""Summarize which rows each file contributes to each day of scores."""

import numpy as np
import pyarrow as pa

from scorewatch.common.addition import added
from scorewatch.profiling.kernel import Grouping
from scorewatch.profiling.row_hashes import Hashes, hash_integers
from scorewatch.schemas.day import SourceDigest
from scorewatch.sources.arrays import to_numpy
from scorewatch.sources.batch import Origin


def compute_source_digests(
    origins: list[Origin], by_day: Grouping, ledger_rows: pa.Table, id_hashes: Hashes
) -> list[dict[str, SourceDigest]]:
    """Return each day's digests by file location.

    `id_hashes` has one hash for each non-null id in `ledger_rows`. Without an id column, the
    checksums are over the scores.
    """
    if "id" not in ledger_rows.schema.names:
        hashes = hash_integers(ledger_rows["score"].to_numpy().view(np.uint64))
    elif len(id_hashes) < len(ledger_rows):
        hashes = np.zeros(len(ledger_rows), np.uint64)
        hashes[to_numpy(ledger_rows["id"].combine_chunks().is_valid())] = id_hashes
    else:
        hashes = id_hashes
    # Fibonacci hashes are linear, so without this step equal sums of ids would collide.
    hashes = hash_integers(hashes ^ (hashes >> np.uint64(32)))
    digests: list[dict[str, SourceDigest]] = [{} for _ in range(by_day.size)]
    start = 0
    for location, row_count in origins:
        rows = slice(start, start := start + row_count)
        if by_day.codes is None:
            row_counts, checksums = np.array([row_count]), hashes[rows].sum(keepdims=True)
        else:
            row_counts = np.bincount(by_day.codes[rows], minlength=by_day.size)
            checksums = np.zeros(by_day.size, np.uint64)
            np.add.at(checksums, by_day.codes[rows], hashes[rows])
        for index in np.flatnonzero(row_counts):
            digest = SourceDigest(int(row_counts[index]), int(checksums[index]))
            digests[index] = added(digests[index], {location: digest})
    return digests
