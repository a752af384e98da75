"""A fall in ranking from development's, less the part that is no fault of the model."""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from scipy.special import ndtr, ndtri

from scorewatch.checks.base import Observation, Threshold
from scorewatch.checks.cohorts.suites import KEPT_AT_MIX, Case
from scorewatch.config.limits import RankingLimits
from scorewatch.metrics.evidence import compute_decline_evidence, compute_margin_of_error
from scorewatch.metrics.results import Performance
from scorewatch.queries.judged_cohorts import JudgedCohort

# A summary says how much of a fall is only mix, if that is this share of the baseline or more.
TELLING_MIX = 0.02
# The counts that a figure's precision rests on: the goods and the bads, say.
Sizes = Callable[[Performance], tuple[float, ...]]
# The months of a quarter or a year, in its segment.
MonthsOf = Callable[[Case], list[JudgedCohort]]


class Mix(NamedTuple):
    """How to speak of what development was reweighted to."""

    excuse: str
    named: str


_OF_SCORES = Mix("are only mix", "this mix of scores")


def build_precision_thresholds(limits: RankingLimits) -> list[Threshold]:
    return [
        # With a handful of bads the errors are themselves guesses, and often far too small.
        Threshold("smaller_class", None, low=limits.min_accounts),
        # Scores that have collapsed would otherwise pass, with all of their fall put down to mix.
        Threshold(KEPT_AT_MIX, None, low=0.25),
    ]


def fall_beyond_mix(
    case: Case, name: str, label: str, error: str, scale: int, sizes: Sizes, mix: Mix = _OF_SCORES
) -> Observation:
    """The fall in the figure `name`, as a share of development's, less what the mix explains.

    Its standard error is `scale` times the figure `error`: Gini's is twice that of AUC.
    """
    assert case.baseline
    now, then = case.current.figures, case.baseline.figures
    usual, usual_error = then[name], scale * then[error]
    # A wider mix raises no bar: a model that ranks as it did in development has lost nothing.
    if now.get(f"{name}_at_mix", usual) < usual:
        usual, usual_error = now[f"{name}_at_mix"], now.get(f"{name}_at_mix_se", usual_error)
    # Without an error of its own, a figure could be anything.
    own_error = now.get(error, 1)
    # A few bads may agree by chance, so the test takes at least development's error at this size.
    scarcity = [sum(1 / size for size in sizes(side)) for side in (case.current, case.baseline)]
    tested_error = max(own_error, then[error] * (scarcity[0] / scarcity[1]) ** 0.5)
    found, tested = (
        compute_decline_evidence(now[name], scale * each, usual, usual_error, then[name])
        for each in (own_error, tested_error)
    )
    found = found._replace(p_value=tested.p_value)
    fall, by_mix = 1 - now[name] / then[name], 1 - usual / then[name]
    summary = (
        f"{label} in {case.name} is {now[name]:.3f}, "
        f"down {fall:.0%} from {then[name]:.3f} in development"
    )
    remark = f"development would have {usual:.3f} at {mix.named}"
    if by_mix >= TELLING_MIX:
        summary += f", of which {by_mix * 100:.0f} points {mix.excuse}: {remark}"
    evidence = {
        "smaller_class": min(sizes(case.current)) / case.current.design_effects.auc,
        "baseline": then[name],
        "baseline_margin": compute_margin_of_error(usual_error) / then[name],
        # The main figure is the one that is twice an area, less one.
        **({KEPT_AT_MIX: 1 - by_mix} if scale == 2 else {}),
    }
    observation = case.build_observation(f"{name}_fall", found, f"{summary}.", None, **evidence)
    return (
        replace(observation, remark=remark)
        if fall >= case.model.limits.ranking.amber
        else observation
    )


def within_months(observation: Observation, case: Case, months_of: MonthsOf) -> Observation:
    """Months at different levels rank badly together, though each may rank well by itself.

    Where that makes over half of a longer cohort's fall, only the rest is judged.
    """
    figure, usual = observation.metric.removesuffix("_fall"), observation.evidence.get("baseline")
    is_fall = figure != observation.metric and observation.value >= case.model.limits.ranking.amber
    if case.period.grain == "month" or not (is_fall and usual):
        return observation
    months = [each.figures for each in months_of(case) if figure in each.figures]
    if len(months) < len(case.period.months()):
        return observation
    # A figure's precision goes by the bads, where there are such.
    within = fmean([each[figure] for each in months], [each.get("bads", 1) for each in months])
    by_pooling = (within - case.current.figures[figure]) / usual
    if by_pooling <= observation.value / 2:
        return observation
    ends = (f"{observation.metric}_{end}" for end in ("low", "high"))
    left = observation.value - by_pooling
    # The same error, about a smaller fall.
    z = ndtri(max(observation.evidence["p_value"], 1e-300)) * left / observation.value
    moved = {end: observation.evidence[end] - by_pooling for end in ends} | {
        "p_value": float(ndtr(z))
    }
    why = "months at different levels rank less well together"
    return replace(
        observation,
        value=left,
        evidence=observation.evidence | moved,
        summary=f"{observation.summary} Within its months it is {within:.3f}, "
        f"which is judged: {why}.",
        remark=f"judged within its months, since {why}",
    )
