"""Infer which column holds the outcome, and which of its labels are bad and good."""

import re
from typing import NamedTuple

import pandas as pd

from scorewatch.scaffold.words import NEGATION_WORDS, has_word, split_words
from scorewatch.sources.words import SURELY_MISSING, TRUTH

MAX_LABELS = 15
BAD_DAYS_PAST_DUE = 90
_BAD_WORDS = (
    r"bad|default\w*|charged?(off)?|(written|write)(off)?|loss|fraud\w*|delinquen\w+|dlq\w*|late"
    r"|bankrupt\w*|repossess\w*|foreclos\w*|collections?|unpaid|nonperforming|npl|churn\w*"
)
# Matched against the whole label: "paid out" and "partly paid" are not good.
_GOOD_LABELS = (
    r"good|current|performing|up to date|ok|completed?|matured|genuine|legit(imate)?|none( .*)?"
    r"|(fully )?(re|pre)?paid( (off|up|back|in full))?"
)
_OUTCOME_WORDS = rf"label|target|outcome|y|response|good|repaid|{_BAD_WORDS}"
# These name many other things too, such as `marital_status`.
_AMBIGUOUS_OUTCOME_WORDS = r"status|flag|class|risk|result|performance"
_ARREARS_WORDS = r"dpd|days|arrears|overdue"


class LabelGroups(NamedTuple):
    bad: list[str]
    good: list[str]
    # Never drafted as good, since a bad counted as good would bias every metric.
    unrecognized: list[str]


def classify_labels(column: pd.Series[float]) -> LabelGroups:
    """Group the column's distinct labels into bad, good and unrecognized."""
    texts = list_labels(column)
    is_bad = {text: _classify_label(text, str(column.name), texts) for text in texts}
    # Of two labels the rarer is taken for bad, unless one of them says otherwise.
    if len(texts) == 2 and is_bad[texts[1]] is None and not is_bad[texts[0]]:
        is_bad[texts[1]] = True
    return LabelGroups(
        *([text for text in texts if is_bad[text] is expected] for expected in (True, False, None))
    )


def _classify_label(label: str, column_name: str, all_labels: list[str]) -> bool | None:
    """Return True for a bad label, False for a good one, and None if it is unrecognized."""
    if label.lower() in TRUTH:
        # Beside 2, or among letters, 1 and F are codes.
        if len({TRUTH.get(other.lower()) for other in all_labels} - {None}) < min(
            len(all_labels), 2
        ):
            return None
        return TRUTH[label.lower()] != (_classify_text(column_name) is False)
    return _classify_text(label)


def _classify_text(text: str) -> bool | None:
    """Return True if the words of `text` mean bad, False if good, and None if neither."""
    words = [word for word in split_words(text) if word not in ("is", "flag")]
    without_negation = " ".join(word for word in words if not re.fullmatch(NEGATION_WORDS, word))
    if has_word(text, NEGATION_WORDS) and re.fullmatch(
        rf"({_BAD_WORDS})( off)?|{_GOOD_LABELS}", without_negation
    ):
        return not has_word(without_negation, _BAD_WORDS)
    if has_word(text, _BAD_WORDS):
        return True
    return False if re.fullmatch(_GOOD_LABELS, " ".join(words)) else None


def find_label_columns(frame: pd.DataFrame) -> list[str]:
    """Return the columns that look like an outcome, the most likely first."""
    sort_keys = {}
    for name in map(str, frame):
        has_outcome_name = has_word(name, _OUTCOME_WORDS)
        if (level_count := frame[name].nunique()) > MAX_LABELS:
            continue
        texts = list_labels(frame[name])
        has_bad_label, has_good_label = (
            any(_classify_text(text) is expected for text in texts) for expected in (True, False)
        )
        if (
            (has_outcome_name and (level_count == 2 or has_bad_label or is_flag(frame[name])))
            or (
                has_word(name, _AMBIGUOUS_OUTCOME_WORDS) and (has_bad_label or is_flag(frame[name]))
            )
            or (has_bad_label and has_good_label)
        ):
            sort_keys[name] = (
                not (has_outcome_name or has_bad_label),
                len(split_words(name)),
                level_count,
                len(name),
            )
    return sorted(sort_keys, key=sort_keys.__getitem__)


def is_flag(column: pd.Series[float]) -> bool:
    """Return True if the column holds only boolean words, or the codes 0, 1 and 2."""
    if column.nunique() > 3:
        return False
    return {text.lower() for text in list_labels(column)} <= {*TRUTH, "2"}


def is_arrears(column: pd.Series[float]) -> bool:
    """Return True if the column's name and values are those of days past due."""
    is_number = column.dtype.kind in "iuf"
    return (
        has_word(str(column.name), _ARREARS_WORDS)
        and is_number
        and column.max() >= BAD_DAYS_PAST_DUE
    )


def has_only_bads(column: pd.Series[float]) -> bool:
    """Return True if the column has bad outcomes and no good one, as a default register does."""
    if is_arrears(column):
        return bool(column.min() >= BAD_DAYS_PAST_DUE)
    if column.nunique() > MAX_LABELS:
        return False
    texts = list_labels(column)
    bad_texts = [text for text in texts if _classify_label(text, str(column.name), texts)]
    # A register may list a few cures or sales too, but a table of all accounts is mostly good.
    return not classify_labels(column).good and to_label_text(column).isin(bad_texts).mean() > 0.5


def to_label_text(column: pd.Series[float]) -> pd.Series[str]:
    """Return the column's non-missing values as a model file spells them."""
    values = column.dropna()
    return (
        values.astype(float).map("{:.15g}".format)
        if values.dtype.kind in "biuf"
        else values.astype(str).str.strip()
    )


def list_labels(column: pd.Series[float]) -> list[str]:
    """Return the column's distinct non-missing labels, the most frequent first."""
    texts = to_label_text(column).value_counts().index
    return [text for text in texts if text and text.lower() not in SURELY_MISSING]
