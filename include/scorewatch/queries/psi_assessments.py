"""A PSI's status and its reason, with the rows that would settle one that could be chance."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scorewatch.config.limits import StabilityLimits
from scorewatch.queries.reader import History
from scorewatch.schemas.snapshot import Snapshot
from scorewatch.schemas.stability import PSI_GRADES, PsiGrade, Stability
from scorewatch.schemas.verdict import Assessment


def psi_assessment(history: History, segment: str, result: Stability, column: int) -> Assessment:
    status, reason = PSI_GRADES[PsiGrade(result.grades[column])]
    if result.grades[column] == PsiGrade.CHANCE:
        reason = chance_reason(rows_to_settle(history, segment, result["n"])[column])
    return Assessment(status=status, reason=reason)


def chance_reason(rows_needed: float) -> str:
    enough = f"about {rows_needed:,.0f} rows"
    if np.isinf(rows_needed):
        enough = "only a larger development sample"
    return f"{PSI_GRADES[PsiGrade.CHANCE][1]}; {enough} would settle it"


def rows_to_settle(history: History, segment: str, rows: ArrayLike) -> NDArray[np.float64]:
    """By column: the rows from which a PSI at the amber limit is significant, or else infinity.

    With that many, a PSI is either green or an alert. By chance, PSI is about (1/n + 1/m) χ².
    `rows` are those that the period has, by column or by period and column.
    """
    from scipy.special import chdtri

    snapshot, limits = history.snapshot, history.model.limits.stability
    bins = np.count_nonzero(snapshot.by_column(snapshot.development(segment)), axis=-1)
    # The p-value joins two tests, so Pearson's has half of the level.
    critical = chdtri(np.maximum(bins - 1, 1), shift_significance(limits, snapshot) / 2)
    amber = np.array([limits.of(name).amber for name in snapshot.subjects])
    with np.errstate(divide="ignore", invalid="ignore"):
        needed = 1 / (amber / critical - 1 / snapshot.sample_size(segment)).clip(0)
        # Nearly empty bins can leave a PSI in doubt though the formula has enough rows.
        needed = np.where(needed > rows, needed, 2 * np.asarray(rows))
        second_digit = 10 ** (np.floor(np.log10(needed)) - 1)
        return np.where(np.isinf(needed), np.inf, np.ceil(needed / second_digit) * second_digit)


def shift_significance(limits: StabilityLimits, snapshot: Snapshot) -> float:
    return limits.significance / (len(snapshot.columns) * len(snapshot.tested_segments))
