import csv
import hashlib
import io
from datetime import timedelta
from email import message_from_bytes, policy

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from scorewatch.config.load import load_model
from scorewatch.queries.tables import tables_for
from tests.support.lender import OUTCOMES, REVENUE, Lender, applicants, scorewatch

DAY = "2026-03-02"


def test_check_reads_every_source_and_writes_nothing(lender, home):
    lender.describe(outcomes=OUTCOMES).deliver(DAY)
    result = lender.command("check")
    assert (result.status, "has 1,000 rows" in result.out) == (0, True)
    lender.deliver("2026-03-03", applicants(9, 1).rename(columns={"income": "incomes"}))
    result = lender.command("check")
    assert (result.status, "no column 'income'. Did you mean 'incomes'?" in result.err) == (1, True)
    assert not home.exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda it: it[:0], "has no rows"),
        (lambda it: it.drop(columns="channel"), "no column 'channel'"),
        (lambda it: it.assign(pd=it.pd * 100), "out of range"),
        (lambda it: it.assign(income="high"), "100 rows whose 'income' is no number"),
        (lambda it: it.assign(bad=2), "100 rows whose 'bad' ('2') is not listed"),
    ],
)
def test_a_faulty_development_sample_is_never_frozen(lender, spoil, message):
    lender.describe(outcomes=OUTCOMES).develop(spoil(applicants(100, 1)))
    result = lender.command("freeze")
    assert (result.status, message in result.err) == (1, True)
    lender.develop(applicants(100, 1))
    assert lender.command("freeze").status == 0


def test_freezing_hashes_the_source_once_and_refuses_edits(lender, each_store):
    source = lender.folder / "development.parquet"
    first = lender.command("freeze").out
    assert hashlib.sha256(source.read_bytes()).hexdigest() in first
    source.unlink()
    lender.describe(score={"cutoff": 0.1}, features={"channel": "categorical", "income": "numeric"})
    assert lender.command("freeze").out == first
    result = lender.describe(score={"bins": 5}, segments=["channel"]).command("freeze")
    assert (result.status, "changes score.bins, segments" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("age", "state", "status"), [(1, "green", 0), (2, "green", 0), (3, "stale", 1)]
)
def test_status_fails_once_runs_have_stopped(lender, age, state, status):
    never = lender.command("status")
    assert (never.status, "no_data" in never.out) == (1, True)
    lender.deliver(day := lender.model.today() - timedelta(age))
    lender.run(day)
    result = lender.command("status")
    assert (result.status, result.out.splitlines()[0]) == (status, f"loans 1: {state}")


@pytest.mark.parametrize(
    ("delivery", "state"),
    [({"shift": 1.5}, "red"), ({"web": 0.9}, "amber"), ({"n": 5}, "inconclusive")],
)
def test_status_is_green_only_on_evidence(lender, delivery, state):
    lender.deliver(day := lender.model.today(), **delivery)
    lender.run(day)
    assert lender.command("status").status == 0
    assert lender.command("status").out.startswith(f"loans 1: {state}")


def test_every_table_exports_and_text_stays_text(lender):
    levels = ["=1+1", 'a,"b"\nc', "@x", "-1", "-A1", "+A1"]
    lender.describe(segments=["channel"], outcomes=OUTCOMES, revenue=REVENUE)
    lender.describe(scores={"cadence": "monthly", "until": "2026-01-31"})
    lender.develop(applicants(1800, 0).assign(channel=levels * 300))
    lender.deliver("2026-01-15", applicants(1800, 1).assign(channel=levels * 300))
    assert "no results" in lender.command("export", "bins").err
    lender.run("2026-02-28", "2026-01-01")
    names = tables_for(load_model(lender.file))
    tables = {it: list(csv.reader(io.StringIO(lender.command("export", it).out))) for it in names}
    for name, rows in tables.items():
        assert rows[0][:2] == ["model", "version"]
        assert {len(row) for row in rows} == {len(rows[0])}
        assert name in scorewatch("export", "--help").out
    assert {row[5] for row in tables["bins"] if row[4] == "channel"} == {
        "'=1+1",
        'a,"b"\nc',
        "'@x",
        "-1",
        "'-A1",
        "'+A1",
    }
    keys = [tuple(row[2:6]) for row in tables["measurements"]]
    assert len(keys) == len(set(keys))
    unexplained = ("inconclusive", "undefined", "pending", "no_data")
    assert all(row[9] for row in tables["measurements"] if row[8] in unexplained)
    assert "Did you mean 'gains'" in lender.command("export", "gain").err


def test_compare_uses_the_same_accounts_and_says_who_earns_more(lender):
    monthly = {"cadence": "monthly", "until": "2026-01-31"}
    rival = Lender(lender.folder, "rival").describe(scores=monthly | {"path": "rival-{date}.csv"})
    lender.describe(outcomes=OUTCOMES, revenue=REVENUE, scores=monthly)
    rows = lender.deliver("2026-01-15", n=6000)
    noise = np.random.default_rng(0).lognormal(0, 1.5, 6000)
    both = rows.assign(other=(rows.pd * noise).clip(0, 1))[500:].sample(frac=1, random_state=0)
    rival.deliver("2026-01-15", both.assign(pd=both.other))
    lender.run("2026-02-28", "2026-01-01")
    assert "rival 1 has no results" in lender.command("compare", rival.file).err
    rival.run("2026-01-31")
    out = " ".join(lender.command("compare", rival.file).out.split())
    money = both.amount * np.where(both.bad, -0.4, 0.1)
    gain = money[both.pd < 0.3].sum() - money[both.other < 0.3].sum()
    swapped = both[(both.pd < 0.3) & (both.other >= 0.3)]
    assert out.startswith("5,500 matured accounts")
    assert f"loans earns more, by {gain:,.2f}" in out
    assert "unlikely to be chance" in out
    assert (
        f"auc {roc_auc_score(both.bad, both.pd):.4f} {roc_auc_score(both.bad, both.other):.4f}"
        in out
    )
    assert f"loans only {len(swapped):,} {swapped.bad.sum()}" in out
    at_equal_rates = out.partition(f"if each accepts {(both.pd < 0.3).mean():.1%}")[2]
    assert "loans accepts fewer bads" in at_equal_rates and "loans earns more" in at_equal_rates
    halves = [both.nsmallest(2750, score).index for score in ("pd", "other")]
    assert "50.0% {:.2%} {:.2%}".format(*(both.bad[half].mean() for half in halves)) in out
    assert "{:,.2f} {:,.2f}".format(*(money[half].sum() for half in halves)) in out
    assert "Neither model earns more" in lender.command("compare", lender.file).out
    assert lender.command("compare", rival.file, "--period", "2025-Q4").status == 1


def test_segments_that_repeat_an_alert_are_listed_under_it_and_acknowledged_together(lender, home):
    lender.describe(segments=["channel"]).deliver("2026-03-01", shift=1.5)
    lender.run("2026-03-01")
    ids = lender.alerts().query("subject == 'income'").set_index("segment").id
    listed = " ".join(lender.command("alerts").out.split())
    assert listed.count(", open since ") == 1
    assert (
        f"{ids['channel=branch']}, amber, open: Sudden change in income in channel=branch" in listed
    )
    (email,) = (home / "outbox").glob("*.eml")
    text = message_from_bytes(email.read_bytes(), policy=policy.default).get_body(("plain",))
    symptoms = "sudden change in income in 2 segments; sudden change in pd in the book and 2"
    assert symptoms in " ".join(text.get_content().split())
    assert lender.command("ack", *ids, 99, "--note", "A campaign").status == 2
    assert set(lender.alerts().state) == {"open"}
    assert lender.command("ack", ids["all"], "--note", "A campaign").status == 0
    assert set(lender.alerts().state) == {"acknowledged"}


def test_check_names_a_label_that_is_not_listed_but_never_a_column_of_names(lender):
    lender.describe(outcomes=OUTCOMES)
    rows = lender.deliver("2026-03-01", n=40)[["id"]]
    lender.write("outcomes/2026-03-01.csv", rows.assign(bad=["0", "Settled"] * 20))
    assert "20 rows whose 'bad' ('Settled') is not listed" in lender.command("check").err
    lender.write("outcomes/2026-03-01.csv", rows.assign(bad=[f"Name {n // 2}" for n in range(40)]))
    assert "40 rows whose 'bad' is not listed" in lender.command("check").err


def test_a_loss_without_its_sign_is_refused(lender):
    result = lender.describe(revenue={"tn": 100, "fn": 400}).command("check")
    assert (result.status, "a loss is negative" in result.err) == (2, True)
