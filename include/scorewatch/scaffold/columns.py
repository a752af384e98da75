"""Infer the role of each column of a sample."""

import re
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from scorewatch.common.errors import DataError
from scorewatch.config.feeds import Selection
from scorewatch.config.source import Source
from scorewatch.profiling.binning import MAX_UNBINNED_VALUES
from scorewatch.profiling.identifiers import are_account_numbers, are_identifiers
from scorewatch.scaffold.grades import is_grade_column
from scorewatch.scaffold.labels import find_label_columns, is_arrears, list_labels
from scorewatch.scaffold.words import filter_by_word, has_word, split_words
from scorewatch.sources.batch import Column, Part
from scorewatch.sources.scan import header, scan

# Enough rows to guess from, however large the file.
_MAX_SAMPLE_ROWS = 200_000
_MAX_SELECTION_LEVELS = 8
_ID_WORDS = r"id|key|ref|reference|number|no|num|account|application"
_ACCOUNT_ID_NAMES = r"((account|acct|loan|customer|client|application) )?id|account( no| number)?"
_SCORE_WORDS = r"score|scores|scorecard|prediction|pred|predicted|points"
_PROBABILITY_WORDS = r"pd|p|prob|proba|probability|propensity|risk|hat|phat|yhat"
_DATE_WORDS = r"date|dt|day|month|time|timestamp|at|on"
_DECISION_WORDS = r"decision|result|status|outcome|approved|booked"
_BOOKED_WORDS = r"approved?|accept(ed)?|booked|funded|granted"
_DECLINED_WORDS = r"declined?|reject(ed)?|denied|refused"
_TRAINING_WORDS = r"train(ing)?|dev(elopment)?|fit|build"
_HOLDOUT_WORDS = r"test|holdout|hold|valid(ation)?|val|oot|oos"
_PROTECTED_WORDS = {"sex", "gender", "race", "ethnicity", "ethnic", "religion", "disability"}
_PERSON_WORDS = {"applicant", "borrower", "customer", "client", "person", "years", "in"}


def read_sample(source: Source, part: Part) -> pd.DataFrame:
    """Read all columns of `part`, up to about `_MAX_SAMPLE_ROWS` rows."""
    columns = [Column(name, "raw") for name in header(source, part)]
    frames: list[pd.DataFrame] = []
    for table in scan(source, [part], columns, lambda batch: pa.table(batch.raw)):
        frames.append(table.to_pandas(date_as_object=False))
        if sum(map(len, frames)) >= _MAX_SAMPLE_ROWS:
            break
    if not sum(map(len, frames)):
        raise DataError(f"{part.location} has no rows.")
    return pd.concat(frames, ignore_index=True)


def is_number(column: pd.Series[float]) -> bool:
    return column.dtype.kind in "iuf"


def is_date(name: str, column: pd.Series[float]) -> bool:
    """Return True if the column has a date type, or a date's name and spelling."""
    if column.dtype.kind == "M":
        return True
    date_pattern = r"\d{1,4}[-/. ]\w{1,9}([-/. ]\d{1,4}.*)?|(19|20)\d{6}"
    first_values = column.dropna().head(50).astype(str)
    return (
        has_word(name, _DATE_WORDS)
        and len(first_values) > 0
        and bool(first_values.str.fullmatch(date_pattern).all())
    )


def find_date_column(frame: pd.DataFrame) -> str | None:
    """Return the name of the first column of dates."""
    return next((name for name in map(str, frame) if is_date(name, frame[name])), None)


def is_unique_id(column: pd.Series[float]) -> bool:
    """Return True if the column could be an id with one row for each account."""
    return _has_id_type(column) and column.is_unique


def _has_id_type(column: pd.Series[float]) -> bool:
    """Return True unless the column holds fractions, dates or booleans."""
    # A workbook's whole numbers come as floats.
    dtype_kind = column.dtype.kind
    return bool((column % 1 == 0).all()) if dtype_kind == "f" else dtype_kind not in "Mb"


def has_identifiers(name: str, frame: pd.DataFrame, id_column: str | None) -> bool:
    """Return True if freezing would reject the column as one of ids or names."""
    if is_number(frame[name]):
        return are_account_numbers(name, frame[name].to_numpy(float))
    by_level = frame.groupby(frame[name].astype("string"))
    row_counts = by_level.size().to_numpy()
    return are_identifiers(
        name, row_counts, by_level[id_column].nunique().to_numpy() if id_column else row_counts
    )


class NamedColumns(NamedTuple):
    """The columns that the user named, which are then no guess."""

    id: str | None = None
    score: str | None = None
    label: str | None = None


@dataclass(frozen=True)
class ColumnRoles:
    id: str | None
    score: str | None
    label: str | None
    holdout: Selection | None
    # Other columns that look like a score or a label, and so are no feature.
    non_feature_columns: list[str]
    named: NamedColumns
    # Whether the score estimates a number, which the label gives.
    is_value: bool = False
    # Where the score is a probability for each of several classes: each class with its column.
    classes: dict[str, str] = field(default_factory=dict)

    @property
    def has_bads(self) -> bool:
        return not (self.is_value or self.classes)


def infer_roles(
    frame: pd.DataFrame, named: NamedColumns, outcomes_label: str | None
) -> ColumnRoles:
    """Infer the id, score, label and holdout columns that `named` does not give."""
    names = [str(name) for name in frame.columns if not is_date(str(name), frame[name])]
    id_column = named.id or _infer_id_column(frame, [name for name in names if name not in named])
    numeric_names = [
        name
        for name in names
        if name not in (id_column, named.label)
        and is_number(frame[name])
        and frame[name].nunique() > 2
    ]
    probability_names = [
        name for name in numeric_names if frame[name].dropna().between(0, 1).mean() > 0.5
    ]
    # Only a name can tell a score from an age or a ratio.
    scores = [
        name
        for name in numeric_names
        if has_word(name, f"{_SCORE_WORDS}|pd")
        or (name in probability_names and has_word(name, _PROBABILITY_WORDS))
    ]
    # `pd` before `challenger_pd`, and a model's probability before a bureau's score.
    score = named.score or min(
        scores, key=lambda name: (name not in probability_names, len(name)), default=None
    )
    score = score or next((name for name in names if is_grade_column(name, frame[name])), None)
    labels = [name for name in find_label_columns(frame) if name != score]
    label = outcomes_label if outcomes_label in (labels or frame) else next(iter(labels), None)
    label = named.label if named.label in frame else label
    other_scores = [
        name
        for name in scores
        if name in probability_names
        or (score in numeric_names and abs(frame[name].corr(frame[score])) > 0.9)
    ]
    non_feature_columns = [name for name in (*other_scores, *labels) if name not in (score, label)]
    return ColumnRoles(
        id_column, score, label, infer_holdout_selection(frame), non_feature_columns, named
    )


def _infer_id_column(frame: pd.DataFrame, names: list[str]) -> str | None:
    """Return the most likely id column among `names`."""
    unique_names = [name for name in names if is_unique_id(frame[name])]
    candidates = chain(
        (name for name in unique_names if has_word(name, _ID_WORDS)),
        # In a panel, an account has a row each month.
        (name for name in names if re.fullmatch(_ACCOUNT_ID_NAMES, " ".join(split_words(name)))),
        (name for name in names if has_word(name, _ID_WORDS) and _is_unique_per_date(frame, name)),
        (name for name in unique_names if name == names[0] and not has_word(name, _SCORE_WORDS)),
    )
    return next(candidates, None)


def _is_unique_per_date(frame: pd.DataFrame, name: str) -> bool:
    """Return True if the column has at most one row for each value and date, as in a panel."""
    date_column = find_date_column(frame)
    if date_column in (None, name) or not _has_id_type(frame[name]):
        return False
    # Beside a timestamp, any column is unique.
    return (
        frame[name].nunique() > frame[date_column].nunique()
        and not frame.duplicated([name, date_column]).any()
    )


def infer_outcome_label(outcomes: pd.DataFrame, scored_names: list[str]) -> str | None:
    """Return the label column of `outcomes`.

    Without a telling name, it is a column of two values that is not among `scored_names`.
    """
    names = list(map(str, outcomes))
    binary_names = (
        name for name in names if outcomes[name].nunique() == 2 and name not in scored_names
    )
    non_date_names = (name for name in binary_names if not is_date(name, outcomes[name]))
    arrears_names = (name for name in names if is_arrears(outcomes[name]))
    return next(chain(find_label_columns(outcomes), arrears_names, non_date_names), None)


def infer_booked_selection(frame: pd.DataFrame) -> Selection | None:
    """Return the selection of booked rows, if a column holds lending decisions."""
    return find_selection(
        frame[sorted(frame, key=_rank_decision_name)], _BOOKED_WORDS, _DECLINED_WORDS
    )


def _rank_decision_name(name: object) -> tuple[bool, int]:
    """Return a sort key that puts `decision` before `previous_decision`, and other names last."""
    return not has_word(str(name), _DECISION_WORDS), len(str(name))


def infer_holdout_selection(frame: pd.DataFrame) -> Selection | None:
    """Return the selection of test rows, if a column splits the sample."""
    return find_selection(frame, _HOLDOUT_WORDS, _TRAINING_WORDS)


def find_selection(
    frame: pd.DataFrame, selected_pattern: str, other_pattern: str
) -> Selection | None:
    """Select by the first text column that has levels matching both patterns."""
    for name in (name for name in frame if not is_number(frame[name])):
        texts = list_labels(frame[name]) if frame[name].nunique() <= _MAX_SELECTION_LEVELS else []
        if (values := filter_by_word(texts, selected_pattern)) and filter_by_word(
            texts, other_pattern
        ):
            return Selection(column=str(name), values=tuple(values))
    return None


def find_special_codes(column: pd.Series[float]) -> list[int]:
    """Return codes like -1 and 999 that lie far outside the column's other values."""
    distinct = column.dropna().drop_duplicates()
    extremes = pd.concat([distinct.nsmallest(9), distinct.nlargest(3)]).drop_duplicates()
    codes = [int(code) for code in extremes if re.fullmatch(r"-[1-9]|-?9+[5-9]", f"{code:.15g}")]
    ordinary = distinct[~distinct.isin(codes)]
    if len(ordinary) < 3:
        return []
    low, high = ordinary.min(), ordinary.max()
    return sorted(
        code for code in codes if code < 0 <= low or code < 2 * low < 0 or code > 2 * high > 0
    )


def is_protected(name: str) -> bool:
    """Return True if the column is named like an attribute that a lender may not decide by."""
    return not _PROTECTED_WORDS.isdisjoint(split_words(name))


def find_protected_columns(frame: pd.DataFrame) -> list[str]:
    """Return the protected attributes that have few enough levels to compare as groups."""
    return [
        name
        for name in map(str, frame)
        if is_protected(name) and 1 < frame[name].nunique() <= MAX_UNBINNED_VALUES
    ]


def find_age_column(frame: pd.DataFrame) -> str | None:
    """Return the column of a person's age, and not an account's or a vehicle's."""
    ages = (name for name in map(str, frame) if {*split_words(name)} - _PERSON_WORDS == {"age"})
    return next((name for name in ages if is_number(frame[name])), None)
