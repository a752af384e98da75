"""The harness of the study on real streams, run on a small simulated stream."""

import math
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from benchmarks.study.streams.__main__ import main
from benchmarks.study.streams.customary_rules import count_alarms
from benchmarks.study.streams.faults import Fault, FaultType, apply_fault, measure_fault_distance
from benchmarks.study.streams.replay import create_installation, find_emailed_incident
from benchmarks.study.streams.results import FaultResult, ReplayResult, load_results
from benchmarks.study.streams.stream import Stream

DEVELOPMENT_DAY_COUNT, ROWS_PER_DAY = 40, 200
DATES = [date(2025, 1, 1) + timedelta(days=index) for index in range(DEVELOPMENT_DAY_COUNT + 5)]
LIVE_DATES = DATES[DEVELOPMENT_DAY_COUNT:]


@pytest.fixture
def stream():
    rng, row_count = np.random.default_rng(0), len(DATES) * ROWS_PER_DAY
    dates, scores = np.repeat(DATES, ROWS_PER_DAY), rng.beta(2, 8, row_count)
    rows = {
        "id": np.arange(row_count),
        "date": dates,
        "sample": np.where(dates < LIVE_DATES[0], "development", "live"),
        "pd": scores,
        "income": rng.lognormal(10, 0.5, row_count),
        "channel": np.where(np.arange(row_count) % 50 == 0, "branch", "web"),
        "bad": (rng.random(row_count) < scores).astype(int),
    }
    return Stream("loans", pd.DataFrame(rows))


@pytest.mark.parametrize(
    ("column", "fault_type", "bhattacharyya_coefficient"),
    [
        ("income", FaultType.MISSING, math.sqrt(0.7)),
        ("income", FaultType.SCALED, 0),
        ("channel", FaultType.RECODED, 0),
        ("channel", FaultType.FROZEN, math.sqrt(0.98)),
    ],
)
def test_fault_distance_matches_closed_form(stream, column, fault_type, bhattacharyya_coefficient):
    distance = measure_fault_distance(stream, Fault(column, fault_type, LIVE_DATES[1]))
    assert distance == pytest.approx(math.sqrt(1 - bhattacharyya_coefficient), abs=0.01)


def test_control_keeps_daily_row_counts_and_mixes_development_with_live_rows(stream):
    stream = Stream("loans", stream.rows.iloc[:-50])
    control = stream.shuffle_rows(seed=0)

    assert control.rows[["date", "sample"]].value_counts().to_dict() == (
        stream.rows[["date", "sample"]].value_counts().to_dict()
    )
    pd.testing.assert_series_equal(control.rows["income"].sort_index(), stream.rows["income"])
    assert control.live["id"].isin(stream.development["id"]).mean() > 0.8


def test_alarm_onsets_count_only_consecutive_evaluated_deliveries(stream):
    first, second, _, fourth, fifth = LIVE_DATES
    result = count_alarms(stream, {first: False, second: True, fourth: True, fifth: True})
    assert (result.alarm_count, result.pair_count, result.onset_count) == (3, 2, 1)


def test_study_reports_emails_feed_alerts_detections_and_exclusions(stream, tmp_path, capsys):
    rows = stream.rows
    rows.loc[rows["date"] == LIVE_DATES[-1], "income"] = np.nan
    rows.to_parquet(tmp_path / "loans.parquet")
    output_directory = tmp_path / "results"
    options = f"--parts unchanged faults --dates {LIVE_DATES[2]} --faults frozen recoded".split()

    main([str(tmp_path), "--output", str(output_directory), *options])

    unchanged = load_results(output_directory, "unchanged", ReplayResult)["loans"]
    assert [message.run_date for message in unchanged.emails] == [LIVE_DATES[-1]]
    assert {alert.column for alert in unchanged.feed_alerts} == {"income"}
    faults = load_results(output_directory, "faults", FaultResult)["loans"]
    assert faults.excluded_faults == [Fault("channel", FaultType.FROZEN, LIVE_DATES[2])]
    assert [
        (trial.fault.column, detection.delivery_number, detection.action)
        for trial in faults.trials
        for detection in trial.detections
    ] == [("income", 1, "fix_data"), ("channel", 1, "fix_data")]
    assert "| loans | 5 | 1 | 73.0 (≤ 6: **missed**) |" in capsys.readouterr().out


def test_acknowledged_incident_listed_in_another_email_is_not_a_detection(stream):
    frozen = Fault("income", FaultType.FROZEN, LIVE_DATES[0])
    recoded = Fault("channel", FaultType.RECODED, LIVE_DATES[1])
    first, second = (apply_fault(stream, frozen, stream.deliveries[day]) for day in LIVE_DATES[:2])
    with create_installation(stream) as installation:
        installation.write_delivery(LIVE_DATES[0], first)
        installation.run_until(LIVE_DATES[0])
        installation.acknowledge_open_incidents()
        installation.write_delivery(LIVE_DATES[1], apply_fault(stream, recoded, second))
        emails = installation.run_until(LIVE_DATES[1])

        assert "income" in emails[0].text
        assert find_emailed_incident(installation, emails, "income", stream.features) is None
        assert find_emailed_incident(installation, emails, "channel", stream.features) is not None
