"""Readers see the book's own revenue and the decisions behind it."""

import io

import numpy as np
import openpyxl
import pytest

from scorewatch.queries.review import review
from scorewatch.reports.chapters import ReviewPack
from scorewatch.reports.pack import pack_html
from scorewatch.reports.views.incident_cards import alerts_of
from scorewatch.reports.workbook import workbook
from tests.reports.world import Markup
from tests.support.lender import OUTCOMES, REVENUE, applicants

BOOKED = {"column": "decision", "values": ["approved"]}


def decided(rows, overrides=0):
    """Simulated. Those that are booked against the cut-off all go bad."""
    is_override = (rows.pd >= 0.3) & (np.arange(len(rows)) < overrides * len(rows))
    is_booked = (rows.pd < 0.3) | is_override
    return rows.assign(decision=np.where(is_booked, "approved", "no"), bad=rows.bad | is_override)


def monitor(lender, booked, overrides=0):
    scores = {"cadence": "monthly", "booked": booked}
    lender.describe(outcomes=OUTCOMES | {"window": "1 day"}, revenue=REVENUE, scores=scores)
    lender.describe(schedule={"stale_after": "9999 days"}).develop(decided(applicants(20_000, 0)))
    for month in (1, 2, 3):
        rows = decided(applicants(8000, month), overrides * (month == 3))
        lender.deliver(f"2026-0{month}-15", rows)
    lender.run("2026-04-01", "2026-01-01")
    return review(lender.model)


def test_a_book_that_loses_on_its_overrides_leads_the_pack_and_the_email(lender, mailbox):
    reviewed = monitor(lender, BOOKED, overrides=1)
    pack, figures = ReviewPack(reviewed), lender.figures("2026-03").value
    tiles = {tile.title: tile.status for tile in pack.tiles[-2:]}
    assert list(tiles) == ["Book revenue per account", "Net revenue per account"]
    assert tiles["Book revenue per account"] == "red"
    assert Markup(pack_html(reviewed).decode()).shows(f"{figures.override_revenue:,.0f}")
    charts = {shown.topic: shown.evidence().title for shown in alerts_of(pack.unresolved)}
    assert charts["Revenue"].startswith("Book revenue per account")
    assert charts["Decisions: overrides"].startswith("Share of booked accounts that failed")
    assert "More overrides" in mailbox.text() and "It costs about" in mailbox.text()
    sheets = openpyxl.load_workbook(io.BytesIO(workbook(reviewed)), data_only=True)
    reconciled = list(sheets["Reconciliation"].values)
    assert reconciled[0][10:] == ("Unscored", "Unexplained", "Coverage", "Measured", "Left early")
    assert {row[reconciled[0].index("Unexplained")] for row in reconciled[1:]} == {0}
    assert "book_revenue_se" in {row[4] for row in sheets["Figures"].values}


@pytest.mark.parametrize(("booked", "first"), [(BOOKED, "Book revenue"), (None, "Net revenue")])
def test_the_book_comes_first_only_where_it_is_known(lender, booked, first):
    reviewed = monitor(lender, booked)
    assert lender.alerts().empty
    assert Markup(pack_html(reviewed).decode()).shows(
        f"Cohort Accounts {first} {first} per account"
    )
