"""A wrong join leaves every histogram as it was."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from scorewatch.common.periods import DEVELOPMENT
from scorewatch.pipeline.fanout import _Share
from scorewatch.profiling.counter import DeliveryCounter, DeliveryCounts
from scorewatch.profiling.deliveries import find_deliveries
from scorewatch.profiling.development import read_development
from scorewatch.profiling.row_hashes import compute_id_hashes
from scorewatch.queries.reader import history_of
from scorewatch.reports.views.alert_cards import partners
from scorewatch.store.records import ALWAYS_VISIBLE_DATE, RecordEntry
from tests.support.lender import applicants

DAY = "2026-03-02"
FEATURES = {"income": "numeric", "rent": "numeric", "age": "numeric", "job": "categorical"}


def related(rows, seed, shuffled=()):
    random, frame = np.random.default_rng([seed, 1]), applicants(rows, seed)
    frame["rent"] = 0.4 * frame.income + 0.9 * random.normal(size=rows)
    frame["age"] = 0.8 * frame.rent + 0.6 * random.normal(size=rows)
    frame["job"] = np.array(["m", "z", "a"])[
        np.digitize(frame.income + random.normal(size=rows), [-0.7, 0.7])
    ]
    order = random.permutation(rows)
    return frame.assign(**{name: frame[name].to_numpy()[order] for name in shuffled})


@pytest.fixture
def lender(lender):
    lender.describe(features=FEATURES).develop(related(6000, 0))
    return lender


def test_a_shuffled_column_is_named_and_its_correction_ends_the_alert(lender):
    lender.deliver("2026-03-01", related(1000, 1))
    lender.deliver(DAY, related(1000, 2, ["rent"]))
    lender.run(DAY, "2026-03-01")
    found = lender.alerts()
    assert found[["kind", "subject", "severity", "action", "opened_on"]].values.tolist() == [
        ["relationship", "rent", "red", "fix_data", DAY]
    ]
    assert "rent no longer moves with age" in found.diagnosis.item()
    assert lender.figures(DAY, "rent").status.psi == "green"
    history = history_of(lender.model)
    table = partners(history, history.alerts()[0].finding).table
    assert table.rows[0][0].text == "age"
    assert all(row[3].value > 0.75 for row in table.rows)
    lender.deliver(DAY, related(1000, 2))
    lender.run(DAY)
    assert lender.alerts().state.item() == "resolved"


@pytest.mark.parametrize(
    ("shuffled", "rows", "named"),
    [(["job"], 1000, {"job"}), (["rent", "age"], 1000, {"rent", "age"}), (["age"], 120, {"age"})],
)
def test_categories_whole_tables_and_small_days_are_caught(lender, shuffled, rows, named):
    days = pd.date_range("2026-03-01", periods=1000 // rows)
    for seed, day in enumerate(days, start=1):
        lender.deliver(day, related(rows, seed, shuffled))
    lender.run(days[-1], "2026-03-01")
    subjects = set(lender.alerts("relationship").subject)
    assert subjects
    assert subjects <= named
    assert len(lender.export("incidents")) == 1


def test_a_column_that_has_shifted_or_emptied_is_no_wrong_join(lender):
    frame = related(1000, 1)
    lender.deliver(DAY, frame.assign(rent=frame.rent.where(frame.index < 100), age=frame.age + 3))
    lender.run(DAY)
    assert set(lender.alerts().kind) == {"change_point"}


def stops(rows, seed, tie=0.3):
    """Places on a map of 16 districts. `tie` is how income goes with longitude on that day."""
    random, frame = np.random.default_rng([seed, 2]), applicants(rows, seed)
    long = tie * frame.income + np.sqrt(1 - tie**2) * random.normal(size=rows)
    lat = random.normal(size=rows)
    column, row = (np.digitize(each, [-0.7, 0, 0.7]) for each in (long, lat))
    district = [f"d{code}" for code in 4 * column + row]
    spend = 0.6 * frame.income + 0.4 * long + 0.6 * random.normal(size=rows)
    return frame.assign(long=long, lat=lat, district=district, spend=spend)


@pytest.mark.parametrize(("shuffled", "share"), [(None, 0), ("lat", 1), ("long", 0.7)])
def test_drift_and_odd_days_are_quiet_and_a_wrong_join_is_named_in_three_nights(
    lender, shuffled, share
):
    features = dict.fromkeys(["income", "spend", "lat", "long"], "numeric")
    lender.describe(features=features | {"district": "categorical"}).develop(stops(6000, 0))
    # The tie fades away, and one day's cluster even turns it.
    ties = [0.3, 0.2, -0.15, 0.1, 0, 0, 0, 0, 0, 0, 0]
    days = pd.date_range("2026-03-02", periods=len(ties))
    for seed, (day, tie) in enumerate(zip(days, ties, strict=True), start=1):
        frame = stops(140, seed, tie)
        if shuffled and day >= days[-3]:
            wrong = frame.index[: int(share * len(frame))]
            frame.loc[wrong, shuffled] = np.roll(frame.loc[wrong, shuffled], 1)
        lender.deliver(day, frame)
    lender.run(days[-1], "2026-03-02")
    found = lender.alerts("relationship")
    assert found.subject.tolist() == ([shuffled] if shuffled else [])
    assert (pd.to_datetime(found.opened_on) >= days[-3]).all()


def test_a_wrong_join_leads_the_shifts_that_it_makes_in_segments(lender):
    lender.describe(segments=["job"])
    lender.deliver(DAY, related(2000, 1, ["income"]))
    lender.run(DAY)
    (incident,) = history_of(lender.model).incidents()
    assert incident.cause == "income no longer fits the other columns"
    assert {alert.finding.kind for alert in incident.others} == {"change_point"}


@pytest.mark.parametrize("ids", ["numbers", "some text", "repeated", "none"])
def test_the_sums_are_the_same_in_any_order_and_any_shares(lender, ids):
    frame = related(7000, 1)
    if ids == "some text":
        frame["id"] = frame.id.astype(str).where(frame.index > 50, "A-" + frame.id.astype(str))
    elif ids == "repeated":
        frame["id"] = (frame.id % 9).astype("Int64").where(frame.index % 50 > 0)
    elif ids == "none":
        lender.describe(id=None)
    model, day = lender.model, date.fromisoformat(DAY)
    snapshot, found = read_development(model)[0], []
    for rows, group, shares in ((frame, 7000, 1), (frame[::-1], 600, 3)):
        rows.to_parquet(lender.folder / f"scores/{DAY}.parquet", row_group_size=group, index=False)
        (delivery,), whole = find_deliveries(model.scores, [day]), DeliveryCounts()
        for share in range(shares):
            tally = DeliveryCounter(model, snapshot, {}).tally(delivery, (share, shares))
            whole += _Share.model_validate_json(_Share.of(tally).model_dump_json()).tally()
        found.append(whole.days[day].sample.sums(snapshot.relationships, is_whole_day=False))
    assert found[0] == found[1]
    assert found[0][0] == 2000
    assert (found[0][1] < 20) == (ids == "repeated")


def test_an_id_has_one_hash_whatever_is_beside_it():
    numbers = [7, 0, -3, 10**18 + 5]
    texts = pa.array(["an-id-that-is-longer-than-most", *map(str, numbers)])
    assert compute_id_hashes(texts)[1:].tolist() == [
        compute_id_hashes(pa.array([one]))[0] for one in numbers
    ]
    assert len(set(compute_id_hashes(texts))) == 5
    of_one_length = pa.array(["x", "ACC-000000001", "ACC-000000002", "0000000000007"])
    assert (
        compute_id_hashes(of_one_length[1:]).tolist()
        == compute_id_hashes(of_one_length)[1:].tolist()
    )


@pytest.mark.parametrize("sample", ["kept", "changed"])
def test_a_version_frozen_without_relationships_learns_them_from_its_own_sample(lender, sample):
    lender.deliver("2026-03-01", related(100, 1))
    lender.run("2026-03-01")
    history = history_of(lender.model)
    before = history.snapshot.model_copy(update={"relationships": None})
    history.records.store(
        [RecordEntry("snapshot", DEVELOPMENT, "all", before, ALWAYS_VISIBLE_DATE)]
    )
    if sample == "changed":
        lender.develop(related(6000, 9))
    lender.deliver(DAY, related(1000, 2, ["rent"]))
    lender.run(DAY)
    assert lender.alerts().subject.tolist() == (["rent"] if sample == "kept" else [])
    assert ("relationships: not watched" in lender.command("check").out) == (sample == "changed")
