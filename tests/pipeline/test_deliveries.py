"""Deliveries that are late, missing, partial, repeated or corrected."""

import pandas as pd
import pytest

from scorewatch.pipeline.schedule import has_arrived
from tests.support.lender import applicants

DAY = "2026-03-02"


def data_alerts(lender):
    return lender.alerts("data").set_index("subject")


def test_a_missing_delivery_fails_the_run_and_resolves_when_it_comes(lender, mailbox, each_store):
    lender.deliver("2026-03-01")
    lender.run("2026-03-01")
    assert f"{DAY} is missing" in lender.run(DAY, status=1).err
    assert lender.figures(DAY).status.to_dict() == {"psi": "no_data"}
    assert lender.figures(f"2026-02-01/{DAY}").status.psi == "inconclusive"
    assert f"scores/{DAY}.parquet" in mailbox.text()
    lender.deliver_days(DAY, "2026-03-03")
    lender.run("2026-03-03")
    assert lender.figures(DAY).status.psi == "green"
    assert data_alerts(lender).state.tolist() == ["resolved"]
    assert len(mailbox.messages) == 2
    assert lender.figures(DAY, options=["--as-of", DAY]).status.psi == "no_data"
    assert lender.export("alerts", "--as-of", DAY).state.tolist() == ["open"]


def test_a_second_outage_is_news_but_a_long_one_is_not(lender, mailbox):
    for day in ("2026-03-01", "2026-03-04"):
        lender.deliver(day)
    for day, status in zip(range(1, 6), (0, 1, 1, 0, 1), strict=True):
        lender.run(f"2026-03-0{day}", status=status)
        assert len(mailbox.messages) == {1: 0, 5: 2}.get(day, 1)
    assert "2026-03-02 to 2026-03-03" in data_alerts(lender).summary.item()


def test_a_header_alone_is_no_data(lender):
    lender.describe(scores={"path": "scores/{date}.csv"}).deliver(DAY, applicants(0, 1))
    lender.run(DAY, status=1)
    assert set(lender.export("measurements").status) == {"no_data"}
    assert "is empty" in data_alerts(lender).summary.delivery


def test_half_a_file_is_a_data_alert_though_nothing_shifted(lender):
    lender.deliver_days("2026-02-01", "2026-03-01")
    lender.deliver(DAY, n=300)
    lender.run(DAY, "2026-02-01")
    assert lender.figures(DAY).value.psi < 0.1
    assert lender.alerts()[["subject", "opened_on"]].values.tolist() == [["volume", DAY]]


def test_quiet_weekends_and_small_numbers_are_no_fault(lender):
    for day in pd.date_range("2026-02-01", "2026-03-08"):
        lender.deliver(day, n=(2 + day.day % 7) if day.weekday() > 4 else 400)
    lender.run("2026-03-08", "2026-02-01")
    assert lender.alerts().empty


def test_yesterdays_file_sent_again_is_not_green(lender):
    lender.deliver(DAY, lender.deliver("2026-03-01").sample(frac=1, random_state=0))
    lender.run(DAY, "2026-03-01")
    assert "identical to that for 2026-03-01" in data_alerts(lender).summary.delivery
    assert lender.figures(DAY).status.psi == "inconclusive"


@pytest.mark.parametrize(("days", "alerts"), [(220, 1), (221, 0)])
def test_a_file_that_is_sent_again_is_known_for_220_days(lender, days, alerts):
    lender.describe(scores={"cadence": "irregular", "max_gap": "12 months"})
    first = pd.Timestamp(DAY) - pd.Timedelta(days=days)
    lender.deliver(DAY, lender.deliver(first, n=100))
    for night in (first, DAY):
        lender.run(night)
    assert lender.alerts("data").summary.str.contains("identical").tolist() == [True] * alerts


def test_faulty_cells_are_counted_by_column_and_never_quoted(lender, mailbox):
    rows = applicants(1000, 7).astype({"income": object})
    rows.loc[:2, "income"] = "secret-7731"
    rows.loc[10:13, "pd"] = [float("nan"), 1.5, -0.1, 20]
    rows.loc[20:21, "id"] = rows.id[0]
    lender.describe(scores={"path": "scores/{date}.csv"}).deliver(DAY, rows)
    lender.run(DAY)
    counts = data_alerts(lender).summary.str.split().str[0]
    assert counts.to_dict() == {"id": "2", "income": "3", "pd": "4"}
    assert b"secret" not in mailbox.messages[0].as_bytes()
    assert str(rows.id[0]) not in mailbox.text()


def test_a_missing_column_is_reported_and_the_rest_is_measured(lender):
    lender.deliver(DAY, applicants(500, 7).drop(columns="income"))
    assert "'income'" in lender.run(DAY, status=1).err
    assert set(lender.figures(DAY, "income").status) == {"no_data"}
    assert lender.figures(DAY).status.psi == "green"
    assert data_alerts(lender).severity.to_dict() == {"income": "red"}


def test_a_cut_off_file_loses_no_counts_and_the_other_days_go_on(lender):
    lender.deliver_days("2026-03-01", "2026-03-03")
    lender.run(DAY, "2026-03-01")
    before = lender.figures(DAY).value
    file = lender.folder / f"scores/{DAY}.parquet"
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2])
    lender.run("2026-03-03")
    assert "cut off" in data_alerts(lender).summary.delivery
    assert lender.figures(DAY).value.equals(before)
    assert lender.figures("2026-03").n.psi == 3000
    file.write_bytes(whole)
    lender.run("2026-03-03")
    assert data_alerts(lender).state.tolist() == ["resolved"]


def test_a_correction_replaces_the_day_and_keeps_what_was_reported(lender, home, each_store):
    lender.deliver(DAY, shift=1)
    lender.run(DAY)
    lender.deliver(DAY, n=800)
    lender.deliver("2026-03-03")
    lender.run("2026-03-03")
    assert lender.figures("2026-03").n.psi == 1800
    assert lender.figures(DAY).loc["psi", ["status", "as_of"]].tolist() == ["green", "2026-03-03"]
    assert lender.figures(DAY, options=["--as-of", DAY]).status.psi == "red"
    assert set(lender.alerts().state) == {"resolved"}
    files = list((home / "ledger").rglob("2026*"))
    assert [file.stat().st_mode & 0o777 for file in files] == [0o600] * 2


def test_a_rerun_changes_nothing(lender, mailbox, each_store):
    lender.deliver(DAY, shift=1)
    lender.deliver("2026-03-03", shift=1)
    lender.run(DAY)
    lender.run("2026-03-03")
    before = [lender.export(table) for table in ("measurements", "alerts", "alert_events")]
    lender.run("2026-03-03")
    lender.run(DAY)
    for table, was in zip(("measurements", "alerts", "alert_events"), before, strict=True):
        pd.testing.assert_frame_equal(lender.export(table), was)
    assert len(mailbox.messages) == 1


def test_missed_nights_are_caught_up(lender):
    lender.deliver_days("2026-03-01", "2026-03-05")
    lender.run("2026-03-01")
    lender.run("2026-03-05")
    assert lender.export("deliveries").rows.tolist() == [1000] * 5


def test_weekends_holidays_and_days_out_of_range_are_not_expected(lender):
    calendar = {
        "cadence": "weekdays",
        "holidays": ["2026-03-04"],
        "from": DAY,
        "until": "2026-03-09",
    }
    lender.describe(scores=calendar)
    for day in ("02-27", "03-02", "03-03", "03-05", "03-06", "03-09", "03-10"):
        lender.deliver(f"2026-{day}")
    lender.run("2026-03-12")
    assert lender.export("deliveries").period.str[-2:].tolist() == ["02", "03", "05", "06", "09"]
    assert lender.alerts().empty


def test_a_monthly_delivery_is_due_on_the_last_day_and_may_be_dated_on_any(lender):
    lender.describe(scores={"path": "all.csv", "date": "on", "cadence": "monthly"})
    months = [applicants(500, seed).assign(on=f"2026-0{seed}-01") for seed in (1, 2)]
    lender.write("all.csv", months[0])
    lender.run("2026-01-31")
    lender.run("2026-02-27")
    assert "2026-02 is missing" in lender.run("2026-02-28", status=1).err
    lender.write("all.csv", pd.concat(months))
    lender.run("2026-03-02")
    assert "no_data" not in set(lender.export("measurements").status)
    assert lender.figures("2026-02").n.psi == 500
    assert data_alerts(lender).state.tolist() == ["resolved"]


def test_a_file_named_by_month_counts_once(lender):
    lender.describe(scores={"path": "scores/{date:%Y%m}.csv", "cadence": "monthly"})
    lender.deliver_days("2026-01-01", "2026-03-01", "MS")
    lender.run("2026-03-15", "2026-01-01")
    assert lender.export("deliveries").period.tolist() == ["2026-01-31", "2026-02-28"]


def test_an_irregular_feed_is_missed_only_after_its_longest_gap(lender):
    lender.describe(scores={"cadence": "irregular", "max_gap": "10 days"}).deliver(DAY)
    lender.run("2026-03-12", DAY)
    lender.run("2026-03-13", status=1)
    assert data_alerts(lender).opened_on.tolist() == ["2026-03-13"]


def test_timestamps_fall_on_the_business_day_and_a_rolling_file_loses_nothing(lender):
    lender.describe(timezone="Asia/Tokyo", scores={"path": "all.csv", "date": "at"})
    moments = ["2026-03-01T14:59:00Z", "2026-03-01T15:00:00Z", "2026-03-03T01:00:00+09:00"]
    days = [applicants(100 + n, n).assign(at=moment) for n, moment in enumerate(moments)]
    lender.write("all.csv", pd.concat(days[:2]))
    lender.run(DAY, "2026-03-01")
    lender.write("all.csv", pd.concat(days[1:]))
    lender.run("2026-03-03")
    assert lender.export("deliveries").rows.tolist() == [100, 101, 102]


def test_a_glob_of_parts_waits_for_its_marker(lender):
    lender.describe(scores={"path": "scores/{date}/*.csv", "ready": "_SUCCESS"})
    (folder := lender.folder / "scores" / DAY).mkdir()
    lender.write(f"scores/{DAY}/a.csv", applicants(300, 1))
    lender.write(
        f"scores/{DAY}/b.csv", applicants(200, 2).assign(id=lambda it: "B" + it.id.astype(str))
    )
    assert not has_arrived(lender.model, pd.Timestamp(DAY).date())
    lender.run(DAY, status=1)
    (folder / "_SUCCESS").touch()
    assert has_arrived(lender.model, pd.Timestamp(DAY).date())
    lender.run(DAY)
    assert lender.figures(DAY).n.psi == 500


def test_approvals_and_overrides_are_rates_of_the_day(lender):
    rows = applicants(10, 1).assign(pd=[0.1] * 6 + [0.5] * 4, decision=list("yyyyynnnny"))
    lender.describe(scores={"booked": {"column": "decision", "values": ["y"]}}).deliver(DAY, rows)
    lender.run(DAY)
    assert lender.figures(DAY).value[["approval_rate", "override_rate"]].tolist() == [0.6, 0.2]


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["--date", "2999-01-01"], "in the future"),
        (["--date", "2026-02-30"], "not a date"),
        (["--date", DAY, "--from", "2026-03-03"], "is after"),
        (["--date", DAY, "--from", "0026-03-03"], "40 years"),
    ],
)
def test_a_wrong_date_is_refused(lender, dates, message):
    result = lender.command("run", *dates)
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize("hashes_kept", [0, 10_000])
def test_an_id_repeats_across_files_and_types_but_not_across_days(lender, monkeypatch, hashes_kept):
    monkeypatch.setattr("scorewatch.profiling.counter.MOST_HASHES_KEPT", hashes_kept)
    lender.describe(scores={"path": "scores/{date:%Y-%m}", "date": "on"})
    (lender.folder / "scores/2026-03").mkdir()
    rows = applicants(200, 1).assign(id=range(200))
    lender.write(
        "scores/2026-03/a.parquet", pd.concat([rows.assign(on=DAY), rows.assign(on="2026-03-01")])
    )
    lender.run(DAY, "2026-03-01")
    assert lender.export("deliveries").repeated_ids.tolist() == [0, 0]
    lender.write("scores/2026-03/b.parquet", rows.head(2).assign(id=["7", "A7"], on=DAY))
    lender.run(DAY)
    assert lender.export("deliveries").repeated_ids.tolist() == [0, 1]
