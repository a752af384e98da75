"""Figures over time, and curves."""

import re
from functools import cache
from typing import Any, Literal

import altair as alt

from scorewatch.common.periods import Grain
from scorewatch.reports.charts import style
from scorewatch.reports.charts.style import BLUE, GREY, INK, by_series, by_status, data, finished
from scorewatch.reports.wording import LOOKS

_STROKES = {
    "Actual": style.MAIN,
    "Trailing 30 days": style.MAIN,
    "Expected": style.EXPECTED,
    "Usual": style.REFERENCE,
    "By accounts": style.MAIN,
    "By exposure": style.SECOND,
    "Estimated": style.EXPECTED,
    "Approved": style.MAIN,
    "Overridden": style.SECOND,
    "Cohort": style.MAIN,
    "Development": style.REFERENCE,
    "Together": style.SECOND,
    "Random": style.GUIDE,
    "Perfect": style.EXPECTED,
    "Bads": style.SECOND,
    "Goods": style.MAIN,
    "Mature": (f"{GREY}90", style.SOLID),
    "Early": (BLUE, style.DASHED),
    "Amber limit": (LOOKS["amber"].colour, style.DOTTED),
    "Red limit": (LOOKS["red"].colour, style.DOTTED),
}
YScale = Literal["zero", "free", "bands", "sqrt"]
_Y_SCALES: dict[YScale, dict[str, Any]] = {
    "zero": {"zero": True},
    "free": {"zero": False},
    # These two end where the highest band does.
    "bands": {"nice": False},
    "sqrt": {"type": "sqrt", "nice": False},
}
_DATE_LABEL = (
    "utchours(datum.value) ? '' : "
    "utcFormat(datum.value, utcdate(datum.value) == 1 ? '%b %Y' : '%-d %b')"
)
_PERIOD_NAMES = {"month": "%b %Y", "quarter": "%Y-Q%q"}


def _time_axis(grain: Grain) -> alt.Axis:
    if grain not in _PERIOD_NAMES:
        ticks = alt.ExprRef("width / 90")
        return alt.Axis(title=None, grid=False, labelExpr=_DATE_LABEL, tickCount=ticks)
    # As many are named as fit, counting back from the latest, which always is.
    back = "length(ticks) - 1 - indexof(ticks, time(datum.value))"
    name = f"utcFormat(datum.value, '{_PERIOD_NAMES[grain]}')"
    return alt.Axis(
        title=None,
        grid=False,
        labelExpr=f"({back}) % max(1, ceil((length(ticks) - 1) * 72 / width)) ? '' : {name}",
        labelOverlap=False,
        values=alt.ExprRef("ticks"),
    )


def _strokes(series: tuple[str, ...]) -> dict[str, Any]:
    return by_series({name: _STROKES[name] for name in series})


@cache
def trend(y_style: str, series: tuple[str, ...], scale: YScale, grain: Grain) -> dict[str, Any]:
    """Lines by date, with each period's status, over limit bands and labelled guides."""
    x = alt.X("x:T", scale=alt.Scale(type="utc", padding=12), axis=_time_axis(grain))
    y = alt.Y(
        "y:Q",
        scale=_Y_SCALES[scale],
        # Without a fixed precision, each tick has the decimals that tell it from the next.
        axis=alt.Axis(title=None, format=re.sub(r"\.\d", "", y_style), tickCount=5),
    )
    guides, unfinished = data("guides").encode(y), data("unfinished").encode(x)
    limits = {name: LOOKS[name].colour for name in ("amber", "red")}
    return finished(
        data("bands")
        .properties(name="bands")
        .mark_rect(opacity=0.11)
        .encode(y, alt.Y2("high"), alt.Fill(**by_status("colour"))),
        guides.mark_rule(
            stroke=alt.ExprRef(f"{limits}[datum.status] || '{GREY}'"), strokeDash=style.DASHED
        ),
        unfinished.mark_rule(stroke=GREY, strokeWidth=22, opacity=0.22),
        unfinished.mark_text(text="unfinished", align="right", y=0, dx=11, dy=-7, fontSize=10),
        data("intervals").mark_rule(color=BLUE, opacity=0.5).encode(x, y, alt.Y2("high")),
        data("lines").mark_line(strokeWidth=1.8).encode(x, y, **_strokes(series)),
        data("lone")
        .mark_point(shape="stroke", size=1600, opacity=1, strokeWidth=1.8)
        .encode(x, y, **_strokes(series)),
        data("points")
        .mark_point(opacity=1, strokeWidth=0, size=alt.ExprRef("point_size"))
        .encode(x, y, alt.Fill(**by_status("colour")), alt.Shape(**by_status("shape"))),
        # In the margin, where no line runs through them.
        guides.mark_text(
            align="left", x="width", dx=5, dy=alt.ExprRef("-datum.lift"), fontSize=10
        ).encode(text="label:N"),
    )


@cache
def curves(
    x_axis: tuple[str, str], y_axis: tuple[str, str], series: tuple[str, ...]
) -> dict[str, Any]:
    """Lines between two figures, each axis given by its title and format, with marked points."""
    x = alt.X(
        "x:Q",
        scale=alt.Scale(zero=False, nice=False),
        axis=alt.Axis(
            title=x_axis[0],
            format=x_axis[1],
            tickCount=5,
            labelExpr="datum.value % 1 ? '' : datum.label" if x_axis[1] == "d" else "datum.label",
        ),
    )
    y = alt.Y("y:Q", axis=alt.Axis(title=y_axis[0], format=y_axis[1], tickCount=5))
    points = data("points").encode(x, y)
    return finished(
        data("lines")
        .mark_line(strokeWidth=1.8)
        .encode(x, y, alt.Detail("line:N"), **_strokes(series)),
        data("intervals").mark_rule(color=INK, opacity=0.55).encode(x, y, alt.Y2("high")),
        points.mark_circle(color=BLUE, opacity=1, size=45),
        points.transform_calculate(label="datum.label || ''")
        .mark_text(
            align=alt.ExprRef("scale('x', datum.x) > width * 0.7 ? 'right' : 'left'"),
            dx=alt.ExprRef("scale('x', datum.x) > width * 0.7 ? -6 : 6"),
            dy=alt.ExprRef("datum.below ? 13 : -9"),
            fontWeight="bold",
        )
        .encode(text="label:N"),
    )
