"""The decisions suite's check of the queue: can the cases past the cut-off all be reviewed?"""

import math
from collections.abc import Iterator
from datetime import date

from scipy.special import ndtr

from scorewatch.checks.base import Observation, Threshold
from scorewatch.checks.deliveries.monthly_parts import MonthlyParts
from scorewatch.config.model import Model
from scorewatch.queries.reader import History
from scorewatch.schemas.queue import QUEUE, compute_daily_queues, compute_mean_capacity, sum_queues
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.text_formatting import format_period
from scorewatch.schemas.verdict import Finding

# A day's queue varies by about this share, and a team catches up after a busy day.
DAILY_SWING = 0.25


def build_queue_thresholds(model: Model) -> list[Threshold]:
    limits = model.limits.queue
    thresholds = [
        Threshold(QUEUE, None, high=limits.amber),
        Threshold(QUEUE, "amber", high=limits.amber, significance=limits.significance, style=".2f"),
        Threshold(QUEUE, "red", high=limits.red, significance=limits.significance, style=".2f"),
    ]
    return thresholds if model.score.capacity else []


def compute_queue_observations(
    model: Model, when: date, months: MonthlyParts
) -> Iterator[Observation]:
    """Of the 30 days up to this one, or of a monthly feed's month."""
    period = model.scores.get_evaluation_window(when)
    if not (model.score.capacity and months.days[when].rows and months.judged_with(when)):
        return
    queue = sum_queues(period, compute_daily_queues(model, months.delivered(period)))
    if not queue.places:
        return
    capacity = compute_mean_capacity(model, period, months.days)
    days = queue.places / capacity
    spread = math.sqrt(queue.places + days * (DAILY_SWING * capacity) ** 2)
    summary = (
        f"{queue.cases / days:,.0f} cases a day were past the cut-off in "
        f"{format_period(period)}, and {capacity:,.0f} can be reviewed."
    )
    evidence = {"p_value": float(ndtr((queue.places - queue.cases) / spread))}
    evidence["accounts"] = max(queue.cases - queue.places, 0)
    cause = "More cases than can be reviewed"
    yield Observation(QUEUE, queue.ratio, "queue", period, summary, ALL, evidence, cause=cause)


def explain_queue_finding(history: History, finding: Finding) -> Iterator[str]:
    """After the summary: whether the volume or the scores make it, and what to do."""
    period, model = finding.period, history.model
    days = history.days(period.first, period.last)
    queues = compute_daily_queues(model, days)
    cases, places = sum_queues(period, queues)
    rows = sum(days[when].rows for when in queues)
    if cases > places:
        yield f"At least {cases - places:,} of them had no place."
        yield (
            f"They are {cases / rows:.2%} of the rows, and the capacity reaches "
            f"{places / rows:.2%}."
        )
    yield (
        "Find out whether the risk, the traffic or an input of the model changed. If the load is "
        "here to stay, tighten 'score.cutoff', or add reviewers and raise 'score.capacity'."
    )
