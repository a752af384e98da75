"""Two models on the same matured accounts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pyarrow as pa

from scorewatch.common.errors import DataError, UsageError
from scorewatch.common.periods import Period
from scorewatch.config.frozen import validate_frozen_settings
from scorewatch.config.model import Model
from scorewatch.ledger.book import Book, compute_cutoff_mask
from scorewatch.ledger.duckdb_engine import DuckDbEngine
from scorewatch.ledger.files import Ledger, get_probability_columns
from scorewatch.ledger.outcome_join import select_unique_accounts
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.metrics.classification import compute_classification_metrics
from scorewatch.metrics.comparison import Comparison, compare_scores
from scorewatch.metrics.equal_approval import EqualApprovalComparison, at_equal_approval
from scorewatch.metrics.metric_values import Undefined
from scorewatch.metrics.summary import Confusion
from scorewatch.pipeline.cohorts.month_accounts import CohortAccounts
from scorewatch.pipeline.night import Night
from scorewatch.queries.judged_cohorts import JudgedCohort, latest_mature
from scorewatch.queries.reader import History, history_of
from scorewatch.schemas.cohort_schedule import CohortSchedule
from scorewatch.schemas.day import Day
from scorewatch.schemas.model_comparison import ModelComparison


@dataclass(frozen=True)
class Contest:
    months: list[Period]
    # Months left out because their outcomes are incomplete.
    skipped: list[Period]
    comparison: Comparison | ModelComparison
    at_equal_approval: Sequence[EqualApprovalComparison] = ()
    # The confusion matrix and its rates, of the first model and of the second.
    confusion: Sequence[dict[str, float]] = ()
    # Applicants who were never booked, though the second model would have accepted them.
    unobserved: int = 0


def compare_models(first: Model, second: Model, period: Period | None = None) -> Contest:
    """Bookings, outcomes and money are the first model's, so that only the scores differ."""
    if first.outcomes is None:
        raise UsageError(f"{first.name} has no 'outcomes'. Name the model that has them first.")
    if second.id is None:
        raise UsageError(f"{second.name} has no 'id', so its accounts cannot be matched.")
    if first.kind != second.kind and not (first.has_bads and second.has_bads):
        raise UsageError(
            f"{first.name} is of kind {first.score.kind} and {second.name} of kind "
            f"{second.score.kind}, so they do not predict the same thing."
        )
    if first.score.columns.keys() != second.score.columns.keys():
        raise UsageError(f"{first.name} and {second.name} do not have the same classes.")
    ours, theirs = _history(first), _history(second)
    agenda, their_agenda = (
        each.only("agenda", CohortSchedule) or CohortSchedule() for each in (ours, theirs)
    )
    plans = (*agenda.months.items(), *their_agenda.months.items())
    pruned = {Period.month(end) for end, plan in plans if plan.is_pruned}
    their_days = {
        when: day
        for when, day in theirs.days().items()
        if day.rows and Period.month(when) not in pruned
    }
    cohorts = ours.cohorts(grains=["month"])
    mature = [
        each
        for each in reversed(latest_mature(cohorts, "month", len(cohorts)))
        if any(day in each.period for day in their_days)
        and (period is None or each.period in period.months())
    ]
    skipped = [it.period for it in mature if not _is_complete(first, it)]
    months = [it.period for it in mature if it.period not in skipped]
    if not months:
        raise DataError(
            f"{first.name} has no mature cohort with complete outcomes that {second.name} "
            f"also scored{f' in {period}' if period else ''}."
        )
    if not agenda.months:
        raise DataError(f"{first.name} has kept no outcomes yet. Run a night first.")
    their_days = {when: day for when, day in their_days.items() if Period.month(when) in months}
    a, b = _paired(
        Night(
            first.with_local_engine(),
            ours.version,
            ours.version.as_of or date.max,
        ),
        agenda,
        months,
        second,
        their_days,
    )
    chosen = a.is_measurable() & ~np.isnan(b.score)
    if not chosen.any():
        raise DataError(f"{first.name} and {second.name} share no account that has an outcome.")
    if not first.has_bads:
        books = (book.take(np.flatnonzero(chosen)) for book in (a, b))
        return Contest(months, skipped, first.kind.part("comparison")(first, ours.snapshot, *books))
    accounts = [book.accounts(first, chosen) for book in (a, b)]
    declined = a.has_outcome_status(OutcomeStatus.DECLINED)
    figures = [
        compute_classification_metrics(Confusion.of(it), bool(declined.any())) for it in accounts
    ]
    return Contest(
        months=months,
        skipped=skipped,
        comparison=compare_scores(accounts[0], first.score, accounts[1], second.score),
        at_equal_approval=at_equal_approval(accounts[0], first.score, accounts[1], second.score),
        confusion=[{k: v for k, v in it.items() if not isinstance(v, Undefined)} for it in figures],
        unobserved=0 if b.failed is None else int(np.count_nonzero(declined & ~b.failed)),
    )


def _is_complete(model: Model, judged: JudgedCohort) -> bool:
    if judged.verdict is None or "*" in judged.verdict.assessments:
        return False
    # Quick cures close first, and would favour the model with the lower estimates.
    return judged.figures.get("open_share", 0) <= model.limits.data.max_unknown_fraction


def _history(model: Model) -> History:
    if (history := history_of(model)) and history.frozen:
        validate_frozen_settings(model, history.frozen.frozen)
        return history
    raise DataError(f"{model.name} {model.version} has no results. See 'scorewatch run'.")


def _paired(
    night: Night,
    agenda: CohortSchedule,
    months: list[Period],
    second: Model,
    their_days: dict[date, Day],
) -> tuple[Book, Book]:
    """The accounts that both scored, each once, with the first model's scores and the second's."""
    with CohortAccounts(night, agenda, ()) as accounts:
        assert isinstance(accounts.space, DuckDbEngine)
        space = accounts.space.over(Ledger(second))
        followed = [accounts.followed(month, night.as_of).rows for month in months]
        their_months = [
            select_unique_accounts(
                space, second, {when: day for when, day in their_days.items() if when in month}
            )[0]
            for month in months
        ]
        relations = [*followed, *their_months]
        chances = "".join(f"b.{name} AS their_{name}, " for name in get_probability_columns(second))
        # A score is paired only within its month, since a later one has seen part of the outcome.
        pairs = " UNION ALL BY NAME ".join(
            f"SELECT a.*, {chances}b.score AS their_score, b.scored_on AS their_day "
            f"FROM {ours.align_id_type(*relations)} a "
            f"JOIN {theirs.align_id_type(*relations)} b ON a.id = b.id"
            for ours, theirs in zip(followed, their_months, strict=True)
        )
        if len(months) > 1:
            is_first = "row_number() OVER (PARTITION BY id ORDER BY scored_on) = 1"
            pairs = f"FROM ({pairs}) QUALIFY {is_first}"
        both = space.table(f"SELECT * EXCLUDE (id) FROM ({pairs})")
        cutoffs = {
            day: cutoff for month in months for day, cutoff in accounts.cutoffs(month).items()
        }
    a = Book.of(night.model, both, cutoffs)
    rescored = both.select(["their_score", "their_day"]).rename_columns(["score", "scored_on"])
    their_cutoffs = {when: day.cutoff for when, day in their_days.items()}
    failed = compute_cutoff_mask(second, rescored["score"].to_numpy(), rescored, their_cutoffs)
    b = replace(a, score=rescored["score"].to_numpy(), failed=failed)
    return a, _with_their_classes(night.model, second, both, b) if second.score.columns else b


def _with_their_classes(first: Model, second: Model, both: pa.Table, book: Book) -> Book:
    """The second model's probabilities and predicted class, in the order of the first's classes."""
    places = np.array([[*second.score.columns].index(name) for name in first.score.columns])
    chances = np.column_stack(
        [both[f"their_{name}"].to_numpy() for name in get_probability_columns(second)]
    )
    predicted = places.argsort()[np.nan_to_num(book.score).astype(np.intp)]
    score = np.where(np.isnan(book.score), np.nan, predicted)
    return replace(book, score=score, chances=chances[:, places])
