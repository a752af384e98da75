"""Count the accounts in each grade at a month's end, and their moves since earlier months."""

from collections.abc import Iterator
from dataclasses import replace
from importlib import resources

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.checks.month_end import ClosingMonth
from scorewatch.common.periods import Period, format_day_ranges
from scorewatch.config.columns import Score
from scorewatch.ledger.files import get_segment_aliases
from scorewatch.ledger.relations import select_score_rows
from scorewatch.ledger.sql_engine import Relation
from scorewatch.metrics.metric_values import MetricValue, Undefined, divide_or_undefined
from scorewatch.metrics.migration import compute_bandwidths, compute_herfindahl_index
from scorewatch.metrics.sums import Floats
from scorewatch.model_types.rating.graded_month import (
    HORIZONS,
    GradedMonth,
    Matrix,
    moves,
    opening_month,
)
from scorewatch.schemas.snapshot import ALL

# Where fewer of a month's accounts than this are rated again, as with applications, there is no
# book to follow.
FEWEST_SEEN_AGAIN = 0.25

_MIGRATION = resources.files(__package__).joinpath("migration.sql").read_text()
_BY_GRADE = """
    SELECT {segments} grade, count(*) AS accounts, {exposure} AS exposure FROM closing GROUP BY ALL
"""
# An account in credit owes nothing.
_EXPOSURE = "sum(CASE WHEN amount > 0 AND amount < CAST('inf' AS DOUBLE) THEN amount ELSE 0 END)"


def measure_grades(closing: ClosingMonth) -> dict[str, GradedMonth]:
    """By segment. In a matrix, an account is in the segment that it had at the opening."""
    model, layout = closing.history.model, closing.history.snapshot
    grades = len(model.score.grades)
    openings = {months: opening_month(closing.month, months) for months in HORIZONS}
    lacks = {months: _why_not_counted(closing, month) for months, month in openings.items()}
    held, moved = _count(closing, {n: month for n, month in openings.items() if not lacks[n]})
    by_grade, exposures = (
        _by_segment(closing, held, {"grade": grades + 1}, name) for name in ("accounts", "exposure")
    )
    cells = {"from_grade": grades + 1, "to_grade": grades + 2}
    counts = {n: _by_segment(closing, table, cells, "accounts") for n, table in moved.items()}
    opened = {openings[months]: float(counts[months][ALL].sum()) for months in counts}
    exits = {n: _by_segment(closing, table, cells, "exits") for n, table in moved.items()}
    gap = _why_partial(closing, by_grade[ALL].sum(), opened)

    def matrix(segment: str, months: int) -> Matrix:
        if months not in counts:
            # What was counted before the opening month was pruned or lost still stands.
            before = closing.stored.get(segment) if closing.scored(openings[months]) else None
            kept = before and GradedMonth.model_validate_json(before).matrices[months]
            return kept if kept and kept.counts else Matrix(why_not=lacks[months])
        own, whole = (counts[months][name][:grades] for name in (segment, ALL))
        if gap:
            return Matrix(why_not=gap)
        why_not = "" if own.any() else f"no account had a grade in {openings[months]}"
        exit_count, total_exit_count = (
            exits[months][name][:grades].sum() for name in (segment, ALL)
        )
        if whole.sum() - total_exit_count < FEWEST_SEEN_AGAIN * whole.sum():
            why_not = f"few of the accounts of {openings[months]} were rated again"
        return Matrix(counts=own.astype(int).tolist(), why_not=why_not, exit_count=exit_count)

    found = {}
    for segment in layout.segments:
        matrices = {months: matrix(segment, months) for months in HORIZONS}
        if (
            segment == ALL
            or by_grade[segment].any()
            or not all(m.why_not for m in matrices.values())
        ):
            exposure = exposures[segment][:grades].round(2) if model.exposure else None
            found[segment] = _with_figures(
                model.score, by_grade[segment][:grades], exposure, matrices
            )
    return found


def _why_not_counted(closing: ClosingMonth, opening: Period) -> str:
    score = closing.history.model.score
    if closing.history.model.id is None:
        return "the model file names no 'id' to follow accounts by"
    if not closing.scored(opening):
        return f"no scores were counted in {opening}"
    months = _list_months(closing, opening) if score.has_default_grade else [opening]
    return next(
        (f"the ledger no longer holds {month}" for month in months if not closing.is_kept(month)),
        "",
    )


def _list_months(closing: ClosingMonth, opening: Period) -> list[Period]:
    """Return the months from `opening` to the closing month, inclusive."""
    return Period(closing.month.last, opening.first, "year").months()


def _why_partial(closing: ClosingMonth, accounts: float, opened: dict[Period, float]) -> str:
    """Accounts that were not delivered must not pass for accounts that left.

    `opened` has the accounts of each opening month, the latest first.
    """
    model, month = closing.history.model, closing.month
    before, usual = next(iter(opened.items()), (month, accounts))
    if accounts < model.limits.data.volume[0] * usual:
        return f"{month} has only {accounts:,.0f} accounts, where {before} had {usual:,.0f}"
    if sum(day.rows for day in closing.scored(month).values()) >= 2 * accounts:
        # Each account is rated several times, so a lost day loses none.
        return ""
    if model.scores.until and model.scores.until < month.last and model.scores.is_daily:
        return f"the scores stop on {model.scores.until}"
    missing = [when for when, day in closing.days(month).items() if day.problem and not day.rows]
    return f"{month} lacks {format_day_ranges(missing)}" if missing else ""


def _count(
    closing: ClosingMonth, openings: dict[int, Period]
) -> tuple[pa.Table, dict[int, pa.Table]]:
    """The closing accounts by grade, and for each opening month the accounts by pair of grades."""
    model, space = closing.history.model, closing.space
    segments = [*get_segment_aliases(model)]
    by_grade = _BY_GRADE.format(
        segments="".join(f"{name}, " for name in segments),
        exposure=_EXPOSURE if model.exposure else "0",
    )
    migration = _MIGRATION.format(
        segments="".join(f"o.{name}, " for name in segments),
        first_default=len(model.score.performing),
        last_default=len(model.score.grades) - 1,
        left=len(model.score.grades) + 1,
    )
    months = {0: closing.month, **openings}
    rows = {
        n: select_score_rows(space, model, closing.scored(month)) for n, month in months.items()
    }
    defaults = {n: _select_defaults(closing, month) for n, month in openings.items()}
    relations = [*rows.values(), *defaults.values()]
    size = max(sum(day.rows for day in closing.scored(each).values()) for each in months.values())
    kept, held, moved = ", ".join(["id", "grade", *segments]), [], []
    for share in space.shares_of_ids(size):
        accounts = {
            n: _last_ratings(closing, month, rows[n].align_id_type(*relations), share)
            for n, month in months.items()
        }
        space.view("closing", accounts.pop(0))
        held.append(space.table(by_grade))
        if accounts:
            # One join serves both matrices, as most of its cost is in indexing the closing month.
            each = (f"SELECT {n} AS months, {kept} FROM {own}" for n, own in accounts.items())
            space.view("opening", " UNION ALL ".join(each))
            default_queries = (
                f"SELECT {n} AS months, id, max(grade) AS grade "
                f"FROM {relation.align_id_type(*relations)} WHERE {share} GROUP BY id"
                for n, relation in defaults.items()
            )
            space.view("defaults", " UNION ALL ".join(default_queries))
            moved.append(space.table(migration))
    by_months = {n: pa.concat_tables(moved).filter(pc.field("months") == n) for n in openings}
    return pa.concat_tables(held), by_months


def _select_defaults(closing: ClosingMonth, opening: Period) -> Relation:
    """Return the rows in a default grade, from the month after `opening` to the closing month."""
    model = closing.history.model
    score = model.score
    months = _list_months(closing, opening)[1:] if score.has_default_grade else []
    days = {when: day for month in months for when, day in closing.scored(month).items()}
    rows = select_score_rows(closing.space, model, days)
    is_default = f"grade BETWEEN {len(score.performing)} AND {len(score.grades) - 1}"
    return replace(rows, query=f"SELECT id, grade FROM {rows} WHERE booked AND {is_default}")


def _last_ratings(closing: ClosingMonth, month: Period, rows: Relation, share: str) -> Relation:
    """Return each booked account's last rating in `month`, unless that rating is withdrawn.

    Of two ratings on one day, the riskier counts.
    """
    model, days = closing.history.model, closing.scored(month)
    if model.id is None or (len(days) == 1 and not any(day.repeated_ids for day in days.values())):
        return replace(rows, query=f"SELECT * FROM {rows} WHERE booked AND {share}")
    ties = [*get_segment_aliases(model)] + ["amount"] * bool(model.exposure)
    order = ", ".join(["scored_on DESC", "grade DESC", *ties])
    # A withdrawn row is never booked, but it supersedes the account's earlier ratings.
    numbered = (
        f"SELECT *, row_number() OVER (PARTITION BY id ORDER BY {order}) AS nth FROM {rows} "
        f"WHERE (booked OR grade = {model.score.withdrawn_index}) AND {share}"
    )
    query = f"SELECT * FROM ({numbered}) WHERE nth = 1 AND booked AND id IS NOT NULL"
    return replace(rows, query=query)


def _by_segment(
    closing: ClosingMonth, table: pa.Table, axes: dict[str, int], total: str
) -> dict[str, Floats]:
    """The column `total`, added up along these axes of these sizes, for every segment."""
    model, layout = closing.history.model, closing.history.snapshot
    places = [table[name].to_numpy() for name in axes]

    def sums_by(codes: np.ndarray, segments: int) -> Iterator[Floats]:
        sums = np.zeros((segments, *axes.values()))
        np.add.at(sums, (codes, *places), table[total].to_numpy())
        yield from sums

    sums = [*sums_by(np.zeros(len(table), int), 1)]
    for alias, bins in zip(get_segment_aliases(model), layout.segment_columns, strict=True):
        sums += sums_by(table[alias].to_numpy(), len(bins.labels))
    return dict(zip(layout.segments, sums, strict=True))


def _with_figures(
    score: Score, by_grade: Floats, exposure: Floats | None, matrices: dict[int, Matrix]
) -> GradedMonth:
    performing = slice(len(score.performing))
    figures: dict[str, MetricValue] = {"herfindahl": compute_herfindahl_index(by_grade[performing])}
    if exposure is not None:
        figures["herfindahl_exposure"] = compute_herfindahl_index(exposure[performing])
    month, year = matrices[1], matrices[12]
    upper, lower = (
        [Undefined(year.why_not)] * 2
        if year.why_not
        else compute_bandwidths(year.performing(score))
    )
    figures |= {"mwb_upper": upper, "mwb_lower": lower}
    nobody = Undefined(month.why_not or "no performing account was rated again")
    figures |= {f"{name}_rate": nobody for name in (*moves(score), "exit")}
    if not month.why_not:
        stayers = month.stayers(score)
        for name, is_move in moves(score).items():
            figures[f"{name}_rate"] = divide_or_undefined(
                stayers[is_move].sum(), stayers.sum(), nobody
            )
        figures["exit_rate"] = month.count_exits() / month.count_accounts()
    return GradedMonth(
        accounts=by_grade.sum(),
        figures={name: each for name, each in figures.items() if not isinstance(each, Undefined)},
        undefined={name: why.reason for name, why in figures.items() if isinstance(why, Undefined)},
        by_grade=by_grade.tolist(),
        exposure_by_grade=None if exposure is None else exposure.tolist(),
        matrices=matrices,
    )
