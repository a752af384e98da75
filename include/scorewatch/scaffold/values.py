"""Infer whether a sample is of a regression model, and its estimate and outcome columns."""

import pandas as pd

from scorewatch.config.feeds import Selection
from scorewatch.scaffold.columns import ColumnRoles, NamedColumns, find_selection, is_number
from scorewatch.scaffold.labels import is_arrears
from scorewatch.scaffold.words import has_word, split_words

_ESTIMATE_WORDS = (
    r"est|estimated?|pred|predicted|prediction|expected|forecast|model(led|ed)?|hat|score"
)
_REALISED_WORDS = r"reali[sz]ed|real|actual|observed|obs|true|final|workout"
_SHARE_WORDS = r"lgd|ccf|elbe|rate|ratio|severity|utili[sz]ation|pct|percent"
_REGRESSION_WORDS = r"lgd|ead|ccf|elbe"
_EXPOSURE_WORDS = r"exposure|ead|balance|owed"
_CLOSED_WORDS = r"closed|resolved|completed?|final|settled|cured?|written|sold|liquidated"
_OPEN_WORDS = r"open|ongoing|pending|incomplete|unresolved|active|progress"
# Whole numbers with fewer values than this are labels or counts.
_MIN_DISTINCT_INTEGERS = 50


def is_continuous(column: pd.Series[float]) -> bool:
    """Return True if the column holds amounts or rates, and not labels or counts."""
    if not is_number(column) or is_arrears(column):
        return False
    return column.nunique() > (_MIN_DISTINCT_INTEGERS if (column.dropna() % 1 == 0).all() else 2)


def _get_stem(name: str) -> list[str]:
    """Return the words of `name` other than those for an estimate or a realised value."""
    return [
        word
        for word in split_words(name)
        if not has_word(word, f"{_ESTIMATE_WORDS}|{_REALISED_WORDS}")
    ]


def infer_value_columns(
    sample: pd.DataFrame, outcomes: pd.DataFrame, roles: ColumnRoles
) -> tuple[str, str | None] | None:
    """Return the columns of an estimate and its realised value, like `lgd_estimate` and `lgd`.

    The second is None if only an estimate is found.
    """
    named = roles.named
    columns_by_name = {str(name): frame[name] for frame in (outcomes, sample) for name in frame}
    labels = [name for name in columns_by_name if named.label in (None, name) and name != named.id]
    scores = [name for name in map(str, sample) if named.score in (None, name)]
    labels = [name for name in labels if is_continuous(columns_by_name[name])]
    scores = [name for name in scores if is_number(sample[name]) and name != named.id]
    # A scorecard's features may hold such a pair too: a stated and an estimated income, say.
    if roles.score and roles.label and not named.label:
        is_scorecard = has_word(roles.score, "pd|prob.*|score")
        scores = [] if is_scorecard and not has_word(roles.score, _REGRESSION_WORDS) else scores
    match_ranks = {}
    for label in (name for name in labels if named.label or not has_word(name, _ESTIMATE_WORDS)):
        for score in (name for name in scores if name != label):
            is_estimate = bool(named.score) or has_word(score, _ESTIMATE_WORDS)
            is_realised = bool(named.label) or has_word(label, _REALISED_WORDS)
            has_same_stem = _get_stem(score) == _get_stem(label)
            if is_estimate + is_realised + has_same_stem >= 2 and not _is_unrelated_feature(
                score, label, named
            ):
                match_ranks[score, label] = (has_same_stem, is_estimate, is_realised, -len(score))
    if match_ranks:
        return max(match_ranks, key=match_ranks.__getitem__)
    # Without realised values, only its name can tell.
    unpaired_scores = (name for name in scores if named.score or has_word(name, _ESTIMATE_WORDS))
    return next(
        (
            (name, None)
            for name in unpaired_scores
            if has_word(name, _REGRESSION_WORDS) and not named.label
        ),
        None,
    )


def _is_unrelated_feature(score: str, label: str, named: NamedColumns) -> bool:
    """Return True if `score` is no estimate of `label`, as `bureau_score` of `final_amount`."""
    has_other_stem = not named.label and _get_stem(score) != _get_stem(label)
    return (
        has_other_stem
        and bool(_get_stem(label))
        and (bool(_get_stem(score)) or has_word(score, "score"))
    )


def infer_unit(name: str, estimates: pd.Series[float]) -> str:
    """Return "share", "percent" or "amount", by the size of the estimates and their name."""
    upper_decile = estimates.abs().quantile(0.9)
    return (
        "share"
        if upper_decile <= 2
        else "percent"
        if upper_decile <= 200 and has_word(name, _SHARE_WORDS)
        else "amount"
    )


def infer_exposure_column(sample: pd.DataFrame, delivered_names: list[str]) -> str | None:
    """Return the numeric column named like an exposure that the deliveries also have."""
    names = (
        name for name in map(str, sample) if name in delivered_names and is_number(sample[name])
    )
    return min((name for name in names if has_word(name, _EXPOSURE_WORDS)), key=len, default=None)


def infer_closed_selection(outcomes: pd.DataFrame) -> Selection | None:
    """Return the selection of workouts that are closed, if a column states it."""
    return find_selection(outcomes, _CLOSED_WORDS, _OPEN_WORDS)
