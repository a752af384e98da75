"""A simulated British lender with a sound model, whose volume and mix follow the calendar."""

from datetime import date

import holidays
import numpy as np
import pyarrow as pa
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit

from scorewatch.common.periods import DAY, add_months, list_days_between

FEATURES = dict.fromkeys(
    ("income", "age", "bureau", "utilisation", "amount", "base_rate"), "numeric"
) | dict.fromkeys(("channel", "purpose", "weekday"), "categorical")
# Volume multipliers, from Monday.
WEEKDAY_FACTORS = (1.25, 1.1, 1, 1, 0.95, 0.55, 0.4)
BLACK_FRIDAYS = (date(2024, 11, 29), date(2025, 11, 28), date(2026, 11, 27))
# One rate for every three months. All are within development's range.
BASE_RATES = (5.25, 5.0, 4.75, 4.25, 4.5, 4.75, 4.5, 4.25, 4.5, 4.75, 5.0, 4.75, 4.5)
INFLATION = 0.04
FIRST_DAY = date(2024, 1, 1)
_HOLIDAYS = holidays.country_holidays("GB", "ENG")


def is_holiday(day: date) -> bool:
    return day in _HOLIDAYS


def _is_sale(day: date) -> bool:
    return any(0 <= (day - friday).days < 4 for friday in BLACK_FRIDAYS)


def _is_campaign(day: date) -> bool:
    """Return True on ten days in March and in September."""
    return day.month in (3, 9) and 8 <= day.day < 18


def _compute_volume_factor(day: date) -> float:
    season = 1 + 0.15 * np.cos(2 * np.pi * (day.timetuple().tm_yday - 60) / 365)
    peak_factor = (
        3.5 if _is_sale(day) else 2.3 if (day + DAY).day == 1 else 1.5 if _is_campaign(day) else 1
    )
    year_end_factor = 0.55 if day.month == 12 and day.day >= 24 else 1
    return (
        0.25 if is_holiday(day) else WEEKDAY_FACTORS[day.weekday()] * peak_factor * year_end_factor
    ) * season


def _compute_web_share(day: date) -> float:
    if is_holiday(day) or day.weekday() >= 5:
        return 0.9
    return 0.8 if _is_sale(day) else 0.53 if _is_campaign(day) else 0.45


def simulate_seasonal_book(rng: Generator, days: list[date], mean_row_count: float) -> pa.Table:
    """Return rows with `id`, `day`, `pd` and `bad`. `mean_row_count` is that of a Wednesday."""
    volume_factors = np.array([_compute_volume_factor(day) for day in days]) * rng.lognormal(
        0, 0.08, len(days)
    )
    volumes = rng.poisson(mean_row_count * volume_factors)
    row_count = int(volumes.sum())

    def repeat_by_row(daily_values: list[object]) -> NDArray[np.float64]:
        return np.repeat(np.array(daily_values), volumes)

    def draw_normal() -> NDArray[np.float64]:
        return rng.standard_normal(row_count)

    years = repeat_by_row([(day - FIRST_DAY).days / 365 for day in days])
    is_sale, summer = repeat_by_row([_is_sale(day) for day in days]), -np.cos(2 * np.pi * years)
    is_web = rng.random(row_count) < repeat_by_row([_compute_web_share(day) for day in days])
    age = draw_normal() - 0.6 * is_web - 0.3 * is_sale
    wealth = 0.4 * age + 0.9 * draw_normal()
    bureau = 0.4 * wealth + 0.9 * draw_normal()
    utilisation = -0.4 * bureau + 0.9 * draw_normal()
    amount = 0.4 * wealth + 0.9 * draw_normal() + 0.1 * summer - 0.5 * is_sale
    purpose_draw = rng.random(row_count)
    risk = expit(-3.4 - 0.6 * bureau + 0.4 * utilisation - 0.2 * wealth + 0.2 * is_web)
    prices = (1 + INFLATION) ** years
    quarters = [(add_months(day, 1).year - 2024) * 4 + (day.month % 12) // 3 for day in days]
    return pa.table(
        {
            "id": np.arange(row_count),
            "day": repeat_by_row(days).astype("datetime64[D]"),
            "pd": risk,
            "bad": (rng.random(row_count) < risk).astype(np.int8),
            "income": (30_000 * np.exp(0.5 * wealth) * prices).round(),
            "age": (42 + 10 * age).clip(18).round(),
            "bureau": (650 + 60 * bureau).round(),
            "utilisation": expit(utilisation),
            "amount": (6_000 * np.exp(0.6 * amount) * prices).round(-1),
            "base_rate": repeat_by_row([BASE_RATES[quarter] for quarter in quarters]),
            "channel": np.where(is_web, "web", "branch"),
            "purpose": np.select(
                [purpose_draw < 0.15 + 0.05 * summer, purpose_draw < 0.5 + 0.25 * is_sale],
                ["travel", "goods"],
                "car",
            ),
            "weekday": repeat_by_row([f"{day:%a}" for day in days]),
        }
    )


def simulate_seasonal_development(rng: Generator) -> pa.Table:
    """Return about 20,000 applicants of 2024."""
    return simulate_seasonal_book(rng, list_days_between(FIRST_DAY, date(2024, 12, 31)), 58)
