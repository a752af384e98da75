"""Infer a rating's grades and their order, and read any PDs that the data states."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from scorewatch.scaffold.labels import classify_labels, list_labels, to_label_text
from scorewatch.scaffold.words import has_word

# More than any master scale in use, and fewer than a score has values.
_MAX_GRADES = 40
_DEFAULT_WORDS = r"def|dflt|default(ed)?|sd|rd|npl|npe"
_WITHDRAWN = re.compile(r"n[./]?r\.?|w[rd]|withdrawn|(un|not[ _-]?)rated", re.IGNORECASE)
# A notch within a grade, as in AA (high), AA(L) and R-1 middle.
_NOTCH = re.compile(r"(?<=\w)[ _]*[( _](high|h|middle|mid|m|low|l)\)?$", re.IGNORECASE)


class InferredGrade(NamedTuple):
    name: str
    pd: float | None = None
    is_default: bool = False
    is_withdrawn: bool = False


def is_grade_column(name: str, column: pd.Series[float]) -> bool:
    """Return True if the column is named like a rating and has few distinct values."""
    return has_word(name, "grade|rating") and 2 <= column.nunique() <= _MAX_GRADES


def has_grade_codes(column: pd.Series[float]) -> bool:
    """Return True if the values are a few short codes, like A, BB+ or R12."""
    if not 2 <= column.nunique() <= _MAX_GRADES:
        return False
    return all(
        len(_NOTCH.sub("", text)) <= 4
        or has_word(text, _DEFAULT_WORDS)
        or _WITHDRAWN.fullmatch(text)
        for text in list_labels(column)
    )


def infer_grades(
    sample: pd.DataFrame,
    score_column: str,
    label_column: str | None,
    delivered: pd.DataFrame | None,
) -> list[InferredGrade]:
    """Return the performing grades, safest first, then the default and withdrawn grades.

    A sample often lacks the default grade, so the rows in `delivered` are used too.
    """
    frames = [frame for frame in (sample, delivered) if frame is not None and score_column in frame]
    rows = pd.concat(frames, ignore_index=True)
    names = sorted(list_labels(rows[score_column]), key=_get_scale_sort_key)
    withdrawn = [name for name in names if _WITHDRAWN.fullmatch(name)]
    names = [name for name in names if name not in withdrawn]
    # On an agency's scale D is default. On a scale from A to G it is not.
    named_default = [
        name for name in names if has_word(name, _DEFAULT_WORDS) or (name == "D" and "BBB" in names)
    ]
    stated_pds = _find_stated_pds(
        rows, score_column, [name for name in names if name not in named_default]
    )
    outcomes = _count_outcomes_by_grade(sample, score_column, label_column).reindex(
        names, fill_value=0
    )
    # A sample of performing accounts lacks the default grade, whatever it is called.
    is_last_absent_from_sample = not (stated_pds or named_default) and (
        outcomes["count"] > 0
    ).tolist()[-2:] == [
        True,
        False,
    ]
    default_names = [
        name
        for name, bad_count, account_count in outcomes.itertuples()
        if name in named_default
        or stated_pds.get(name) == 1
        or bad_count == account_count >= 10
        or (is_last_absent_from_sample and name == names[-1])
    ]
    outcomes = outcomes.drop(default_names)
    order = list(outcomes.index)
    if stated_pds:
        order.sort(key=stated_pds.__getitem__)
    elif outcomes["sum"].any():
        order = _order_by_default_rate(outcomes)
    return [
        *(InferredGrade(name, stated_pds.get(name)) for name in order),
        *(InferredGrade(name, is_default=True) for name in default_names),
        *(InferredGrade(name, is_withdrawn=True) for name in withdrawn),
    ]


def _get_scale_sort_key(name: str) -> tuple[object, ...]:
    """Return a sort key that puts 2 before 10, and AAA before AA+, AA, AA (low) and A."""
    notch = name.count("-") - name.count("+")
    if match := _NOTCH.search(name):
        notch += "hml".index(match[1][0].lower()) - 1
    letters = re.split(r"[^A-Z]", name.upper())[0]
    numbers = [float(number) for number in re.findall(r"\d+(?:\.\d+)?", name)]
    return letters[:1], -len(letters), numbers, notch, name


def _find_stated_pds(
    rows: pd.DataFrame, score_column: str, grade_names: list[str]
) -> dict[str, float]:
    """Return the PDs from a column that has one value for each of `grade_names`, if any does."""
    grades = to_label_text(rows[score_column])
    for name in (name for name in map(str, rows.select_dtypes(float)) if has_word(name, "pd")):
        by_grade = rows[name].groupby(grades)
        pds = by_grade.first()[grade_names]
        if (by_grade.nunique()[grade_names] == 1).all() and pds.between(0, 1).all():
            return {str(grade): pd for grade, pd in pds.items()}
    return {}


def _count_outcomes_by_grade(
    sample: pd.DataFrame, score_column: str, label_column: str | None
) -> pd.DataFrame:
    """Return each grade's number of bads as `sum`, and of accounts as `count`."""
    if label_column is None:
        return pd.DataFrame({"sum": [], "count": []})
    is_bad = to_label_text(sample[label_column]).isin(classify_labels(sample[label_column]).bad)
    return is_bad.groupby(to_label_text(sample[score_column])).agg(["sum", "count"])


def _order_by_default_rate(outcomes: pd.DataFrame) -> list[str]:
    """Return the grades, safest first: in the order given or its reverse, if the rates fit it."""
    account_counts = outcomes["count"] + 1
    rates = (outcomes["sum"] + outcomes["sum"].sum() / account_counts.sum()) / account_counts
    # Keep the given order unless a monotone fit to its rates is rejected.
    max_chi_square = 3 * len(rates)
    for order in (rates.index, rates.index[::-1], rates.sort_values().index):
        ordered_rates, weights = rates[order].to_numpy(), account_counts[order].to_numpy()
        monotone_rates = isotonic_regression(ordered_rates, weights=weights).x
        if (
            np.sum(
                weights
                * (ordered_rates - monotone_rates) ** 2
                / (monotone_rates * (1 - monotone_rates))
            )
            <= max_chi_square
        ):
            break
    return list(order)
