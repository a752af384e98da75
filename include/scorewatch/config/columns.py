"""The `score`, `features` and `scorecard` sections."""

from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from scorewatch.config.classes import MAX_CLASSES, PREDICTED_CLASS, check_columns
from scorewatch.config.grades import (
    Grading,
    exclude_withdrawn,
    resolve_grade_cutoff,
    validate_grades,
)
from scorewatch.config.model_types import MODEL_TYPES, validate_model_type_keys
from scorewatch.config.section import ConfigSection, suggest_choice

MAX_BINS = 100


class Cuts(ConfigSection):
    special: tuple[float, ...] = Field((), max_length=50)
    edges: tuple[float, ...] | None = Field(None, min_length=1, max_length=MAX_BINS)

    @model_validator(mode="after")
    def _validate_increasing_edges(self) -> Self:
        if self.edges and list(self.edges) != sorted(set(self.edges)):
            raise ValueError("'edges' must rise from left to right, without repeats")
        return self


class Binning(Cuts):
    bins: int = Field(10, ge=2, le=MAX_BINS)


class Feature(Binning):
    type: Literal["numeric", "categorical"]

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _validate_categorical_keys(self) -> Self:
        if self.type == "categorical" and (self.special or self.edges or self.bins != 10):
            raise ValueError("'bins', 'special' and 'edges' are for numeric features")
        return self


class Scaling(ConfigSection):
    """Good:bad odds are `odds` at `points`, and double with every `pdo` points of safety."""

    points: float
    odds: float = Field(gt=0)
    pdo: float = Field(gt=0)


class Score(Grading, Binning):
    column: str
    kind: str = "probability"
    higher: Literal["safer", "riskier"] | None = None
    cutoff: float | None = None
    # The number of cases that can be reviewed per day.
    capacity: int | None = Field(None, ge=1, le=10**9)
    scaling: Scaling | None = None
    range: tuple[float, float] | None = None
    # For kind `value`. By default it is inferred from the magnitude of the development estimates.
    unit: Literal["share", "percent", "amount"] | None = None
    # The probability column of each class.
    columns: dict[str, str] = Field(default_factory=dict, max_length=MAX_CLASSES)

    @classmethod
    def expand(cls, value: Any) -> Any:
        is_multiclass = isinstance(value, dict) and (
            value.get("columns") or value.get("kind") == "classes"
        )
        return {"column": PREDICTED_CLASS} | value if is_multiclass else value

    @field_validator("kind")
    @classmethod
    def _validate_model_type(cls, kind: str) -> str:
        if kind not in MODEL_TYPES:
            raise ValueError(f"{kind!r} is not valid. {suggest_choice(kind, [*MODEL_TYPES])}")
        return kind

    @field_validator("cutoff", mode="before")
    @classmethod
    def _resolve_grade_cutoff(cls, cutoff: Any, info: ValidationInfo) -> Any:
        """Convert a `cutoff` that is a grade name to the numeric score of that grade."""
        is_grade_name = info.data.get("kind") == "grade" and cutoff is not None
        grades = exclude_withdrawn(info.data.get("listed_grades", ()))
        return resolve_grade_cutoff(grades, cutoff) if is_grade_name and grades else cutoff

    @model_validator(mode="after")
    def _validate_keys_for_model_type(self) -> Self:
        validate_model_type_keys(self.kind, self, "score.")
        if self.exposure and MODEL_TYPES[self.kind].has_bads and not self.grades:
            raise ValueError("'exposure' weighs the concentration in grades, so it needs 'grades'")
        validate_grades(self, are_named=self.has_grade_names, higher_is_safer=self.higher_is_safer)
        if self.grades and (self.edges or self.bins != 10):
            raise ValueError("the 'grades' are the score's bins: take out 'bins' and 'edges'")
        if self.kind == "classes":
            check_columns(self.column, self.columns)
        if self.kind == "points":
            if self.higher is None:
                raise ValueError("points need 'higher: safer' or 'higher: riskier'")
        elif self.higher == "safer" or self.scaling:
            raise ValueError(
                "a probability is that of going bad; "
                "'higher: safer' and 'scaling' need 'kind: points'"
            )
        elif self.is_probability and self.cutoff is not None and not 0 <= self.cutoff <= 1:
            raise ValueError("the 'cutoff' of a probability lies between 0 and 1")
        return self

    @property
    def delivered(self) -> list[str]:
        """Return the delivery columns that the score is read from."""
        return [*self.columns.values()] or [self.column]

    @property
    def subjects(self) -> list[str]:
        """Return the score's name, followed by any class probability columns."""
        return [self.column, *self.columns.values()]

    @property
    def higher_is_safer(self) -> bool:
        return self.higher == "safer"

    @property
    def has_grade_names(self) -> bool:
        """Return True if the score column contains grade names, each of which maps to a number."""
        return self.kind == "grade"

    @property
    def is_probability(self) -> bool:
        return self.kind == "probability" or (self.has_grade_names and bool(self.grade_pds))

    @property
    def gives_probability(self) -> bool:
        """Return True if the score is a probability, or `scaling` converts it to one."""
        return self.is_probability or self.scaling is not None


class ScorecardRow(ConfigSection):
    """One row of a scorecard. A row with no condition matches all remaining values."""

    points: float
    up_to: float | None = None
    levels: tuple[str, ...] = ()
    missing: bool = False
