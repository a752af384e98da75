"""What is stored of a cohort besides its main figures: the confusion matrix, and each class's."""

from collections.abc import Iterator, Mapping

from scorewatch.config.model import Model
from scorewatch.metrics.results import Performance, Result

# The figures that a class has under the same names as a binary model.
_SAME = (
    "precision recall specificity f1 auc auc_se gini gini_at_mix gini_at_mix_se ks ks_se brier "
    "jeffreys_p hosmer_lemeshow_p intercept_shift calibration_intercept calibration_slope"
)
_NAMES = {
    "bads": "class_accounts",
    "goods": "other_accounts",
    "expected_bads": "expected_class_accounts",
    "bad_rate": "class_share",
    "expected_bad_rate": "expected_class_share",
    **{name: name for name in _SAME.split()},
}


class ClassDetails(Result):
    # By actual class, then by predicted class.
    confusion: list[list[float]]
    # By class: its accounts that seem to hide among those without an outcome, and the p-value.
    hidden: list[tuple[float, float]]


def _renamed(performance: Performance, names: Mapping[str, str]) -> Performance:
    update = {
        part: {new: figures[old] for old, new in names.items() if old in figures}
        for part, figures in (
            ("figures", performance.figures),
            ("undefined", performance.undefined),
        )
    }
    return performance.model_copy(update=update)


def as_class(binary: Performance) -> Performance:
    return _renamed(binary, _NAMES)


def against_the_rest(model: Model, performance: Performance) -> dict[str, Performance]:
    """Each class's figures, named as for a binary model whose bads are that class."""
    names = {new: old for old, new in _NAMES.items()}
    return {
        name: _renamed(performance.by_column[column], names)
        for name, column in model.score.columns.items()
    }


def confusion_cells(model: Model, performance: Performance) -> Iterator[tuple[str, str, float]]:
    """The actual class, the predicted one, and their accounts."""
    rows = zip(model.score.columns, performance.parse_details(ClassDetails).confusion, strict=True)
    for actual, row in rows:
        for predicted, accounts in zip(model.score.columns, row, strict=True):
            yield actual, predicted, accounts
