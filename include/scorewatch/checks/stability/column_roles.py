"""What each column's bins stand for, and which columns have one value in a delivery."""

import numpy as np
from numpy.typing import NDArray

from scorewatch.metrics.fault_signs import FROZEN_SHARE, MIN_ROW_COUNT, BinRoles, compute_shares
from scorewatch.queries.delivery_series import read_count_series
from scorewatch.queries.reader import History
from scorewatch.schemas.snapshot import ALL, LevelBins, Snapshot

# A value that changes during a day leaves that one delivery mixed.
MIN_CONSTANT_SHARE = 0.9


def build_bin_roles(snapshot: Snapshot) -> BinRoles:
    bin_count = max(len(bins.labels) for bins in snapshot.columns)
    roles = BinRoles(*np.zeros((len(BinRoles._fields), len(snapshot.columns), bin_count), bool))
    for column, bins in enumerate(snapshot.columns):
        if isinstance(bins, LevelBins):
            roles.other[column, len(bins.levels)] = True
            roles.missing[column, len(bins.levels) + 1] = True
            continue
        last = len(bins.edges)
        roles.missing[column, last + 1 : len(bins.labels)] = True
        roles.inner[column, 1:last] = [
            not bins.is_single_value_bin(index) for index in range(1, last)
        ]
        roles.zero[column, np.searchsorted(bins.edges, 0)] = True
        # New applicants can move every score to one end, which is no fault.
        is_score = column < snapshot.first_feature
        (roles.saturable if is_score else roles.outer)[column, [0, last]] = True
    return roles


def find_delivery_constants(history: History) -> NDArray[np.bool_]:
    """Return, by column, whether it describes the delivery, as a base rate does.

    Such a feature has one value in each delivery, and several over time. Its PSI counts each
    value once for every row, so it measures no drift.
    """
    snapshot, last_day = history.snapshot, history.last_day_with_rows()
    assert last_day
    counts = snapshot.by_column(read_count_series(history, ALL, last_day).counts)
    shares = compute_shares(counts[counts[:, 0].sum(axis=-1) >= MIN_ROW_COUNT])
    is_sole_bin = shares >= FROZEN_SHARE
    roles = build_bin_roles(snapshot)
    is_value = ~(roles.missing | roles.other)
    is_constant = (is_sole_bin.sum(axis=(0, 2)) >= MIN_CONSTANT_SHARE * len(shares)) & (
        (is_sole_bin.any(axis=0) & is_value).sum(axis=-1) > 1
    )
    is_constant |= np.isin(snapshot.subjects, snapshot.constant_for_a_day)
    # A nearly constant flag passes both tests without being such a feature.
    development_shares = compute_shares(snapshot.by_column(snapshot.development()))
    is_constant &= development_shares.max(axis=-1) < MIN_CONSTANT_SHARE
    # `daily: false` leaves a column no other check than the PSI of its window.
    is_constant &= [history.model.limits.stability.of(name).daily for name in snapshot.subjects]
    is_constant[: snapshot.first_feature] = False
    return is_constant
