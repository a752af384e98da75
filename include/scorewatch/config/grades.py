"""A rating's grades: named in the deliveries, or a master scale over a score."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Self

from pydantic import Field, model_validator

from scorewatch.config.section import ConfigSection

MAX_GRADES = 100
# Gives grades with equal PDs distinct scores. It is too small to affect any reported metric.
_TIED_PD_OFFSET = 1e-15


class RatingGrade(ConfigSection):
    name: str = Field(min_length=1, max_length=60)
    pd: float | None = None
    # In a master scale, the riskiest score in this grade.
    up_to: float | None = None
    default: bool = False
    # Serialized only when true, so that the digests of earlier settings do not change.
    withdrawn: bool = Field(False, exclude_if=lambda withdrawn: not withdrawn)

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str | int | float) else value

    @model_validator(mode="after")
    def _validate_grade(self) -> Self:
        if self.name.startswith("("):
            raise ValueError("a name in brackets, like (left), is kept for what is no grade")
        if self.withdrawn and (self.default or self.pd is not None or self.up_to is not None):
            raise ValueError(
                f"grade {self.name!r} has 'withdrawn: true', so it takes no 'pd', 'up_to' "
                "or 'default'"
            )
        if self.default and self.pd not in (None, 1):
            raise ValueError(f"{self.name!r} is a default grade, so it takes no 'pd'")
        if not self.default and not 0 <= (self.pd or 0) < 1:
            raise ValueError(f"the 'pd' of {self.name!r} must lie from 0 to below 1: 2% is 0.02")
        return self


class Grading(ConfigSection):
    """The keys of `score` that configure a rating."""

    # The safest first. Withdrawn grades may be at any index.
    listed_grades: tuple[RatingGrade, ...] = Field((), alias="grades", max_length=MAX_GRADES)
    # The correlation between defaults, in the one-factor model.
    correlation: float | None = Field(None, ge=0, lt=1)
    # The column that weights concentration, or a mean of values.
    exposure: str | None = None

    @property
    def grades(self) -> tuple[RatingGrade, ...]:
        """Return the rating scale: performing grades, then default grades."""
        return exclude_withdrawn(self.listed_grades)

    @property
    def withdrawn_grades(self) -> tuple[RatingGrade, ...]:
        return tuple(grade for grade in self.listed_grades if grade.withdrawn)

    @property
    def withdrawn_index(self) -> int:
        """Return the ledger code of all withdrawn grades. `len(grades)` codes a missing grade."""
        return len(self.grades) + 1

    @property
    def performing(self) -> list[RatingGrade]:
        return [grade for grade in self.grades if not grade.default]

    @property
    def grade_pds(self) -> list[float]:
        """Return the PDs of the performing grades, or [] if the model file sets none."""
        return [grade.pd for grade in self.performing if grade.pd is not None]

    @property
    def has_default_grade(self) -> bool:
        return bool(self.grades) and self.grades[-1].default


def exclude_withdrawn(grades: Sequence[RatingGrade]) -> tuple[RatingGrade, ...]:
    return tuple(grade for grade in grades if not grade.withdrawn)


def compute_grade_scores(grades: Sequence[RatingGrade]) -> list[float]:
    """Return a strictly increasing score for each grade: its PD, or else its 1-based rank."""
    if not grades or grades[0].pd is None:
        return [float(rank) for rank in range(1, len(grades) + 1)]
    pds = (1.0 if grade.pd is None else grade.pd for grade in grades)
    return list(
        accumulate(pds, lambda previous_score, pd: max(pd, previous_score + _TIED_PD_OFFSET))
    )


def resolve_grade_cutoff(grades: Sequence[RatingGrade], cutoff: object) -> float:
    """Return the score of the grade named `cutoff`.

    A float that is already a grade's score, as in stored settings, is returned unchanged.
    """
    scores = compute_grade_scores(grades)
    if isinstance(cutoff, float) and cutoff in scores:
        return cutoff
    names = [grade.name for grade in grades]
    if str(cutoff) not in names:
        raise ValueError(f"name the first grade that is declined: one of {', '.join(names)}")
    index = names.index(str(cutoff))
    if index and grades[index].pd is not None and grades[index].pd == grades[index - 1].pd:
        raise ValueError(f"it cannot part {names[index - 1]} from {cutoff}, which share a 'pd'")
    return scores[index]


def validate_grades(grading: Grading, *, are_named: bool, higher_is_safer: bool) -> None:
    """Raise ValueError unless the grades form a valid scale, ordered from safest to riskiest.

    `are_named` is True if deliveries contain grade names, and False for a master scale.
    """
    grades, performing = grading.grades, grading.performing
    if grading.withdrawn_grades and not are_named:
        raise ValueError(
            f"grade {grading.withdrawn_grades[0].name!r} has 'withdrawn: true', "
            "which requires 'kind: grade'"
        )
    if not (grades or are_named):
        return
    if len(performing) < 2:
        raise ValueError("list at least two 'grades' that are not in default, the safest first")
    names = [grade.name for grade in grading.listed_grades]
    for name in (name for name in names if names.count(name) > 1):
        raise ValueError(f"the grade {name!r} is listed twice")
    if list(grades[: len(performing)]) != performing:
        raise ValueError("'grades' go from the safest to the riskiest, so default grades come last")
    for grade in performing if grading.grade_pds else ():
        if grade.pd is None:
            raise ValueError(f"the grade {grade.name!r} has no 'pd', though others have")
    for safer, riskier in pairwise(performing):
        if (riskier.pd or 0) < (safer.pd or 0):
            raise ValueError(
                f"'grades' go from the safest to the riskiest, but the 'pd' of {riskier.name!r} "
                f"is below that of {safer.name!r}"
            )
    if not are_named:
        _validate_master_scale_bounds(grades, higher_is_safer)
    elif any(grade.up_to is not None for grade in grades):
        raise ValueError("'up_to' makes a master scale, which needs kind 'probability' or 'points'")


def _validate_master_scale_bounds(grades: Sequence[RatingGrade], higher_is_safer: bool) -> None:
    bounds = [grade.up_to for grade in grades[:-1] if grade.up_to is not None]
    if len(bounds) < len(grades) - 1 or grades[-1].up_to is not None:
        raise ValueError(
            "in a master scale each grade but the last has 'up_to', the riskiest score that it "
            "holds. If the column holds the grades' names, set 'kind: grade'"
        )
    if bounds != sorted(set(bounds), reverse=higher_is_safer):
        direction = "fall, as higher is safer" if higher_is_safer else "rise"
        raise ValueError(
            f"'grades' go from the safest to the riskiest, so 'up_to' must {direction}"
        )
