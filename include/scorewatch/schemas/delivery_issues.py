"""Counted deliveries that are short or disputed, which prevents a green cohort status."""

from datetime import date
from typing import NamedTuple

from pydantic import BaseModel

from scorewatch.common.periods import Period, format_day_ranges


class ShortDelivery(NamedTuple):
    # The first of the consecutive short deliveries that share its alert.
    onset: date
    # Its incident has been closed.
    is_accepted: bool = False


class DeliveryIssues(BaseModel):
    short: dict[date, ShortDelivery] = {}
    disputed: list[date] = []

    def list_unsettled_days(self) -> list[date]:
        short_days = (day for day, delivery in self.short.items() if not delivery.is_accepted)
        return sorted({*short_days, *self.disputed})

    def describe_period(self, period: Period) -> str:
        """Return why the cohort of `period` cannot be green, or "" if it can."""
        days = [day for day in self.list_unsettled_days() if day in period]
        if disputed := [day for day in days if day in self.disputed]:
            return f"the delivery for {format_day_ranges(disputed)} is disputed"
        if not days:
            return ""
        return (
            f"the delivery for {format_day_ranges(days)} was short; "
            "correct it, or close its incident"
        )
