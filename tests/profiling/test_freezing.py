"""What a development sample may not freeze, and what it may."""

import numpy as np
import pandas as pd
import pytest

from scorewatch.profiling import development
from scorewatch.profiling.model_type_guards import Guards
from tests.support.lender import OUTCOMES, applicants
from tests.support.stored import everything_stored

DAY = "2026-03-02"
ROWS = applicants(3000, 0)
NAMES = "Person " + ROWS.id.astype(str)


def bins_of(lender, subject="x"):
    bins = lender.export("bins")
    bins = bins[(bins.period == DAY) & (bins.subject == subject) & (bins.segment == "all")]
    return bins.set_index("bin")


@pytest.mark.parametrize("command", [["check"], ["freeze"], ["run", "--date", DAY]])
@pytest.mark.parametrize(
    ("score", "values", "message"),
    [
        ({"kind": "points", "higher": "riskier"}, 700 - 300 * ROWS.pd, "'score.higher' to safer"),
        ({"kind": "points", "higher": "safer"}, 300 * ROWS.pd, "'score.higher' to riskier"),
        ({}, 1 - ROWS.pd, "probability of staying good"),
        ({}, (ROWS.pd > 0.3).astype(int), "These are decisions"),
    ],
)
def test_a_score_that_is_not_as_declared_is_refused(lender, command, score, values, message):
    lender.describe(outcomes=OUTCOMES, score=score).develop(ROWS.assign(pd=values))
    result = lender.command(*command)
    assert (result.status, message in result.err) == (1, True), result.err
    # Nothing was frozen, so the same version may be put right.
    lender.describe(score={"kind": "probability", "higher": None}).develop(ROWS)
    assert lender.command("freeze").status == 0


@pytest.mark.parametrize("seed", range(5))
def test_a_score_that_merely_does_not_rank_is_frozen(lender, seed):
    lender.describe(outcomes=OUTCOMES).develop(applicants(400, seed, signal=0))
    assert lender.command("freeze").status == 0


def test_declined_applicants_labelled_good_do_not_make_a_score_backwards(lender):
    lender.describe(outcomes=OUTCOMES, scores={"booked": {"column": "taken", "values": ["1"]}})
    rows = applicants(20_000, 0)
    lender.develop(rows.assign(taken=rows.pd < 0.08, bad=rows.bad * (rows.pd < 0.08)))
    assert lender.command("freeze").status == 0


def test_a_version_frozen_before_is_not_refused_when_its_ledger_is_rebuilt(lender, monkeypatch):
    lender.describe(outcomes=OUTCOMES).develop(ROWS.assign(pd=1 - ROWS.pd))
    with monkeypatch.context() as earlier:
        earlier.setattr(development, "get_guards", lambda _: Guards())
        assert lender.command("freeze").status == 0
    lender.describe(revenue={"tn": 0.1, "fn": -0.4, "per": "amount"}).deliver(DAY)
    lender.run(DAY)
    assert lender.figures("development").value[["gini", "net_revenue"]].notna().all()


@pytest.mark.parametrize(
    ("keys", "column", "values"),
    [
        ({"features": {"x": "categorical"}}, "x", NAMES),
        ({"segments": ["x"]}, "x", NAMES),
        ({"features": {"x": "categorical"}}, "x", ROWS.id + 7),
        ({"features": {"Surname": "categorical"}}, "Surname", np.resize(NAMES[:100], 3000)),
        ({"features": {"CustomerNo": "numeric"}}, "CustomerNo", ROWS.id + 7),
    ],
)
def test_a_column_of_ids_or_names_is_refused(lender, keys, column, values):
    lender.describe(**keys).develop(ROWS.assign(**{column: values}))
    result = lender.command("freeze")
    assert (result.status, f"{column!r} holds ids, names" in result.err) == (1, True)
    assert "Person" not in result.err


def test_names_are_refused_in_a_panel_where_each_has_many_rows(lender):
    lender.describe(features={"x": "categorical"})
    lender.develop(pd.concat([ROWS.assign(x=NAMES)[:200]] * 12))
    assert "holds ids, names" in lender.command("freeze").err


@pytest.mark.parametrize(
    ("feature", "column", "values", "ids"),
    [
        ("categorical", "dealer_name", [f"Dealer {n % 300}" for n in range(3000)], ROWS.id),
        ("categorical", "dealer_name", [f"Dealer {n % 300}" for n in range(3000)], "masked"),
        ("numeric", "account_balance", ROWS.id * 17, ROWS.id),
        ("numeric", "cards_no", ROWS.id % 30, ROWS.id),
    ],
)
def test_a_column_with_many_innocent_values_is_frozen(lender, feature, column, values, ids):
    lender.describe(features={column: feature}).develop(ROWS.assign(**{column: values}, id=ids))
    assert lender.command("freeze").status == 0


def test_a_level_that_a_handful_hold_is_counted_but_never_stored(lender, home):
    rare = ["Jane Roe", "Jane Roe", "88812345", "WY", "boat", *["wedding"] * 5]
    rows = ROWS.assign(x=[*rare, *ROWS.channel[len(rare) :]])
    scorecard = {"x": [{"levels": ["boat"], "points": 5}]}
    lender.describe(features={"x": "categorical"}, segments=["x"], scorecard=scorecard)
    lender.deliver(DAY, lender.develop(rows))
    lender.run(DAY)
    bins = bins_of(lender)
    assert set(bins.index) - {"(missing)"} == {"web", "branch", "wedding", "WY", "boat", "(other)"}
    assert bins.loc["(other)", ["development_count", "count"]].tolist() == [3, 3]
    assert lender.alerts().empty
    assert b"Jane Roe" not in everything_stored(home)


def psi_of(lender, then, now, feature="categorical", formats=("csv", "csv"), **others):
    lender.describe(
        features={"x": feature, "income": "numeric"},
        development={"path": f"development.{formats[0]}"},
        scores={"path": f"scores/{{date}}.{formats[1]}"},
    )
    lender.develop(ROWS.assign(x=then * (3000 // len(then)), **others))
    lender.deliver(DAY, ROWS.assign(x=now * (3000 // len(now)), **others))
    lender.run(DAY)
    return lender.figures(DAY, "x").value


@pytest.mark.parametrize("marker", ["\\N", "#N/A", "<NA>", "(null)", "NULL", "nan"])
@pytest.mark.parametrize("in_development", [False, True])
def test_a_marker_is_missing_on_either_side(lender, marker, in_development):
    sides = [["a", "b", None], ["a", "b", marker]][:: -1 if in_development else 1]
    figures = psi_of(lender, *sides, formats=("csv", "parquet"))
    assert (figures.psi, figures.missing_rate) == (0, pytest.approx(1 / 3))
    assert lender.alerts().empty


@pytest.mark.parametrize("marker", ["\\N", "None", "?"])
@pytest.mark.parametrize("feature", ["numeric", "categorical"])
def test_a_marker_in_text_is_missing(lender, feature, marker):
    assert psi_of(lender, [1, 2, None], [1, 2, marker], feature).psi == 0
    assert lender.alerts().empty


def test_na_is_missing_in_a_sample_that_writes_it_among_numbers_too(lender):
    income = ROWS.income.astype(object).mask(ROWS.index % 50 == 0, "NA")
    assert psi_of(lender, ["a", "b", "NA"], ["a", "b", None], income=income).psi == 0


def test_na_and_none_are_otherwise_levels_like_any_other(lender):
    assert psi_of(lender, ["EU", "None", "NA"], ["EU", "None", "NA"]).missing_rate == 0


@pytest.mark.parametrize(
    ("then", "now", "feature"),
    [
        (["true", "false"], ["t", "f"], "categorical"),
        (["t", "f"], ["TRUE", "FALSE"], "categorical"),
        (["Y", "N"], [1, 0], "categorical"),
        (["yes", "no"], ["Y", "N"], "categorical"),
        (["true", "false"], ["t", "f"], "numeric"),
    ],
)
def test_flags_match_however_they_are_spelled(lender, then, now, feature):
    assert psi_of(lender, [*then, then[0]], [*now, now[0]], feature).psi == 0
    assert lender.alerts().empty


@pytest.mark.parametrize(
    ("then", "now"), [(["M", "F"], ["M", "0"]), ([0, 1, 2], [0, "Y", 2]), (["Y", "N"], ["Y", "F"])]
)
def test_codes_are_not_taken_for_flags(lender, then, now):
    assert psi_of(lender, then, now).psi > 1


@pytest.mark.parametrize(("label", "status"), [("None", 1), ("\\N", 0)])
def test_an_outcome_of_none_is_not_taken_for_a_missing_one(lender, label, status):
    lender.describe(outcomes=OUTCOMES, development={"path": "development.csv"})
    lender.develop(ROWS.assign(bad=ROWS.bad.astype(str).mask(ROWS.index < 50, label)))
    assert lender.command("freeze").status == status
