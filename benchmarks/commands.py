"""The commands and the Python interface, on small and large inputs."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import scorewatch
from benchmarks.cohorts import OUTCOMES, REVENUE, SCORED, SCORES
from benchmarks.nights import SmallModel
from benchmarks.page import Row, duration, judged, size
from benchmarks.population import model_file, population, write
from benchmarks.store import stored_bytes
from benchmarks.timing import MILLION, command, fastest, fresh_home, process, scaled, timed

_PARSE = "from scorewatch.airflow.factory import build_dags; assert len(build_dags()) >= {}"


def measure(folder: Path) -> Iterator[Row]:
    yield from _after_a_year(folder / "year")
    sizes = {"1,000 rows": 1_000, "1 million rows": scaled(MILLION, 1_000)}
    times = {name: _every_interface(folder / name, rows) for name, rows in sizes.items()}
    for call in times["1,000 rows"]:
        cells = {name: duration(seconds[call]) for name, seconds in times.items()}
        yield Row("sizes", {"Call": f"`{call}`"} | cells)


def _after_a_year(folder: Path) -> Iterator[Row]:
    def row(work: str, seconds: float, target: float) -> Row:
        return Row("commands", {"Work": work} | judged(seconds, target, duration))

    model = SmallModel(folder)
    yield row("The backfill of those 365 days", model.backfill(scaled(365)).seconds, 30)
    yield Row("commands", {"Work": "Their store"} | judged(stored_bytes(model.home), None, size))
    helping, measurements, bins = fastest(
        partial(command, "--help"),
        partial(model.command, "export", "measurements"),
        partial(model.command, "export", "bins"),
    )
    yield row("`--help`", helping.seconds, 0.3)
    yield row("`export` of the measurements", measurements.seconds, 1.5)
    yield row("`export` of the bins", bins.seconds, 1.5)

    def parsing(models: int) -> float:
        (place := folder / str(models)).mkdir(exist_ok=True)
        for number in range(models):
            text = model.file.read_text().replace("name: bench", f"name: m{number}")
            (place / f"{number}.yaml").write_text(text)
        with mock.patch.dict(os.environ, SCOREWATCH_MODELS=str(place), AIRFLOW_HOME=str(folder)):
            return process("-c", _PARSE.format(2 * models)).seconds

    one, hundred = fastest(partial(parsing, 1), partial(parsing, 100))
    yield row("Parsing 100 model files into DAGs, beyond one", max(hundred - one, 0), 1)


def _every_interface(folder: Path, rows: int) -> dict[str, float]:
    then, now = (population(rows, seed) for seed in (0, 1))
    file = model_file(folder, then, scores=SCORES, outcomes=OUTCOMES, revenue=REVENUE)
    write(now, folder / f"scores/{SCORED}/a.parquet")
    write(now.select(["id", "bad"]), folder / "outcomes/a.parquet")
    commands: dict[str, list[object]] = {
        "init": [folder / "development.parquet"],
        "check": [file],
        "freeze": [file],
        "run": [file, "--from", SCORED, "--date", "2024-03-01"],
        "compare": [file, file],
        "report": [file, "-o", folder / "pack.html"],
        "alerts": [file],
    }
    with fresh_home(folder):
        seconds = {name: command(name, *arguments).seconds for name, arguments in commands.items()}
    frames = [it.drop_columns("id").to_pandas() for it in (then, now)]
    calls: dict[str, Callable[[], object]] = {
        "psi()": partial(scorewatch.psi, *frames),
        "performance()": partial(scorewatch.performance, frames[1], "pd", "bad", cutoff=0.25),
        "gains()": partial(scorewatch.gains, frames[1], "pd", "bad"),
    }
    return seconds | dict(zip(calls, fastest(*map(timed, calls.values())), strict=True))
