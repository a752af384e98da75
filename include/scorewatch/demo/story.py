"""What happens to the simulated bank, and when."""

from dataclasses import dataclass
from datetime import date

from scorewatch.common.periods import DAY, Period, add_months


@dataclass(frozen=True)
class Story:
    """Every date follows from the last day, so that the story can always end yesterday."""

    last_day: date

    def months_back(self, months: int) -> date:
        return add_months(self.last_day.replace(day=1), -months)

    @property
    def first_day(self) -> date:
        return self.months_back(15)

    @property
    def downturn(self) -> date:
        """Loans made from this day default more often, which shows once they have matured."""
        return self.months_back(9)

    @property
    def campaign(self) -> date:
        """Brokers start to bring in applicants with lower incomes."""
        return self.months_back(4)

    @property
    def broken_feed(self) -> date:
        """One delivery comes with an empty column."""
        return self.months_back(2) + 7 * DAY

    @property
    def last_whole_month(self) -> Period:
        return Period.month(self.last_day + DAY).before

    def nights(self) -> list[tuple[str, date, str]]:
        """The nights worth watching, by model. Each also counts the days since the one before."""
        loans = [
            (self.campaign - DAY, "young loans go bad faster than their scores promise"),
            (self.campaign + 20 * DAY, "a broker campaign shifts the population"),
            (self.months_back(2) + 2 * DAY, "a cohort matures with too many defaults"),
            (self.broken_feed, "a delivery has an empty column"),
            (self.last_day, "up to yesterday"),
        ]
        others = {
            "demo_scorecard": "a challenger, scored in the shadow",
            "demo_cards": "card holders slip down the rating scale",
            "demo_losses": "repossessed cars fetch less than was estimated",
            "demo_fraud": "a fraud model and its daily review queue",
        }
        return [
            *(("demo_loans", day, what) for day, what in loans),
            *((name, self.last_day, what) for name, what in others.items()),
        ]
