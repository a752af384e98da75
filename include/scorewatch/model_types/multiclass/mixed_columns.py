"""Notice a day whose probabilities of several classes are rescaled, or in each other's columns.

Swapped columns still add up to 1. So each is tried in every other's bins, to see whose place in
development it would fit.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

import numpy as np
from numpy.typing import NDArray

from scorewatch.common.periods import to_day_number
from scorewatch.config.model import Model
from scorewatch.profiling import rows
from scorewatch.profiling.by_day import DayNumbers, scan_days
from scorewatch.profiling.class_probabilities import describe_probability_fault
from scorewatch.profiling.counter import DayCounts
from scorewatch.profiling.deliveries import Delivery
from scorewatch.profiling.kernel import NumericCounter
from scorewatch.profiling.units import (
    MAX_IN_RANGE_DIVERGENCE,
    MAX_OUT_OF_RANGE_DIVERGENCE,
    MIN_IN_RANGE_ROWS,
    MIN_OUT_OF_RANGE_FRACTION,
    MIN_UNIT_CHECK_ROWS,
    MIN_WRONG_UNIT_DIVERGENCE,
    compute_kl_divergence,
)
from scorewatch.schemas.day import ProbabilityError
from scorewatch.schemas.snapshot import NumericBins, Snapshot
from scorewatch.sources.batch import Batch, Column

# The shares of a day's rows from which the rest cannot be trusted either. Where one column is
# wrong throughout, the rows in which it is small still add up.
_SPOILING: dict[ProbabilityError, float] = {"sum": 0.25, "percent": MIN_OUT_OF_RANGE_FRACTION}


def column_faults(
    model: Model, snapshot: Snapshot, delivery: Delivery, tallies: Mapping[date, DayCounts]
) -> dict[date, str]:
    """What is wrong with each such day. Only suspect days are read again."""
    if not model.limits.data.check_units:
        return {}
    names, development = model.score.delivered, snapshot.by_column(snapshot.development())
    own = slice(1, snapshot.first_feature)
    faults, suspects = {}, []
    for day, tally in sorted(tallies.items()):
        for fault, share in _SPOILING.items():
            if (count := tally.flaws.chance_faults.get(fault, 0)) >= max(
                share * tally.rows, MIN_UNIT_CHECK_ROWS
            ):
                faults[day] = (
                    f"in {count:,} of its {tally.rows:,} rows the "
                    f"{describe_probability_fault(names, fault)}"
                )
        if _is_suspect(snapshot, tally):
            suspects.append(day)
    spreads = _spreads(model, snapshot, replace(delivery, days=suspects)) if suspects else ()
    for day, counts in zip(suspects, spreads, strict=True):
        misfits = np.array(
            [
                [*map(compute_kl_divergence, column, development[own], strict=True)]
                for column in counts
            ]
        )
        if swaps := _swaps(names, misfits, _allowed(snapshot, tallies[day])[own].max()):
            faults[day] = f"the columns of the classes seem to be swapped ({swaps})"
    return {day: f"{fault}, so no row is used" for day, fault in faults.items()}


def _allowed(snapshot: Snapshot, tally: DayCounts) -> NDArray[np.float64]:
    """For each column, the divergence that it may have without having moved."""
    return (
        MAX_IN_RANGE_DIVERGENCE
        + np.array([len(bins.labels) for bins in snapshot.columns]) / tally.rows
    )


def _is_suspect(snapshot: Snapshot, tally: DayCounts) -> bool:
    if (
        tally.rows < MIN_IN_RANGE_ROWS
        or tally.flaws.invalid_scores >= MIN_OUT_OF_RANGE_FRACTION * tally.rows
    ):
        return False
    now, then = snapshot.by_column(tally.counts[0]), snapshot.by_column(snapshot.development())
    moves, first = (
        np.array([*map(compute_kl_divergence, now, then, strict=True)]),
        snapshot.first_feature,
    )
    # Applicants can move so that one class takes after another, but then features move too.
    if (moves > _allowed(snapshot, tally))[first:].any():
        return False
    return bool(
        moves[1:first].sum()
        >= (MAX_OUT_OF_RANGE_DIVERGENCE if len(moves) > first else MIN_WRONG_UNIT_DIVERGENCE)
    )


def _spreads(model: Model, snapshot: Snapshot, delivery: Delivery) -> NDArray[np.float64]:
    """Counts by day, by the column as delivered, by the column whose bins they are, and by bin."""
    names, own = model.score.delivered, snapshot.columns[1 : snapshot.first_feature]
    counters = [NumericCounter(bins) for bins in own if isinstance(bins, NumericBins)]
    width = max(len(bins.labels) for bins in snapshot.columns)

    def work(batch: Batch, dates: DayNumbers | None, _: int) -> NDArray[np.float64]:
        counts = np.zeros((len(delivery.days), len(names), len(names), width))
        for at, day in enumerate(delivery.days):
            chosen = slice(None) if dates is None else dates == to_day_number(day)
            for place, name in enumerate(names):
                values = rows.get_float_column(batch, name)[chosen]
                everywhere = Batch(len(values), dict.fromkeys(names, values))
                for other, counter in enumerate(counters):
                    counts[at, place, other, : counter.size] = counter.count(everywhere)
        return counts

    columns = [Column(name, "number") for name in names]
    return np.sum(list(scan_days(model, delivery, columns, work)), axis=0)


def _swaps(names: list[str], misfits: NDArray[np.float64], allowed: float) -> str:
    """Empty unless another order of the columns makes all of them look like development's."""
    from scipy.optimize import linear_sum_assignment

    places, belongs = linear_sum_assignment(misfits)
    left, moved = misfits[places, belongs], places != belongs
    if left.max() > allowed or left[moved].sum() >= misfits.diagonal()[moved].sum() / 4:
        return ""
    return ", ".join(f"{names[at]!r} looks like {names[belongs[at]]!r}" for at in places[moved])
