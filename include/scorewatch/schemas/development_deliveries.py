"""The last deliveries of a dated development sample: the detectors' initial noise baseline."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class DevelopmentDeliveries(NamedTuple):
    """One segment's deliveries that have rows, in order. Each array has a row for each."""

    # The first day of each delivery, as days since 1970.
    day_numbers: NDArray[np.int64]
    # Flat counts, in the snapshot's layout.
    counts: NDArray[np.int64]
    # In the layout of `Relationships.sums`. Only the whole portfolio has any columns here.
    pair_sums: NDArray[np.int64]

    def encode(self) -> bytes:
        table = np.column_stack(self)
        return np.append(table.shape[1], table).astype("<i8").tobytes()

    @classmethod
    def decode(cls, body: bytes | None, counts_width: int) -> DevelopmentDeliveries:
        """Invert `encode`. A `body` of None gives no deliveries."""
        numbers = np.frombuffer(body, "<i8") if body else np.array([1 + counts_width])
        table = numbers[1:].reshape(-1, numbers[0])
        return cls(table[:, 0], table[:, 1 : 1 + counts_width], table[:, 1 + counts_width :])


def get_month_starts(day_numbers: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the first day of each day's month. Both are days since 1970."""
    months = day_numbers.astype("datetime64[D]").astype("datetime64[M]")
    return months.astype("datetime64[D]").astype(np.int64)
