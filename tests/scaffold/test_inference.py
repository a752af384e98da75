"""What `init` may guess, and what it must leave to the user."""

import numpy as np
import pandas as pd
import pytest
import yaml

from tests.support.lender import applicants, scorewatch

ROWS = applicants(2000, 0)
UNSCORED = ROWS.drop(columns=["pd", "bad"]).assign(
    age=ROWS.id % 50 + 18, zip=10_000 + ROWS.id % 90, utilisation=ROWS.id % 97 / 97
)


def draft_keys(lender, rows, *options):
    """The draft's keys, with every value as text."""
    lender.write("sample.csv", rows)
    result = scorewatch("init", lender.folder / "sample.csv", *options)
    assert result.status == 0, result.err
    lender.file.write_text(result.out)
    return yaml.load(result.out, yaml.BaseLoader)


def draft_outcomes(lender, name, labels):
    rows = ROWS.drop(columns="bad").assign(**{name: np.resize(labels, len(ROWS))})
    lender.write("outcomes/all.csv", rows[["id", name]])
    return draft_keys(lender, rows, "--outcomes", lender.folder / "outcomes")["outcomes"]


@pytest.mark.parametrize(
    ("name", "labels", "bad", "good"),
    [
        (
            "status",
            ["Completed", "Defaulted", "Chargedoff"],
            {"Defaulted", "Chargedoff"},
            {"Completed"},
        ),
        (
            "status",
            ["Fully Paid", "Not paid", "No default"],
            {"Not paid"},
            {"Fully Paid", "No default"},
        ),
        ("status", ["Performing", "Non-performing"], {"Non-performing"}, {"Performing"}),
        ("default", ["N", "N", "Y"], {"Y"}, {"N"}),
        ("repaid", [1, 1, 0], {"0"}, {"1"}),
    ],
)
def test_recognized_labels_are_classified(lender, name, labels, bad, good):
    outcomes = draft_outcomes(lender, name, labels)
    assert (set(outcomes["bad"]), set(outcomes["good"])) == (bad, good)
    assert lender.command("check").status == 0


@pytest.mark.parametrize(
    ("labels", "unfamiliar"),
    [
        (["Completed", "Defaulted", "Sold"], "Sold"),
        (["Completed", "Defaulted", "Partly paid"], "Partly paid"),
        (["Ausfall", "Ausfall", "Default"], "Ausfall"),
        ([0, 0, 1, 2], "2"),
        ([1, 1, 2], "1"),
    ],
)
def test_unrecognized_label_fails_check(lender, labels, unfamiliar):
    outcomes = draft_outcomes(lender, "status", labels)
    assert unfamiliar not in outcomes["bad"] + outcomes["good"]
    result = lender.command("check")
    assert (result.status, f"({unfamiliar!r}) is not listed" in result.err) == (1, True)


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("SeriousDlqin2yrs", [0, 0, 1]),
        ("not.fully.paid", [0, 0, 1]),
        ("class", [1, 1, 2]),
        ("Ergebnis", ["good", "good", "bad"]),
        ("gb_12m", [0, 0, 1]),
    ],
)
def test_without_a_score_none_is_picked_and_the_outcome_is_no_feature(lender, name, labels):
    keys = draft_keys(lender, UNSCORED.assign(**{name: np.resize(labels, len(ROWS))}))
    assert list(keys["features"]) == ["income", "channel", "amount", "age", "zip", "utilisation"]
    assert "score.column: this key is required" in lender.command("check").err


def test_columns_can_be_named(lender):
    rows = ROWS.rename(columns={"pd": "m7", "bad": "gb"}).assign(loan=ROWS.id + 5, vip=ROWS.id % 2)
    lender.write("outcomes/all.csv", rows[["loan", "gb"]])
    options = ("--id", "loan", "--score", "M7", "--label", "gb")
    keys = draft_keys(lender, rows, *options, "--outcomes", lender.folder / "outcomes")
    assert (keys["id"], keys["score"]["column"], keys["outcomes"]["label"]) == ("loan", "m7", "gb")
    assert list(keys["features"]) == ["income", "channel", "amount", "vip"]
    assert lender.command("check").status == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--score", "incom"], "Did you mean 'income'"), (["--score", "channel"], "no column of num")],
)
def test_wrong_name_is_rejected(lender, options, message):
    result = scorewatch("init", lender.folder / "development.parquet", *options)
    assert (result.status, message in result.err) == (2, True)


def test_ids_and_names_are_excluded_of_a_panel_too(lender):
    people = ROWS[:300].assign(holder="Person " + ROWS.id.astype(str))
    keys = draft_keys(lender, pd.concat([people] * 6))
    assert (keys["id"], list(keys["features"])) == ("id", ["income", "channel", "amount"])
    assert lender.command("check").status == 0


@pytest.mark.parametrize("above", [["Loans", *[""] * 5], ["", "X1", "X2", "X3", "X4", "Y"]])
def test_workbook_may_have_a_row_above_its_header(lender, above):
    rows = pd.DataFrame([above, list(ROWS), *ROWS[:100].to_numpy().tolist()])
    rows.to_excel(lender.folder / "sample.xlsx", header=False, index=False)
    assert "column: pd" in scorewatch("init", lender.folder / "sample.xlsx").out


def draft_grades(lender, sample_grades, delivered_grades=(), *options):
    """Return the drafted grades of a sample without outcomes or PDs."""
    rows = UNSCORED.assign(rating=np.resize(sample_grades, len(ROWS)))
    lender.deliver(
        "2026-01-31", rows.assign(rating=np.resize([*sample_grades, *delivered_grades], len(ROWS)))
    )
    keys = draft_keys(lender, rows, "--scores", lender.folder / "scores", *options)
    assert lender.command("check").status == 0
    return keys["score"]["grades"]


@pytest.mark.parametrize(
    "expected",
    [
        ["AAA", "AA (high)", "AA", "AA (low)", "A (high)", "A"],
        ["AA(H)", "AA", "AA(L)", "A"],
        ["AAA", "AA+", "AA", "AA-", "A"],
        ["Aaa", "Aa1", "Aa2", "A1", "Baa1", "Ba1", "B1"],
        ["A", "B", "C", "D", "H", "L", "M"],
    ],
)
def test_grades_are_drafted_in_customary_order_without_pds(lender, expected):
    assert draft_grades(lender, expected[::-1]) == [{"name": name} for name in expected]


@pytest.mark.parametrize("name", ["NR", "WR", "Not rated"])
def test_not_rated_is_drafted_as_withdrawn(lender, name):
    assert draft_grades(lender, ["A", "BBB"], [name, "D"]) == [
        {"name": "A"},
        {"name": "BBB"},
        {"name": "D", "default": "true"},
        {"name": name, "withdrawn": "true"},
    ]


def test_stated_pds_are_drafted_when_withdrawn_accounts_have_none(lender):
    rating = pd.Series(np.resize(["A", "B", "NR"], len(ROWS)))
    rows = ROWS.assign(rating=rating, pd=rating.map({"A": 0.01, "B": 0.05}))
    grades = draft_keys(lender, rows, "--score", "rating")["score"]["grades"]
    assert [grade.get("pd") for grade in grades] == ["0.01", "0.05", None]


@pytest.mark.parametrize(
    ("columns", "expected_classes"),
    [
        (["p_-1", "p_0", "p_1"], ["-1", "0", "1"]),
        (["prob_neg1", "prob_0", "prob_1"], ["-1", "0", "1"]),
        (["p-1", "p-2", "p-3"], ["1", "2", "3"]),
        (["p_down", "p_flat", "p_up"], ["down", "flat", "up"]),
    ],
)
def test_numbered_class_label_is_not_a_feature(lender, columns, expected_classes):
    random = np.random.default_rng(0)
    rows = UNSCORED.assign(
        target=random.integers(3, size=len(ROWS)) + (1 if "2" in expected_classes else -1)
    )
    rows[columns] = random.dirichlet([1, 1, 1], len(ROWS))
    keys = draft_keys(lender, rows)
    assert keys["score"]["columns"] == dict(zip(expected_classes, columns, strict=True))
    assert list(keys["features"]) == list(UNSCORED.columns.drop("id"))


@pytest.mark.parametrize(
    ("label", "values", "expected_layout"),
    [
        ("status", ["Default"], "events"),
        ("default_flag", [1], "events"),
        ("dpd", [90, 120], "events"),
        ("status", ["Default", "Default", "Current"], "final"),
        ("dpd", [0, 120], "final"),
    ],
)
def test_register_of_defaults_is_drafted_as_events(lender, label, values, expected_layout):
    register = ROWS[["id"]][:90].assign(**{label: np.resize(values, 90)}, event_date="2026-01-05")
    lender.write("outcomes/all.csv", register)
    keys = draft_keys(lender, ROWS, "--outcomes", lender.folder / "outcomes")
    assert keys["outcomes"]["layout"] == expected_layout
    assert lender.command("check").status == 0


def test_undated_register_of_defaults_fails_check(lender):
    lender.write("outcomes/all.csv", ROWS.query("bad == 1")[["id", "bad"]])
    draft_keys(lender, ROWS, "--outcomes", lender.folder / "outcomes")
    assert "layout 'events' needs the 'date' column" in lender.command("check").err


def test_protected_attributes_are_not_features(lender):
    two_levels = np.resize(["a", "b"], len(ROWS))
    keys = draft_keys(
        lender, ROWS.assign(race=two_levels, applicant_sex=two_levels, trace=two_levels)
    )
    assert list(keys["features"]) == ["income", "channel", "amount", "trace"]
    assert list(keys["fairness"]) == ["race", "applicant_sex"]


@pytest.mark.parametrize("timezone", ["Australia/Sydney", None])
def test_time_zone_of_timestamps_is_drafted(lender, timezone):
    times = pd.bdate_range("2026-01-05", periods=20, tz=timezone) + pd.Timedelta(hours=9)
    lender.write("scored.parquet", ROWS[:20].assign(scored_at=times))
    keys = draft_keys(lender, ROWS, "--scores", lender.folder / "scored.parquet")
    assert keys.get("timezone") == timezone
    assert (keys["scores"]["from"], keys["scores"]["cadence"]) == ("2026-01-05", "weekdays")
