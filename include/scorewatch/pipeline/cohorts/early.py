"""What can be said of a cohort before it matures."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scorewatch.common.periods import Period, to_month_number
from scorewatch.config.feeds import Outcomes
from scorewatch.config.model import Model
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.ledger.relations import select_score_rows
from scorewatch.ledger.sql_engine import MaterialisedRelation, SqlEngine
from scorewatch.ledger.windows import Windows
from scorewatch.metrics.scale import to_probability, to_risk
from scorewatch.metrics.score_counts import ScoreCounts, count_unlabelled_scores
from scorewatch.metrics.sums import dot
from scorewatch.schemas.cohort import Cohort, Vintage
from scorewatch.schemas.day import Day
from scorewatch.schemas.snapshot import Layout


class Course(NamedTuple):
    """How a month's accounts have done so far, less those that were declined or bad already."""

    accounts: int
    scores: ScoreCounts | None
    # Of all its accounts, those that the outcomes know.
    matched: int
    # By the day of scoring and the day of going bad.
    bads: dict[tuple[date, date], int]

    @classmethod
    def of(cls, space: SqlEngine, model: Model, followed: MaterialisedRelation) -> Course:
        def of_part(part: pa.Table) -> Course:
            fate = part["fate"].to_numpy()
            scores = part["score"].to_numpy()[fate < int(OutcomeStatus.ALREADY_BAD)]
            bads = part.filter((fate == int(OutcomeStatus.KNOWN)) & (part["value"].to_numpy() > 0))
            days = bads.group_by(["scored_on", "outcome_on"]).aggregate([([], "count_all")])
            return cls(
                len(scores),
                count_unlabelled_scores(scores, model.score),
                int(np.count_nonzero(part["is_matched"].to_numpy())),
                {(on["scored_on"], on["outcome_on"]): on["count_all"] for on in days.to_pylist()},
            )

        columns = "fate, value, scored_on, outcome_on, is_matched, score"
        return space.summed(f"SELECT {columns} FROM {followed}", of_part)


def months_on_book(outcomes: Outcomes, cohort: Period, known_until: date) -> int:
    """The whole months within the window that every account of the cohort has completed."""
    last = min(known_until, outcomes.window.after(cohort.last))
    age = to_month_number(last) - to_month_number(cohort.last) - (last < Period.month(last).last)
    return max(age, 0)


def expected_bads(
    model: Model, layout: Layout, baseline: Cohort | None, course: Course
) -> float | None:
    """Over the whole window. Unscaled points expect their bands' bad rates in development."""
    if course.scores is None:
        return None
    usable = to_risk(model.score, course.scores.risk)
    chances = to_probability(model.score, usable)
    if chances is None and baseline and (then := baseline.performance) and then.figures["bads"]:
        rates = np.full(len(layout.score_edges) + 1, then.figures["bad_rate"])
        rates[[band.index for band in then.bands]] = [band.bads / band.n for band in then.bands]
        chances = rates[layout.score_edges.searchsorted(usable)]
    if chances is None:
        return None
    # The bads of accounts without a score are counted too, so these expect what the others do.
    return round(dot(chances, course.scores.goods) / course.scores.all_goods * course.accounts, 6)


def rescored_share(
    space: SqlEngine, model: Model, own: Mapping[date, Day], earlier: Mapping[date, Day]
) -> float:
    """The share of the rows of the days `own` whose accounts the days `earlier` scored too."""
    now, before = select_score_rows(space, model, own), select_score_rows(space, model, earlier)
    (repeated,) = space.row(
        f"SELECT count(*) FROM {now.align_id_type(before)} "
        f"SEMI JOIN {before.align_id_type(now)} USING (id)"
    )
    return round(repeated / max(sum(day.rows for day in own.values()), 1), 2)


def whole_vintage(
    course: Course, windows: Windows, scored_on: Iterable[date], ages: int
) -> Vintage | None:
    """The bads after each of so many months, whether or not the outcomes reach that far yet."""
    if not (course.accounts and ages and course.matched):
        return None
    so_far, unseen, closes = np.zeros(ages, int), set[int](), {}
    for day in scored_on:
        unseen |= {age for age in range(1, ages + 1) if windows.closes_between_statuses(day, age)}
        closes[day] = [windows.window(day, age + 1).closes_on for age in range(ages)]
    for (day, went_bad_on), bads in course.bads.items():
        so_far[bisect_left(closes[day], went_bad_on) :] += bads
    return Vintage(
        accounts=course.accounts, bads=so_far.tolist(), is_early=False, unseen_ages=sorted(unseen)
    )
