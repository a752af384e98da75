"""False incidents and expected actions for estimates of losses and of exposures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from numpy.typing import NDArray

from benchmarks.study.experiment import Experiment
from benchmarks.study.tables import Row, summarise_actions, summarise_false_incidents
from benchmarks.study.workouts import simulate_exposures, simulate_losses
from scorewatch.common.periods import DAY, Period, add_months

FIRST_DATE, DEVELOPMENT_ROW_COUNT = date(2024, 1, 1), 5_000
# The standard deviation of the factor that all of a month's accounts share.
MONTHLY_DISPERSION = 0.02


@dataclass(frozen=True)
class Book:
    simulate_accounts: Callable[..., pa.Table]
    row_count: int
    month_count: int = 24
    # If set, each workout is reported at the end of the month in which it closes.
    window_months: int | None = None
    # From the second month: arguments of `simulate_accounts`, and a fault in the realised values.
    changes: dict[str, float] = field(default_factory=dict)
    apply_fault: Callable[[NDArray], NDArray] | None = None

    def build_experiment(self, name: str) -> Experiment:
        outcomes = {"path": "outcomes.parquet", "label": "realised", "window": "1 day"}
        if self.window_months:
            outcomes |= {"date": "closed_on", "window": f"{self.window_months} months"}
        scores = {"path": "scores.parquet", "date": "day", "cadence": "monthly"}
        settings = {
            "score": {"column": "estimate", "kind": "value"},
            "features": {"cover": "numeric"},
            "scores": scores | {"until": _get_month_end(self.month_count - 1)},
            "outcomes": outcomes,
        }
        return Experiment(
            name,
            lambda rng: pa.concat_tables(
                self._simulate_month(rng, index) for index in range(self.month_count)
            ),
            FIRST_DATE,
            _get_month_end(self.month_count - 1 + (self.window_months or 0)) + DAY,
            "monthly",
            settings,
            lambda rng, _: self.simulate_accounts(rng, DEVELOPMENT_ROW_COUNT),
            outcome_columns=("realised", "closed_on"),
        )

    def _simulate_month(self, rng: Generator, index: int) -> pa.Table:
        arguments = {"factor": 1.0} | (self.changes if index else {})
        arguments["factor"] *= rng.normal(1, MONTHLY_DISPERSION)
        rows = self.simulate_accounts(rng, self.row_count, **arguments)
        realised = rows["realised"].to_numpy()
        if self.apply_fault and index:
            realised = self.apply_fault(realised)
        durations = rows["months"].to_numpy().astype(int) * bool(self.window_months)
        month_ends = [_get_month_end(index + offset) for offset in range(durations.max() + 1)]
        return pa.table(
            {
                "id": index * self.row_count + np.arange(self.row_count),
                "day": pa.repeat(_get_month_end(index), self.row_count),
                **{name: rows[name] for name in ("estimate", "cover")},
                "realised": pa.array(realised, from_pandas=True),
                "closed_on": pa.array(month_ends).take(durations),
            }
        )


def _get_month_end(month_index: int) -> date:
    return Period.month(add_months(FIRST_DATE, month_index)).last


def _drop_largest_values(realised: NDArray) -> NDArray:
    return np.where(realised > np.quantile(realised, 0.7), np.nan, realised)


SOUND_BOOKS = {
    "Losses, 40 defaults a month": Book(simulate_losses, 40),
    "Losses, 1,000 defaults a month": Book(simulate_losses, 1_000),
    "Exposures, 300 a month": Book(simulate_exposures, 300),
}
_build_quarter = partial(Book, simulate_losses, 1_000, 3)
# Each book, with its expected action. A fault lasts for two months.
FAULTY_BOOKS = {
    "Losses up by a quarter": (_build_quarter(changes={"factor": 1.25}), "recalibrate"),
    "Losses down by 40%": (_build_quarter(changes={"factor": 0.6}), "recalibrate"),
    "Exposures up by 40%": (
        Book(simulate_exposures, 1_000, 3, changes={"factor": 1.4}),
        "recalibrate",
    ),
    "Losses ranked half as well": (_build_quarter(changes={"signal": 0.5}), "redevelop"),
    "A narrower book": (_build_quarter(changes={"spread": 0.5}), "review_calibration"),
    "Losses sent in percent": (_build_quarter(apply_fault=lambda lgd: lgd * 100), "fix_data"),
    "The worst 30% not reported": (_build_quarter(apply_fault=_drop_largest_values), "fix_data"),
}


def measure_values(sound_count: int, faulty_count: int, open_workout_count: int) -> Iterator[Row]:
    """Yield the table's rows. `open_workout_count` lenders have workouts open at maturity."""
    for name, book in SOUND_BOOKS.items():
        histories = book.build_experiment(name).run_lenders(sound_count)
        yield summarise_false_incidents(f"Sound. {name}", histories)
    for name, (book, expected_action) in FAULTY_BOOKS.items():
        histories = book.build_experiment(name).run_lenders(faulty_count)
        yield summarise_actions(name, histories, [expected_action])

    name = "Losses, a fifth open at maturity"
    book = Book(simulate_losses, 1_000, window_months=11)
    histories = book.build_experiment(name).run_lenders(open_workout_count)
    yield summarise_false_incidents(f"Sound. {name}", histories)

    name = "Losses up by 30%, a fifth open at maturity"
    book = Book(simulate_losses, 1_000, window_months=11, changes={"factor": 1.3})
    histories = book.build_experiment(name).run_lenders(open_workout_count)
    yield summarise_actions(name, histories, ["recalibrate"])
