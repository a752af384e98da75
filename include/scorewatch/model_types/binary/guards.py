"""Refuse a score that is a decision, that ranks backwards, or that comes in another unit."""

from collections.abc import Mapping
from datetime import date

import numpy as np
import pyarrow as pa

from scorewatch.config.model import Model
from scorewatch.metrics.scale import logistic
from scorewatch.profiling.counter import DayCounts
from scorewatch.profiling.deliveries import Delivery
from scorewatch.profiling.model_type_guards import Guards
from scorewatch.profiling.score_faults import find_binary_score_fault, find_direction_fault
from scorewatch.profiling.units import Units, find_unit_faults
from scorewatch.schemas.snapshot import Snapshot

_OF_A_PROBABILITY = Units(
    {
        "in percent": lambda values: values / 100,
        "per mille": lambda values: values / 1_000,
        "in basis points": lambda values: values / 10_000,
        "in log-odds": logistic,
        "divided by 100, as if it had been in percent": lambda values: values * 100,
    },
    other_column="a decision, of only 0 and 1",
    fits_other_column=lambda values: np.isin(values, (0, 1)),
)
_OF_POINTS = Units(
    {
        "multiplied by 10": lambda values: values / 10,
        "multiplied by 100, as if in percent": lambda values: values / 100,
        "divided by 10": lambda values: values * 10,
        "divided by 100": lambda values: values * 100,
    },
    other_column="a probability, and not in points",
    fits_other_column=lambda values: (values >= 0) & (values <= 1),
)


def _development(model: Model, table: pa.Table) -> str | None:
    score = model.score
    remedy = "If it is the probability of staying good, set 'kind: points' and 'higher: safer'"
    if score.kind == "points":
        remedy = f"Set 'score.higher' to {'riskier' if score.higher_is_safer else 'safer'}"
    decisions = find_binary_score_fault(score, table["score"].to_numpy())
    return decisions or find_direction_fault(model, table, remedy)


def _deliveries(
    model: Model, snapshot: Snapshot, delivery: Delivery, tallies: Mapping[date, DayCounts]
) -> dict[date, str]:
    units = _OF_POINTS if model.score.kind == "points" else _OF_A_PROBABILITY
    if units is _OF_POINTS and (snapshot.score_edges <= 1).any():
        # Such points may truly look like probabilities.
        units = Units(units.ways_back)
    return find_unit_faults(units, model, snapshot, delivery, tallies)


GUARDS = Guards(_development, _deliveries)
