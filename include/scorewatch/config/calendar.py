"""Public holidays, on which no delivery is due."""

from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib.resources import files

import holidays

# Searched after the time zone's country, if the model file sets no `calendar`.
_FALLBACK_CALENDARS = ("GB", "US", "DE", "FR")
# 'GB' has only the holidays that Scotland shares, so it lacks Easter Monday.
_CODE_ALIASES = {"GB": "GB-ENG", "UK": "GB-ENG"}


def validate_calendar_code(code: str) -> str:
    """Return `code` in upper case. Raise ValueError if its country or region is unsupported."""
    country, _, region = code.upper().partition("-")
    regions = holidays.list_supported_countries().get(country)
    if regions is None:
        raise ValueError(f"{code!r} is not a country's code like GB, or a region's like US-NY")
    if region and region not in regions:
        raise ValueError(f"{country} has no region {region!r}. It has: {', '.join(regions)}")
    return code.upper()


@cache
def _get_holidays(code: str, year: int) -> dict[date, str]:
    country, _, region = _CODE_ALIASES.get(code, code).partition("-")
    return dict(holidays.country_holidays(country, region or None, year, language="en_US"))


@cache
def _list_candidate_calendars(timezone: str) -> list[str]:
    """Return the calendar codes of the country of `timezone`, then the fallback codes."""
    zone_lines = (files("tzdata") / "zoneinfo" / "zone.tab").read_text("utf-8").splitlines()
    country_codes = [line[:2] for line in zone_lines if timezone in line.split("\t")]
    return [*(code for code in country_codes if hasattr(holidays, code)), *_FALLBACK_CALENDARS]


@dataclass(frozen=True)
class Calendar:
    code: str | None
    # The dates in `scores.holidays`.
    listed: tuple[date, ...]
    timezone: str

    def is_holiday(self, day: date) -> bool:
        return day in self.listed or bool(self.code and day in _get_holidays(self.code, day.year))

    def guess(self, day: date) -> str:
        """Return a probable holiday on `day`, like 'Boxing Day in GB'.

        Return "" if there is none, or if `code` is set.
        """
        codes = [] if self.code else _list_candidate_calendars(self.timezone)
        candidates = ((_get_holidays(code, day.year).get(day), code) for code in codes)
        return next((f"{name} in {code}" for name, code in candidates if name), "")

    def may_be_holiday(self, day: date) -> bool:
        return self.is_holiday(day) or bool(self.guess(day))

    def is_christmas_week(self, day: date) -> bool:
        """Return True if `day` is from 24 to 31 December and 25 December is a holiday."""
        return day >= date(day.year, 12, 24) and self.is_holiday(date(day.year, 12, 25))
