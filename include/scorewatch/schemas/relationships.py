"""The pairs of columns that were correlated in development."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel


class Relationships(BaseModel):
    """The monitored pairs. Each bin is encoded as a number, so any two columns can correlate."""

    # Column indices in the snapshot, each with its bins' numbers and their variance. A categorical
    # column may repeat, with a different encoding for another pair.
    columns: list[int] = []
    numbers: list[list[int]] = []
    variances: list[float] = []
    # Indices into `columns`, each pair with its correlation, and that estimate's variance times the
    # row count.
    pairs: list[tuple[int, int]] = []
    correlations: list[float] = []
    noise: list[float] = []
    rows: int = 0
    # The version was frozen without them, and its development sample has changed since.
    is_lost: bool = False

    def sums(self, numbers: NDArray[np.int8], independent_rows: int) -> list[int]:
        """Return additive sums of a day's sample `numbers`, of shape (row_count, column_count).

        The layout is the row count, `independent_rows`, each column's sum, each column's sum of
        squares, then each pair's sum of products.
        """
        values, (first, second) = numbers.T.astype(np.int32), np.array(self.pairs).T
        terms = (values, values * values, values[first] * values[second])
        totals = np.concatenate([term.sum(axis=1) for term in terms])
        return [len(numbers), independent_rows, *totals.tolist()]
