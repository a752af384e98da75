import shutil
from datetime import date
from pathlib import Path

import pytest

from scorewatch.demo.applicants import applicants
from tests.support.lender import exported, scorewatch

INCLUDE = Path(__file__).parents[2] / "include"


@pytest.mark.parametrize(
    ("spoiled", "suites"),
    [
        ({}, set()),
        ({"loan_amount": 90_000}, {"lending_policy"}),
        ({"annual_income": float("nan")}, {"missing_values"}),
    ],
)
def test_the_example_model_runs_and_its_suites_catch_what_they_say(tmp_path, spoiled, suites):
    for part in ("models", "suites"):
        shutil.copytree(INCLUDE / part, tmp_path / part)
    model, data = tmp_path / "models/personal_loans.yaml.example", tmp_path / "data/personal_loans"
    for part in ("scores", "statuses"):
        (data / part).mkdir(parents=True)
    day, rows = date(2026, 3, 1), applicants([1], 2000, 1).rename_axis("loan_id").reset_index()
    rows = rows.assign(as_of=day, days_past_due=90 * (rows.default_month < 9))
    rows.to_parquet(data / "development.parquet")
    rows.to_parquet(data / "statuses/all.parquet")
    rows.assign(**spoiled).to_parquet(data / f"scores/{day}.parquet")

    assert scorewatch("run", model, "--date", day).status == 0
    alerts = exported(model, "alerts")
    assert set(alerts.subject[alerts.kind == "custom"]) == suites
