"""A sudden change gets its own incident, whatever came before. Normal variation gets none."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from scorewatch.queries.reader import history_of
from tests.support.dated_book import (
    acknowledge_all,
    configure_lender,
    develop_by_day,
    generate_rows,
    get_day,
    list_alerts,
    run_days,
)


@pytest.fixture
def lender(lender):
    return configure_lender(lender)


FAULTS = {
    "cents": lambda values: values * 100,
    "frozen": lambda values: values * 0 + 2500,
    "missing": lambda values: values.mask(values.index % 10 < 3),
    "default value": lambda values: values.mask(values.index % 10 < 7, 2500),
}


@pytest.mark.parametrize("fault", [*FAULTS, None])
def test_fault_in_an_acknowledged_drifted_column_opens_a_new_incident(lender, mailbox, fault):
    def build_rows(index):
        frame = generate_rows(index)
        balance = frame.balance * (1 + min(index, 50) / 100)
        return frame.assign(balance=FAULTS[fault](balance) if fault and index > 59 else balance)

    run_days(lender, 0, 59, build_rows)
    assert list_alerts(lender, "kind", "severity", kind=None) == [["balance", "stability", "red"]]
    acknowledge_all(lender)
    run_days(lender, 60, 60, build_rows)
    expected = [["acknowledged", "investigate"], *[["open", "fix_data"]] * bool(fault)]
    assert lender.export("incidents")[["state", "action"]].values.tolist() == expected
    assert len(mailbox.messages) == len(expected)
    assert ("balance" in mailbox.messages[-1]["Subject"]) or not fault


def test_bin_spike_that_a_cluster_could_make_is_still_a_change_point(lender):
    def build_rows(index):
        frame = generate_rows(index, 100)
        return frame.assign(balance=frame.balance.mask((frame.index < 45) & (index == 40), 2500))

    run_days(lender, 0, 40, build_rows)
    assert list_alerts(lender, "action", kind=None) == [["balance", "investigate"]]


def test_repaired_fault_ends_without_an_email_or_drift_and_is_not_learned(lender, mailbox):
    def build_rows(index):
        frame = generate_rows(index)
        return frame.assign(channel="unheard of") if 20 <= index < 45 or index == 70 else frame

    run_days(lender, 0, 44, build_rows)
    assert list_alerts(lender, "action", "opened_on", "state", kind=None) == [
        ["channel", "fix_data", "2026-03-22", "open"]
    ]
    run_days(lender, 45, 69, build_rows)
    assert lender.alerts().state.tolist() == ["resolved"]
    assert len(mailbox.messages) == 1
    run_days(lender, 70, 70, build_rows)
    assert list_alerts(lender, "action", "incident", "state")[1] == [
        "channel",
        "fix_data",
        2,
        "open",
    ]
    assert len(mailbox.messages) == 2


def test_corrected_file_resolves_its_change_point(lender):
    run_days(lender, 0, 9)
    run_days(lender, 10, 10, lambda index: generate_rows(index).assign(balance=2500.0))
    assert list_alerts(lender, "state") == [["balance", "open"]]
    run_days(lender, 10, 10)
    assert list_alerts(lender, "state") == [["balance", "resolved"]]


@pytest.mark.parametrize(("second_factor", "incident_count"), [(1.5, 1), (2.6, 2), (0.6, 2)])
def test_second_step_is_a_new_incident_and_a_lasting_step_is_not(
    lender, second_factor, incident_count
):
    def build_rows(index):
        frame = generate_rows(index)
        return frame.assign(balance=frame.balance * (1, 1.5, second_factor)[min(index // 20, 2)])

    run_days(lender, 0, 39, build_rows)
    acknowledge_all(lender)
    run_days(lender, 40, 55, build_rows)
    incidents = history_of(lender.model).incidents()
    assert [incident.opened_on for incident in incidents] == [
        date(2026, 3, 22),
        date(2026, 4, 11),
    ][:incident_count]
    assert {alert.finding.kind for alert in incidents[0].alerts} == {"change_point", "stability"}


def test_brief_change_resolves_once_the_column_is_back(lender):
    run_days(lender, 0, 21, lambda index: generate_rows(index, web=0.9 if index == 20 else 0.5))
    assert list_alerts(lender, "severity", "action") == [["channel", "amber", "investigate"]]
    run_days(lender, 22, 33)
    assert lender.alerts().state.tolist() == ["resolved"]


@pytest.mark.parametrize(("last_web_share", "expected"), [(0.85, []), (0.02, [["channel"]])])
def test_weekly_pattern_is_learned_from_a_dated_sample(lender, last_web_share, expected):
    def build_rows(index):
        web_share = 0.85 if get_day(index).weekday() > 4 else 0.45
        # The last day is a Tuesday, as a holiday might be.
        return generate_rows(index, web=last_web_share if index == 15 else web_share)

    develop_by_day(lender, build_rows, 56)
    run_days(lender, 0, 15, build_rows)
    assert lender.figures("2026-03-07", "channel").status.psi == "red"
    assert list_alerts(lender, kind=None) == expected


@pytest.mark.parametrize(("missing_share", "expected"), [(0, []), (0.3, [["channel", "fix_data"]])])
def test_noisy_column_is_quiet_but_its_missing_values_are_not(lender, missing_share, expected):
    def build_rows(index):
        frame = generate_rows(index, web=np.random.default_rng(index + 99).uniform(0.15, 0.85))
        is_missing = (frame.index < missing_share * len(frame)) & (index == 20)
        return frame.assign(channel=frame.channel.mask(is_missing))

    develop_by_day(lender, build_rows, 90)
    run_days(lender, 0, 20, build_rows)
    assert list_alerts(lender, "action", kind=None) == expected


def test_gradual_rise_in_missing_values_is_drift_and_no_fault(lender):
    def build_rows(index):
        frame = generate_rows(index, 1000)
        return frame.assign(balance=frame.balance.mask(frame.index < 100 + 5 * index))

    lender.develop(
        pd.concat([generate_rows(-999, 9000), generate_rows(-998, 1000).assign(balance=np.nan)])
    )
    run_days(lender, 0, 70, build_rows)
    assert list_alerts(lender, "kind", kind=None) == [["balance", "stability"]]


@pytest.mark.parametrize("is_broken", [False, True])
def test_book_of_30_rows_a_day(lender, is_broken):
    def build_rows(index):
        frame = generate_rows(index, 30)
        return frame.assign(balance=frame.balance * (100 if is_broken and index == 60 else 1))

    run_days(lender, 0, 60, build_rows)
    assert list_alerts(lender, "action", kind=None) == [["balance", "fix_data"]] * is_broken


@pytest.mark.parametrize("is_broken", [False, True])
def test_fault_in_a_small_segment_is_found_there(lender, is_broken):
    def build_rows(index):
        frame = generate_rows(index, 1000, web=0.95)
        is_hit = (frame.channel == "branch") & (is_broken and index == 10)
        return frame.assign(balance=frame.balance.mask(is_hit, frame.balance * 100))

    lender.describe(segments=["channel"]).develop(generate_rows(-999, 10_000, web=0.95))
    run_days(lender, 0, 10, build_rows)
    expected = [["balance", "channel=branch", "fix_data"]] * is_broken
    assert list_alerts(lender, "segment", "action", kind=None) == expected


def test_monthly_fault_is_new_beside_acknowledged_drift(lender):
    lender.describe(scores={"cadence": "monthly"})
    months = pd.date_range("2026-01-31", periods=7, freq="ME")
    for index, month in enumerate(months):
        frame = generate_rows(index, 2000).assign(day=month)
        factor = 1 + index / 15 if index < 6 else 100
        lender.write(f"scores/{index}.parquet", frame.assign(balance=frame.balance * factor))
    lender.run(months[5], "2026-01-01")
    assert list_alerts(lender, "kind", kind=None) == [["balance", "stability"]]
    acknowledge_all(lender)
    lender.run(months[6])
    assert lender.export("incidents")[["state", "action"]].values.tolist() == [
        ["acknowledged", "investigate"],
        ["open", "fix_data"],
    ]


def test_weekday_and_base_rate_need_no_setting_but_can_break(lender):
    def build_rows(index):
        weekday = "Monday" if index > 30 else get_day(index).day_name()
        base_rate = 4 + (index // 45 % 3) / 4
        return generate_rows(index, 60).assign(weekday=weekday, base_rate=base_rate)

    lender.describe(features={"weekday": "categorical", "base_rate": "numeric"})
    develop_by_day(lender, build_rows, 200)
    run_days(lender, 0, 30, build_rows)
    assert lender.alerts().empty
    run_days(lender, 31, 37, build_rows)
    assert list_alerts(lender, kind=None) == [["weekday"]]


@pytest.mark.parametrize(("last_share", "expected"), [(1, []), (0.4, [["volume"]])])
def test_growing_book_is_no_fault_but_its_short_file_is(lender, last_share, expected):
    def build_rows(index):
        return generate_rows(index, int(100 * 1.03**index * (last_share if index == 70 else 1)))

    run_days(lender, 0, 70, build_rows)
    assert list_alerts(lender, kind=None) == expected


def test_sorted_file_that_was_cut_off_is_one_incident_to_fix(lender):
    def build_rows(index):
        frame = generate_rows(index, 1000)
        return frame.sort_values("income")[:400] if index == 21 else frame

    run_days(lender, 0, 21, build_rows)
    assert set(lender.alerts().subject) == {"volume", "income", "pd"}
    assert set(lender.alerts().action) == {"fix_data"}
    assert len(lender.export("incidents")) == 1
