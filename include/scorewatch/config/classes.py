"""Validation of the settings of a multiclass score."""

from collections.abc import Collection, Mapping

from scorewatch.config.section import suggest_choice

MAX_CLASSES = 30
# The name under which results store a multiclass score.
PREDICTED_CLASS = "class"

# Revenue by actual class, then by predicted class.
RevenueMatrix = dict[str, dict[str, float]]


def check_columns(column: str, columns: Mapping[str, str]) -> None:
    """Raise ValueError unless `columns` maps two or more classes to distinct columns.

    The name `PREDICTED_CLASS` is reserved: `column` must equal it, and no class may use it.
    """
    if column != PREDICTED_CLASS:
        raise ValueError("classes have 'columns', one for each, in place of 'column'")
    if len(columns) < 2:
        raise ValueError(
            "'columns' needs at least two classes, each with the column of its probability, "
            "like {low: p_low, high: p_high}"
        )
    roles = {PREDICTED_CLASS: "the predicted class"}
    for name, key in columns.items():
        if key in roles:
            raise ValueError(f"{key!r} cannot stand for both {roles[key]} and the class {name!r}")
        roles[key] = f"the class {name!r}"


def check_class_names(
    classes: Collection[str], cells: RevenueMatrix | None, indeterminate: Collection[str]
) -> None:
    """Raise ValueError if `cells` is empty or has an unknown class, or a class is indeterminate.

    `cells` is None if the model has no `revenue` section.
    """
    if cells == {}:
        raise ValueError("'revenue' needs 'cells': by actual class, what each prediction earns")
    for actual, row in (cells or {}).items():
        for name in (name for name in (actual, *row) if name not in classes):
            hint = suggest_choice(name, [*classes])
            raise ValueError(f"revenue.cells: {name!r} is no class of 'score.columns'. {hint}")
    for name in (name for name in indeterminate if name in classes):
        raise ValueError(f"outcomes.indeterminate: {name!r} is a class of 'score.columns'")
