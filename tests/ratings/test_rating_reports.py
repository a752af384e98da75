"""A troubled rating's email, page, pack and workbook."""

import numpy as np
import openpyxl
import pytest
from riskvalidation.validation import rating_system

from scorewatch.reports.charts.images import as_svg
from scorewatch.reports.pages.month_end_page import month_ends
from scorewatch.reports.pages.page import NotFoundError, PageQuery, Visit
from tests.ratings.test_migration import book_of, moves_by_pandas
from tests.reports.test_workbook import calculated
from tests.reports.world import Markup
from tests.support.panel import STATUSES
from tests.support.rated_book import Month

OWN_SHEETS = ("Grades", "Discrimination", "Concentration", "Migration")


def troubled(bank):
    """Downgrades quadruple in its thirteenth month. Only its first two cohorts are mature."""
    book = book_of(13, {12: Month(down=4)})
    outcomes = STATUSES | {"path": "book.parquet", "date": "day", "window": "11 months"}
    bank.describe(scores={"path": "book.parquet", "date": "day"}, outcomes=outcomes)
    bank.describe(segments=["channel"], score={"exposure": "balance", "correlation": 0.2})
    bank.write("book.parquet", book)
    bank.run("2023-01-31", "2022-01-01")
    return book


def test_every_report_shows_the_migration(bank, mailbox, tmp_path):
    book = troubled(bank)
    (message,) = mailbox.messages
    assert "were downgraded" in message.get_body(["plain"]).get_content()
    assert any(part.get_content_type() == "image/png" for part in message.walk())

    page = month_ends(Visit(bank.model, "", "migration", PageQuery()))
    cells = page.card("matrix-12").download().to_pandas().query("accounts > 0")
    year = moves_by_pandas(book, "2022-01", "2023-01")
    assert cells.set_index(["from_grade", "to_grade"]).accounts.to_dict() == year
    stayed = year["A", "A"] / sum(accounts for move, accounts in year.items() if move[0] == "A")
    assert f">{stayed:.0%}<" in as_svg(page.card("matrix-12").chart, 560)
    assert page.card("downgrades").download()["status"].to_pylist()[-2:] == ["green", "red"]
    first = month_ends(Visit(bank.model, "", "migration", PageQuery(period="2022-01")))
    assert first.card("matrix-1").note == "There is no matrix: no scores were counted in 2021-12."
    with pytest.raises(NotFoundError):
        month_ends(Visit(bank.model, "", "migration", PageQuery(period="2020-01")))

    for name in ("pack.html", "pack.xlsx"):
        assert bank.command("report", "--period", "2023-01", "-o", tmp_path / name).status == 0
    pack = Markup((tmp_path / "pack.html").read_text()).text
    assert all(text in pack for text in ("Migration to the end of 2023-01", "Correlated p"))

    sheets = calculated(tmp_path / "pack.xlsx")
    stored, done = (
        openpyxl.load_workbook(tmp_path / name, data_only=True)
        for name in ("pack.xlsx", "done.xlsx")
    )
    for name in OWN_SHEETS:
        pairs = zip(stored[name].values, done[name].values, strict=True)
        assert all(ours == pytest.approx(theirs, abs=1e-7) for ours, theirs in pairs), name
    figures = bank.figures("2023-01", "grade").value
    by_label = sheets["Migration"].set_index(sheets["Migration"].columns[0]).iloc[:, 0]
    assert by_label["Upper weighted bandwidth"].iloc[1] == pytest.approx(figures.mwb_upper)
    spread = sheets["Concentration"].to_numpy()
    then, now = np.array(spread[1:8, 1:3].T, float)
    assert spread[10, 2] == pytest.approx(rating_system.rating_hhi(now, then).p_value)
    assert len(sheets["Discrimination"]) >= 2
