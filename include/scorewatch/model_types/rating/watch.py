"""The migration suite, which holds each month's moves against the model's own past."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from scipy.special import betainc

from scorewatch.checks.base import AlertPolicy, MetricSpec, Observation, Threshold, index_metrics
from scorewatch.checks.context import OpenFindings
from scorewatch.checks.month_end import KindWatch, MonthEndSuite
from scorewatch.common.periods import Period, to_month_number
from scorewatch.config.model import Model
from scorewatch.metrics.migration import MIN_PAST_MONTHS, MoveRate, compare_move_rate
from scorewatch.metrics.sums import Floats
from scorewatch.model_types.rating.graded_month import (
    HORIZONS,
    JUMP,
    GradedMonth,
    graded_months,
    moves,
    opening_month,
)
from scorewatch.model_types.rating.measuring import measure_grades
from scorewatch.queries.reader import History
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.text_formatting import join_names
from scorewatch.schemas.verdict import Finding

PAST_MONTHS = 24
# What the accounts did, and what such moves are called.
MOVES = {
    "downgrade": ("were downgraded", "downgrades"),
    "upgrade": ("were upgraded", "upgrades"),
    "jump": (f"moved {JUMP} grades or more", "jumps between grades"),
}
# A change that touches fewer of the accounts than this is no news, whatever its odds.
_LEAST_SHARE = 0.005


def _compute_significance(model: Model, segment_count: int) -> float:
    return model.limits.migration.significance / (len(MOVES) * segment_count)


def _build_exit_thresholds(model: Model, segment_count: int) -> list[Threshold]:
    limit, level = model.limits.migration.exits, _compute_significance(model, segment_count)
    return [Threshold("excess_exits", "amber", high=limit, significance=level, style=".0%")]


def _build_migration_thresholds(model: Model, segment_count: int) -> list[Threshold]:
    limits, level = model.limits.migration, _compute_significance(model, segment_count)
    build = partial(Threshold, significance=level, style=".2f")
    return [
        threshold
        for name in MOVES
        for threshold in (
            build(f"{name}_odds", "amber", 1 / limits.amber, limits.amber),
            build(f"{name}_odds", "red", 1 / limits.red, limits.red),
        )
    ]


def _recent_months(history: History, month: Period, segment: str) -> dict[int, GradedMonth]:
    """By how many months before this one, which is at 0."""
    found = graded_months(history, segment, opening_month(month, PAST_MONTHS).last, month.last)
    return {to_month_number(month.last) - to_month_number(each.last): found[each] for each in found}


def _stayers(model: Model, months: dict[int, GradedMonth]) -> dict[int, Floats]:
    shown = {ago: each.shown(1) for ago, each in months.items()}
    return {ago: matrix.stayers(model.score) for ago, matrix in shown.items() if matrix}


def move_rates(
    model: Model, month: Period, months: dict[int, GradedMonth], names: Iterable[str] = MOVES
) -> dict[str, MoveRate]:
    """Of `month`, which is at 0. Empty if it has no matrix, or nothing to be compared with."""
    past = _stayers(model, months)
    if (now := past.pop(0, None)) is None:
        return {}
    # Only last year's review shows how much a review moves.
    if month.last.month in model.limits.migration.review_months and 12 not in past:
        return {}
    rates = {name: compare_move_rate(now, past, moves(model.score)[name]) for name in names}
    return {name: rate for name, rate in rates.items() if rate}


def _compute_migration_observations(
    history: History, month: Period, segment: str
) -> Iterator[Observation]:
    model, months = history.model, _recent_months(history, month, segment)
    rates = move_rates(model, month, months)
    where = "" if segment == ALL else f" ({segment})"
    for name, rate in rates.items():
        accounts, (did, noun) = months[0].matrices[1].stayers(model.score).sum(), MOVES[name]
        gap = rate.share - rate.usual
        yield Observation(
            f"{name}_odds",
            rate.odds_ratio,
            model.score.column,
            month,
            f"In {month}{where}, {rate.share:.1%} of {accounts:,.0f} accounts {did}, "
            f"where {rate.usual:.1%} is usual for this model.",
            segment,
            {
                "p_value": rate.p_value if abs(gap) >= _LEAST_SHARE else 1.0,
                "accounts": round(abs(gap) * accounts),
            },
            is_column=True,
            cause=f"{'More' if gap > 0 else 'Fewer'} {noun} than usual",
        )


def _compute_exit_observations(
    history: History, month: Period, segment: str
) -> Iterator[Observation]:
    """Yield the share of the whole book's accounts that left in `month`, beyond the usual share."""
    if segment != ALL:
        return
    months = _recent_months(history, month, segment)
    matrices = {ago: each.matrices[1] for ago, each in months.items()}
    shares = {
        ago: matrix.count_exits() / matrix.count_accounts()
        for ago, matrix in matrices.items()
        if matrix.count_accounts()
    }
    if (share := shares.pop(0, None)) is None or not (shares or months[0].shown(1)):
        return
    opened, left = matrices[0].count_accounts(), matrices[0].count_exits()
    # Without a past, as many are taken to leave as arrive.
    arrived = (months[0].accounts - opened + left) / opened
    usual = float(np.clip(np.median([*shares.values()]) if shares else arrived, 0, 1))
    text = f"{share:.0%} of the {opened:,} accounts of {opening_month(month, 1)} are not in {month}"
    text += f", where {usual:.0%} usually leave." if shares else ", and few are new."
    p_value = betainc(left + 0.5, opened - left + 0.5, max(usual, 0.01))
    evidence = {"p_value": float(p_value), "accounts": round(abs(share - usual) * opened)}
    cause = "Accounts have vanished from the scores"
    yield Observation(
        "excess_exits", share - usual, "accounts", month, text, ALL, evidence, cause=cause
    )


def _diagnosis(history: History, open_findings: OpenFindings, finding: Finding) -> Iterator[str]:
    if finding.suite == "exits":
        yield (
            "Check that the whole book was delivered, with the same ids as before. A corrected "
            "file is recounted, and until then that month's migration is not judged. If the "
            "accounts were sold or closed, this ends with the next ordinary month."
        )
        return
    months = _recent_months(history, finding.period, finding.segment)
    if cells := _most_unusual_cells(history.model, months, finding):
        yield f"The largest departures are {join_names(cells)}."
    if finding.segment != ALL and finding.fault not in open_findings.whole_book:
        yield "The book as a whole has no such alert."
    column = history.model.score.column
    shifts = open_findings.of("stability") | open_findings.of("change_point")
    if shifted := [name for name in shifts if name != column]:
        yield f"Start with {join_names(shifted)}, whose shift since development may be behind it."
    elif (finding.value or 0) < 1:
        yield "Check that every account is still being rated anew, and from fresh data."
    else:
        yield (
            "Find out whether the model, its master scale, its inputs or the policy on overrides "
            "changed that month. If none did, the book's own risk has moved. If all ratings are "
            "reviewed in this month of each year, list it in 'limits.migration.review_months'."
        )


def _most_unusual_cells(
    model: Model, months: dict[int, GradedMonth], finding: Finding
) -> list[str]:
    score, past = model.score, _stayers(model, months)
    if (now := past.pop(0, None)) is None or not past:
        return []
    pooled = np.sum([*past.values()], axis=0)
    usual = pooled / pooled.sum(axis=1, keepdims=True).clip(1) * now.sum(axis=1, keepdims=True)
    gaps = (
        (now - usual)
        * moves(score)[finding.metric.removesuffix("_odds")]
        * np.sign((finding.value or 0) - 1)
    )
    names = [*(grade.name for grade in score.performing), "default"]
    largest = zip(*np.unravel_index(np.argsort(-gaps, axis=None)[:3], gaps.shape), strict=True)
    return [
        f"{names[i]} to {names[j]} ({now[i, j]:,.0f} accounts, for a usual {usual[i, j]:,.0f})"
        for i, j in largest
        if gaps[i, j] >= 1
    ]


WATCH = KindWatch(
    tuple(range(1, max(HORIZONS) + 1)),
    measure_grades,
    (
        MonthEndSuite(
            "exits",
            index_metrics(
                MetricSpec(
                    "excess_exits",
                    "Share of accounts that left, beyond the usual",
                    "fix_data",
                    "higher_is_worse",
                )
            ),
            _build_exit_thresholds,
            _compute_exit_observations,
            AlertPolicy(ends_with_scores=True, reopens_on_worse_value=False),
        ),
        MonthEndSuite(
            "migration",
            index_metrics(
                *(
                    MetricSpec(
                        f"{name}_odds",
                        f"Odds of {noun}, over the usual odds",
                        "investigate",
                        "ratio",
                    )
                    for name, (_, noun) in MOVES.items()
                )
            ),
            _build_migration_thresholds,
            _compute_migration_observations,
        ),
    ),
    _diagnosis,
    assessed={"excess_exits": "exit_rate"} | {f"{name}_odds": f"{name}_rate" for name in MOVES},
    unjudged=f"it needs a whole month, and {MIN_PAST_MONTHS} earlier ones to compare it with, "
    "or for a review the one a year before",
)
