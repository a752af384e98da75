"""Charts with a row for each feature or bin. Rows and columns are places in lists of names."""

from functools import cache
from typing import Any

import altair as alt

from scorewatch.reports.charts.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    by_status,
    data,
    finished,
    labelled_axis,
)
from scorewatch.reports.wording import LOOKS


def _rows(**scale: Any) -> alt.Y:
    axis = labelled_axis("row_names", labelLimit=alt.ExprRef("label_width"))
    return alt.Y("row:O", scale=alt.Scale(**scale), axis=axis)


def _cells() -> alt.Chart:
    axis = labelled_axis(
        "column_names",
        labelAngle=0,
        labelOverlap="greedy",
        labelSeparation=4,
        orient="top",
        values=alt.ExprRef("named_columns"),
    )
    x = alt.X("column:O", scale=alt.Scale(paddingInner=0.08), axis=axis)
    return data("cells").encode(x, _rows(paddingInner=0.1))


@cache
def status_map() -> dict[str, Any]:
    """Cells take their status's colour and sign, and show their figure where it fits."""
    signs = {status: "" if status == "green" else look.sign for status, look in LOOKS.items()}
    fits = "bandwidth('x') > 44"
    return finished(
        _cells()
        .mark_rect(cornerRadius=2)
        .encode(alt.Fill(**by_status("colour")), alt.FillOpacity("depth:Q", scale=None)),
        _cells()
        .transform_filter("datum.status != 'green' || show_figures")
        .transform_calculate(sign=f"{signs}[datum.status]")
        .mark_text(
            text=alt.ExprRef(
                f"show_figures && {fits} && isValid(datum.value) "
                "? datum.sign + ' ' + format(datum.value, bandwidth('x') > 54 ? '.3f' : '.2f') "
                ": datum.sign"
            ),
            fontSize=alt.ExprRef(f"{fits} ? 11 : 9"),
            # Amber and red are nearly solid, since pale they both turn brown on a dark page.
            fill=alt.ExprRef(f"{{amber: '#1b2335', red: '#ffffff'}}[datum.status] || '{INK}'"),
        ),
    )


@cache
def share_map() -> dict[str, Any]:
    """Each bin's share by period, shaded by how far it lies above or below development's."""
    colours = alt.Scale(domain=[-1, 1], range=[ORANGE, BLUE])
    return finished(
        _cells()
        .mark_rect(cornerRadius=2)
        .encode(
            alt.Fill("side:O", scale=colours, legend=None), alt.FillOpacity("depth:Q", scale=None)
        ),
        _cells()
        .transform_filter("datum.depth > 0.2 || show_figures")
        .mark_text(
            text=alt.ExprRef(
                "show_figures && bandwidth('x') > 34 ? format(datum.value, '.0%') "
                ": datum.depth > 0.2 ? (datum.side > 0 ? '+' : '−') : ''"
            )
        ),
    )


@cache
def moves_map() -> dict[str, Any]:
    """Shares of each row, shaded by whether they moved up, stayed or moved down."""
    colours = alt.Scale(domain=[-1, 0, 1], range=[BLUE, GREY, ORANGE])
    return finished(
        _cells()
        .mark_rect(cornerRadius=2)
        .encode(
            alt.Fill("side:O", scale=colours, legend=None), alt.FillOpacity("depth:Q", scale=None)
        ),
        _cells().mark_text(
            # A narrow cell drops the sign, and a very narrow one its figure.
            text=alt.ExprRef(
                "bandwidth('x') > 36 ? datum.text "
                ": bandwidth('x') > 16 ? replace(datum.text, '%', '') : ''"
            ),
            fontSize=alt.ExprRef("bandwidth('x') > 36 ? 11 : 9"),
        ),
    )


@cache
def bars(x_style: str, series: tuple[str, ...]) -> dict[str, Any]:
    """One bar a row, or development's beside the current one."""
    colours = alt.Scale(domain=list(series), range=[f"{GREY}70", BLUE][-len(series) :])
    legend = alt.Legend(title=None, symbolSize=100) if len(series) > 1 else None
    return finished(
        data("bars")
        .mark_bar(cornerRadiusEnd=2)
        .encode(
            alt.X("value:Q", axis=alt.Axis(title=None, format=x_style, tickCount=5)),
            _rows(paddingInner=0.25),
            alt.YOffset("series:N", scale=alt.Scale(domain=list(series))),
            alt.Fill("series:N", scale=colours, legend=legend),
        )
    )
