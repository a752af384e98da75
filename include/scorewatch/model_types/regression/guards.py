"""Refuse estimates that come in another unit."""

from functools import partial

from scorewatch.profiling.model_type_guards import Guards
from scorewatch.profiling.units import MIN_UNIT_CHECK_ROWS, Units, find_unit_faults

# Heavy-tailed amounts may truly be ten times the usual, but not these.
_MULTIPLES = Units(
    {
        "multiplied by 100, as if in percent or in cents": lambda values: values / 100,
        "multiplied by 1,000": lambda values: values / 1_000,
        "divided by 100": lambda values: values * 100,
        "divided by 1,000, as if in thousands": lambda values: values * 1_000,
    },
    fewest_in_range=MIN_UNIT_CHECK_ROWS,
)

GUARDS = Guards(deliveries=partial(find_unit_faults, _MULTIPLES))
