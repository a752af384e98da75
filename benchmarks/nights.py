"""A small model's night: by `run`, among a hundred in a folder, and through the DAG."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from benchmarks.page import Row, duration, judged, steps_row, target_row, times
from benchmarks.population import model_file, population, write
from benchmarks.timing import Metered, Usage, command, metered_run, scaled, typical
from scorewatch.common.periods import DAY
from tests.support.airflow import scorewatch_up

FIRST, ROWS = date(2023, 1, 1), 1_000
OUTCOMES = {"path": "outcomes", "label": "bad", "date": "on", "window": "3 months"}


class SmallModel:
    """It gets a file of scores and a file of outcomes each day, and has a home of its own."""

    def __init__(self, folder: Path, first: date = FIRST, **keys: Any) -> None:
        self.folder, self.home, self._first, self._days = folder, folder / "home", first, 0
        keys |= {"outcomes": OUTCOMES, "revenue": {"tn": 1, "fn": -5}}
        self.file = self.target = model_file(folder, population(20_000, 0), **keys)

    def deliver(self) -> date:
        day, self._days = self._first + DAY * self._days, self._days + 1
        rows = population(ROWS, self._days)
        write(rows.drop_columns("bad"), self.folder / f"scores/{day}/a.parquet")
        known = rows.select(["id", "bad"]).append_column("on", pa.repeat(day + DAY * 60, ROWS))
        write(known, self.folder / f"outcomes/{day}.parquet")
        return day

    def multiply(self, copies: int) -> None:
        """From now on it is a folder of models, each with its own results and ledger."""
        text, self.target = self.file.read_text(), self.folder
        self.file.unlink()
        for number in range(copies):
            (self.folder / f"{number}.yaml").write_text(text.replace("bench", f"m{number}"))

    def command(self, name: str, *arguments: object) -> Usage:
        return command(name, self.target, *arguments, home=self.home)

    def backfill(self, nights: int) -> Usage:
        days = [self.deliver() for _ in range(nights)]
        return self.command("run", "--from", days[0], "--date", days[-1])

    def night(self) -> Usage:
        return self.command("run", "--date", self.deliver())

    def metered_night(self) -> Metered:
        return metered_run(self.target, "--date", self.deliver(), home=self.home)


def measure_folder(folder: Path) -> Iterator[Row]:
    one, many = SmallModel(folder / "one"), SmallModel(folder / "many")
    many.multiply(scaled(100, 2))
    for model in (one, many):
        model.backfill(9)
    alone, together = typical(one.night, many.night)
    ours, against = (
        f"{duration(it.seconds)} ({duration(it.cpu_seconds)} of CPU)" for it in (together, alone)
    )
    work = "A night of 100 small models by `run FOLDER`, against one"
    verdict = judged(together.seconds / alone.seconds, 12, times)
    yield target_row(work, ours, against, verdict, duration(together.seconds))
    (metered,) = typical(one.metered_night)
    yield steps_row("A small model", metered, alone.seconds)


def measure_dag(folder: Path) -> Iterator[Row]:
    """The model lags ten days, so that there are new nights to run after the scheduled one."""
    scores = {"path": "scores/{date}", "delay": "10 days"}
    first = datetime.now(UTC).date() - DAY * 19
    by_run, by_dag = (SmallModel(folder / name, first, scores=scores) for name in ("run", "dag"))
    for model in (by_run, by_dag):
        model.backfill(9)
    # Before Airflow starts, since its idle services would slow the command.
    by_run.night()
    (alone,) = typical(by_run.night, turns=5)
    by_dag.deliver()
    with scorewatch_up(by_dag.home, SCOREWATCH_MODELS=str(by_dag.folder)) as up:
        up.sign_in()
        for dag_id in ("scorewatch_bench", "scorewatch-pack_bench"):
            up.finished(dag_id, "scheduled")
        runs: list[dict[str, Any]] = []

        def night() -> float:
            conf, now = {"date": str(by_dag.deliver())}, str(datetime.now(UTC))
            up.post("dags/scorewatch_bench/dagRuns", logical_date=now, conf=conf)
            runs[:] = up.finished("scorewatch_bench", "manual", len(runs) + 1)
            assert runs[-1]["state"] == "success", up.states(runs[-1])
            return runs[-1]["duration"]

        (dag,) = typical(night, turns=5)
    work = "A small night through the DAG, against `run`"
    verdict = judged(dag / alone.seconds, 1.5, times)
    yield target_row(work, duration(dag), duration(alone.seconds), verdict, duration(dag))
