"""The Python interface takes whatever pandas holds."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import scorewatch as sw
from scorewatch.common.errors import DataError, UsageError
from tests.support.lender import applicants

THEN = pd.Series(np.random.default_rng(0).integers(1, 3000, 2000), name="x")
NOW = THEN * 2
START = pd.Timestamp("2020-01-01")


def days(numbers):
    return pd.to_timedelta(numbers, "D")


FORMS = {
    "durations": days,
    "Python durations": lambda x: days(x).astype(object),
    "Arrow durations": lambda x: days(x).astype(pd.ArrowDtype(pa.duration("s"))),
    "timestamps": lambda x: START + days(x),
    "timestamps in a zone": lambda x: (START + days(x)).dt.tz_localize("Asia/Tokyo"),
    "dates": lambda x: (START + days(x)).dt.date,
    "dates as text": lambda x: (START + days(x)).astype(str),
    "dates as Europe writes them": lambda x: (START + days(x)).dt.strftime("%d/%m/%Y"),
    "durations as text": lambda x: days(x).astype(str),
    "times of day": lambda x: (START + pd.to_timedelta(x, "s")).dt.time,
    "periods": lambda x: (START + days(x)).dt.to_period("D"),
    "text": lambda x: x.astype(str),
    "money as text": lambda x: x.map("${:,.2f}".format),
    "categories of numbers": lambda x: x.astype("category"),
    "nullable integers": lambda x: x.astype("Int64"),
    "Arrow integers": lambda x: x.astype("int64[pyarrow]"),
    "sparse numbers": lambda x: x.astype("Sparse[int]"),
    "objects": lambda x: x.astype(object),
    "arrays": lambda x: x.to_numpy(),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_type_gives_the_psi_of_its_numbers(form):
    expected = sw.psi(THEN.to_frame(), NOW.to_frame()).psi.item()
    assert expected > 0.5
    assert sw.psi(form(THEN), form(NOW)).psi.item() == pytest.approx(expected, rel=0.01)
    assert sw.psi(form(THEN), form(THEN)).psi.item() == 0


def test_units_of_time_do_not_count():
    assert sw.psi(days(THEN).dt.as_unit("s"), days(THEN).dt.as_unit("ns")).psi.item() == 0


def test_bands_count_by_level():
    then, now = (pd.cut(x, [0, 1000, 2000, 9000]) for x in (THEN, NOW))
    assert sw.psi(then, now).psi.item() == sw.psi(then.cat.codes, now.cat.codes).psi.item() > 0.3


@pytest.mark.parametrize(
    ("then", "now"),
    [(days(THEN), NOW), (THEN, days(NOW)), (THEN * 1j, NOW * 1j), (THEN.map(lambda n: [n]),) * 2],
)
def test_types_that_cannot_be_compared_are_refused(then, now):
    with pytest.raises(DataError, match="'x'"):
        sw.psi(then, now)


def test_a_column_of_names_has_no_psi():
    frame = pd.DataFrame({"who": "A" + THEN.index.astype(str), "x": THEN})
    figures = sw.psi(frame, frame)
    assert figures.psi.isna().tolist() == [True, False]
    assert "ids or names" in figures.attrs["undefined"]["who"]


def test_one_name_is_a_list_of_one_and_an_unknown_name_is_an_error():
    then = pd.DataFrame({"region": np.arange(3000) % 30})
    now = then - then % 3 + 1
    expected = sw.psi(then, now, ["region"], categorical=["region"])
    assert expected.psi.item() > 1 > sw.psi(then, now).psi.item()
    assert sw.psi(then, now, "region", categorical="region").equals(expected)
    with pytest.raises(UsageError, match="Did you mean 'region'"):
        sw.psi(then, now, categorical=["regoin"])


def test_columns_may_be_named_by_integers():
    rows = applicants(500, 1)[["pd", "bad", "amount"]]
    numbered = rows.set_axis([0, 1, 2], axis=1)
    assert sw.psi(numbered, numbered[:99]).psi[2] == sw.psi(rows, rows[:99]).psi["amount"]
    expected = sw.performance(
        rows, "pd", "bad", weight="amount", revenue={"tn": 1, "per": "amount"}
    )
    found = sw.performance(numbered, 0, np.int64(1), weight=2, revenue={"tn": 1, "per": 2})
    assert found.equals(expected)


@pytest.mark.parametrize("dtype", [bool, int, float, str])
@pytest.mark.parametrize("bad", [[True], [np.int64(1)], np.array([1.0]), 1, np.True_, {1}])
def test_labels_may_be_of_any_type(bad, dtype):
    rows = applicants(200, 1)
    found = sw.performance(rows.astype({"bad": dtype}), "pd", "bad", bad=bad, good=[False])
    assert found.equals(sw.performance(rows, "pd", "bad"))


def test_a_bad_label_that_is_the_default_good_one_is_refused():
    with pytest.raises(UsageError, match="is in two of"):
        sw.performance(applicants(200, 1), "pd", "bad", bad=[False])


def test_two_series_give_the_figures_of_a_frame():
    rows = applicants(200, 1)
    assert sw.performance(rows.pd, rows.bad).equals(sw.performance(rows, "pd", "bad"))
    assert sw.gains(rows.pd, rows.bad[::-1]).equals(sw.gains(rows, "pd", "bad"))
    with pytest.raises(UsageError, match="same index"):
        sw.performance(rows.pd, rows.bad[1:])


def test_a_backwards_score_is_measured_and_decisions_get_a_warning():
    rows = applicants(2000, 1)
    assert sw.performance(rows.assign(pd=1 - rows.pd), "pd", "bad").gini < -0.3
    with pytest.warns(UserWarning, match="These are decisions"):
        sw.performance(rows.assign(pd=rows.pd > 0.3), "pd", "bad")


LEVEL_FORMS = {
    "intervals": lambda x: pd.cut(x, [0, 1000, 2000, 9000]),
    "intervals with missing values": lambda x: pd.cut(x, [500, 1000, 2000, 9000]),
    "interval objects": lambda x: pd.cut(x, [0, 1000, 2000, 9000]).astype(object),
    "periods": lambda x: (START + days(x)).dt.to_period("Y"),
    "timestamps": lambda x: START + days(x // 1000),
    "durations": lambda x: days(x // 1000),
}


@pytest.mark.parametrize("form", LEVEL_FORMS.values(), ids=LEVEL_FORMS)
def test_levels_equal_their_text(form):
    then, now = form(THEN), form(NOW)
    assert sw.psi(then, then.astype(str), categorical="x").psi.item() == 0
    assert sw.psi(then.astype(str), then, categorical="x").psi.item() == 0
    assert sw.psi(then, now.astype(str), categorical="x").psi.item() > 0.3


def test_naive_times_are_compared_with_local_times():
    naive = START + days(THEN // 1000)
    zoned = naive.dt.tz_localize("Australia/Sydney")
    assert sw.psi(zoned, naive).psi.item() == 0
    assert sw.psi(zoned, zoned.dt.tz_convert("UTC")).psi.item() == 0
    assert sw.psi(zoned, naive.dt.tz_localize("UTC")).psi.item() > 1


def test_capacity_uses_the_days_of_the_date_columns_zone():
    times = pd.date_range("2026-01-01", periods=480, freq="30min", tz="Australia/Sydney")
    rows = applicants(len(times), 1).assign(time=times, day=times.date, utc=times.tz_convert("UTC"))
    by_time, by_day, by_utc = (
        sw.performance(rows, "pd", "bad", capacity=5, date=name) for name in ("time", "day", "utc")
    )
    assert by_time.equals(by_day)
    assert not by_utc.equals(by_day)


def test_fairness_names_interval_groups_as_pandas_does():
    rows = applicants(2000, 1).assign(band=pd.cut(THEN, [0, 1000, 3000]))
    figures = sw.fairness(rows, "pd", "band", cutoff=0.2, reference=pd.Interval(0, 1000))
    assert figures.attrs["reference"] == "band=(0, 1000]"
    assert figures.n.to_dict() == {
        f"band={band}": n for band, n in rows.band.value_counts().items()
    }


@pytest.mark.parametrize("ids", [["1", "2", "3"], ["001", 2, "3.0"], [1.0, 2.0, 3.0]])
def test_migrations_match_ids_of_any_type(ids):
    opening = pd.Series(["A", "B", "B", "A"], [1, 2, 3, 4])
    matrix = sw.migrations(opening, pd.Series(["A", "B", "A"], ids), ["A", "B"])
    assert matrix.to_numpy().tolist() == [[1, 0, 0, 1], [1, 1, 0, 0]]


@pytest.mark.parametrize(
    ("ids", "message"), [([7, "007"], "two spellings"), ([7, None], "without an id")]
)
def test_migrations_reject_ids_that_identify_no_single_account(ids, message):
    grades = pd.Series(["A", "B"], ids)
    with pytest.raises(DataError, match=message):
        sw.migrations(grades, grades, ["A", "B"])


@pytest.mark.parametrize(
    ("estimate", "options", "message"),
    [(np.inf, {}, "'pd' is infinite"), (9, {"range": [0, 2]}, "'score.range' is 0 to 2")],
)
def test_invalid_estimate_error_names_the_cause(estimate, options, message):
    rows = applicants(200, 1)
    rows.loc[0, "pd"] = estimate
    with pytest.raises(DataError, match=message):
        sw.performance(rows, "pd", "income", kind="value", **options)


def test_rows_with_zero_weight_are_ignored():
    rows = applicants(500, 1)
    weighted = rows.assign(amount=rows.amount.mask(rows.index < 3, 0))
    expected = sw.performance(rows[3:], "pd", "bad", weight="amount")
    assert sw.performance(weighted, "pd", "bad", weight="amount").equals(expected)
    for weight, message in {0: "weight of 0 in every row", -1: "weight is negative"}.items():
        with pytest.raises(DataError, match=message):
            sw.performance(rows.assign(amount=weight), "pd", "bad", weight="amount")
