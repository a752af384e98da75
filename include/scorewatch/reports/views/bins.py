"""One column, bin by bin."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scorewatch.common.periods import DEVELOPMENT, Grain, Period
from scorewatch.metrics.psi import compute_psi_contributions
from scorewatch.reports.blocks import Card, Cell, Chart, ChartRows, Line, Table, figure
from scorewatch.reports.charts import grids
from scorewatch.reports.scope import Scope
from scorewatch.reports.views.psi_cards import ROW_HEIGHT, grid_footnote, grid_params
from scorewatch.reports.views.trends import Trend
from scorewatch.schemas.bin_names import format_bin_name
from scorewatch.schemas.snapshot import Bins
from scorewatch.schemas.verdict import Finding

_ON_THE_FILL = "empty on one side, so this term rests on the fill"
_WITHHELD = "withheld, so as not to give the size of a small group"


@dataclass(frozen=True)
class Histograms:
    """A column's counts in development and in one period, and the cards that show them."""

    scope: Scope
    bins: Bins
    span: slice
    period: Period
    then: NDArray[np.float64]
    now: NDArray[np.int64]
    terms: NDArray[np.float64]
    filled: NDArray[np.bool_]

    @classmethod
    def of(cls, scope: Scope, column: int, period: Period) -> Histograms:
        snapshot, segment = scope.history.snapshot, scope.segment
        span = snapshot.spans[column]
        then, now = snapshot.development(segment)[span], scope.history.counts(period, segment)[span]
        terms, filled = compute_psi_contributions(then, now, snapshot.sample_size(segment)[column])
        return cls(scope, snapshot.columns[column], span, period, then, now, terms, filled)

    @property
    def largest_term(self) -> int:
        return max(self._in_use, key=np.nan_to_num(self.terms).__getitem__, default=0)

    @property
    def _in_use(self) -> list[int]:
        return np.flatnonzero((self.then > 0) | (self.now > 0)).tolist()

    def _mask_counts(self, counts: NDArray[Any], *periods: Period) -> NDArray[np.float64]:
        """Return the `counts` of `periods`, with NaN for each that is withheld."""
        withheld = self.scope.history.small_groups.find_withheld_bins(self.scope.segment, periods)
        return np.where(withheld[:, self.span].reshape(counts.shape), np.nan, counts)

    def _compute_shares(self, counts: NDArray[Any], *periods: Period) -> NDArray[np.float64]:
        rows = counts.sum(axis=-1, keepdims=True)
        return self._mask_counts(counts, *periods) / np.where(rows > 0, rows, np.nan)

    def _link(self, place: int) -> str | None:
        href = self.scope.link("feature", column=self.bins.column, period=self.period, bin=place)
        return href and f"{href}#bin"

    def _counts(self, periods: list[Period]) -> NDArray[np.int64]:
        return self.scope.history.period_counts(self.scope.segment, periods)[:, self.span]

    def shares_against_development(self) -> Card:
        series = {
            "Development": self._compute_shares(self.then, DEVELOPMENT),
            "Current": self._compute_shares(self.now, self.period),
        }
        labels, places = self.bins.labels, self._in_use
        bars = [
            {
                "row": row,
                "series": name,
                "value": shares[place],
                "tip": f"{labels[place]} · {name.lower()} {shares[place]:.1%}",
                "href": self._link(place),
            }
            for name, shares in series.items()
            for row, place in enumerate(places)
            if not np.isnan(shares[place])
        ]
        names = {"row_names": [labels[place] for place in places]}
        height = max(100, len(places) * (30 if len(places) <= 14 else 22))
        chart = Chart(grids.bars("~%", tuple(series)), {"bars": bars}, height, names)
        note = f"Development against {self.scope.name(self.period)}."
        return Card("shares", f"Shares of {self.bins.column}", note, chart, across=2)

    def bin_table(self) -> Card:
        labels, then, now = (
            self.bins.labels,
            self._mask_counts(self.then, DEVELOPMENT),
            self._mask_counts(self.now, self.period),
        )
        then_shares, now_shares = (
            self._compute_shares(self.then, DEVELOPMENT),
            self._compute_shares(self.now, self.period),
        )
        is_withheld = np.isnan(then + now)
        notes = np.select([is_withheld, self.filled], [_WITHHELD, _ON_THE_FILL], "").tolist()
        rows: list[Line] = [
            [
                Cell(labels[at], href=self._link(at), note=notes[at]),
                *(figure(then[at], ",.0f"), figure(then_shares[at], ".1%")),
                *(figure(now[at], ",.0f"), figure(now_shares[at], ".1%")),
                figure(None if is_withheld[at] else self.terms[at], ".4f"),
            ]
            for at in self._in_use
        ]
        table = Table(["Bin", "Dev. rows", "Dev. share", "Rows", "Share", "PSI term"], rows)
        note = "One side has no rows, so there is no PSI."
        if self.scope.history.small_groups.is_segment_withheld(self.scope.segment, self.period):
            note = f"This segment is {_WITHHELD}."
        elif not np.isnan(total := self.terms.sum()):
            note = f"The terms add up to {total:.4f}. Bin {labels[self.largest_term]} adds most."
        title = f"PSI of {self.bins.column} by bin"
        about = {"subject": self.bins.column, "period": self.period}
        return Card("bins", title, note, table=table, across=2, about=about)

    def every_bin(self, grain: Grain, periods: list[Period]) -> Card:
        scope, subject, counts = self.scope, self.bins.column, self._counts(periods)
        shares = self._compute_shares(counts, *periods)
        places = np.flatnonzero((self.then > 0) | counts.any(axis=0)).tolist()
        moves = np.nan_to_num(shares - self._compute_shares(self.then, DEVELOPMENT))
        # Full colour takes a move of ten points at least, so that noise stays pale.
        depths = 0.04 + 0.66 * np.abs(moves) / max(0.1, np.abs(moves).max())
        cells: ChartRows = [
            {
                "row": row,
                "column": column,
                "value": round(shares[column, at], 4) if is_known else None,
                "side": 1 if moves[column, at] >= 0 else -1,
                "depth": round(depths[column, at], 2) if is_known else 0,
            }
            for row, at in enumerate(places)
            for column, is_known in enumerate(~np.isnan(shares[:, at]))
        ]
        params = grid_params(scope, [self.bins.labels[at] for at in places], periods)
        params["row_links"] = [scope.link("feature", column=subject, bin=at) for at in places]
        return Card(
            "bins-over-time",
            f"Every bin's share by {grain}",
            "Blue (+) is above its share in development, and orange (−) is below."
            + grid_footnote(scope, periods),
            Chart(grids.share_map(), {"cells": cells}, ROW_HEIGHT * max(1, len(places)), params),
            export=lambda: self._export(periods, places),
            about={"subject": subject},
        )

    def one_bin(self, grain: Grain, periods: list[Period], place: int) -> Card:
        counts, trend = self._counts(periods), Trend(".1%", self.scope.unfinished(grain))
        if not np.isnan(usual := self._compute_shares(self.then, DEVELOPMENT)[place]):
            trend.guide("dev.", usual)
        shares = self._compute_shares(counts, *periods)[:, place]
        for period, share, count in zip(periods, shares, counts[:, place], strict=True):
            trend.line("Actual", period, None if np.isnan(share) else round(share, 5))
            if not np.isnan(share):
                trend.point(period, round(share, 5), "info", f"{count:,} rows")
        return Card(
            "bin",
            f"Share of rows in {self.bins.labels[place]} by {grain}",
            "Choose another bin in the table or the map.",
            trend.chart("~%", height=150),
            export=lambda: self._export(periods, [place]),
            about={"subject": self.bins.column},
        )

    def build_change_card(
        self, grain: Grain, periods: list[Period], finding: Finding
    ) -> Card | None:
        """Chart the bin that grew most at a change point, or return None if it is withheld.

        The PSI cannot show such a change reliably, since it is measured against development.
        """
        index = int(finding.evidence["bin"])
        card = self.one_bin(grain, periods, index)
        if not (card.chart and card.chart.datasets["points"]):
            return None
        return replace(
            card,
            title=f"Share of rows with {format_bin_name(self.bins, index)} by {grain}",
            note=f"This bin grew most in the change of {finding.onset}.",
        )

    def _export(self, periods: list[Period], places: list[int]) -> pa.Table:
        counts, then = self._counts(periods), self._mask_counts(self.then, DEVELOPMENT)
        return pa.Table.from_pylist(
            [
                {
                    "period": str(period),
                    "subject": self.bins.column,
                    "bin": self.bins.labels[at],
                    "development_count": None if np.isnan(then[at]) else then[at],
                    "count": None if np.isnan(shown[at]) else int(shown[at]),
                    "rows": int(own.sum()),
                }
                for period, own, shown in zip(
                    periods, counts, self._mask_counts(counts, *periods), strict=True
                )
                for at in places
            ]
        )
