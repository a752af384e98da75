"""Format the `outcomes` section of a draft, and the lists of labels."""

from collections.abc import Iterator

import pandas as pd

from scorewatch.common.errors import DataError
from scorewatch.scaffold import columns, labels, values
from scorewatch.scaffold.yaml_format import (
    format_column,
    format_list,
    format_scalar,
    format_selection,
    to_absolute_path,
)

_MAX_LISTED_LABELS = 50


def is_default_register(
    outcomes: pd.DataFrame, label: str | None, roles: columns.ColumnRoles
) -> bool:
    """Return True if `outcomes` has rows only for accounts that went bad."""
    return bool(label and roles.has_bads and labels.has_only_bads(outcomes[label]))


def format_outcomes_section(
    sample: pd.DataFrame,
    roles: columns.ColumnRoles,
    path: str | None,
    outcomes: pd.DataFrame,
    label: str | None,
    window: str,
) -> Iterator[str]:
    """Yield the lines of the `outcomes` section.

    Without a `path`, `outcomes` is the sample itself, and the lines are commented out.
    """
    if path and not (label and roles.id):
        missing_column = f"label in {path}" if roles.id else "id in the sample"
        raise DataError(
            f"No column looks like the {missing_column}. "
            f"Name it with --{'label' if roles.id else 'id'}."
        )
    date_column = columns.find_date_column(outcomes) if path else None
    has_repeated_ids = (
        date_column and roles.id in outcomes and outcomes[roles.id].nunique() < 0.8 * len(outcomes)
    )
    label_columns = [outcomes[label]] if label else []
    if label and label == roles.label:
        label_columns.append(sample[label])
    window_description = (
        "a workout may take" if roles.is_value else "an account takes to prove good"
    )
    if roles.classes:
        window_description, label_lines = (
            "an account's class takes to be known",
            _format_unmatched_labels(label_columns, roles),
        )
    else:
        label_lines = (
            list(_format_closed_selection(outcomes))
            if roles.is_value
            else _format_bad_definition(label_columns)
        )
    layout = "statuses" if has_repeated_ids and roles.has_bads else "final"
    if path and is_default_register(outcomes, label, roles):
        layout = "events"
    date_of_hint = "  # date_of: score  # if that is the day of the score, and not of its outcome"
    lines = [
        "outcomes:",
        f"  path: {format_scalar(path or to_absolute_path('outcomes/*.csv'))}",
        f"  layout: {layout}  # GUESS: final, statuses or events",
        f"  label: {format_column(label or 'status', roles)}",
        *label_lines,
        *([f"  date: {format_scalar(date_column)}  # GUESS"] if date_column else []),
        *(
            ["  # date:  # TO DO: the day of each default"]
            if layout == "events" and not date_column
            else []
        ),
        *([date_of_hint] if has_repeated_ids and layout == "final" else []),
        f"  window: {format_scalar(window)}  # GUESS: how long {window_description}",
    ]
    yield from lines if path else (f"# {line}" for line in lines)


def _format_bad_definition(label_columns: list[pd.Series[float]]) -> list[str]:
    """Return the lines that define bad: a threshold for days past due, or else lists of labels."""
    if any(map(labels.is_arrears, label_columns)):
        return [f"  bad: {{at_least: {labels.BAD_DAYS_PAST_DUE}}}  # GUESS: days past due"]
    return format_label_lists(label_columns)


def format_label_lists(label_columns: list[pd.Series[float]]) -> list[str]:
    """Return the `bad` and `good` lines, and a TO DO for any unrecognized labels."""
    for column in label_columns:
        if column.nunique() > _MAX_LISTED_LABELS:
            raise DataError(f"{column.name!r} has too many values to be a label. See --label.")
    groups = list(map(labels.classify_labels, label_columns))
    bad = list(dict.fromkeys(text for group in groups for text in group.bad))
    good = list(dict.fromkeys(text for group in groups for text in group.good if text not in bad))
    unrecognized = list(dict.fromkeys(text for group in groups for text in group.unrecognized))
    unrecognized = [text for text in unrecognized if text not in (*bad, *good)]
    return [
        f"  bad: {format_list(bad or ['1'] * (not unrecognized))}  # GUESS",
        f"  good: {format_list(good or ['0'] * (not unrecognized))}  # GUESS",
        *(
            [f"  # TO DO: add each of {format_list(unrecognized)} to bad, good or indeterminate"]
            if unrecognized
            else []
        ),
    ]


def _format_unmatched_labels(
    label_columns: list[pd.Series[float]], roles: columns.ColumnRoles
) -> list[str]:
    """Return a TO DO line for the labels that are no class, if there are any."""
    class_names = {name.casefold() for name in roles.classes}
    texts = (text for column in label_columns for text in labels.list_labels(column))
    unmatched = list(dict.fromkeys(text for text in texts if text.casefold() not in class_names))
    if len(unmatched) > _MAX_LISTED_LABELS:
        raise DataError(
            f"{label_columns[0].name!r} has too many values to be a label. See --label."
        )
    return [f"  # TO DO: make each of {format_list(unmatched)} a class, or indeterminate"] * bool(
        unmatched
    )


def _format_closed_selection(outcomes: pd.DataFrame) -> Iterator[str]:
    """Yield the `closed` line of a regression model's outcomes."""
    if closed := values.infer_closed_selection(outcomes):
        yield f"  closed: {format_selection(closed)}  # GUESS: the rows whose value is final"
    else:
        yield "  # closed: {column: status, values: [closed]}  # if open workouts have a value too"
