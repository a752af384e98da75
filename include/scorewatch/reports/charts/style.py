"""What the charts have in common. Their colours suit a light and a dark page alike."""

from typing import Any

import altair as alt

from scorewatch.reports.wording import LOOKS

BLUE = "#4f7fcf"
GREY = "#8d97a9"
ORANGE = "#d9772b"
# The page's own text colour.
INK = "currentColor"
SOLID, DASHED, DOTTED = [1, 0], [5, 3], [1, 3]

# Colour and dash, by a line's role.
Stroke = tuple[str, list[int]]
MAIN: Stroke = (BLUE, SOLID)
REFERENCE: Stroke = (GREY, DASHED)
GUIDE: Stroke = (GREY, DOTTED)
SECOND: Stroke = (ORANGE, SOLID)
EXPECTED: Stroke = (ORANGE, DASHED)

_TEXT = "#556074"
_AXIS = {
    "labelColor": _TEXT,
    "titleColor": _TEXT,
    "labelFontSize": 11,
    "titleFontSize": 11,
    "titleFontWeight": "normal",
    "gridColor": "#e8ebf0",
    "domain": False,
    "ticks": False,
    "labelPadding": 6,
    "labelSeparation": 10,
}
_CONFIG = {
    "font": "Liberation Sans, Arial, sans-serif",
    "background": "transparent",
    "aria": False,
    "padding": {"top": 6, "right": 8, "bottom": 2, "left": 2},
    "view": {"stroke": None},
    "axis": _AXIS,
    "legend": {
        "orient": "bottom",
        "labelColor": _TEXT,
        "labelFontSize": 11,
        "offset": 8,
        "symbolSize": 160,
        "columnPadding": 9,
        "labelOffset": 2,
    },
    "text": {"fontSize": 11, "color": INK},
}


def data(name: str) -> alt.Chart:
    """A layer whose rows are bound by name when it is drawn."""
    return alt.Chart(alt.NamedData(name))


def finished(*layers: alt.Chart) -> dict[str, Any]:
    """The tests validate each definition, which is too slow to do on the way to a page."""
    # Not `alt.layer`, which takes the name of their data from layers that share it.
    chart = {
        "layer": [layer.to_dict(validate=False, context={"top_level": False}) for layer in layers]
    }
    return chart | {"autosize": {"type": "fit-x", "contains": "padding"}, "config": _CONFIG}


def by_status(aspect: str) -> dict[str, Any]:
    """The encoding of a mark's colour or shape."""
    looks = [getattr(look, aspect) for look in LOOKS.values()]
    return {
        "shorthand": "status:N",
        "scale": {"domain": list(LOOKS), "range": looks},
        "legend": None,
    }


def by_series(strokes: dict[str, Stroke]) -> dict[str, Any]:
    """The encodings that tell lines apart, with a legend where there are several."""
    colours, dashes = zip(*strokes.values(), strict=True)
    # More than three in a row would not fit a phone.
    legend = alt.Legend(title=None, symbolType="stroke", columns=3) if len(strokes) > 1 else None
    names = list(strokes)
    return {
        "stroke": alt.Stroke("series:N", scale={"domain": names, "range": colours}, legend=legend),
        "strokeDash": alt.StrokeDash(
            "series:N", scale={"domain": names, "range": dashes}, legend=legend
        ),
    }


def labelled_axis(param: str, **options: Any) -> alt.Axis:
    """Names are looked up by place: Vega cannot group by a text such as 'constructor'."""
    return alt.Axis(title=None, labelExpr=f"{param}[datum.value]", **options)
