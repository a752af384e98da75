"""The review pack as one HTML file, and the email that carries both of its forms."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from email.message import EmailMessage
from itertools import groupby
from typing import Any, NamedTuple

from scorewatch.queries.review import Review
from scorewatch.reports.blocks import Card
from scorewatch.reports.chapters import ReviewPack
from scorewatch.reports.charts.images import as_svg
from scorewatch.reports.rendering import render, static_file
from scorewatch.reports.scope import page_url
from scorewatch.reports.wording import LOOKS
from scorewatch.reports.workbook import workbook


def pack_html(review: Review) -> bytes:
    """Its charts are drawn already, so it needs no script, and prints and mails as it is."""
    styles = static_file("style.css") + static_file("pack.css")
    helpers = {"as_svg": as_svg, "in_rows": _in_rows}
    return render("pack.html", pack=ReviewPack(review), styles=styles, **helpers).encode()


def _in_rows(cards: list[Card]) -> Iterator[Card]:
    """A chart is drawn at its card's width, so a card that has a row to itself must know it."""
    for across, alike in groupby(cards, lambda card: card.across):
        run = list(alike)
        for first in range(0, len(run), across):
            row = run[first : first + across]
            yield from (replace(card, across=len(row)) for card in row)


class Format(NamedTuple):
    write: Callable[[Review], bytes]
    media_type: str


FORMATS = {
    "html": Format(pack_html, "text/html"),
    "xlsx": Format(workbook, "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
}


def file_name(review: Review, suffix: str) -> str:
    return f"{review.model.name}_{review.period}.{suffix}"


def pack_email(review: Review, airflow_url: str | None) -> EmailMessage:
    pack, name = ReviewPack(review), review.model.name
    values = {"pack": pack, "href": airflow_url and page_url(airflow_url, name)}
    subject = f"{name}: review pack for {review.period} ({LOOKS[pack.verdict.state].word.lower()})"
    files = {file_name(review, suffix): form.write(review) for suffix, form in FORMATS.items()}
    return email_with_packs(subject, "pack_email", values, files)


def email_with_packs(
    subject: str, template: str, values: dict[str, Any], files: dict[str, bytes]
) -> EmailMessage:
    """`template` names a pair, for text and for HTML."""
    message = EmailMessage()
    message["Subject"] = subject
    message.set_content(render(f"{template}.txt", **values))
    message.add_alternative(render(f"{template}.html", **values), subtype="html")
    for name, content in files.items():
        media_type = FORMATS[name.rpartition(".")[2]].media_type
        charset = {"charset": "utf-8"} if media_type == "text/html" else {}
        message.add_attachment(content, *media_type.split("/"), filename=name, params=charset)
    return message
