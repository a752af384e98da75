"""Fill in the chart of a figure over time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa

from scorewatch.common.periods import Period, to_day_number
from scorewatch.reports.blocks import Card, Chart, ChartRows
from scorewatch.reports.charts.lines import YScale, trend
from scorewatch.reports.wording import LOOKS
from scorewatch.schemas.verdict import Severity

_LABEL_HEIGHT = 11
_MILLISECONDS_A_DAY = 86_400_000


def position(period: Period) -> str:
    """A month or a quarter stands at its first day, under its own name on the axis."""
    return str(period.last if period.grain == "trailing" else period.first)


@dataclass
class Trend:
    style: str
    # Marked as such, if it is on the chart.
    unfinished: Period | None = None
    lines: ChartRows = field(default_factory=list)
    points: ChartRows = field(default_factory=list)
    intervals: ChartRows = field(default_factory=list)
    guides: ChartRows = field(default_factory=list)
    bands: ChartRows = field(default_factory=list)
    exported: ChartRows = field(default_factory=list)
    _periods: set[Period] = field(default_factory=set)

    def line(self, series: str, period: Period, value: float | None) -> None:
        self._periods.add(period)
        self.lines.append({"series": series, "x": position(period), "y": value})

    def point(
        self, period: Period, value: float, status: str, remark: str = "", href: str | None = None
    ) -> None:
        self._periods.add(period)
        name = f"{period} (unfinished)" if period == self.unfinished else str(period)
        shown = "" if status == "no_data" else f"{value:{self.style}}"
        word = "" if status == "info" else LOOKS[status].word
        tip = " · ".join(filter(None, [name, shown, word, remark]))
        self.points.append(
            {"x": position(period), "y": value, "status": status, "tip": tip, "href": href}
        )

    def interval(self, period: Period, low: float, high: float) -> None:
        self.intervals.append({"x": position(period), "y": low, "high": high})

    def guide(self, label: str, value: float) -> None:
        self.guides.append({"label": f"{label} {value:{self.style}}", "y": value})

    def limit(self, severity: Severity, value: float) -> None:
        self.guide(severity, value)
        self.guides[-1]["status"] = severity

    def limits(self, period: Period, by_severity: Mapping[str, float]) -> None:
        """Limits that move from one period to the next, and so are lines."""
        for severity, value in by_severity.items():
            self.line(f"{severity.capitalize()} limit", period, value)

    def export(self, period: Period | str, **figures: object) -> None:
        """Add a row to the card's download."""
        self.exported.append({"period": str(period), **figures})

    def card(self, name: str, title: str, note: str, chart: Chart, **more: Any) -> Card | None:
        """None if there is nothing to draw."""
        if all(row["y"] is None for row in (*self.lines, *self.points)):
            return None
        export = partial(pa.Table.from_pylist, self.exported)
        return Card(name, title, note, chart, key=self.statuses, export=export, **more)

    @property
    def statuses(self) -> Sequence[str]:
        shown = {point["status"] for point in self.points}
        return [status for status in LOOKS if status in shown and status != "info"]

    def chart(self, axis_style: str, scale: YScale = "zero", height: int = 180) -> Chart:
        series = tuple(dict.fromkeys(row["series"] for row in self.lines)) or ("Actual",)
        datasets = {name: getattr(self, name) for name in ("lines", "points", "intervals", "bands")}
        datasets["guides"] = self._spaced_guides(scale, height)
        # A line of one period would not show, so it is drawn as a dash.
        lengths = Counter(row["series"] for row in self.lines)
        datasets["lone"] = [
            row for row in self.lines if lengths[row["series"]] == 1 and row["series"] != series[0]
        ]
        datasets["unfinished"] = [
            {"x": position(period)} for period in self._periods if period == self.unfinished
        ]
        grain = min(self._periods).grain if self._periods else "day"
        params = {
            "point_size": 60 if len(self.points) <= 40 else 28 if len(self.points) <= 200 else 14,
            "ticks": [
                to_day_number(period.first) * _MILLISECONDS_A_DAY
                for period in sorted(self._periods)
                if grain in ("month", "quarter")
            ],
        }
        return Chart(trend(axis_style, series, scale, grain), datasets, height, params)

    def _spaced_guides(self, scale: YScale, height: int) -> ChartRows:
        """A label that would overprint the one below it is raised, by `lift` pixels."""
        rows = (*self.lines, *self.points, *self.intervals, *self.guides, *self.bands)
        ends = [row[key] for row in rows for key in ("y", "high") if row.get(key) is not None]
        ends += [] if scale == "free" and ends else [0]
        power = 0.5 if scale == "sqrt" else 1
        pixels = height / (max(ends) ** power - min(ends) ** power or 1)
        spaced, free_from = [], -float("inf")
        for guide in sorted(self.guides, key=lambda guide: guide["y"]):
            place = guide["y"] ** power * pixels
            spaced.append({"status": "info", "lift": max(0, free_from - place)} | guide)
            free_from = max(place, free_from) + _LABEL_HEIGHT
        return spaced
