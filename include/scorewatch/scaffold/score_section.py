"""Format the `score` and `revenue` sections of a draft, for each model type."""

from collections.abc import Iterator

import pandas as pd

from scorewatch.scaffold import columns, labels, values
from scorewatch.scaffold.deliveries import Deliveries
from scorewatch.scaffold.grades import InferredGrade, infer_grades, is_grade_column
from scorewatch.scaffold.yaml_format import format_column, format_scalar

_REVENUE_EXAMPLE = "# revenue: {tn: 0.08, fn: -0.70, per: loan_amount}  # per accepted good and bad"


def format_score_section(
    frame: pd.DataFrame, roles: columns.ColumnRoles, deliveries: Deliveries | None
) -> Iterator[str]:
    """Yield the lines of the `score` section."""
    if roles.classes:
        return _format_class_scores(roles)
    return (_format_value_score if roles.is_value else _format_risk_score)(frame, roles, deliveries)


def _format_risk_score(
    frame: pd.DataFrame, roles: columns.ColumnRoles, deliveries: Deliveries | None
) -> Iterator[str]:
    """Yield the `score` section of a probability, points or a rating."""
    yield "score:"
    if roles.score is None:
        yield "  # column:  # TO DO: no column is named like a score. Draft again with --score"
        yield "  kind: probability  # or points"
        return
    score = frame[roles.score]
    yield f"  column: {format_column(roles.score, roles)}"
    if not columns.is_number(score) or is_grade_column(roles.score, score):
        delivered = deliveries.rows if deliveries else None
        yield from _format_grades(infer_grades(frame, roles.score, roles.label, delivered))
        return
    codes = columns.find_special_codes(score)
    score = score[~score.isin(codes)].dropna()
    if score.between(0, 1).all():
        yield "  kind: probability  # GUESS: of going bad"
    else:
        higher = "safer"
        if roles.label:
            bad = labels.classify_labels(frame[roles.label]).bad
            is_bad = labels.to_label_text(frame[roles.label]).reindex(score.index).isin(bad)
            higher = "riskier" if score[is_bad].mean() > score[~is_bad].mean() else "safer"
        yield "  kind: points  # GUESS"
        yield f"  higher: {higher}  # GUESS: safer or riskier"
        yield "  # scaling: {points: 600, odds: 50, pdo: 20}  # needed to judge calibration"
    if codes:
        yield f"  special: {codes}  # GUESS: codes for no score"
    yield "  # cutoff:  # needed for the confusion matrix and revenue"
    yield "  # capacity: 100  # for fraud and collections: cases that can be reviewed a day"


def _format_grades(grades: list[InferredGrade]) -> Iterator[str]:
    """Yield the keys of `score` that are a rating's."""
    yield "  kind: grade"
    yield "  grades:  # GUESS: the safest first"
    for grade in grades:
        fields = [f"name: {format_scalar(grade.name)}"]
        if grade.is_default or grade.is_withdrawn:
            fields.append("default: true" if grade.is_default else "withdrawn: true")
        elif grade.pd is not None:
            fields.append(f"pd: {grade.pd}")
        yield f"    - {{{', '.join(fields)}}}"
    if all(grade.pd is None for grade in grades):
        yield "    # To test calibration, add the PD that the model gives each grade, like pd: 0.02"
    yield "  # exposure: balance  # for concentration by exposure"
    yield "  # correlation: 0.04  # of defaults, if the PDs are meant to hold through the cycle"


def _format_value_score(
    frame: pd.DataFrame, roles: columns.ColumnRoles, deliveries: Deliveries | None
) -> Iterator[str]:
    """Yield the `score` section of a regression model."""
    score = str(roles.score)
    yield "score:"
    yield f"  column: {format_column(score, roles)}"
    codes = columns.find_special_codes(frame[score])
    unit = values.infer_unit(score, frame[score][~frame[score].isin(codes)])
    yield "  kind: value  # GUESS: an estimate of the number in 'outcomes.label'"
    yield f"  unit: {unit}  # GUESS: share, percent or amount"
    if codes:
        yield f"  special: {codes}  # GUESS: codes for no estimate"
    exposure = values.infer_exposure_column(
        frame, deliveries.columns if deliveries else [*map(str, frame)]
    )
    if exposure and unit != "amount":
        yield f"  exposure: {format_scalar(exposure)}  # GUESS: for means weighted by exposure"


def _format_class_scores(roles: columns.ColumnRoles) -> Iterator[str]:
    """Yield the `score` section of a multiclass model."""
    yield from ("score:", "  kind: classes  # GUESS: these columns add up to 1")
    yield "  columns:  # GUESS: each class as the outcomes spell it, with its probability"
    yield from (
        f"    {format_scalar(name)}: {format_scalar(column)}"
        for name, column in roles.classes.items()
    )


def format_revenue_example(roles: columns.ColumnRoles) -> Iterator[str]:
    """Yield a commented `revenue` line, for the model types that have one."""
    if roles.has_bads:
        yield _REVENUE_EXAMPLE
    elif names := [*map(format_scalar, roles.classes)]:
        cells = f"{{{names[0]}: {{{names[0]}: 100}}, {names[-1]}: {{{names[0]}: -900}}}}"
        yield f"# revenue: {{cells: {cells}}}  # by actual class, then by predicted class"
