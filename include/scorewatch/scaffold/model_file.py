"""Draft a commented model file from a development sample and its sources."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from scorewatch.common.errors import DataError, UsageError
from scorewatch.config.section import describe_missing_column
from scorewatch.config.source import Source
from scorewatch.scaffold import classes, columns, labels, values
from scorewatch.scaffold.deliveries import Deliveries, inspect_deliveries
from scorewatch.scaffold.grades import has_grade_codes, is_grade_column
from scorewatch.scaffold.outcome_section import (
    format_label_lists,
    format_outcomes_section,
    is_default_register,
)
from scorewatch.scaffold.score_section import format_revenue_example, format_score_section
from scorewatch.scaffold.yaml_format import (
    format_column,
    format_list,
    format_scalar,
    format_selection,
    to_absolute_path,
)
from scorewatch.sources.lakehouse.table_file import TableFile
from scorewatch.sources.parts import find_parts

# Text with more levels than this is a name or a note.
_MAX_LEVELS = 1_000


@dataclass(frozen=True)
class Draft:
    text: str
    deliveries: Deliveries | None


def draft_model_file(
    sample: str,
    scores: str | None,
    outcomes: str | None,
    window: str,
    recipients: list[str],
    named: columns.NamedColumns,
) -> Draft:
    """Draft a model file from the paths of a sample, its scores and its outcomes.

    Paths are written as absolute, so that the file works wherever it is saved.
    """
    frame = _read_latest_files(sample := to_absolute_path(sample))
    outcomes = outcomes and to_absolute_path(outcomes)
    outcome_rows = _read_latest_files(outcomes, file_count=3) if outcomes else frame
    deliveries = inspect_deliveries(to_absolute_path(scores)) if scores else None
    scored_names = deliveries.columns if deliveries else list(map(str, frame))
    named = columns.NamedColumns(
        _resolve_column_name("--id", named.id, frame),
        _resolve_column_name("--score", named.score, frame),
        _resolve_column_name("--label", named.label, frame, outcome_rows),
    )
    if (score := named.score) and not (
        columns.is_number(frame[score])
        or is_grade_column(score, frame[score])
        or has_grade_codes(frame[score])
    ):
        raise UsageError(f"--score: {score!r} is no column of numbers or of grades.")
    label = (
        named.label
        if named.label in outcome_rows
        else columns.infer_outcome_label(outcome_rows, scored_names)
    )
    roles = columns.infer_roles(frame, named, label)
    if inferred_classes := classes.infer_classes(frame, outcome_rows, named):
        label, non_feature_columns = (
            inferred_classes.outcomes_label,
            inferred_classes.prediction_columns,
        )
        roles = replace(
            roles,
            score=None,
            label=inferred_classes.label,
            non_feature_columns=non_feature_columns,
            classes=inferred_classes.columns,
        )
    elif value_columns := values.infer_value_columns(frame, outcome_rows, roles):
        label = (
            value_columns[1]
            if value_columns[1] in outcome_rows
            else _find_realised_column(outcome_rows, frame, roles, value_columns[0])
        )
        roles = replace(
            roles,
            score=value_columns[0],
            label=value_columns[1] if value_columns[1] in frame else None,
            is_value=True,
        )
    name = re.sub(r"[^a-z0-9]+", "_", Path(sample).name.partition(".")[0].lower())
    name = re.sub(r"_?(development|dev|sample|train(ing)?)_?", "", name).strip("_") or "my_model"
    has_own_labels = roles.label not in outcome_rows and roles.has_bads
    label = roles.label if roles.label in outcome_rows and label != named.label else label
    needs_booked = bool(outcomes) and is_default_register(outcome_rows, label, roles)
    timezone = deliveries.timezone if deliveries else "UTC"
    lines = [
        "# A draft. Check each line marked GUESS: the score, the features and the outcome",
        "# are frozen by the first run, and changing them later needs a new version.",
        f"name: {name}  # GUESS",
        'version: "1"',
        f"id: {format_column(roles.id, roles)}"
        if roles.id
        else "# id: account_id  # needed for outcomes",
        "# calendar: GB  # whose public holidays apply",
        "# timezone: Europe/London  # gives the day of a timestamp; by default UTC"
        if timezone == "UTC"
        else f"timezone: {format_scalar(timezone)}  # GUESS: gives the day of a timestamp",
        *format_score_section(frame, roles, deliveries),
        *_format_features(frame, roles, deliveries),
        "# segments: [channel]  # columns to repeat every figure by",
        *([] if roles.classes else _format_fairness(frame, deliveries)),
        "development:",
        f"  path: {format_scalar(sample)}",
        *([f"  label: {format_column(roles.label, roles)}"] if roles.label and outcomes else []),
        *(format_label_lists([frame[roles.label]]) if roles.label and has_own_labels else []),
        *([f"  holdout: {format_selection(roles.holdout)}  # GUESS"] if roles.holdout else []),
        *_format_scores_section(deliveries),
        *_format_booked(deliveries, is_required=needs_booked),
        *format_outcomes_section(frame, roles, outcomes, outcome_rows, label, window),
        *format_revenue_example(roles),
        "alerts:",
        f"  to: {format_list(recipients)}" + ("" if recipients else "  # who is emailed"),
    ]
    return Draft("\n".join(lines) + "\n", deliveries)


def _find_realised_column(
    outcomes: pd.DataFrame, sample: pd.DataFrame, roles: columns.ColumnRoles, score: str
) -> str | None:
    """Return the column of `outcomes` that holds the realised value of `score`."""
    outcome_only = outcomes.drop(columns=[name for name in outcomes if name in sample])
    value_columns = values.infer_value_columns(
        sample[[score]], outcome_only, replace(roles, named=columns.NamedColumns(roles.id, score))
    )
    continuous_names = [
        str(name) for name in outcome_only if values.is_continuous(outcome_only[name])
    ]
    return (
        value_columns[1]
        if value_columns
        else continuous_names[0]
        if len(continuous_names) == 1
        else None
    )


def _resolve_column_name(option: str, name: str | None, *frames: pd.DataFrame) -> str | None:
    """Return the column that the command-line `option` names, as the file spells it."""
    column_names = [str(column) for frame in frames for column in frame]
    if name is None or name in column_names:
        return name
    for column in column_names:
        if column.casefold() == name.strip().casefold():
            return column
    raise UsageError(f"{option}: there is {describe_missing_column(name, column_names)}")


def _read_latest_files(path: str, file_count: int = 1) -> pd.DataFrame:
    """Read a sample of the last `file_count` files at `path`, or of files across a table."""
    source = Source(path=path)
    if not (parts := find_parts(source)):
        raise DataError(f"Nothing is at {path}.")
    # A table's last file may hold one partition only.
    is_table = isinstance(parts[0], TableFile)
    sampled_parts = parts[:: max(len(parts) // 8, 1)] if is_table else parts[-file_count:]
    return pd.concat(
        [columns.read_sample(source, part) for part in sampled_parts], ignore_index=True
    )


def _format_features(
    frame: pd.DataFrame, roles: columns.ColumnRoles, deliveries: Deliveries | None
) -> Iterator[str]:
    """Yield the `features` section, with each excluded column and its reason in a comment."""
    delivered = {name.casefold() for name in deliveries.columns} if deliveries else None
    selection_columns = [
        selection.column
        for selection in (roles.holdout, deliveries and deliveries.booked)
        if selection
    ]
    included, excluded = [], []
    for name in map(str, frame.columns):
        column, exclusion_reason = frame[name], ""
        if name in (
            roles.id,
            roles.score,
            roles.label,
            *roles.classes.values(),
            *selection_columns,
        ):
            continue
        if delivered is not None and name.casefold() not in delivered:
            exclusion_reason = "not among the scores' columns"
        elif name in roles.non_feature_columns:
            exclusion_reason = "another score or label"
        elif columns.is_protected(name):
            exclusion_reason = "a protected attribute, which belongs under 'fairness'"
        elif columns.is_date(name, column):
            exclusion_reason = "a date"
        elif columns.has_identifiers(name, frame, roles.id) or (
            not columns.is_number(column) and column.nunique() > _MAX_LEVELS
        ):
            exclusion_reason = "ids, names or free text"
        elif roles.label is None and delivered is None and labels.is_flag(column):
            exclusion_reason = "it may be the outcome, which --label names"
        feature_type = "numeric" if columns.is_number(column) else "categorical"
        if exclusion_reason:
            excluded.append(
                f"  # {format_scalar(name)}: {feature_type}  # left out: {exclusion_reason}"
            )
        elif feature_type == "numeric" and (codes := columns.find_special_codes(column)):
            included.append(
                f"  {format_scalar(name)}: {{type: numeric, special: {codes}}}  # GUESS: codes"
            )
        else:
            included.append(f"  {format_scalar(name)}: {feature_type}")
    yield "features:  # GUESS: remove what the model does not use" if included else "# features:"
    yield from (*included, *excluded)


def _format_fairness(frame: pd.DataFrame, deliveries: Deliveries | None) -> Iterator[str]:
    """Yield the `fairness` section, commented out if no protected attribute is delivered."""
    if deliveries:
        delivered = {name.casefold() for name in deliveries.columns}
        frame = frame[[name for name in frame if str(name).casefold() in delivered]]
    protected, age = columns.find_protected_columns(frame), columns.find_age_column(frame)
    if not (protected or age):
        yield "# fairness: {sex: {reference: M}}  # attributes whose groups are compared"
        return
    yield f"{'' if protected else '# '}fairness:  # GUESS: attributes whose groups are compared"
    for name in protected:
        yield f"  {format_scalar(name)}: {{}}  # against its largest group, or set a 'reference'"
    if age:
        yield f"  # {format_scalar(age)}: {{edges: [24, 61]}}"


def _format_scores_section(deliveries: Deliveries | None) -> Iterator[str]:
    """Yield the `scores` section, except for `booked`."""
    yield "scores:"
    if deliveries is None:
        yield '  path: "scores/{date}.parquet"  # GUESS: where each day\'s scored accounts land'
        return
    yield f"  path: {format_scalar(deliveries.path)}"
    if deliveries.date_column:
        yield f"  date: {format_scalar(deliveries.date_column)}  # GUESS"
    yield f"  cadence: {deliveries.cadence}  # GUESS: daily, weekdays, monthly or irregular"
    if deliveries.days:
        yield f"  from: {deliveries.days[0]}  # the first delivery, where the first run starts"


def _format_booked(deliveries: Deliveries | None, *, is_required: bool) -> Iterator[str]:
    """Yield the `booked` line, as a comment unless it was inferred or `is_required`."""
    if deliveries and deliveries.booked:
        booked = format_selection(deliveries.booked)
        yield f"  booked: {booked}  # GUESS: those who can have an outcome"
    elif is_required:
        yield "  booked: all  # GUESS: or, if some were declined, {column: ..., values: [...]}"
    elif deliveries:
        yield "  # booked: {column: decision, values: [approved]}  # if some were declined"
