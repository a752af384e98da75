"""Grade each column's PSI against its limits, for every period and segment."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorewatch.checks.base import BatchEvaluator, Threshold
from scorewatch.checks.deliveries.monthly_parts import MonthlyParts
from scorewatch.common.periods import Period
from scorewatch.config.limits import PsiBands, StabilityLimits
from scorewatch.queries.psi_assessments import shift_significance
from scorewatch.schemas.snapshot import Snapshot
from scorewatch.schemas.stability import PsiGrade, Stability

type Grades = NDArray[np.uint8]

_GRADES = {None: PsiGrade.CHANCE, "amber": PsiGrade.AMBER, "red": PsiGrade.RED}


def build_psi_thresholds(limits: StabilityLimits, snapshot: Snapshot) -> list[Threshold]:
    significance = shift_significance(limits, snapshot)

    def build(bands: PsiBands, **subjects: Any) -> list[Threshold]:
        threshold = partial(Threshold, "psi", below_high=True, **subjects)
        return [
            threshold(severity=None, high=bands.amber),
            threshold(severity="amber", high=bands.amber, significance=significance),
            threshold(severity="red", high=bands.red, significance=significance),
        ]

    thresholds = build(limits, except_subjects=tuple(limits.columns))
    for name, bands in limits.columns.items():
        thresholds += build(bands, subjects=(name,))
    return [*thresholds, Threshold("psi", None)]


def grade_psi(
    evaluator: BatchEvaluator,
    thresholds: list[Threshold],
    subjects: list[str],
    results: Sequence[Stability],
    has_no_limit: NDArray[np.bool_],
) -> Grades:
    """Return a grade for each result and column. Those in `has_no_limit` skip the suite."""
    psi, p_values, row_counts = (
        np.stack([result[name] for result in results]) for name in ("psi", "psi_p_value", "n")
    )
    indexes = np.flatnonzero(~has_no_limit | np.isnan(psi))
    batch = {"psi": psi.take(indexes), "p_value": p_values.take(indexes)}
    if any(threshold.subjects for threshold in thresholds):
        batch["subject"] = np.array(subjects, object)[indexes % len(subjects)]
    grades = np.full(psi.size, PsiGrade.NO_LIMIT, np.uint8)
    grades[indexes] = PsiGrade.GREEN
    failures = evaluator.evaluate_batch("stability", thresholds, batch) if len(indexes) else []
    for threshold, rows in sorted(failures, key=lambda pair: list(_GRADES).index(pair[0].severity)):
        failed = indexes[rows]
        if threshold.high is None:
            has_rows = row_counts.ravel()[failed] > 0
            grades[failed] = np.where(has_rows, PsiGrade.NO_BASELINE, PsiGrade.NO_ROWS)
        else:
            grades[failed] = _GRADES[threshold.severity]
    return grades.reshape(psi.shape)


def mask_partial_month(grades: Grades, period: Period, months: MonthlyParts) -> None:
    """Overwrite `grades` if `period` holds only part of a monthly feed's month."""
    day = min(period.last, months.night)
    comes_in_parts = months.comes_in_parts(day)
    if comes_in_parts is False:
        return
    breached = is_breach(grades)
    is_graded = breached | (grades == PsiGrade.GREEN) | (grades == PsiGrade.CHANCE)
    if comes_in_parts is None:
        grades[breached] = PsiGrade.PART_OF_A_MONTH
    elif period.grain in ("day", "trailing"):
        grades[is_graded] = PsiGrade.NO_LIMIT
    elif not months.is_whole(Period.month(day)):
        grades[is_graded] = PsiGrade.PART_OF_A_MONTH


def is_breach(grades: Grades) -> NDArray[np.bool_]:
    return (grades == PsiGrade.AMBER) | (grades == PsiGrade.RED)
