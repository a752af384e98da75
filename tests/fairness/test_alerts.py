"""Fairness incidents, their innocent twins, and attributes that come and go."""

import io

import openpyxl
import pandas as pd
import pytest

from scorewatch.reports.pages.fairness_page import fairness
from tests.fairness.people import BOOKED, SEX, monthly, people
from tests.reports.test_pages import assert_usable, cards_of, every_page, visit
from tests.reports.world import NEVER_STALE, Markup
from tests.support.lender import OUTCOMES, scorewatch

RATIO = "adverse_impact_ratio"
JANUARY, FEBRUARY, MARCH = "2026-01-31", "2026-02-28", "2026-03-31"


def after(lender, end, n=4_000, **drift):
    lender.deliver(end, people(n, pd.Timestamp(end).month, **drift))
    lender.run(end)
    return lender.alerts("fairness")


def test_refused_women_raise_one_incident_that_reaches_every_report_and_then_ends(lender, home):
    monthly(lender, outcomes=OUTCOMES)
    assert after(lender, JANUARY).empty
    (alert,) = after(lender, FEBRUARY, refused=0.3).itertuples()
    assert (alert.segment, alert.severity, alert.action) == ("sex=F", "red", "investigate")
    assert "look at overrides" in alert.diagnosis and "In the 2026-01 cohort" in alert.diagnosis
    assert (
        lender.export("incidents").alerts.tolist() == [1 + len(lender.alerts("decisions"))] == [2]
    )
    assert lender.figures("2026-02", segment="sex=F").status[RATIO] == "red"
    assert "Adverse impact by sex" in next((home / "outbox").glob("*02-28*")).read_text()

    pages = [*every_page(lender.model), fairness(visit(lender.model))]
    assert_usable(pages)
    assert ("Adverse impact", "red") in [(tile.title, tile.status) for tile in pages[0].tiles]
    titles = [card.title for card in cards_of(*pages)]
    assert titles.count("Adverse impact ratio of sex=F, by month") == 2
    for name in ("pack.html", "pack.xlsx"):
        made = lender.command("report", "--period", "2026-02", "-o", lender.folder / name)
        assert made.status == 0, made.err
    pack = Markup((lender.folder / "pack.html").read_text())
    assert pack.shows("Calibration in the 2026-01 cohort")
    sheet = openpyxl.load_workbook(io.BytesIO((lender.folder / "pack.xlsx").read_bytes()))
    rows = {row[1:3]: row for row in sheet["Fairness"].values}
    assert rows["2026-02", "sex=F"][6:9] == (pytest.approx(alert.value), "=F7/F6", "Red")

    assert after(lender, MARCH).state.tolist() == ["resolved"]


@pytest.mark.parametrize(
    ("keys", "drift", "said"),
    [
        ({}, {"harsher": 0.8}, "The scores make it"),
        ({"fairness": ["sex"]}, {"refused": 0.3, "women": 0.6}, "The reference is the one"),
        ({}, {"refused": 0.3, "n": 60}, None),
        ({}, {"refused": 0.04}, None),
        ({}, {"shift": -0.8}, None),
    ],
)
def test_a_gap_alerts_only_if_it_is_large_significant_and_one_groups(lender, keys, drift, said):
    monthly(lender, people(6_000, 0, women=drift.get("women", 0.4)), **keys)
    alerts = after(lender, JANUARY, **drift)
    assert [said in diagnosis for diagnosis in alerts.diagnosis] == [True] * bool(said)


def test_a_gap_that_was_always_just_within_the_limit_does_not_alert_by_chance(lender):
    usual, unlucky = people(20_000, 0, refused=0.07), people(1_200, 3, refused=0.1)
    monthly(lender, usual).deliver(JANUARY, unlucky)
    lender.run(JANUARY)
    figures = lender.figures("2026-01", segment="sex=F")
    assert figures.value[RATIO] < 0.9 and figures.value["adverse_impact_p"] < 0.01
    assert figures.status[RATIO] == "inconclusive" and lender.alerts("fairness").empty


def with_a_small_group_refused(others, name):
    """Of the small group 40% are approved, and of all others 80%, which has a p of 0.001."""
    sizes = {"M": 1000} | {f"other {number}": 50 for number in range(others)}
    rows = people(sum(sizes.values()) + 15, 1)
    rows["sex"] = [group for group, size in (sizes | {name: 15}).items() for _ in range(size)]
    rows["decision"] = ["declined", *["approved"] * 4] * (len(rows) // 5)
    return rows, rows.assign(decision=[*rows.decision[:-15], *["approved"] * 6, *["no"] * 9])


@pytest.mark.parametrize(
    ("others", "name", "alerted"), [(0, "F", ["sex=F"]), (19, "F", []), (0, None, [])]
)
def test_a_gap_needs_more_evidence_among_many_groups_and_the_missing_are_not_judged(
    lender, others, name, alerted
):
    development, month = with_a_small_group_refused(others, name)
    monthly(lender, development).deliver(JANUARY, month)
    lender.run(JANUARY)
    assert lender.figures("2026-01", segment=f"sex={name or '(missing)'}").value[RATIO] == 0.5
    assert lender.alerts("fairness").segment.tolist() == alerted


def test_a_closed_incident_leaves_the_model_amber_and_hides_no_later_group(lender):
    monthly(lender, people(6_000, 0, rare=600), schedule=NEVER_STALE)
    (first,) = after(lender, JANUARY, refused=0.3, rare=400).incident
    assert lender.command("close", first, "--note", "Reviewed").status == 0
    assert lender.command("status").out.startswith("loans 1: amber")
    rows = people(4_000, 2, refused=0.3, rare=400)
    rows.loc[:200, "decision"] = "declined"
    lender.deliver(FEBRUARY, rows)
    lender.run(FEBRUARY)
    assert lender.alerts("fairness").state.tolist() == ["closed", "open"]


def test_a_closed_incident_reopens_once_the_gap_is_much_wider(lender):
    (incident,) = after(monthly(lender), JANUARY, refused=0.3).incident
    assert lender.command("close", incident, "--note", "Justified").status == 0
    assert after(lender, FEBRUARY, refused=0.35).state.tolist() == ["closed"]
    assert after(lender, MARCH, refused=0.5).state.tolist() == ["open"]


@pytest.mark.parametrize(
    "spoil", [lambda it: it.drop(columns="sex"), lambda it: it.replace("F", "W")]
)
def test_a_lost_column_or_code_is_a_fault_in_the_data(lender, spoil):
    after(monthly(lender), JANUARY)
    lender.deliver(FEBRUARY, spoil(people(4_000, 2)))
    lender.run(FEBRUARY)
    assert lender.export("incidents")[["cause", "action"]].values.tolist() == [
        ["Fault in the feed of sex", "fix_data"]
    ]


def test_new_codes_are_learnt_once_one_of_them_is_named_the_reference(lender):
    after(monthly(lender), JANUARY)
    lender.deliver(FEBRUARY, people(4_000, 2, refused=0.3).replace({"F": "Woman", "M": "Man"}))
    lender.describe(fairness={"sex": {"reference": "Man"}})
    lender.describe(limits={"data": {"closed_segments": ["sex=F", "sex=M"]}}).run(FEBRUARY)
    assert lender.alerts("fairness").segment.tolist() == ["sex=Woman"]
    assert lender.alerts("data").empty


@pytest.mark.parametrize("sample", ["gains the column", "has it empty", "is gone"])
def test_an_attribute_joins_a_running_version_and_reads_the_days_that_have_it(lender, sample):
    development = people(6_000, 0)
    monthly(lender, development.drop(columns="sex"), fairness={}, outcomes=OUTCOMES)
    lender.deliver(JANUARY, people(2_000, 1).drop(columns="sex"))
    february = lender.deliver(FEBRUARY, people(4_000, 2, refused=0.3))
    lender.run(FEBRUARY, JANUARY)
    before = lender.export("measurements")
    (lender.folder / "development.parquet").unlink()
    if sample != "is gone":
        lender.develop(development[::-1] if "gains" in sample else development.assign(sex=""))
    assert "the reference is sex=M" in lender.describe(fairness=SEX).command("check").out
    lender.run("2026-03-01")

    rows = lender.export("measurements")
    own = rows.query(f"metric == '{RATIO}'").set_index("period")
    assert set(own.index) - {"development"} == {"2026-02", "2026-Q1"}
    assert ("development" in own.index) == (sample == "gains the column")
    assert own.n["2026-02"] == (february.sex == "F").sum()
    assert "not known on 1 of its days" in own.reason["2026-Q1"]
    assert rows.query("segment == 'all'").value.tolist() == pytest.approx(
        before.value.tolist(), nan_ok=True
    )
    assert lender.alerts("data").empty and len(lender.alerts("fairness")) == 1
    lender.describe(fairness=None).run("2026-03-02")
    assert lender.alerts("fairness").state.tolist() == ["resolved"]


def test_a_backfill_leaves_the_record_of_nights(lender, monkeypatch, tmp_path):
    lender.describe(fairness=SEX, scores={"booked": BOOKED, "cadence": "weekdays"})
    lender.develop(people(6_000, 0))
    for day in pd.bdate_range("2026-01-29", "2026-02-03"):
        lender.deliver(day, people(500, day.day, refused=0.1 if day.month == 1 else 0))
    nights = [str(day.date()) for day in pd.date_range("2026-01-29", "2026-02-03")]

    def record(home, runs):
        monkeypatch.setenv("SCOREWATCH_HOME", str(tmp_path / home))
        for run in runs:
            lender.run(*run)
        views = [(table, night) for table in ("alert_events", "measurements") for night in nights]
        return [lender.command("export", table, "--as-of", night).out for table, night in views]

    nightly = record("nightly", [[night] for night in nights])
    assert nightly == record("backfill", [(nights[-1], nights[0])])
    # Too close to its limit to call until the month is over, on a Saturday.
    assert lender.alerts("fairness").opened_on.tolist() == [JANUARY]


def test_init_drafts_the_attributes_that_it_finds(lender):
    lender.develop(people(2_000, 0))
    text = scorewatch("init", lender.folder / "development.parquet").out
    assert "\nfairness:" in text and "\n  sex: {}" in text and "# age: {edges: [24, 61]}" in text
    lender.file.write_text(text)
    assert [*lender.model.fairness] == ["sex"]


def with_approval_rates(rates, seed):
    """Return applicants whose groups have exactly these (row_count, approval_rate) pairs."""
    rows = people(sum(row_count for row_count, _ in rates.values()), seed)
    rows["sex"] = [group for group, (row_count, _) in rates.items() for _ in range(row_count)]
    rows["decision"] = [
        "approved" if index < round(row_count * rate) else "declined"
        for row_count, rate in rates.values()
        for index in range(row_count)
    ]
    return rows


def run_month(lender, month_end, rates):
    lender.deliver(month_end, with_approval_rates(rates, pd.Timestamp(month_end).month))
    lender.run(month_end)
    return lender.alerts("fairness").set_index("segment")


@pytest.mark.parametrize("approved_count", [0, 1])
def test_largest_group_with_no_approvals_is_red_until_it_recovers(lender, approved_count):
    equal_rates = {"M": (2400, 0.76), "F": (1600, 0.76)}
    monthly(lender, with_approval_rates(equal_rates, 0), fairness=["sex"])
    alerts = run_month(lender, JANUARY, equal_rates | {"M": (2400, approved_count / 2400)})
    assert alerts.severity.to_dict() == {"sex=M": "red"}
    assert alerts.value["sex=M"] == pytest.approx(approved_count / 2400 / 0.76)
    pages = [*every_page(lender.model), fairness(visit(lender.model))]
    assert_usable(pages)
    assert ("Adverse impact", "0.00", "red") in [tile[:3] for tile in pages[0].tiles]
    assert "sex=M against the best other group, by month" in [it.title for it in cards_of(*pages)]
    assert run_month(lender, FEBRUARY, equal_rates).state.to_dict() == {"sex=M": "resolved"}


STEADY_GAPS = {"A": (3000, 0.6), "B": (1500, 0.7), "C": (1500, 0.55)}


@pytest.mark.parametrize(
    ("rates", "attribute", "expected"),
    [
        (STEADY_GAPS, {}, {"sex=A": ("amber", 60 / 70), "sex=C": ("red", 55 / 70)}),
        (STEADY_GAPS, {"reference": "A"}, {}),
        ({"A": (3000, 0.6), "B": (1500, 0.62), "C": (1500, 0.58)}, {}, {}),
        ({"A": (3000, 0.6), "B": (12, 1.0), "C": (1500, 0.6)}, {}, {}),
        (STEADY_GAPS | {"A": (3000, 0.65), "D": (12, 1.0)}, {}, {"sex=C": ("red", 55 / 70)}),
    ],
    ids=["steady gaps", "named reference", "small gaps", "lucky small group", "gap beside it"],
)
def test_without_a_reference_each_group_is_compared_with_the_best(
    lender, rates, attribute, expected
):
    monthly(lender, with_approval_rates(rates, 0), fairness={"sex": attribute})
    alerts = run_month(lender, JANUARY, rates)
    assert {it.Index: (it.severity, it.value) for it in alerts.itertuples()} == {
        segment: (severity, pytest.approx(ratio)) for segment, (severity, ratio) in expected.items()
    }
    for segment, (severity, _) in expected.items():
        assert lender.figures("2026-01", segment=segment).status["best_group_ratio"] == severity
        assert "Development had a gap too." in alerts.diagnosis[segment]
