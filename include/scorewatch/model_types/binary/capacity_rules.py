"""The ranking suite's check of the very top of the scores, which Gini hardly sees."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from scorewatch.checks.base import Observation
from scorewatch.checks.cohorts.suites import Case
from scorewatch.metrics.capacity import compute_recall_standard_error, interpolate_recalls
from scorewatch.metrics.evidence import compute_decline_evidence, compute_margin_of_error
from scorewatch.metrics.results import Performance

TOP_RECALL_FALL = "top_recall_fall"


class TopRecall(NamedTuple):
    # The share of the goods that the threshold flags.
    rate: float
    recall: float
    # Development's, as it is and at the cohort's mix of scores.
    usual: float
    at_mix: float


def top_recall(current: Performance | None, baseline: Performance | None) -> TopRecall | None:
    """Both at one threshold that flags as large a share of the goods as the reviews did.

    So neither more traffic, nor more or fewer bads, nor one flooded day counts against the model.
    """
    if not (current and baseline and "recall_at_capacity" in current.figures):
        return None
    now, then, figures = current.precision_curve, baseline.precision_curve, current.figures
    if not (now and then):
        return None
    rate = max(figures["reviewed"] - figures["reviewed_bads"], 1) / figures["goods"]
    (recall, promised), (usual, promised_then) = (
        interpolate_recalls(now, rate),
        interpolate_recalls(then, rate),
    )
    if not (usual and promised_then):
        return None
    # Scores that promise less at their top have met another mix, which is no loss of ranking.
    return TopRecall(rate, recall, usual, usual * min(1, promised / promised_then))


def compute_top_recall_observations(case: Case) -> Iterator[Observation]:
    now, then = case.current.precision_curve, case.baseline and case.baseline.precision_curve
    if not (now and then and (found := top_recall(case.current, case.baseline))):
        return
    rate, recall, usual, at_mix = found
    # A recall of 0 or 1 would have no error, so half a bad is taken from either end.
    tested = (at_mix * then.effective_bads + 0.5) / (then.effective_bads + 1)
    own_error = (
        compute_recall_standard_error(now, rate, tested) * case.current.design_effects.auc**0.5
    )
    usual_error = compute_recall_standard_error(then, rate, tested)
    summary = (
        f"At the depth that can be reviewed, the riskiest scores of {case.name} hold {recall:.0%} "
        f"of its bads, against {usual:.0%} in development"
    )
    if at_mix < 0.95 * usual:
        summary += f", or {at_mix:.0%} at this mix of scores"
    observation = case.build_observation(
        TOP_RECALL_FALL,
        compute_decline_evidence(recall, own_error, at_mix, usual_error, usual),
        f"{summary}.",
        baseline_margin=compute_margin_of_error(usual_error) / usual,
    )
    yield replace(observation, cause="Reviews catch fewer bads")
