"""Infer whether a sample is of a multiclass model, and each class's probability column."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from scorewatch.config.classes import MAX_CLASSES, PREDICTED_CLASS
from scorewatch.scaffold.columns import NamedColumns, is_number
from scorewatch.scaffold.labels import list_labels, to_label_text
from scorewatch.scaffold.words import has_word, split_words

_PROBABILITY_WORDS = r"p|pr|prob|proba|probs|probability|score|pred|predicted|class"
_PREDICTION_WORDS = r"pred|predicted|prediction|hat|assigned|model"
_ACTUAL_WORDS = r"label|target|outcome|y|class|actual|true"


class InferredClasses(NamedTuple):
    # Each class with its column.
    columns: dict[str, str]
    # The column of the actual class, in the sample and in the outcomes.
    label: str | None
    outcomes_label: str | None
    # Columns that repeat the model's prediction, and so are no feature.
    prediction_columns: list[str]


def infer_classes(
    sample: pd.DataFrame, outcomes: pd.DataFrame, named: NamedColumns
) -> InferredClasses | None:
    """Return the classes and their columns, or None if the model is not multiclass.

    Two columns that add up to 1 are a binary model.
    """
    for names in _find_probability_groups(sample):
        if named.score and named.score not in names:
            continue
        predicted_indices = sample[names].fillna(0).to_numpy().argmax(axis=1)
        mappings = {
            name: _match_labels_to_columns(sample[name], names) for name in map(str, sample)
        }
        prediction_columns = [
            name
            for name, columns in mappings.items()
            if columns
            and name != named.label
            and np.mean(
                sample[name].pipe(_map_labels_to_columns, columns)
                == np.array(names)[predicted_indices]
            )
            > 0.99
        ]
        label = _find_label_column(sample.drop(columns=prediction_columns), names, named)
        outcomes_label = _find_label_column(
            outcomes.drop(columns=prediction_columns, errors="ignore"), names, named
        )
        # Shares of a whole, such as a card's spending by kind, add up too.
        if not (
            label
            or outcomes_label
            or named.score
            or all(has_word(name, _PROBABILITY_WORDS) for name in names)
        ):
            continue
        label = label or _find_label_by_name(
            sample.drop(columns=[*names, *prediction_columns]), len(names)
        )
        outcomes_label = outcomes_label or _find_label_by_name(
            outcomes.drop(columns=[*names, *prediction_columns], errors="ignore"), len(names)
        )
        columns_by_class = (
            mappings[label]
            if label
            else _match_labels_to_columns(outcomes[outcomes_label], names)
            if outcomes_label
            else {}
        )
        classes_by_column = {column: name for name, column in columns_by_class.items()}
        columns = {
            classes_by_column.get(column, stem): column
            for column, stem in _strip_shared_words(names).items()
        }
        return InferredClasses(
            columns,
            label,
            outcomes_label,
            list(dict.fromkeys([*prediction_columns, PREDICTED_CLASS])),
        )
    return None


def _find_probability_groups(sample: pd.DataFrame) -> list[list[str]]:
    """Return the groups of columns that add up to 1, those named like probabilities first.

    A group is the columns that share their first or last word, or else all of them.
    """
    candidates = [
        name
        for name in map(str, sample)
        if is_number(sample[name])
        and sample[name].nunique() > 2
        and sample[name].dropna().between(0, 1).all()
    ]
    by_word = defaultdict(list)
    for name in candidates:
        words = split_words(name)
        for key in (("first", *words[:1]), ("both", *words[:2]), ("last", *words[-1:]), ()):
            by_word[key].append(name)
    groups = sorted(by_word.values(), key=lambda names: not has_word(names[0], _PROBABILITY_WORDS))
    return [
        names
        for names in groups
        if 3 <= len(names) <= MAX_CLASSES
        and (sample[names].dropna().sum(axis=1) - 1).abs().le(0.05).mean() > 0.9
    ]


def _strip_shared_words(names: list[str]) -> dict[str, str]:
    """Map each name to what remains without the words that all share: `p_low` to `low`."""
    # A hyphen before a number is a minus sign, unless it is the separator in every name.
    has_signs = not all(re.search(r"-\d", name) for name in names)
    words = [_split_signed_words(name) if has_signs else split_words(name) for name in names]
    for end in (0, -1):
        while all(len(name_words) > 1 and name_words[end] == words[0][end] for name_words in words):
            for name_words in words:
                del name_words[end]
    stems = ["_".join(name_words) for name_words in words]
    are_distinct = all(stems) and len(set(stems)) == len(stems)
    return dict(zip(names, stems if are_distinct else names, strict=True))


def _split_signed_words(text: str) -> list[str]:
    """Split like `words_of`, but give "-1" for the -1, neg1 or minus_1 in `text`."""
    sign = r"(?:-|(?<![A-Za-z])(?:neg|minus)_?)(\d+)"
    pieces = enumerate(re.split(sign, text, flags=re.IGNORECASE))
    return [
        word
        for index, piece in pieces
        for word in ([f"-{piece}"] if index % 2 else split_words(piece))
    ]


def _match_labels_to_columns(labels: pd.Series[float], names: list[str]) -> dict[str, str]:
    """Map each label to the column that it names. Return {} unless most labels name one."""
    if labels.nunique() > 2 * MAX_CLASSES:
        return {}

    def normalize(text: str) -> str:
        return "-" * text.startswith("-") + "".join(split_words(text)) or text

    stems, texts = (
        {normalize(stem): name for name, stem in _strip_shared_words(names).items()},
        list_labels(labels),
    )
    matches = {text: stems[normalize(text)] for text in texts if normalize(text) in stems}
    return matches if len(matches) > max(len(texts), len(names)) / 2 else {}


def _map_labels_to_columns(labels: pd.Series[float], columns: dict[str, str]) -> pd.Series[str]:
    """Return the name of each row's probability column, or NaN for an unmatched label."""
    return to_label_text(labels).map(columns).reindex(labels.index)


def _find_label_column(frame: pd.DataFrame, names: list[str], named: NamedColumns) -> str | None:
    """Return the column of actual classes: the user's, or one whose labels name the columns."""
    if named.label in frame:
        return named.label
    candidates = [name for name in map(str, frame) if _match_labels_to_columns(frame[name], names)]
    # Small counts fit classes called 0, 1 and 2 as well, so the name decides among them.
    return min(
        candidates,
        key=lambda name: (
            has_word(name, _PREDICTION_WORDS),
            not has_word(name, _ACTUAL_WORDS),
        ),
        default=None,
    )


def _find_label_by_name(frame: pd.DataFrame, class_count: int) -> str | None:
    """Return a column named like the actual class, for labels that match no column's name."""
    candidates = (
        name
        for name in map(str, frame)
        if has_word(name, _ACTUAL_WORDS) and not has_word(name, _PREDICTION_WORDS)
    )
    return min(
        (name for name in candidates if frame[name].nunique() == class_count), key=len, default=None
    )
