import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from scorewatch.airflow import names
from scorewatch.airflow.dates import get_pack_period, get_run_dates
from scorewatch.airflow.factory import build_dags
from scorewatch.airflow.local import DAG_FILE
from scorewatch.common.errors import UsageError
from tests.support.lender import Lender, scorewatch

DAGS = Path(__file__).parents[2] / "dags"


def context(logical_date=None, run_after=None, **params):
    run = SimpleNamespace(logical_date=logical_date, run_after=run_after)
    return {"dag_run": run, "params": params}


def test_a_model_gets_a_nightly_and_a_monthly_dag(lender):
    dags = build_dags(lender.folder)
    assert list(dags) == ["scorewatch_loans", "scorewatch-pack_loans"]
    assert [names.parse_model_name(it) for it in [*dags, "payroll"]] == ["loans", "loans", None]
    assert {task.task_id: task.upstream_task_ids for task in dags["scorewatch_loans"].tasks} == {
        "wait": set(),
        "count": {"wait"},
        "count_share": {"count"},
        "add_up": {"count", "count_share"},
        "stability": {"add_up"},
        "performance": {"add_up"},
        "validate": {"stability", "performance"},
        "notify": {"validate"},
        "checked": {"count", "add_up", "stability", "performance", "validate", "notify"},
    }
    assert all("red run" in dag.doc_md for dag in dags.values())


def test_the_schedules_are_in_the_time_zone_of_the_model(lender):
    lender.describe(timezone="Asia/Tokyo", schedule={"at": "06:30"}, scores={"delay": "3 days"})
    nightly, monthly = (dag.timetable for dag in build_dags(lender.folder).values())
    assert (nightly.expression, str(nightly.timezone)) == ("30 6 * * *", "Asia/Tokyo")
    assert monthly.expression == "30 6 5 * *"


def test_the_committees_dag_waits_for_the_slowest_models_quarter(lender):
    Lender(lender.folder, "cards").describe(scores={"delay": "10 days"})
    timetable = build_dags(lender.folder)["scorewatch-committee"].timetable
    assert timetable.expression == "0 6 13 1,4,7,10 *"


@pytest.mark.parametrize(("at", "deadline"), [("02:00", "0 6 * * *"), ("22:30", "59 23 * * *")])
def test_beside_an_asset_the_timer_is_a_deadline_on_the_same_day(lender, at, deadline):
    lender.describe(schedule={"asset": "s3://lake/scores", "at": at})
    assert build_dags(lender.folder)["scorewatch_loans"].timetable.timetable.expression == deadline


def test_an_asset_that_airflow_refuses_breaks_its_own_model_alone(lender):
    Lender(lender.folder, "cards").describe(schedule={"asset": "airflow://scores"})
    dags = build_dags(lender.folder)
    assert "scorewatch_loans" in dags
    assert "schedule.asset" in dags["scorewatch-broken_cards_yaml"].tasks[0].fault


@pytest.mark.parametrize(
    ("asset", "expected_status"), [("airflow://scores", 2), ("s3://lake/scores", 0)]
)
def test_check_and_status_validate_asset_as_airflow_does(lender, asset, expected_status):
    lender.describe(schedule={"asset": asset}).deliver(lender.model.today())
    result = lender.command("check")
    assert result.status == expected_status
    assert ("schedule.asset: Airflow rejects" in result.err) == bool(expected_status)
    (status,) = json.loads(scorewatch("status", lender.folder, "--json").out)
    assert (status["state"] == "broken") == bool(expected_status)


def test_queued_asset_events_are_batched_into_one_run(lender):
    lender.describe(schedule={"asset": "s3://lake/scores"})
    assert build_dags(lender.folder)["scorewatch_loans"].timetable.batch_asset_events


def test_a_broken_file_leaves_the_others_alone_even_if_it_has_their_name(lender):
    (lender.folder / "loans (copy).yaml").write_text(lender.file.read_text() + "colour: red\n")
    dags = build_dags(lender.folder)
    assert list(dags) == [
        "scorewatch_loans",
        "scorewatch-pack_loans",
        "scorewatch-broken_loans__copy__yaml",
    ]


def test_two_files_with_one_name_are_both_refused(lender):
    shutil.copy(lender.file, lender.folder / "other.yml")
    Lender(lender.folder, "cards")
    dags = build_dags(lender.folder)
    assert set(dags) == {
        "scorewatch_cards",
        "scorewatch-pack_cards",
        "scorewatch-broken_loans_yaml",
        "scorewatch-broken_other_yml",
    }
    assert "share the name 'loans'" in dags["scorewatch-broken_other_yml"].tasks[0].fault


def test_airflow_finds_the_dags_without_importing_a_numerical_library(lender):
    script = """
import json, sys
from airflow.dag_processing.dagbag import DagBag
bag = DagBag(sys.argv[1])
heavy = {"numpy", "pandas", "pyarrow", "scipy", "great_expectations"} & set(sys.modules)
print(json.dumps([sorted(bag.dags), bag.import_errors, sorted(heavy)]))
"""
    variables = {**os.environ, "SCOREWATCH_MODELS": str(lender.folder)}
    output = subprocess.check_output([sys.executable, "-c", script, DAGS], env=variables)
    found = json.loads(output.splitlines()[-1])
    assert found == [["scorewatch-pack_loans", "scorewatch_loans"], {}, []]


def test_a_local_airflow_gets_the_same_dag_file_as_the_checkout():
    assert (DAGS / "scorewatch_dags.py").read_text() == DAG_FILE


@pytest.mark.parametrize(
    ("zone", "moment", "expected"),
    [
        ("UTC", datetime(2026, 3, 10, 2, tzinfo=UTC), date(2026, 3, 9)),
        ("Pacific/Auckland", datetime(2026, 3, 9, 13, tzinfo=UTC), date(2026, 3, 9)),
        ("America/Los_Angeles", datetime(2026, 3, 11, 6, tzinfo=UTC), date(2026, 3, 9)),
    ],
)
def test_the_business_date_is_the_local_day_before_the_run(lender, zone, moment, expected):
    model, later = lender.describe(timezone=zone).model, datetime(2026, 9, 1, tzinfo=UTC)
    assert get_run_dates(model, context(moment, later)) == (expected, None)
    assert get_run_dates(model, context(None, moment)) == (expected, None)


def test_dates_given_to_a_manual_run_are_business_dates(lender):
    now, given = datetime.now(UTC), {"date": "2026-03-09", "from": "2026-03-01"}
    assert get_run_dates(lender.model, context(now, **given)) == (
        date(2026, 3, 9),
        date(2026, 3, 1),
    )
    with pytest.raises(UsageError, match="date: '09/03/2026' is not a date"):
        get_run_dates(lender.model, context(now, date="09/03/2026"))


@pytest.mark.parametrize(("delay", "expected"), [("1 day", "2025-12"), ("1 month", "2025-11")])
def test_the_pack_is_of_the_last_month_that_has_had_all_its_nights(lender, delay, expected):
    model = lender.describe(scores={"delay": delay}).model
    assert str(get_pack_period(model, context(datetime(2026, 1, 3, 2, tzinfo=UTC)))) == expected
