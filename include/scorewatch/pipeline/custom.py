"""Give the team's own suites a night's measurements, or its deliveries."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import pandas as pd
import pyarrow as pa

from scorewatch.checks.custom_suites import judge_suite, load_suite, table_judged_by
from scorewatch.checks.evaluator import Evaluator
from scorewatch.checks.external import SuiteFindings
from scorewatch.checks.month_end import latest_month_ends
from scorewatch.common.errors import ScorewatchError
from scorewatch.common.periods import Period
from scorewatch.config.model import Model
from scorewatch.profiling.by_day import scan_days
from scorewatch.profiling.deliveries import Delivery, find_deliveries
from scorewatch.queries.judged_cohorts import latest_mature
from scorewatch.queries.measurements import (
    cohort_table,
    fairness_table,
    month_end_table,
    stability_table,
)
from scorewatch.queries.reader import COHORT_GRAINS, History
from scorewatch.queries.tables import labelled
from scorewatch.sources.batch import Column
from scorewatch.sources.parts import find_parts
from scorewatch.sources.scan import header


def run_custom_suites(history: History, evaluator: Evaluator) -> SuiteFindings:
    entries = history.model.alerts.suites
    if not entries or (day := history.last_day_with_rows()) is None:
        return {entry.name: None for entry in entries}
    tables = _Tables(history, day)
    return {entry.name: judge_suite(evaluator, entry, tables) for entry in entries}


def inspect_suites(model: Model) -> Iterator[str]:
    """A line for each suite that is in order; the first that is not raises."""
    scores = model.scores
    parts = find_parts(scores, min(model.today(), scores.until or date.max) if scores.sql else None)
    delivery_header = header(scores, parts[-1]) if parts else None
    for entry in model.alerts.suites:
        suite = load_suite(entry.path)
        table = table_judged_by(entry, suite, delivery_header)
        where = f", on the {table}" if table else ""
        yield f"suite: {entry.path} has {len(suite.expectations)} expectations{where}"


@dataclass(frozen=True)
class _Tables:
    history: History
    # The latest day with rows.
    day: date

    @property
    def period(self) -> Period:
        return Period.day(self.day)

    @property
    def awaits_outcomes(self) -> bool:
        return self.history.model.outcomes is not None and not self._mature

    @cached_property
    def header(self) -> list[str] | None:
        try:
            for found in self._find([self.day]):
                return header(self.history.model.scores, found.parts[0])
        except ScorewatchError:
            # It has an alert of its own, and a suite on the measurements does not need it.
            pass
        return None

    def deliveries(self) -> Iterator[tuple[Period, pd.DataFrame]]:
        """The latest, and those that have come late or changed since. A monthly one is a month."""
        scores = self.history.model.scores
        period_of = Period.month if scores.cadence == "monthly" else Period.day
        days = self.history.days(scores.get_recheck_start(self.day).replace(day=1), self.day)
        counted = [when for when, day in days.items() if day.rows]
        fresh = [when for when in counted if max(when, days[when].revised_on or when) >= self.day]
        for period in sorted(set(map(period_of, fresh))):
            found = self._find([when for when in counted if when in period])
            if parts := [part for delivery in found for part in self._read(delivery)]:
                yield period, pd.concat(parts, ignore_index=True)

    def _find(self, days: list[date]) -> list[Delivery]:
        return [found for found in find_deliveries(self.history.model.scores, days) if found.parts]

    def _read(self, delivery: Delivery) -> Iterator[pd.DataFrame]:
        model = self.history.model
        columns = [Column(name, "raw") for name in header(model.scores, delivery.parts[0])]
        return scan_days(
            model, delivery, columns, lambda batch, *_: pa.table(batch.raw).to_pandas()
        )

    @cached_property
    def measurements(self) -> pd.DataFrame:
        history, segments = self.history, self.history.snapshot.segments
        current = [
            of(self.day) for of in (Period.day, Period.trailing, Period.month, Period.quarter)
        ]
        grains = [period.grain for period in current]
        records = history.stability_records(segments, grains, self.day)
        cohorts = [
            judged
            for period in self._mature
            for judged in history.cohorts(segments, [period.grain], period.last, period.last)
        ]
        stability = stability_table(history, [each for each in records if each.period in current])
        ended = latest_month_ends(history)
        tables = [stability, month_end_table(history, ended), cohort_table(history, cohorts)]
        tables.append(fairness_table(history, cohorts, current))
        table = labelled(history, pa.concat_tables(tables))
        frame: pd.DataFrame = table.to_pandas()
        periods = (*current, *self._mature, *(record.period for record in ended))
        grain_of = {str(period): period.grain for period in periods}
        return frame.assign(grain=frame["period"].map(grain_of))

    @cached_property
    def _mature(self) -> list[Period]:
        """The latest mature month, quarter and twelve months."""
        cohorts = self.history.recent_cohorts()
        return [each.period for grain in COHORT_GRAINS for each in latest_mature(cohorts, grain)]
