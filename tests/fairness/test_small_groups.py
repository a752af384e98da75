"""A small group's figures do not follow by subtraction from a segment's or a feature's."""

import pandas as pd
import pytest

from scorewatch.reports.pages import drift, performance_page
from tests.fairness.people import BOOKED, SEX, monthly, people
from tests.reports.test_pages import assert_usable, cards_of, every_page, visit
from tests.support.lender import OUTCOMES

JANUARY, FEBRUARY, MARCH = "2026-01-31", "2026-02-28", "2026-03-31"
IMMEDIATE_OUTCOMES = OUTCOMES | {"window": "0 days"}
SEX_FEATURE = {"sex": "categorical"}


def get_reported_segments(table, period, column="segment"):
    return set(table.loc[table.period == period, column]) - {"all"}


def get_reported_bins(bins, period, segment="all"):
    rows = bins.query("subject == 'sex' and period == @period and segment == @segment")
    return set(rows.dropna(subset="count").bin)


def test_segment_is_withheld_beside_a_small_group_in_every_export_and_page(lender, tmp_path):
    monthly(lender, people(6_000, 0, rare=60), segments=["sex"], outcomes=IMMEDIATE_OUTCOMES)
    for seed, (day, rare) in enumerate({JANUARY: 60, FEBRUARY: 7, MARCH: 0}.items(), 1):
        lender.deliver(day, people(2_000, seed, rare=rare))
    lender.run(MARCH, JANUARY)
    sized_rows = lender.export("measurements").dropna(subset="n")
    tables = [sized_rows, *map(lender.export, ("bins", "calibration", "score_attribution"))]
    for table in tables:
        assert get_reported_segments(table, "2026-01") == {"sex=F", "sex=M", "sex=X"}
        assert get_reported_segments(table, "2026-02") == {"sex=F"}
        assert get_reported_segments(table, "2026-03") == {"sex=F", "sex=M"}
        assert get_reported_segments(table, "2026-Q1") == {"sex=F"}
    pairs = lender.export("between_segments").dropna(subset=["n", "other_n"])
    assert set(pairs.period) == {"2026-01", "2026-03"}

    overview = drift.overview(visit(lender.model, period="2026-02"))
    assert overview.card("segments").download()["Segment"].to_pylist() == ["all", "sex=F"]
    assert "withheld" in overview.card("segments").note
    performance = performance_page.performance(visit(lender.model, cohort="2026-02"))
    by_segment = [card for card in cards_of(performance) if card.id.startswith("cohort-segments")]
    assert by_segment[0].download()["Segment"].to_pylist() == ["all", "sex=F"]
    assert_usable(every_page(lender.model, segment="sex=M"))
    assert lender.command("report", "--period", "2026-02", "-o", tmp_path / "pack.xlsx").status == 0
    sheet = pd.read_excel(tmp_path / "pack.xlsx", "Bins", engine="openpyxl")
    assert set(sheet.Segment) == {"all", "sex=F"}


def test_withheld_segment_is_still_checked(lender):
    monthly(lender, people(6_000, 0, rare=60), segments=["sex"], outcomes=IMMEDIATE_OUTCOMES)
    rows = people(8_000, 1, rare=7)
    men, women = (rows.index[rows.sex == sex] for sex in "MF")
    rows.loc[men[::8], "bad"] = 1
    rows.loc[women, "bad"] = rows.bad[women] * (women % 3 > 0)
    lender.deliver(JANUARY, rows)
    lender.run(JANUARY)
    assert "sex=M" in set(lender.alerts("calibration").segment)
    assert "bad_rate" not in lender.figures("2026-01", segment="sex=M").index
    assert_usable(every_page(lender.model))


def test_group_with_enough_applications_but_few_outcomes_is_protected(lender):
    monthly(lender, people(6_000, 0, rare=60), segments=["sex"], outcomes=IMMEDIATE_OUTCOMES)
    rows = people(2_000, 1, rare=30)
    rows.loc[:29, "decision"] = ["approved"] * 6 + ["declined"] * 24
    lender.deliver(JANUARY, rows)
    lender.run(JANUARY)
    assert get_reported_segments(lender.export("bins"), "2026-01") == {"sex=F", "sex=M", "sex=X"}
    assert get_reported_segments(lender.export("calibration"), "2026-01") == {"sex=F"}


def test_small_development_group_withholds_the_largest_segments_development_counts(lender):
    monthly(lender, people(6_000, 0, rare=8), segments=["sex"], outcomes=IMMEDIATE_OUTCOMES)
    lender.deliver(JANUARY, people(2_000, 1))
    lender.run(JANUARY)
    bins = lender.export("bins")
    assert set(bins.segment) == {"all", "sex=F", "sex=M"}
    assert set(bins.dropna(subset="development_count").segment) == {"all", "sex=F"}
    assert get_reported_segments(lender.export("calibration"), "development") == {"sex=F"}


def test_feature_bins_do_not_follow_from_a_quarter_a_sibling_segment_or_fairness(lender):
    monthly(lender, people(6_000, 0, rare=60), features=SEX_FEATURE, segments=["channel"])
    january, february = people(2_000, 1, rare=60), people(2_000, 2, rare=7)
    january.loc[:59, "channel"] = ["web"] * 55 + ["branch"] * 5
    february.loc[100:199, "sex"] = None
    lender.deliver(JANUARY, january)
    lender.deliver(FEBRUARY, february)
    lender.run(FEBRUARY, JANUARY)
    bins = lender.export("bins")
    assert get_reported_bins(bins, "2026-01") == {"F", "M", "X"}
    assert get_reported_bins(bins, "2026-01", "channel=web") == {"F"}
    for period in ("2026-02", "2026-Q1"):
        assert get_reported_bins(bins, period) == {"F", "(missing)"}
    group_rows = lender.export("measurements").query("segment.str.startswith('sex=')")
    assert get_reported_segments(group_rows.dropna(subset="n"), "2026-02") == {
        "sex=F",
        "sex=(missing)",
    }


@pytest.mark.parametrize(("size", "is_named"), [(3, False), (100, True)])
def test_alert_gives_no_share_of_a_group_that_is_small_on_one_day(lender, size, is_named):
    lender.describe(fairness=SEX, features=SEX_FEATURE, scores={"booked": BOOKED})
    lender.develop(people(6_000, 0, rare=60))
    for day, rare in enumerate((100, size, 200), 2):
        lender.deliver(f"2026-03-0{day}", people(500, day, rare=rare))
    lender.run("2026-03-04", "2026-03-02")
    diagnosis = lender.alerts("change_point").set_index("subject").diagnosis["sex"]
    assert ("X" in diagnosis) == is_named


@pytest.mark.parametrize(
    ("daily_sizes", "expected"), [((40, 3, 0), {"F"}), ((4, 3, 5), {"F", "M", "X"})]
)
def test_month_less_its_reported_days_gives_no_small_group(lender, daily_sizes, expected):
    lender.describe(fairness=SEX, features=SEX_FEATURE, scores={"booked": BOOKED})
    lender.develop(people(6_000, 0, rare=60))
    for day, rare in enumerate(daily_sizes, 2):
        lender.deliver(f"2026-03-0{day}", people(500, day, rare=rare))
    lender.run("2026-03-04", "2026-03-02")
    bins = lender.export("bins")
    assert get_reported_bins(bins, "2026-03") == expected
    trailing_window = bins.period[bins.period.str.len() > len("2026-03-04")].max()
    assert get_reported_bins(bins, trailing_window) == {"F"}
    group_rows = lender.export("measurements").dropna(subset="n")
    assert get_reported_segments(group_rows, "2026-03") == {f"sex={name}" for name in expected}
