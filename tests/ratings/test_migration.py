"""Matrices and their alert, through the commands, for a book without outcomes."""

import numpy as np
import pandas as pd
import pytest
from riskvalidation.validation import rating_system

import scorewatch
from scorewatch.ledger.files import Ledger
from tests.support.rated_book import GRADES, NAMES, Month, rated_book


def book_of(months, story=None, accounts=3000):
    story = story or {}
    return rated_book(np.random.default_rng(1), accounts, months, lambda n: story.get(n, Month()))


def deliver(bank, book):
    for day, rows in book.groupby("day"):
        bank.deliver(day, rows.drop(columns="day"))


def run(bank, book):
    deliver(bank, book)
    bank.run(book.day.max(), "2022-01-01")


def exported_moves(bank, period, months=1, segment="all"):
    rows = bank.export("migrations").query(
        f"period == '{period}' and months == {months} and segment == '{segment}' and accounts > 0"
    )
    return rows.set_index(["from_grade", "to_grade"]).accounts.to_dict()


def moves_by_pandas(book, opening, closing):
    last = book.sort_values("day").groupby([book.day.dt.strftime("%Y-%m"), "id"]).grade.last()
    after = last[closing].reindex(last[opening].index, fill_value="(left)")
    months = book.day.dt.strftime("%Y-%m")
    defaulted_ids = book.id[(book.grade == "DEF") & (months > opening) & (months <= closing)]
    after[after.index.isin(defaulted_ids) | (last[opening] == "DEF")] = "DEF"
    return pd.DataFrame({"from": last[opening], "to": after}).value_counts().to_dict()


def test_a_sound_year_gives_both_matrices_the_bandwidths_and_concentration_and_no_alert(bank):
    bank.describe(segments=["channel"], score={"exposure": "balance"})
    run(bank, book := book_of(13))
    assert exported_moves(bank, "2022-06") == moves_by_pandas(book, "2022-05", "2022-06")
    year = moves_by_pandas(book, "2022-01", "2023-01")
    assert exported_moves(bank, "2023-01", 12) == year
    on_the_web = moves_by_pandas(book[book.channel == "web"], "2022-01", "2023-01")
    assert exported_moves(bank, "2023-01", 12, "channel=web") == on_the_web

    figures = bank.figures("2023-01", "grade")
    square = [[year.get((before, after), 0) for after in NAMES[:-1]] for before in NAMES[:-1]]
    bandwidths = rating_system.matrix_weighted_bandwidth(square)
    assert (figures.value.mwb_upper, figures.value.mwb_lower) == pytest.approx(bandwidths)
    last = book[(book.day == "2023-01-31") & (book.grade != "DEF")]
    owed = last.balance.clip(lower=0).groupby(last.grade)
    for metric, held in (("herfindahl", owed.size()), ("herfindahl_exposure", owed.sum())):
        assert figures.value[metric] == pytest.approx(rating_system.concentration(held)[1])
    places = {name: place for place, name in enumerate(NAMES)}
    moves = pd.DataFrame(
        (places[after] - places[before], after == "DEF", accounts)
        for (before, after), accounts in moves_by_pandas(book, "2022-12", "2023-01").items()
        if before != "DEF" and after != "(left)"
    )
    down, has_defaulted, accounts = moves.to_numpy(int).T
    counted = down > 0, down < 0, (abs(down) >= 3) & (has_defaulted == 0)
    assert figures.value[["downgrade_rate", "upgrade_rate", "jump_rate"]].tolist() == pytest.approx(
        np.average(counted, axis=1, weights=accounts)
    )
    assert figures.status.downgrade_rate == "green"
    assert bank.figures("2022-12", "grade").reason.mwb_upper == "no scores were counted in 2021-12"
    assert bank.alerts().empty


def test_default_is_absorbing_and_a_corrected_middle_month_restates_the_year(bank):
    days = pd.date_range("2022-01-31", periods=13, freq="ME")
    book = pd.concat(pd.DataFrame({"id": range(100), "grade": "C", "day": day}) for day in days)
    book = book.reset_index(drop=True)
    book.loc[(book.id < 10) & (book.day == "2022-05-31"), "grade"] = "DEF"
    # Accounts 0 to 4 default and leave, 5 to 9 default and cure, and 10 to 12 only leave.
    book = book[~((book.id < 5) | book.id.between(10, 12)) | (book.day <= "2022-05-31")]
    run(bank, book)
    expected = {("C", "C"): 87, ("C", "DEF"): 10, ("C", "(left)"): 3}
    assert exported_moves(bank, "2023-01", 12) == expected
    assert exported_moves(bank, "2022-06")["DEF", "DEF"] == 10
    assert bank.figures("2022-06", "grade").value.exit_rate == pytest.approx(0.08)

    book.loc[(book.id == 10) & (book.day == "2022-05-31"), "grade"] = "DEF"
    deliver(bank, book)
    bank.run("2023-02-01", "2022-05-01")
    assert exported_moves(bank, "2023-01", 12)["C", "DEF"] == 11


def test_withdrawn_rating_is_an_exit_and_neither_a_downgrade_nor_a_data_fault(bank):
    grades = [*GRADES[:3], {"name": "NR", "withdrawn": True}, *GRADES[3:]]
    bank.describe(score={"grades": grades}, scores={"cadence": "irregular"})
    book = book_of(3, accounts=1000)
    is_withdrawn = (book.id % 25 == 0) & (book.day > "2022-01-31") & (book.grade != "DEF")
    superseded = book[is_withdrawn].assign(day=lambda rows: rows.day - pd.Timedelta(days=3))
    run(bank, pd.concat([book.assign(grade=book.grade.mask(is_withdrawn, "NR")), superseded]))
    for opening, closing in (("2022-01", "2022-02"), ("2022-02", "2022-03")):
        expected = moves_by_pandas(book[~is_withdrawn], opening, closing)
        assert exported_moves(bank, closing) == expected
    assert not bank.alerts().subject.isin(["grade"]).any()


def test_migrations_function_absorbs_defaults_and_treats_withdrawals_as_exits():
    grades = ["A", "B", {"name": "DEF", "default": True}, {"name": "NR", "withdrawn": True}]
    opening, closing = pd.Series(["A", "B", "DEF", "NR"]), pd.Series(["NR", "A", "B", "A"])
    cells = scorewatch.migrations(opening, closing, grades).stack()
    assert cells[cells > 0].to_dict() == {("A", "(left)"): 1, ("B", "A"): 1, ("DEF", "DEF"): 1}


def test_an_account_counts_once_by_its_last_rating_and_only_if_booked(bank):
    bank.describe(scores={"cadence": "irregular", "booked": {"column": "open", "values": ["y"]}})
    book = book_of(2).assign(open="y")
    early = book.assign(
        day=book.day - pd.Timedelta(days=12), grade=book.grade.sample(frac=1, random_state=0).values
    )
    late = book[book.id % 5 > 0]
    declined = book.head(500).assign(id=lambda rows: rows.id + 10**9, open="n")
    run(bank, pd.concat([early, late, declined]))
    both = pd.concat([early, late], ignore_index=True)
    assert exported_moves(bank, "2022-02") == moves_by_pandas(both, "2022-01", "2022-02")


def test_of_two_ratings_on_one_day_the_riskier_counts(bank):
    book = book_of(2, accounts=300)
    run(bank, pd.concat([book, book[::3].assign(grade=NAMES[0])]))
    assert exported_moves(bank, "2022-02") == moves_by_pandas(book, "2022-01", "2022-02")


def test_an_account_moves_within_the_segment_that_it_had_at_the_opening(bank):
    book = book_of(2, accounts=300)
    was_web = book.channel == "web"
    book.loc[was_web & (book.day > "2022-01-31") & (book.id % 2 == 0), "channel"] = "branch"
    run(bank.describe(segments=["channel"]), book)
    expected = moves_by_pandas(book[was_web], "2022-01", "2022-02")
    assert exported_moves(bank, "2022-02", segment="channel=web") == expected


def test_mass_downgrades_are_one_incident_that_ends_with_an_ordinary_month(bank):
    bank.describe(segments=["channel"])
    deliver(bank, book_of(8, {6: Month(down=4)}))
    bank.run("2022-07-31", "2022-01-01")
    (incident,) = bank.export("incidents").itertuples()
    assert (incident.cause, incident.action) == ("More downgrades than usual", "investigate")
    alert = bank.alerts("migration").query("segment == 'all'").iloc[0]
    assert (alert.severity, alert.period, alert.opened_on) == ("red", "2022-07", "2022-07-31")
    assert "The largest departures are " in alert.diagnosis
    bank.run("2022-08-31")
    assert bank.export("incidents").state.tolist() == ["resolved"]


def test_ratings_that_stop_being_refreshed_raise_an_alert(bank):
    run(bank, book_of(7, {6: Month(down=0, up=0)}))
    assert "still being rated anew" in bank.alerts("migration").diagnosis.item()


@pytest.mark.parametrize("share", [0, 0.3, 0.7])
def test_a_missing_or_partial_month_is_a_fault_in_the_data_until_it_is_sent_whole(bank, share):
    book = book_of(7)
    is_lost = (book.day == "2022-06-30") & (book.id % 10 >= share * 10)
    deliver(bank, book[~is_lost])
    bank.run("2022-06-30", "2022-01-01", status=0 if share else 1)
    assert bank.export("incidents").action.tolist() == ["fix_data"]
    assert set(bank.alerts().kind) == {"data"}
    # Most of a book may have been sold, so its matrix is shown, but it is never judged.
    assert bool(exported_moves(bank, "2022-06")) == (share > 0.5)
    assert bank.figures("2022-06", "grade").status.get("downgrade_rate") != "green"

    deliver(bank, book)
    bank.run("2022-07-31")
    for opening, closing in (("2022-05", "2022-06"), ("2022-06", "2022-07")):
        assert exported_moves(bank, closing) == moves_by_pandas(book, opening, closing)
    assert bank.export("incidents").state.tolist() == ["resolved"]


def test_a_lost_billing_day_is_no_exit(bank):
    bank.describe(scores={"cadence": "daily"})
    book = book_of(2)
    book["day"] -= pd.to_timedelta(book.id % book.day.dt.day, "D")
    deliver(bank, book[book.day != "2022-02-10"])
    bank.run("2022-02-28", "2022-01-01", status=1)
    assert not exported_moves(bank, "2022-02")
    assert bank.figures("2022-02", "grade").reason.exit_rate == "2022-02 lacks 2022-02-10"


def test_applications_have_grades_but_no_migration(bank):
    book = book_of(3)
    run(bank, book.assign(id=np.arange(len(book))))
    assert bank.export("migrations").empty
    assert bank.alerts().empty


def test_a_damaged_ledger_is_rebuilt_and_a_pruned_one_loses_no_matrix(bank):
    bank.describe(retention="2 months")
    book = book_of(4)
    run(bank, book[book.day < "2022-03-01"])
    ledger = Ledger(bank.model)
    ledger.remove(name for name in ledger.listing() if name.startswith("2022-02"))
    deliver(bank, book[book.day > "2022-03-01"])
    bank.run("2022-03-31")
    assert not any(name.startswith("2022-01") for name in ledger.listing())
    # A new setting has every month measured again, where it still can be.
    bank.describe(limits={"data": {"volume": [0.4, 2]}}).run("2022-04-01")
    for opening, closing in (("2022-01", "2022-02"), ("2022-02", "2022-03")):
        assert exported_moves(bank, closing) == moves_by_pandas(book, opening, closing)


def test_a_backfill_leaves_what_the_nights_would_have(bank, monkeypatch, tmp_path):
    def record():
        then = bank.export("migrations", "--as-of", "2022-04-15")
        return [then, bank.export("migrations"), bank.alerts()]

    run(bank, book := book_of(6, {5: Month(up=5)}))
    backfilled = record()
    monkeypatch.setenv("SCOREWATCH_HOME", str(tmp_path / "nightly"))
    for night, day in enumerate(book.day.unique()):
        bank.run(day, None if night else "2022-01-01")
    assert (backfilled[0].period.max(), len(backfilled[2])) == ("2022-03", 1)
    for one, other in zip(backfilled, record(), strict=True):
        pd.testing.assert_frame_equal(one, other)


@pytest.mark.parametrize(("second", "alerted"), [(3, []), (9, ["2023-06"])])
def test_a_yearly_review_is_held_against_the_last_one(bank, second, alerted):
    bank.describe(limits={"migration": {"review_months": [6]}})
    run(bank, book_of(18, {5: Month(down=3, up=3), 17: Month(down=second, up=3)}))
    first = bank.figures("2022-06", "grade").loc["downgrade_rate"]
    assert (first.status, "a year before" in first.reason) == ("info", True)
    assert bank.alerts("migration").period.tolist() == alerted
