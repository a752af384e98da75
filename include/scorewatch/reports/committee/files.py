"""The committee pack as a document, as a workbook, and in the email that carries both."""

import io
from email.message import EmailMessage

import xlsxwriter

from scorewatch.reports import PAGES_PATH
from scorewatch.reports.committee import tables
from scorewatch.reports.committee.standing import CommitteePack
from scorewatch.reports.pack import email_with_packs
from scorewatch.reports.rendering import render, static_file
from scorewatch.reports.sheets import Sheet

# 30 rows fit on the first page. With more models, 18 get a row and the rest only their signs.
_ROWS_ALONE, _ROWS_BESIDE_SIGNS = 30, 18
_NAMED_IN_EMAIL = 10


def committee_html(pack: CommitteePack) -> bytes:
    styles = "".join(map(static_file, ("style.css", "pack.css", "committee.css")))
    rows = _ROWS_ALONE if len(pack.models) <= _ROWS_ALONE else _ROWS_BESIDE_SIGNS
    values = {"pack": pack, "tables": tables, "rows": rows, "styles": styles}
    return render("committee.html", **values).encode()


def committee_workbook(pack: CommitteePack) -> bytes:
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        first = Sheet(book, "Models", [30, 30, 8, *[13] * 7])
        first.title(f"Model committee pack for {pack.period}")
        first.add([f"{tables.coverage(pack)} {tables.states_in_words(pack)}."])
        for total in tables.totals(pack):
            first.add(total)
        first.add([])
        first.table(tables.model_table(pack, pack.models))
        incidents = Sheet(book, "Incidents", [28, 9, 10, 34, 70, 12, 24, 30, 14], wraps=True)
        incidents.cards(tables.incident_cards(pack))
        figures = Sheet(book, "Figures", [28, 10, 26, 14, 13, 90], wraps=True)
        figures.table(tables.figure_table(pack))
        Sheet(book, "Terms", [16, 110], wraps=True).table(tables.TERMS)
    return file.getvalue()


WRITERS = {"html": committee_html, "xlsx": committee_workbook}


def committee_file_name(pack: CommitteePack, suffix: str) -> str:
    return f"committee_{pack.period}.{suffix}"


def committee_email(pack: CommitteePack, airflow_url: str | None) -> EmailMessage:
    subject = f"Model committee pack for {pack.period}: {tables.states_in_words(pack)}"
    files = {committee_file_name(pack, end): write(pack) for end, write in WRITERS.items()}
    href = airflow_url and f"{airflow_url}{PAGES_PATH}/"
    values = {"pack": pack, "tables": tables, "href": href, "named": _NAMED_IN_EMAIL}
    return email_with_packs(subject, "committee_email", values, files)
