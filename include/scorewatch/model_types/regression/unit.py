"""Whether a model estimates shares or amounts, and what follows from that."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from scorewatch.config.columns import Score
from scorewatch.metrics.sums import Floats
from scorewatch.profiling.binning import get_tolerance_interval
from scorewatch.schemas.snapshot import Layout

# Where each of the ECB's twelve segments but the first begins, in percent.
_SEGMENT_STARTS = (5, *range(10, 101, 10))
# The ECB computes the gAUC by pool for a model with at most this many.
MAX_POOLS = 20
# An open amount has no ceiling, so its worst case is this many times its estimate.
WORST_MULTIPLE = 3
# A true share is seldom over 500%, and a true amount seldom 20 times its estimate.
_MOST_WHOLES, FAR_APART = 5, 20
# Larger numbers are codes or mistakes, and their squares would overflow.
LARGEST = 1e18


@dataclass(frozen=True)
class Unit:
    # What stands for 100%. None for amounts.
    whole: float | None

    @classmethod
    def of(cls, score: Score, deciles: Floats) -> Unit:
        """As the model file says, or else as development's estimates suggest."""
        is_small = 1e-3 < np.abs(deciles).max(initial=0) <= 2
        name = score.unit or ("share" if is_small else "amount")
        return cls({"share": 1.0, "percent": 100.0}.get(name))

    @property
    def name(self) -> str:
        return "amounts" if self.whole is None else "shares" if self.whole == 1 else "percentages"

    @property
    def worst_case(self) -> str:
        return "100%" if self.whole else f"{WORST_MULTIPLE} times their estimates"

    def compute_segment_edges(self, layout: Layout, pools: Sequence[float]) -> Floats:
        """Return the gAUC's edges for `searchsorted`.

        Pools' segments end at each pool's estimate. The twelve fixed ones are closed on the left.
        """
        if self.whole is None:
            return layout.score_edges
        if pools:
            return np.array([get_tolerance_interval(pool)[1] for pool in pools])
        return np.array(
            [get_tolerance_interval(start * self.whole / 100)[0] for start in _SEGMENT_STARTS]
        )

    def list_segment_names(self, layout: Layout, pools: Sequence[float]) -> list[str]:
        if self.whole is None:
            return layout.columns[0].labels[: len(layout.score_edges) + 1]
        if pools:
            bounds = [f"{pool / self.whole * 100:g}%" for pool in pools]
            inner = (f"over {low} up to {high}" for low, high in pairwise(bounds))
            return [f"up to {bounds[0]}", *inner, f"over {bounds[-1]}"]
        between = (f"{low}% to {high}%" for low, high in pairwise(_SEGMENT_STARTS))
        return ["under 5%", *between, "100% or more"]

    def find_pools(self, estimates: Floats) -> tuple[float, ...]:
        """Return the distinct estimates of a model of shares that has few enough to be pools."""
        if self.whole is None:
            return ()
        distinct = np.unique(estimates)
        # A small sample of a continuous model also has few distinct estimates, but no repeats.
        is_pooled = 1 < len(distinct) <= min(MAX_POOLS, len(estimates) / 2)
        return tuple(distinct.tolist()) if is_pooled else ()

    def at_worst(self, estimates: Floats) -> Floats:
        """What open accounts may yet come to."""
        if self.whole is None:
            return estimates + (WORST_MULTIPLE - 1) * np.abs(estimates)
        return np.maximum(estimates, self.whole)

    def is_outsized(
        self, estimates: Floats, realised: Floats, mean_size: float
    ) -> NDArray[np.bool_]:
        """Rows that look as if one of their two numbers were in a smaller unit."""
        sizes = np.abs(estimates)
        if self.whole is None:
            return np.abs(realised) > FAR_APART * np.maximum(sizes, mean_size)
        return np.maximum(sizes, np.abs(realised)) > _MOST_WHOLES * self.whole


def style_for(size: float) -> str:
    """For values of about this size."""
    return ",.3f" if abs(size) < 10 else ",.1f" if abs(size) < 1000 else ",.0f"
