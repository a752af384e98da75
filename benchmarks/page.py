"""The tables of docs/speed.md, each of which lies between two comments that name it."""

import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import Metered

PAGE = Path(__file__).parents[1] / "docs/speed.md"
TARGETS, STEPS, GROUPS = "targets", "steps", "groups"
# Several groups write to each of these, so their rows are replaced one by one.
_SHARED = (TARGETS, STEPS, GROUPS)


class Row(NamedTuple):
    table: str
    # By heading. The first names the row.
    cells: dict[str, str]

    def __str__(self) -> str:
        (_, name), *others = self.cells.items()
        figures = "; ".join(f"{heading}: {cell}" for heading, cell in others if cell)
        return f"[{self.table}] {name}\n    {figures}"


def figure(value: float) -> str:
    """Three significant digits, and never an exponent."""
    return f"{value:,.{max(2 - math.floor(math.log10(abs(value) or 1)), 0)}f}"


def duration(seconds: float) -> str:
    if seconds >= 120:
        return f"{seconds / 60:.1f} min"
    return f"{seconds:.3f} s" if seconds < 0.1 else f"{figure(seconds)} s"


def times(ratio: float) -> str:
    return f"{figure(ratio)}x"


def size(count: float) -> str:
    return f"{figure(count / 1e9)} GB" if count >= 1e9 else f"{figure(count / 1e6)} MB"


def judged(
    measured: float, target: float | None, shown: Callable[[float], str], *, at_least: bool = False
) -> dict[str, str]:
    """The cells `Measured` and `Target`."""
    if target is None:
        return {"Measured": shown(measured), "Target": ""}
    gap = (target - measured if at_least else measured - target) / target
    verdict = f"**missed** by {math.ceil(100 * gap):,}%" if gap > 0 else "met"
    round_figure = re.sub(r"\.0+(?!\d)|(?<=\.\d)0+(?!\d)", "", shown(target))
    limit = f"{'≥' if at_least else '≤'} {round_figure}"
    return {"Measured": shown(measured), "Target": f"{limit}, {verdict}"}


def target_row(work: str, ours: str, against: str, verdict: dict[str, str], whole: str) -> Row:
    cells = {"Work": work, "Scorewatch": ours, "Against": against}
    return Row(TARGETS, cells | verdict | {"Whole command": whole})


def steps_row(night: str, metered: Metered, whole_seconds: float) -> Row:
    cells = {"Night": night} | {f"`{step}`": duration(spent) for step, spent in metered.steps}
    totals = {"Without imports": metered.seconds, "Whole command": whole_seconds}
    return Row(STEPS, cells | {heading: duration(spent) for heading, spent in totals.items()})


def with_rows(page: str, rows: list[Row]) -> str:
    """The page with these rows' tables rewritten, and nothing else."""
    for table in dict.fromkeys(row.table for row in rows):
        own = [row.cells for row in rows if row.table == table]
        before, old, after = _around(page, table)
        body = [_line(cells.values()) for cells in own]
        if table in _SHARED:
            kept = old.strip().splitlines()[2:]
            body = [*{line.split("|")[1]: line for line in kept + body}.values()]
        lines = [_line(own[0]), "|---" * len(own[0]) + "|", *body]
        page = "\n".join([before, "", *lines, "", after])
    return page


def _around(page: str, table: str) -> tuple[str, str, str]:
    start = page.index(opening := f"<!-- {table} -->") + len(opening)
    end = page.index(f"<!-- /{table} -->")
    return page[:start], page[start:end], page[end:]


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
