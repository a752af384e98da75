"""The `limits` section: thresholds that become the arguments of expectations."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from scorewatch.config.section import ConfigSection

Proportion = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]


class Bands(ConfigSection):
    amber: Positive
    red: Positive

    @model_validator(mode="after")
    def _validate_threshold_order(self) -> Self:
        if self.amber > self.red:
            raise ValueError(f"'amber' ({self.amber}) must not be above 'red' ({self.red})")
        return self


class PsiBands(Bands):
    amber: Positive = 0.10
    red: Positive = 0.25
    daily: bool = True


class StabilityLimits(PsiBands):
    significance: Proportion = 0.001
    columns: dict[str, PsiBands] = Field(default_factory=dict)

    def of(self, column: str) -> PsiBands:
        """Return the PSI thresholds of `column`: its override, or else the defaults."""
        return self.columns.get(column, self)


class RelationshipLimits(Bands):
    # The fraction of a pair's development correlation that is lost.
    amber: Positive = 0.5
    red: Positive = 0.75
    significance: Proportion = 0.0001


class CalibrationLimits(ConfigSection):
    amber: tuple[float, float] = (0.80, 1.25)
    red: tuple[float, float] = (0.67, 1.50)
    target: Positive = 1.0
    significance: Proportion = 0.01

    @model_validator(mode="after")
    def _validate_nested_ranges(self) -> Self:
        if not self.red[0] <= self.amber[0] < 1 < self.amber[1] <= self.red[1]:
            raise ValueError("'amber' must be a range around 1 that lies within 'red'")
        return self


class RankingLimits(Bands):
    amber: Positive = 0.10
    red: Positive = 0.20
    significance: Proportion = 0.01
    min_auc: Proportion | None = None
    min_ks: Proportion | None = None
    min_accounts: int = Field(10, ge=0)


class DecreaseLimits(Bands):
    amber: Positive = 0.20
    red: Positive = 0.40
    significance: Proportion = 0.01


class DecisionLimits(Bands):
    # Multiples of the development odds.
    amber: float = Field(2.0, gt=1)
    red: float = Field(3.0, gt=1)
    significance: Proportion = 0.0001
    # The accepted odds of failing the cut-off, as a multiple of the development odds.
    target: Positive = 1.0
    # Expected rates, used where the development rates are lower or unknown.
    overrides: float = Field(0.01, gt=0, lt=1)
    declines: float | None = Field(None, gt=0, lt=1)


class MigrationLimits(Bands):
    # Multiples of the expected odds of an upgrade or a downgrade.
    amber: float = Field(1.5, gt=1)
    red: float = Field(2.5, gt=1)
    significance: Proportion = 0.01
    # The fraction of accounts that may exit in a month, above the expected fraction.
    exits: Proportion = 0.10
    # The calendar months in which the whole portfolio is re-rated.
    review_months: tuple[Annotated[int, Field(ge=1, le=12)], ...] = ()


class QueueLimits(Bands):
    # Ratios of the cases past the cut-off to the review capacity.
    amber: float = Field(1.25, ge=1)
    red: float = Field(2.0, ge=1)
    significance: Proportion = 0.0001


class FairnessLimits(ConfigSection):
    # Minimum ratios of a group's approval rate to that of the reference group.
    amber: Proportion = 0.90
    red: Proportion = 0.80
    significance: Proportion = 0.01

    @model_validator(mode="after")
    def _validate_threshold_order(self) -> Self:
        if self.amber < self.red:
            raise ValueError(f"'amber' ({self.amber}) must not be below 'red' ({self.red})")
        return self


class DataLimits(ConfigSection):
    volume: tuple[float, float] = (0.5, 2.0)
    significance: Proportion = 0.0001
    coverage: Proportion = 0.90
    unreadable: Proportion = 0.0
    repeated_ids: Proportion = 0.0
    invalid_scores: Proportion = 0.0
    booked_rows: int = Field(1, ge=0, le=1)
    identical_days: int = Field(0, ge=0)
    check_units: bool = True
    closed_segments: tuple[str, ...] = ()
    silent_outcome_days: int = Field(35, ge=0)

    @property
    def max_unknown_fraction(self) -> float:
        """Return the maximum fraction of a cohort that may lack an outcome."""
        return round(1 - self.coverage, 9)


class Limits(ConfigSection):
    data: DataLimits = DataLimits()
    stability: StabilityLimits = StabilityLimits()
    relationships: RelationshipLimits = RelationshipLimits()
    decisions: DecisionLimits = DecisionLimits()
    migration: MigrationLimits = MigrationLimits()
    queue: QueueLimits = QueueLimits()
    recall: DecreaseLimits = DecreaseLimits()
    fairness: FairnessLimits = FairnessLimits()
    calibration: CalibrationLimits = CalibrationLimits()
    ranking: RankingLimits = RankingLimits()
    revenue: DecreaseLimits = DecreaseLimits()
