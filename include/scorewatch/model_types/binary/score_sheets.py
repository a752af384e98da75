"""The workbook's counts by score, and the formulas that recompute AUC, KS and revenue from them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from scorewatch.config.model import Revenue
from scorewatch.metrics.results import ScoreTable
from scorewatch.metrics.sums import Floats
from scorewatch.reports.sheets import Formula, Sheet, SheetCohorts, Value, cohort_key, cohort_sheet
from scorewatch.reports.wording import LABELS
from scorewatch.schemas.snapshot import ALL

# Past this, a workbook is too large to email, and older cohorts and then segments are left out.
_MOST_SCORE_ROWS = 30_000
_EXACT = "Exact."
_BY_ACCOUNT = "See 'scorewatch accounts'."
# Why the table may miss each figure, whatever its groups.
_GAPS = {
    "net_revenue": "Coarser: the cut-off changed within the cohort, and the table applies one.",
    "book_revenue": "Coarser: accounts without a usable score or outcome have money, but no row.",
}


def add_score_sheets(book: Any, cohorts: SheetCohorts) -> None:
    compared = ("Figure", "Reported", "Recomputed", "Difference", "The table is")
    results = cohort_sheet(book, "Recomputed", *compared, wide={"The table is": 110})
    given = ("From score", "Goods", "Bads", "Gain from accepting", "Passes the cut-off")
    counts = cohort_sheet(
        book, "By score", *given, "Goods so far", "Bads so far", "Gap between them"
    )
    latest_first = sorted(cohorts, key=lambda pair: pair[1].period, reverse=True)
    for scope, judged in sorted(latest_first, key=lambda pair: pair[1].segment != ALL):
        if not ((performance := judged.cohort.performance) and performance.n):
            continue
        key: list[Value] = [*cohort_key(scope, judged)]
        if (table := performance.by_score) is None or counts.row > _MOST_SCORE_ROWS:
            why = "Left out for size." if table else "Not kept by the release that measured it."
            results.add([*key, None, None, None, None, f"{why} {_BY_ACCOUNT}"])
            continue
        first = counts.row
        _add_counts(counts, key, table, scope.model.revenue)
        for metric, formula in _formulas(table, first):
            if (reported := performance.figures.get(metric)) is not None:
                row, gap = results.row, round(float(formula.value) - reported, 6)
                difference = Formula(f"=ROUND(F{row}-E{row},6)", gap)
                remark = _remark(metric, table, float(formula.value), reported)
                results.add([*key, LABELS[metric].text, reported, formula, difference, remark])


def _shares_so_far(counts: list[float]) -> Floats:
    return np.cumsum(counts) / (sum(counts) or 1)


def _add_counts(sheet: Sheet, key: list[Value], table: ScoreTable, cells: Revenue | None) -> None:
    first, last = sheet.row, sheet.row + len(table.goods) - 1
    goods, bads = _shares_so_far(table.goods), _shares_so_far(table.bads)
    for place, row in enumerate(range(first, last + 1)):
        counted = table.goods[place], table.bads[place]
        gain = _gain(table.gains[place], *counted, cells, row) if table.gains else None
        passes = None if table.accepted_rows is None else int(place < table.accepted_rows)
        values: list[Value] = [*key, table.safest[place], *counted, gain, passes]
        if goods[-1] and bads[-1]:
            for own, column, shares in (("I", "E", goods), ("J", "F", bads)):
                before = f"{own}{row - 1}+" if place else ""
                share = f"{column}{row}/SUM({column}{first}:{column}{last})"
                values.append(Formula(f"={before}{share}", shares[place]))
            values.append(Formula(f"=ABS(I{row}-J{row})", abs(goods[place] - bads[place])))
        sheet.add(values)


def _gain(gain: float, goods: float, bads: float, cells: Revenue | None, row: int) -> Value:
    """A formula where the counts alone give it, and not each account's own amount."""
    if cells and not (cells.per or cells.realised):
        of_good, of_bad = cells.tn - cells.fp, cells.fn - cells.tp
        if math.isclose(gain, goods * of_good + bads * of_bad, abs_tol=1e-6):
            return Formula(f"=E{row}*{of_good!r}+F{row}*{of_bad!r}", gain)
    return gain


def _formulas(table: ScoreTable, first: int) -> Iterator[tuple[str, Formula]]:
    goods, bads, gains, passes, goods_so_far, gaps = (
        f"'By score'!{letter}{first}:{letter}{first + len(table.goods) - 1}" for letter in "EFGHIK"
    )
    if sum(table.goods) and sum(table.bads):
        so_far = _shares_so_far(table.goods)
        auc = np.dot(table.bads, so_far) / sum(table.bads) - _tied(table) / 2
        # Each bad outranks the goods so far, less half of those in its own row.
        ties = f"SUMPRODUCT({bads},{goods})/SUM({goods})/2"
        text = f"(SUMPRODUCT({bads},{goods_so_far})-{ties})/SUM({bads})"
        yield "auc", Formula(f"={text}", auc)
        yield "gini", Formula(f"=2*{text}-1", 2 * auc - 1)
        yield "ks", Formula(f"=MAX({gaps})", np.abs(so_far - _shares_so_far(table.bads)).max())
    if table.gains:
        base = table.if_all_declined
        plus = f"{base:+}" if base else ""
        net = base + sum(table.gains[: table.accepted_rows])
        yield "net_revenue", Formula(f"=SUMPRODUCT({gains},{passes}){plus}", net)
        yield "book_revenue", Formula(f"=SUM({gains}){plus}", base + sum(table.gains))


def _tied(table: ScoreTable) -> float:
    """The share of pairs of a good and a bad that lie in one row."""
    return float(np.dot(table.goods, table.bads)) / sum(table.goods) / sum(table.bads)


def _remark(metric: str, table: ScoreTable, recomputed: float, reported: float) -> str:
    if metric in ("auc", "gini") and len(table.goods) < table.distinct_scores:
        most = _tied(table) / (2 if metric == "auc" else 1)
        return (
            f"Coarser: {table.distinct_scores:,} distinct scores lie in {len(table.goods)} groups, "
            f"whose pairs count as ties. That can move it by {most:.4f} at most. {_BY_ACCOUNT}"
        )
    if metric in _GAPS and not math.isclose(recomputed, reported, abs_tol=1e-6):
        return f"{_GAPS[metric]} {_BY_ACCOUNT}"
    return _EXACT
