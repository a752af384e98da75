"""Many simulated models at once: the committee pack, `status` and All models."""

import json
import statistics
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import pandas as pd
import sqlalchemy as sa
import yaml

from benchmarks.page import Row, duration, judged, size
from benchmarks.timing import at_home, command, scaled, seconds_of
from scorewatch.common.periods import DAY, Period
from scorewatch.config.load import load_model
from scorewatch.store import tables
from scorewatch.store.database import open_database
from scorewatch.store.records import ALWAYS_VISIBLE_DATE
from scorewatch.store.versions import load_model_versions
from tests.support.browser import Airflow, client
from tests.support.lender import OUTCOMES, REVENUE, Lender, applicants

ROWS_A_DAY = 200
# What happens to each of three models in its last five months.
STORIES = {"sound": {}, "underpredicting": {"odds": 2.2}, "shifted": {"shift": 0.6, "web": 0.8}}
_ID_STEP = 100_000


def monitored(folder: Path, name: str, days: int) -> Path:
    dates = pd.date_range(end=date.today() - DAY, periods=days).date
    lender = Lender(folder / name, name).describe(
        segments=["channel"],
        development={"path": f"{folder}/{name}/development.parquet"},
        scores={"path": f"{folder}/{name}/scores.parquet", "date": "day"},
        outcomes=OUTCOMES | {"path": f"{folder}/{name}/outcomes.parquet"},
        revenue=REVENUE,
    )
    parts = (
        applicants((days - 150) * ROWS_A_DAY, 1),
        applicants(150 * ROWS_A_DAY, 2, **STORIES[name]),
    )
    scores = pd.concat(parts).assign(day=dates.repeat(ROWS_A_DAY))
    lender.write("scores.parquet", scores.drop(columns="bad"))
    lender.write("outcomes.parquet", scores[["id", "bad"]])
    lender.run(dates[-1], first=dates[0])
    return lender.file


def copy_models(
    originals: list[Path], models: Path, numbers: range, since: date = date.min
) -> None:
    """Each under a new name, with its results from this day on. Running them would take hours."""
    models.mkdir(exist_ok=True)
    for number in numbers:
        keys = yaml.safe_load(originals[number % len(originals)].read_text())
        name, original = f"{keys['name']}_{number}", keys["name"]
        keys |= {"name": name, "owner": f"Team {number % 7 + 1}", "tier": number % 4 + 1}
        (file := models / f"{name}.yaml").write_text(yaml.safe_dump(keys, sort_keys=False))
        _copy_results(original, name, load_model(file).model_dump_json(), number + 1, since)


def _copy_results(original: str, name: str, settings: str, serial: int, since: date) -> None:
    (version,) = load_model_versions(open_database(), original)
    offset = serial * _ID_STEP
    with version.database.transaction() as connection:
        own = connection.execute(tables.versions.select().filter_by(id=version.id)).mappings().one()
        renamed = {"id": offset, "model": name, "settings": settings}
        connection.execute(tables.versions.insert(), dict(own) | renamed)
        kept = [each for each in tables.records.c if each.name not in ("id", "version_id")]
        rows = sa.select(sa.literal(offset).label("version_id"), *kept)
        is_wanted = (tables.records.c.as_of >= since) | (
            tables.records.c.as_of == ALWAYS_VISIBLE_DATE
        )
        rows = rows.filter_by(version_id=version.id).where(is_wanted).order_by(tables.records.c.id)
        connection.execute(
            tables.records.insert().from_select([*rows.selected_columns.keys()], rows)
        )
        for table in (tables.alerts, tables.alert_events):
            for row in connection.execute(table.select().filter_by(version_id=version.id)).all():
                copy, body = row._asdict(), json.loads(row.body)
                copy |= {
                    key: copy[key] + offset for key in {"id", "incident", "alert_id"} & {*copy}
                }
                body["incident"] += offset
                connection.execute(
                    table.insert(), copy | {"version_id": offset, "body": json.dumps(body)}
                )


def measure(folder: Path) -> Iterator[Row]:
    def row(work: str, seconds: float, target: float | None = None) -> Row:
        return Row("inventory", {"Work": work} | judged(seconds, target, duration))

    some, many = scaled(100, 3), scaled(500, 6)
    with at_home(folder / "home") as home:
        originals = [monitored(folder, name, scaled(2 * 365, 190)) for name in STORIES]
        copy_models(originals, models := home / "models", range(some))
        quarter = Period.quarter(date.today()).before
        for name, pack in (("HTML", folder / "all.html"), ("a workbook", folder / "all.xlsx")):
            usage = command("report", models, "-o", pack, "--period", quarter)
            yield row(f"The committee pack of 100 models, as {name}", usage.seconds, 10)
            yield Row("inventory", {"Work": "Its size"} | judged(pack.stat().st_size, 5e6, size))
        # Two years of each would fill gigabytes.
        copy_models(originals, models, range(some, many), date.today() - DAY * 35)
        yield row("`status` of 500 models", command("status", models).seconds)
        with Airflow(folder / "airflow", home, "scorewatch_sound_0").serving() as url:
            session = client(url, "admin")
            first, *later = (
                seconds_of(lambda: session.get("/scorewatch/").raise_for_status()) for _ in range(8)
            )
            assert session.get("/scorewatch/").text.count("/models/sound_") >= many // 3
        yield row("Serving All models with 500, the first time", first)
        yield row("After that", statistics.median(later), 0.5)
