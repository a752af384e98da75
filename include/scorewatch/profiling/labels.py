"""Classify outcome labels as good, bad or indeterminate."""

from collections import Counter
from collections.abc import Iterable
from enum import IntEnum

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scorewatch.config.feeds import AtLeast, Outcomes
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.profiling.binning import get_tolerance_interval
from scorewatch.profiling.levels import LevelMatcher, get_dictionary_indices
from scorewatch.sources.batch import Batch, Column

MAX_REPORTED_LABELS = 10


class Label(IntEnum):
    GOOD = 0
    UNKNOWN = 1
    INDETERMINATE = 2
    BAD = 3


def to_statuses_and_values(labels: NDArray[np.uint8]) -> tuple[NDArray[np.int8], NDArray[np.int8]]:
    """Convert `Label` codes to outcome statuses (`OutcomeStatus`) and values (1 if bad, else 0)."""
    status_by_label = np.array(
        [
            OutcomeStatus.KNOWN,
            OutcomeStatus.UNKNOWN,
            OutcomeStatus.INDETERMINATE,
            OutcomeStatus.KNOWN,
        ],
        np.int8,
    )
    return status_by_label.take(labels), (labels == int(Label.BAD)).view(np.int8)


class Labeller:
    def __init__(self, outcomes: Outcomes) -> None:
        self.column = column = outcomes.label
        self._threshold = outcomes.bad.at_least if isinstance(outcomes.bad, AtLeast) else None
        self._is_good_below_threshold = outcomes.good is None
        labels_by_class = {
            Label.BAD: () if isinstance(outcomes.bad, AtLeast) else outcomes.bad,
            Label.GOOD: outcomes.good_labels,
            Label.INDETERMINATE: outcomes.indeterminate,
        }
        self._matcher = LevelMatcher(
            [label for labels in labels_by_class.values() for label in labels], are_outcomes=True
        )
        label_classes = [
            label_class for label_class, labels in labels_by_class.items() for _ in labels
        ]
        self._labels = np.array([*label_classes, Label.UNKNOWN, Label.UNKNOWN], np.uint8)
        self.columns = [Column(column, "level")]
        if self._threshold is not None:
            self.columns.append(Column(column, "number"))

    def __call__(self, batch: Batch) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        """Return each row's `Label`, and a mask of the rows with a non-empty, unlisted label."""
        texts: pa.DictionaryArray = batch.levels[self.column]
        codes = self._matcher.encode_dictionary(texts.dictionary, batch.from_text)
        dictionary_indices = get_dictionary_indices(texts)
        labels, is_unlisted = (
            self._labels[codes].take(dictionary_indices),
            (codes == self._matcher.other).take(dictionary_indices),
        )
        if self._threshold is not None:
            values, bound = (
                batch.numbers[self.column],
                np.float64(get_tolerance_interval(self._threshold)[0]),
            )
            labels[is_unlisted & (values > bound)] = Label.BAD
            if self._is_good_below_threshold:
                labels[is_unlisted & (values <= bound)] = Label.GOOD
            is_unlisted &= labels == Label.UNKNOWN
        return labels, is_unlisted

    def has_threshold_above_flag(self, batches: list[Batch]) -> bool:
        """Return True if `bad.at_least` exceeds 1 but the column's values are exactly 0 and 1."""
        if self._threshold is None or self._threshold <= 1:
            return False
        values = np.unique(np.concatenate([batch.numbers[self.column] for batch in batches]))
        return values[~np.isnan(values)].tolist() == [0, 1]

    def unlisted(self, batches: Iterable[Batch]) -> str:
        """Describe the unlisted labels in a clause that completes "12 rows whose ..."."""
        label_list = format_label_list(
            batch.levels[self.column].filter(self(batch)[1]) for batch in batches
        )
        return f"{self.column!r}{label_list} is not listed in 'bad', 'good' or 'indeterminate'"


def format_label_list(chunks: Iterable[pa.Array]) -> str:
    """Format the distinct labels in `chunks` as " ('a', 'b')", for an error message.

    Labels may be account data, so one that occurs once is omitted, and the result is empty if there
    are more than `MAX_REPORTED_LABELS`.
    """
    row_counts: Counter[str] = Counter()
    for labels in chunks:
        counts = labels.cast(pa.string()).value_counts().to_pylist()
        row_counts.update({entry["values"]: entry["counts"] for entry in counts})
        if len(row_counts) > MAX_REPORTED_LABELS:
            return ""
    quoted_labels = sorted(repr(label[:40]) for label, count in row_counts.items() if count > 1)
    return f" ({', '.join(quoted_labels)})" if quoted_labels else ""
