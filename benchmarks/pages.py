"""The pages and the pack, on a simulated model with three years of days and 300 features."""

from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.page import Row, duration, judged, size
from benchmarks.timing import at_home, command, scaled, seconds_of
from tests.support.browser import Airflow, chromium, client, drawn, new_page, sign_in
from tests.support.lender import OUTCOMES, REVENUE, Lender, applicants

FEATURES = [f"feature_{number}" for number in range(scaled(300))]
DAYS, ROWS_A_DAY, VISITS = scaled(3 * 365, 70), 200, scaled(5)
PAGES = {
    "All models": "/",
    "Overview, by day": "/models/wide",
    "Overview, by month": "/models/wide?grain=month",
    "Feature, by day": "/models/wide/feature?column=feature_0",
    "Feature, by month": "/models/wide/feature?column=feature_0&grain=month",
    "Performance": "/models/wide/performance",
    "Alerts": "/models/wide/alerts",
}


def _rows(count: int, seed: int, drift: float) -> pd.DataFrame:
    """A tenth of the features drift, from the first row to the last."""
    values = np.random.default_rng(seed).standard_normal((count, len(FEATURES)), np.float32)
    values[:, ::10] += np.linspace(0, drift, count, dtype=np.float32)[:, None]
    return applicants(count, seed).join(pd.DataFrame(values, columns=FEATURES))


def monitored(home: Path) -> Lender:
    last = date.today() - timedelta(days=1)
    lender = Lender(home / "models", "wide").describe(
        features=dict.fromkeys(FEATURES, "numeric"),
        scores={"path": "scores.parquet", "date": "day"},
        outcomes=OUTCOMES | {"path": "outcomes.parquet"},
        revenue=REVENUE,
    )
    lender.develop(_rows(20_000, 0, 0))
    days = pd.date_range(end=last, periods=DAYS).date
    scores = _rows(DAYS * ROWS_A_DAY, 1, 0.8).assign(day=days.repeat(ROWS_A_DAY))
    lender.write("scores.parquet", scores.drop(columns="bad"))
    lender.write("outcomes.parquet", scores[["id", "bad"]])
    lender.run(last, first=days[0])
    return lender


def _visits(airflow: Airflow) -> Iterator[Row]:
    with airflow.serving() as url, chromium() as browser:
        page, session = new_page(browser), client(url, "admin")
        sign_in(page, f"{url}/scorewatch/", "admin")

        def visit(path: str) -> tuple[float, float]:
            serving = seconds_of(lambda: session.get(f"/scorewatch{path}").raise_for_status())
            page.goto(f"{url}/scorewatch{path}")
            received = "performance.getEntriesByType('navigation')[0].responseEnd"
            return serving, drawn(page).evaluate(f"document.body.dataset.drawn - {received}") / 1000

        for name, path in PAGES.items():
            visit(path)
            serving, drawing = map(median, zip(*(visit(path) for _ in range(VISITS)), strict=True))
            cells = {"Page": name}
            for heading, seconds, target in (("Served", serving, 0.3), ("Drawn", drawing, 1)):
                cells[heading], cells[f"{heading}: target"] = judged(
                    seconds, target, duration
                ).values()
            yield Row("pages", cells)


def measure(folder: Path) -> Iterator[Row]:
    with at_home(folder / "home") as home:
        file = monitored(home).file
        yield from _visits(Airflow(folder / "airflow", home, "scorewatch_wide"))
        for name, pack in (("HTML", folder / "pack.html"), ("Workbook", folder / "pack.xlsx")):
            cells = {
                "Pack": name,
                "Whole command": duration(command("report", file, "-o", pack).seconds),
            }
            yield Row("pack", cells | judged(pack.stat().st_size, 5e6, size))
