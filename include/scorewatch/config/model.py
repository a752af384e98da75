"""The root schema of the model file, with validation across its sections."""

import datetime as dt
import re
import zoneinfo
from typing import Annotated, Any, Literal, Self, cast

from pydantic import Field, ValidationInfo, field_validator, model_validator

from scorewatch.common.periods import Period
from scorewatch.config.alerts import Alerts
from scorewatch.config.calendar import Calendar, validate_calendar_code
from scorewatch.config.classes import RevenueMatrix, check_class_names
from scorewatch.config.columns import Binning, Cuts, Feature, Score, ScorecardRow
from scorewatch.config.feeds import Development, Outcomes, Scores
from scorewatch.config.groups import (
    MAX_ATTRIBUTES,
    MIN_GROUP_SIZE,
    Attribute,
    normalize_column_settings,
)
from scorewatch.config.limits import Limits
from scorewatch.config.model_types import MODEL_TYPES, ModelType, validate_model_type_keys
from scorewatch.config.section import ConfigSection, Duration, suggest_choice

MAX_FEATURES = 5_000
MAX_SEGMENT_COLUMNS = 10


class Revenue(ConfigSection):
    tp: float = 0
    fp: float = 0
    fn: float = 0
    tn: float = 0
    cells: RevenueMatrix = Field(default_factory=dict)
    per: str | None = None
    realised: str | None = None

    @model_validator(mode="after")
    def _validate_amounts(self) -> Self:
        if self.realised and (self.per or self.tp or self.fp or self.fn or self.tn):
            raise ValueError("'realised' replaces the cells and 'per': give one or the other")
        if self.fn > 0 and self.fn - self.tp > self.tn - self.fp:
            raise ValueError("an accepted bad ('fn') earns more than a good: a loss is negative")
        return self


class Schedule(ConfigSection):
    at: dt.time = dt.time(2)
    asset: str | None = Field(None, min_length=1, max_length=1500)
    wait_minutes: float = Field(240, ge=0, le=20 * 60)
    stale_after: Duration = Duration.days(2)
    # The minimum input size per task. Counting is sharded once it can fill two tasks.
    task_megabytes: float = Field(2000, gt=0)
    max_tasks: int = Field(32, ge=1, le=1000)

    @field_validator("asset")
    @classmethod
    def _reject_asset_password(cls, asset: str | None) -> str | None:
        if asset and re.match(r"[\w+]+://[^/]*:[^/]*@", asset):
            raise ValueError("an asset's URI may hold no password")
        return asset


class Model(ConfigSection):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=100)
    version: str = Field(min_length=1, max_length=100)
    owner: str | None = Field(None, min_length=1, max_length=200)
    tier: int | Annotated[str, Field(max_length=40)] | None = Field(
        None, union_mode="left_to_right"
    )
    id: str | None = None
    timezone: str = "UTC"
    calendar: str | None = None
    retention: Duration | None = None
    engine: Literal["local", "spark"] = "local"
    score: Score
    features: dict[str, Feature] = Field(default_factory=dict, max_length=MAX_FEATURES)
    segments: dict[str, Cuts] = Field(default_factory=dict, max_length=MAX_SEGMENT_COLUMNS)
    fairness: dict[str, Attribute] = Field(default_factory=dict, max_length=MAX_ATTRIBUTES)
    scorecard: dict[str, tuple[ScorecardRow, ...]] = Field(default_factory=dict)
    development: Development
    scores: Scores
    outcomes: Outcomes | None = None
    revenue: Revenue | None = None
    limits: Limits = Field(default_factory=lambda: cast(Limits, {}), validate_default=True)
    alerts: Alerts = Alerts()
    schedule: Schedule = Schedule()

    @field_validator("limits", mode="before")
    @classmethod
    def _apply_model_type_defaults(cls, limits: Any, info: ValidationInfo) -> Any:
        defaults = (
            dict(MODEL_TYPES[info.data["score"].kind].calibration) if "score" in info.data else {}
        )
        if (
            defaults
            and isinstance(limits, dict)
            and isinstance(limits.get("calibration", {}), dict)
        ):
            return limits | {"calibration": defaults | limits.get("calibration", {})}
        return limits

    @model_validator(mode="after")
    def _validate_query_connections(self) -> Self:
        for name in ("development", "scores", "outcomes"):
            if (source := getattr(self, name)) and source.is_in_catalogue and not self.is_on_spark:
                raise ValueError(
                    f"{name}: 'sql' needs either 'url_env' or 'connection', or 'engine: spark'"
                )
        return self

    @property
    def is_on_spark(self) -> bool:
        return self.engine == "spark"

    def with_local_engine(self) -> Self:
        """Return a copy with `engine: local`, for commands that need accounts in their process."""
        return self.model_copy(update={"engine": "local"})

    @field_validator("timezone")
    @classmethod
    def _validate_timezone(cls, name: str) -> str:
        try:
            zoneinfo.ZoneInfo(name)
        except KeyError, ValueError, OSError:
            raise ValueError(f"{name!r} is not a time zone like Europe/London") from None
        return name

    @field_validator("calendar")
    @classmethod
    def _validate_calendar(cls, code: str | None) -> str | None:
        return None if code is None else validate_calendar_code(code)

    @field_validator("segments", "fairness", mode="before")
    @classmethod
    def _normalize_columns(cls, value: Any) -> Any:
        return normalize_column_settings(value)

    @model_validator(mode="after")
    def _validate_section_consistency(self) -> Self:
        validate_model_type_keys(self.score.kind, self)
        if self.outcomes and self.outcomes.layout != "final" and not self.has_bads:
            raise ValueError(
                f"layout '{self.outcomes.layout}' is for outcomes that are good or bad. "
                f"A score of kind {self.score.kind} needs one result for each account: 'final'"
            )
        if self.outcomes and self.id is None:
            raise ValueError("'id' is required with 'outcomes': it joins them to the scores")
        if self.outcomes and self.outcomes.layout == "events" and self.scores.booked is None:
            raise ValueError(
                "layout 'events' needs 'scores.booked' ('all', or a column and its values), "
                "or declined applicants would pass as good"
            )
        if (recalibration := self.development.recalibrated) and self.has_bads:
            if not self.score.gives_probability:
                raise ValueError(
                    "'development.recalibrated' needs a probability, or 'score.scaling'"
                )
            if abs(recalibration.intercept) > 50:
                raise ValueError("'development.recalibrated.intercept' is in log-odds: -50 to 50")
        if self.score.exposure not in (None, self.exposure):
            raise ValueError("'score.exposure' and 'revenue.per' must name the same column")
        if self.score.columns:
            indeterminate_labels = self.outcomes.indeterminate if self.outcomes else ()
            cells = self.revenue.cells if self.revenue else None
            check_class_names(self.score.columns, cells, indeterminate_labels)
        for name in self.features.keys() & self.score.subjects:
            raise ValueError(f"{name!r} is the score: take it out of 'features'")
        if self.id in (*self.features, *self.segments):
            raise ValueError(f"{self.id!r} is the id, so it cannot be a feature or a segment")
        for name in self.fairness.keys() & {self.id, *self.score.subjects}:
            raise ValueError(f"fairness: {name!r} is the id or the score, and no attribute")
        for name, cuts in (*self.segments.items(), *self.fairness.items()):
            if cuts.special and not cuts.edges:
                raise ValueError(f"the 'special' codes of {name!r} need its 'edges'")
        for key, referenced_names, valid_names in (
            ("limits.stability.columns", self.limits.stability.columns, self.subjects),
            ("scorecard", self.scorecard, list(self.features)),
        ):
            for name in set(referenced_names) - set(valid_names):
                raise ValueError(
                    f"{key}: {name!r} is not monitored. {suggest_choice(name, valid_names)}"
                )
        for name, rows in self.scorecard.items():
            edges = self.features[name].edges or ()
            if any(row.up_to is not None and row.up_to not in edges for row in rows):
                raise ValueError(f"scorecard.{name}: each 'up_to' must be in the feature's 'edges'")
        return self

    @property
    def kind(self) -> ModelType:
        """Return the model type. A probability or points score with a master scale is a rating."""
        return MODEL_TYPES["grade" if self.score.grades else self.score.kind]

    @property
    def exposure(self) -> str | None:
        """Return the amount column stored in the ledger: `revenue.per` or `score.exposure`."""
        return (self.revenue and self.revenue.per) or self.score.exposure

    @property
    def has_bads(self) -> bool:
        return self.kind.has_bads

    @property
    def has_vintages(self) -> bool:
        return bool(self.has_bads and self.outcomes and self.outcomes.has_outcome_dates)

    @property
    def subjects(self) -> list[str]:
        """Return the columns whose stability is measured, the score first."""
        return [*self.score.subjects, *self.features]

    @property
    def has_realised_cash(self) -> bool:
        return bool(self.revenue and self.revenue.realised)

    @property
    def has_book_revenue(self) -> bool:
        """Return True if book revenue can be computed from actual decisions or realised cash."""
        return bool(
            self.has_bads and self.revenue and (self.revenue.realised or self.scores.booked)
        )

    @property
    def has_lifetime_cash(self) -> bool:
        """Return True if realised cash is a lifetime total, counted once for a rescored account."""
        is_final = self.outcomes is not None and self.outcomes.layout == "final"
        return is_final and self.has_realised_cash

    @property
    def holiday_calendar(self) -> Calendar:
        return Calendar(self.calendar, self.scores.holidays, self.timezone)

    def get_binning(self, name: str, configured_cuts: Cuts) -> Binning | None:
        """Return the binning of the segment or attribute `name`, or None if it has no edges.

        The edges of `configured_cuts` take precedence over those of a feature, segment or attribute
        of that name.
        """
        for cuts in (
            configured_cuts,
            *(section.get(name) for section in (self.features, self.segments, self.fairness)),
        ):
            if cuts and cuts.edges:
                return Binning(edges=cuts.edges, special=cuts.special)
        return None

    def get_min_account_count(self, segment: str) -> int:
        """Return the minimum account count to report `segment`: 0, except for a fairness group."""
        return MIN_GROUP_SIZE * any(segment.startswith(f"{name}=") for name in self.fairness)

    def get_due_period(self, day: dt.date) -> Period | None:
        """Return the period that must have rows by the end of `day`, or None if nothing is due."""
        due_period = self.scores.get_due_period_by_cadence(day)
        return (
            None
            if due_period and due_period.grain == "day" and self.holiday_calendar.is_holiday(day)
            else due_period
        )

    def get_development_outcomes(self) -> Outcomes | None:
        """Return the `outcomes` settings, with the labels of the development sample applied."""
        if self.outcomes is None:
            return None
        sample = self.development
        label_overrides = (
            sample.model_dump(include={"bad", "good", "indeterminate"}) if sample.bad else {}
        )
        return self.outcomes.model_copy(
            update=label_overrides | {"label": sample.label or self.outcomes.label}
        )

    def with_cutoff(self, cutoff: float | None) -> Model:
        """Return a copy with `score.cutoff` set to `cutoff`."""
        return self.model_copy(update={"score": self.score.model_copy(update={"cutoff": cutoff})})

    def today(self) -> dt.date:
        """Return the current date in the model's time zone."""
        return dt.datetime.now(zoneinfo.ZoneInfo(self.timezone)).date()

    def get_business_date(self, start_time: dt.datetime) -> dt.date:
        """Return the business date of a run: the local date of `start_time` less `scores.delay`."""
        return self.scores.delay.before(
            start_time.astimezone(zoneinfo.ZoneInfo(self.timezone)).date()
        )
