"""An ordinary night after ten years, against one after two."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa

from benchmarks.page import Row, duration, judged, size, times
from benchmarks.population import model_file, population, with_text_ids, write
from benchmarks.timing import Metered, command, in_turns, metered_run, scaled
from scorewatch.common.concurrency import map_parallel
from scorewatch.common.periods import DAY, Period, add_months, list_days_between

LAST = date(2026, 6, 10)
DAILY_ROWS, BOOK_ROWS = 1_000, 50_000


class AgedModel:
    """Backfilled for so many years. Each call of `night` delivers and runs one more."""

    def __init__(self, folder: Path, years: int, **keys: object) -> None:
        self.folder, self._day = folder, LAST
        self._file = model_file(
            folder, population(20_000, 0, 8, 2), revenue={"tn": 1, "fn": -5}, **keys
        )
        first = add_months(LAST, -scaled(12 * years)).replace(day=1)
        for day in list_days_between(first, LAST):
            self.deliver(day)
        command("run", self._file, "--from", first, "--date", LAST, home=folder / "home")

    def deliver(self, day: date) -> None:
        raise NotImplementedError

    def night(self) -> Metered:
        self._day += DAY
        self.deliver(self._day)
        return metered_run(self._file, "--date", self._day, home=self.folder / "home")


class DailyBook(AgedModel):
    """New accounts with text ids each day, and each day a file of those settled 60 days on."""

    def __init__(self, folder: Path, years: int) -> None:
        outcomes = {"path": "outcomes", "label": "bad", "date": "on", "window": "3 months"}
        super().__init__(folder, years, outcomes=outcomes)

    def deliver(self, day: date) -> None:
        scored, settled = (
            with_text_ids(population(DAILY_ROWS, each.toordinal(), 8, 2))
            for each in (day, day - DAY * 60)
        )
        write(scored.drop_columns("bad"), self.folder / f"scores/{day}/a.parquet")
        known = settled.select(["id", "bad"]).append_column("on", pa.repeat(day, DAILY_ROWS))
        write(known, self.folder / f"outcomes/{day}.parquet")


class RescoredBook(AgedModel):
    """The same accounts are scored, and report their status, at each month's end."""

    def __init__(self, folder: Path, years: int) -> None:
        outcomes = {"path": "outcomes", "layout": "statuses", "label": "bad", "date": "on"}
        scores = {"path": "scores/{date}", "cadence": "monthly"}
        self._last_scores = np.zeros(BOOK_ROWS)
        super().__init__(folder, years, scores=scores, outcomes=outcomes | {"window": "1 month"})

    def deliver(self, day: date) -> None:
        if day == Period.month(day).last:
            book, number = population(BOOK_ROWS, day.toordinal(), 8, 2), day.toordinal()
            book = with_text_ids(book.set_column(0, "id", pa.array(np.arange(BOOK_ROWS))))
            write(book.drop_columns("bad"), self.folder / f"scores/{day}/a.parquet")
            bad = np.random.default_rng([number, 1]).random(BOOK_ROWS) < self._last_scores
            statuses = pa.table({"id": book["id"], "bad": bad, "on": pa.repeat(day, BOOK_ROWS)})
            write(statuses, self.folder / f"outcomes/{day}.parquet")
            self._last_scores = book["pd"].to_numpy()


def measure(folder: Path) -> Iterator[Row]:
    books = {"Daily": DailyBook, "Monthly": RescoredBook}
    # Their backfills are not timed, so they may share the cores. The longest starts first.
    cases = [(name, years) for years in (10, 2) for name in books]
    backfilled = map_parallel(lambda it: books[it[0]](folder / f"{it[0]}{it[1]}", it[1]), cases)
    models = dict(zip(cases, backfilled, strict=True))
    for name in books:
        nights = in_turns(models[name, 2].night, models[name, 10].night, turns=5)
        for what, field, shown, target in (
            ("CPU time", "cpu_seconds", duration, 1.2),
            ("Memory", "added_bytes", size, 1.2),
            ("Whole command", "whole_seconds", duration, None),
        ):
            young, old = (median(getattr(night, field) for night in own) for own in nights)
            cells = {"Book": name, "Of a night": what, "Two years": shown(young), "Ten": shown(old)}
            yield Row("ageing", cells | judged(old / young, target, times))
