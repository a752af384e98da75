"""The frozen bins of a model version, and the layout of their counts in one flat array."""

import math
from datetime import date
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from scorewatch.schemas.relationships import Relationships
from scorewatch.schemas.score_fit import ScoreFit

ALL = "all"
MISSING = "(missing)"
OTHER = "(other)"
# The decision cells follow the bins: (declined, booked) by (passed, failed, not evaluated).
DECISION_CELLS = 6


class NumericBins(BaseModel):
    """Intervals closed on the right, then each special code, then missing."""

    type: Literal["numeric"] = "numeric"
    column: str
    edges: list[float]
    special: list[float]
    labels: list[str]

    @property
    def named_segments(self) -> list[str]:
        return format_segment_names(self)[:-1]

    def is_single_value_bin(self, index: int) -> bool:
        """Return True if bin `index` isolates one frequent value between two near-equal edges."""
        if not 0 < index < len(self.edges):
            return False
        return math.isclose(self.edges[index - 1], self.edges[index], rel_tol=3e-7, abs_tol=1e-300)


class LevelBins(BaseModel):
    """One bin for each level, then one for all other levels, then missing."""

    type: Literal["categorical"] = "categorical"
    column: str
    levels: list[str]
    # Whether development had no other level, so that any other is new.
    complete: bool
    # For a predicted class, which is not delivered: the probability column of each level. The
    # highest probability selects the level.
    likeliest_of: list[str] = []
    # For a rating's grades: the edges between their numeric scores.
    edges: list[float] = []

    @property
    def labels(self) -> list[str]:
        level_labels = [
            f'"{level}"' if level in (OTHER, MISSING) else level for level in self.levels
        ]
        return [*level_labels, OTHER, MISSING]

    @property
    def named_segments(self) -> list[str]:
        return format_segment_names(self)[:-2]


Bins = NumericBins | LevelBins


# Sums over the rows of each group, keyed like `sex=F`.
GroupSums = dict[str, list[float]]


def format_segment_names(bins: Bins) -> list[str]:
    """Return the segment or group name of each bin, like `channel=web`."""
    return [f"{bins.column}={label}" for label in bins.labels]


class Groups(BaseModel):
    """The groups of one fairness attribute. Unlike bins, they can be added to a frozen version."""

    bins: Bins
    reference: str = ""
    # The first day whose delivery has to have the attribute.
    since: date
    # Each group's rows in development, or else in the deliveries that it was learnt from.
    rows: dict[str, int] = {}
    # The development sums at `cutoff`, in the layout of `Day.groups`.
    development: GroupSums = {}
    cutoff: float | None = None
    why_no_development: str = ""
    # A digest of the sample and the settings that were last tried.
    looked_at: str = ""

    @property
    def segments(self) -> list[str]:
        return format_segment_names(self.bins)

    @property
    def by_code(self) -> list[str]:
        """Return the groups by ledger code. The last two bins lead, so that levels can be added."""
        return [*self.segments[-2:], *self.segments[:-2]]


class Layout(BaseModel):
    # The score first, then any class probability columns, then the features.
    columns: list[Bins]
    segment_columns: list[Bins]

    @cached_property
    def subjects(self) -> list[str]:
        return [bins.column for bins in self.columns]

    @property
    def first_feature(self) -> int:
        """Return the index in `columns` of the first feature. Earlier columns are the score's."""
        score = self.columns[0]
        return 1 + len(score.likeliest_of) if isinstance(score, LevelBins) else 1

    @cached_property
    def segments(self) -> list[str]:
        return [
            ALL,
            *(name for bins in self.segment_columns for name in format_segment_names(bins)),
        ]

    @cached_property
    def spans(self) -> list[slice]:
        ends = np.cumsum([len(bins.labels) for bins in self.columns]).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    def get_column_slice(self, subject: str) -> slice:
        return self.spans[self.subjects.index(subject)]

    @property
    def width(self) -> int:
        return self.spans[-1].stop + DECISION_CELLS

    @property
    def score_edges(self) -> NDArray[np.float64]:
        return np.array(self.columns[0].edges)

    @cached_property
    def _bin_mask(self) -> NDArray[np.bool_]:
        sizes = np.array([span.stop - span.start for span in self.spans])
        return np.arange(sizes.max()) < sizes[:, None]

    def by_column(self, counts: NDArray[Any]) -> NDArray[np.float64]:
        """Reshape flat `counts` (..., width) to (..., column, bin), padded with zeros."""
        padded = np.zeros((*counts.shape[:-1], *self._bin_mask.shape))
        padded[..., self._bin_mask] = counts[..., :-DECISION_CELLS]
        return padded

    def missing(self, counts: NDArray[Any]) -> NDArray[Any]:
        """Return the missing counts, of shape (..., column), from flat `counts`."""
        return counts[..., [span.stop - 1 for span in self.spans]]

    def flat(self, padded: NDArray[Any]) -> NDArray[Any]:
        """Invert `by_column`. The result has no decision cells."""
        return padded[..., self._bin_mask]


class Snapshot(Layout):
    sha256: str
    rows: int
    # By segment. With row weights the counts are sums of weights.
    counts: list[list[float]]
    effective_rows: list[float]
    information_values: dict[str, float]
    # The settings that a version may not change.
    frozen: dict[str, Any]
    # The settings that chose the ledger's other columns.
    ledger_recipe: str
    ledger: dict[str, int]
    # For each cut-off that the version has had, the decision cells by segment.
    decisions: dict[float, list[list[float]]] = {}
    # The features that are constant within each day of the development sample.
    constant_for_a_day: list[str] = []
    # None where the version was frozen without them, and its sample has not been seen since.
    relationships: Relationships | None = None
    # None for classes, without features, or if the version was frozen before scores were fitted.
    score_fit: ScoreFit | None = None
    # True if the development sample had changed when such a version tried to fit from it.
    is_score_fit_lost: bool = False
    # By their column in the ledger.
    groups: dict[str, Groups] = {}

    def development(self, segment: str = ALL) -> NDArray[np.float64]:
        return np.array(self.counts[self.segments.index(segment)])

    @cached_property
    def tested_segments(self) -> list[str]:
        return [name for name, rows in zip(self.segments, self.effective_rows, strict=True) if rows]

    def sample_size(self, segment: str = ALL) -> NDArray[np.float64]:
        """Return the effective development row count of `segment`, of shape (column_count,)."""
        return np.full(len(self.columns), self.effective_rows[self.segments.index(segment)])
