"""What each line of the simulated bank's business supplies."""

from collections.abc import Callable
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

SEED = 2026


class SimulatedModel(NamedTuple):
    # Of its model file, less those that all of the bank's models share.
    keys: dict[str, Any]
    development: pd.DataFrame


class SimulatedFeed(NamedTuple):
    folder: str
    first_day: date
    rows_of: Callable[[date], pd.DataFrame]
    is_monthly: bool = False


def draw_evenly(
    chances: NDArray[Any], strata: list[NDArray[Any]], start: float
) -> NDArray[np.bool_]:
    """Systematic sampling: each keeps its chance, but luck cannot change the demo's story."""
    order, drawn = np.lexsort(strata), np.empty(len(chances), bool)
    drawn[order] = np.diff(np.floor(start + chances[order].cumsum()), prepend=0) > 0
    return drawn
