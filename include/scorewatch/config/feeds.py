"""The `development`, `scores` and `outcomes` sections, and the due dates of their data."""

import datetime as dt
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from scorewatch.common.periods import Period
from scorewatch.config.section import ConfigSection, Duration
from scorewatch.config.source import Source


class Selection(ConfigSection):
    column: str
    values: tuple[str, ...] = Field(min_length=1)


def _validate_disjoint_labels(*label_lists: tuple[str, ...]) -> None:
    all_labels = [label for labels in label_lists for label in set(labels)]
    for label in all_labels:
        if all_labels.count(label) > 1:
            raise ValueError(f"{label!r} is in two of 'bad', 'good' and 'indeterminate'")


class Recalibrated(ConfigSection):
    """New = intercept + slope × old, in the log-odds of bad, or in the unit of a value."""

    intercept: float = Field(0, ge=-1e15, le=1e15)
    slope: float = Field(1, gt=0, le=50)


class Development(Source):
    label: str | None = None
    # Needed only if the sample is labelled differently from the outcomes.
    bad: tuple[str, ...] | None = Field(None, min_length=1)
    good: tuple[str, ...] = ("0",)
    indeterminate: tuple[str, ...] = ()
    holdout: Selection | None = None
    weight: str | None = None
    # Applied to the sample's scores, so that they are those of a recalibrated model.
    recalibrated: Recalibrated | None = None

    @model_validator(mode="after")
    def _validate_labels(self) -> Self:
        if self.bad is None and (self.good != ("0",) or self.indeterminate):
            raise ValueError("give 'bad' too, or leave the labels to 'outcomes'")
        _validate_disjoint_labels(self.bad or (), self.good, self.indeterminate)
        return self


class Scores(Source):
    cadence: Literal["daily", "weekdays", "monthly", "irregular"] = "daily"
    booked: Selection | Literal["all"] | None = None
    first_day: dt.date | None = Field(None, alias="from")
    until: dt.date | None = None
    delay: Duration = Duration.days(1)
    holidays: tuple[dt.date, ...] = ()
    max_gap: Duration = Duration.days(35)
    recheck: Duration | None = None

    @field_validator("booked", mode="before")
    @classmethod
    def _parse_booked(cls, value: Any) -> Any:
        if isinstance(value, str) and value != "all":
            raise ValueError("write 'all', or {column: ..., values: [...]}")
        return Selection.model_validate(value) if isinstance(value, dict) else value

    @model_validator(mode="after")
    def _validate_dates(self) -> Self:
        if not self.has_date_parameter and self.date is None:
            raise ValueError("name the 'date' column, or put {date} in the path")
        if self.first_day and self.until and self.first_day > self.until:
            raise ValueError("'from' is after 'until'")
        return self

    @property
    def decision(self) -> Selection | None:
        """Return the column and values that identify booked rows, if `booked` names a column."""
        return self.booked if isinstance(self.booked, Selection) else None

    @property
    def is_daily(self) -> bool:
        return self.cadence in ("daily", "weekdays")

    @property
    def is_monthly(self) -> bool:
        return self.cadence == "monthly"

    def get_delivery_period(self, day: dt.date) -> Period:
        """Return the period of the delivery that contains `day`: its month, or the day itself."""
        return Period.month(day) if self.is_monthly else Period.day(day)

    def get_evaluation_window(self, day: dt.date) -> Period:
        """Return the evaluation window of `day`: its month, or the trailing window ending on it."""
        return Period.month(day) if self.is_monthly else Period.trailing(day)

    def covers(self, day: dt.date) -> bool:
        """Return True if `day` is within `from` and `until`, inclusive."""
        return (self.first_day or day) <= day <= (self.until or day)

    def get_due_period_by_cadence(self, day: dt.date) -> Period | None:
        """Return the period whose rows are due by the end of `day`, if any, ignoring holidays."""
        if not self.covers(day):
            return None
        if self.is_monthly:
            month = Period.month(day)
            return month if day == month.last else None
        if self.cadence == "irregular":
            return Period(day, self.max_gap.before(day), "trailing")
        return None if self.cadence == "weekdays" and day.weekday() >= 5 else Period.day(day)

    def get_recheck_start(self, day: dt.date) -> dt.date:
        """Return the earliest delivery date that the run for `day` checks for changes.

        The default is shorter for a daily query, which costs more than a directory listing.
        """
        if self.recheck:
            return self.recheck.before(day)
        return day - dt.timedelta(days=62 if not self.is_daily else 7 if self.sql else 35)


DEFAULT_CURE_PERIOD = Duration.model_validate("12 months")


class AtLeast(ConfigSection):
    at_least: float


class Outcomes(Source):
    layout: Literal["final", "statuses", "events"] = "final"
    label: str
    bad: tuple[str, ...] | AtLeast = ("1",)
    good: tuple[str, ...] | None = None
    indeterminate: tuple[str, ...] = ()
    # Selects the rows whose value is final. Serialized only if set, so that stored digests do not
    # change.
    closed: Selection | None = Field(None, exclude_if=lambda closed: closed is None)
    # The event that the `date` of a `final` row refers to. Also serialized only if set.
    date_of: Literal["outcome", "score"] | None = Field(None, exclude_if=lambda of: of is None)
    window: Duration
    lag: Duration = Duration.days(0)
    # Whether each read returns the full history or only new rows. `auto` infers it from the dates.
    update_mode: Literal["auto", "snapshot", "append"] = Field(
        "auto", exclude_if=lambda mode: mode == "auto"
    )
    # How long a bad status or event excludes an account from later cohorts.
    cure_period: Duration = Field(
        DEFAULT_CURE_PERIOD, exclude_if=lambda period: period == DEFAULT_CURE_PERIOD
    )

    @field_validator("bad", mode="before")
    @classmethod
    def _parse_bad(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return AtLeast.model_validate(value)
        if not value or isinstance(value, str):
            raise ValueError("write a list of labels, like [Charged Off], or {at_least: 90}")
        return value

    @model_validator(mode="after")
    def _validate_layout_and_labels(self) -> Self:
        if self.layout != "final" and self.date is None:
            raise ValueError(f"layout '{self.layout}' needs the 'date' column")
        if self.date_of and (self.layout != "final" or self.date is None):
            raise ValueError("'date_of' needs layout 'final' and the 'date' column")
        if self.layout == "final" and self.cure_period != DEFAULT_CURE_PERIOD:
            raise ValueError(
                f"cure_period is '{self.cure_period}', but applies only to layout 'statuses' "
                "or 'events', and layout is 'final'"
            )
        bad_labels = self.bad if isinstance(self.bad, tuple) else ()
        _validate_disjoint_labels(bad_labels, self.good_labels, self.indeterminate)
        return self

    @property
    def good_labels(self) -> tuple[str, ...]:
        if self.good is not None:
            return self.good
        return () if isinstance(self.bad, AtLeast) else ("0",)

    @property
    def is_dated_by_score(self) -> bool:
        return self.date_of == "score"

    @property
    def has_outcome_dates(self) -> bool:
        """Return True if each row is dated by when its outcome occurred."""
        return self.date is not None and not self.is_dated_by_score

    def matures_on(self, cohort: Period) -> dt.date:
        """Return the maturity date of `cohort`: its last day plus `window` and `lag`."""
        return self.lag.after(self.window.after(cohort.last))

    def get_latest_due_day(self, run_date: dt.date) -> dt.date:
        """Return the last scoring day whose outcomes are due by `run_date`."""
        return self.lag.before(self.window.before(run_date))
