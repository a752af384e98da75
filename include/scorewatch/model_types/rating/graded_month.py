"""What is stored of a rating at a month's end: counts only."""

from datetime import date

import numpy as np
from pydantic import BaseModel

from scorewatch.common.periods import Period, add_months
from scorewatch.config.columns import Score
from scorewatch.metrics.migration import LEFT, UNRATED, build_notch_matrix
from scorewatch.metrics.sums import Floats
from scorewatch.queries.reader import History
from scorewatch.schemas.month_end import MonthEnd
from scorewatch.schemas.snapshot import ALL

# The months between a matrix's two ends.
HORIZONS = (1, 12)
# A move of this many grades or more is a jump.
JUMP = 3


class Matrix(BaseModel):
    # By opening grade, and then by closing grade, `UNRATED` and `LEFT`. Empty if never counted.
    counts: list[list[int]] = []
    # Why it is not shown, if it is not.
    why_not: str = ""
    # Opening accounts that are absent or withdrawn at the close, including those that defaulted.
    # None in records from before default was absorbing, whose `LEFT` column has them all.
    exit_count: int | None = None

    def count_exits(self) -> int:
        return sum(row[-1] for row in self.counts) if self.exit_count is None else self.exit_count

    def count_accounts(self) -> int:
        return sum(map(sum, self.counts))

    def performing(self, score: Score) -> Floats:
        """The performing grades' rows, with all default grades in one column."""
        grades = len(score.performing)
        counts = np.array(self.counts[:grades], float)
        in_default = counts[:, grades:-2].sum(axis=1, keepdims=True)
        return np.hstack([counts[:, :grades], in_default, counts[:, -2:]])

    def stayers(self, score: Score) -> Floats:
        """As `performing`, but only the accounts that defaulted or have a grade in both months."""
        return self.performing(score)[:, :-2]


class GradedMonth(MonthEnd):
    by_grade: list[int]
    exposure_by_grade: list[float] | None
    matrices: dict[int, Matrix]

    def shown(self, months: int) -> Matrix | None:
        return None if self.matrices[months].why_not else self.matrices[months]


def graded_months(
    history: History, segment: str = ALL, first: date | None = None, last: date | None = None
) -> dict[Period, GradedMonth]:
    found = history.records.latest("month end", segments=[segment], first=first, last=last)
    return {record.period: GradedMonth.model_validate_json(record.body) for record in found}


def development_by_grade(history: History, segment: str) -> Floats:
    """The sample's rows in each performing grade, the safest first."""
    score = history.model.score
    rising = history.snapshot.development(segment)[: len(score.performing)]
    return rising[::-1] if score.higher_is_safer else rising


def opening_month(closing: Period, months: int) -> Period:
    return Period.month(add_months(closing.first, -months))


def closing_names(score: Score) -> list[str]:
    return [*(grade.name for grade in score.grades), UNRATED, LEFT]


def moves(score: Score) -> dict[str, np.ndarray]:
    """The cells of `Matrix.stayers` that each kind of move fills."""
    down = build_notch_matrix(len(score.performing))
    defaults = np.ones((len(down), 1), bool)
    return {
        "downgrade": np.hstack([down > 0, defaults]),
        "upgrade": np.hstack([down < 0, ~defaults]),
        "jump": np.hstack([abs(down) >= JUMP, ~defaults]),
    }
