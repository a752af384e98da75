"""The calibration and ranking suites."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from scorewatch.checks.base import (
    Observation,
    Threshold,
    index_metrics,
)
from scorewatch.checks.cohorts.falls import Mix, build_precision_thresholds, fall_beyond_mix
from scorewatch.checks.cohorts.suites import (
    SECOND_LOOK,
    UNPROVEN_EXCESS,
    Case,
    CohortSuite,
    KindRules,
    build_decline_thresholds,
    build_ranking_metric,
    build_ratio_metrics,
    build_ratio_thresholds,
)
from scorewatch.config.model import Model
from scorewatch.model_types.regression.details import (
    FEWEST_CLOSED,
    Sums,
    ValueDetails,
    level_evidence,
)
from scorewatch.model_types.regression.diagnosis import (
    HALF_NAMES,
    ValueDiagnosis,
    against_predicted,
)
from scorewatch.model_types.regression.unit import Unit

_LEVEL = "realised_to_predicted"
_MIX = Mix("are no loss of order", "this level of realised values and spread of estimates")


def _build_open_threshold(model: Model) -> Threshold:
    return Threshold("open_share", None, high=model.limits.data.max_unknown_fraction)


def _reservation(case: Case) -> str:
    if case.current.n < FEWEST_CLOSED:
        return f"fewer than {FEWEST_CLOSED} of its accounts have a realised value"
    share = case.current.figures["open_share"]
    is_many = share > case.model.limits.data.max_unknown_fraction
    return f"{share:.0%} of its accounts are still open, and cures close first" if is_many else ""


def _build_calibration_thresholds(model: Model, segments: int) -> list[Threshold]:
    return [
        *build_ratio_thresholds(_LEVEL, model.limits.calibration, segments),
        _build_open_threshold(model),
    ]


def _compute_calibration_observations(case: Case) -> Iterator[Observation]:
    if not case.current.n:
        return
    limits, details = case.model.limits.calibration, case.current.parse_details(ValueDetails)
    groups, unit = details.groups, Unit(details.whole)
    usual = case.baseline.parse_details(ValueDetails).groups if case.baseline else []
    found, *halves = level_evidence(groups, usual, limits.target, case.current.design_effects.bads)
    for (half, name), group, own in zip(HALF_NAMES.items(), groups[1:], halves, strict=False):
        summary = _said(f"The {name} half of the estimates of {case.name}", group, limits.target)
        observation = case.build_observation(f"half_{_LEVEL}", own, summary, half)
        yield replace(observation, cause="Realised values are not spread as predicted")
    whole = groups[0]
    summary = _said(case.name, whole, limits.target)
    if whole.open:
        assumed = "as predicted" if found.value > 1 else f"at {unit.worst_case}"
        summary += f" That holds even if the {whole.open:,.0f} still open come out {assumed}."
    reservation = _reservation(case)
    if not reservation and whole.open and _hides_red(whole, limits.red[1] * limits.target):
        reservation = (
            f"it would be red if the {whole.open:,.0f} still open came out at {unit.worst_case}"
        )
    yield replace(
        case.build_observation(_LEVEL, found, summary, open_share=whole.open_share),
        cause=f"Realised values {'above' if found.value > 1 else 'below'} the estimates",
        reservation=reservation,
    )
    yield case.build_observation(UNPROVEN_EXCESS, found, summary)


def _hides_red(whole: Sums, red: float) -> bool:
    at_worst, due = whole.actual + whole.open_at_worst, whole.predicted + whole.open_predicted
    return whole.actual <= red * whole.predicted and at_worst > red * due


def _said(who: str, group: Sums, target: float) -> str:
    aim = "" if target == 1 else f", where the target is {target:g} times"
    return f"{who} {against_predicted(group)}{aim}."


def _build_ranking_thresholds(model: Model, segments: int) -> list[Threshold]:
    limits = model.limits.ranking
    return [
        *build_decline_thresholds("somers_d_fall", limits, segments),
        *build_decline_thresholds("spearman_fall", limits, segments * SECOND_LOOK),
        *build_precision_thresholds(limits),
        _build_open_threshold(model),
    ]


def _compute_ranking_observations(case: Case) -> Iterator[Observation]:
    now, then = case.current.figures, case.baseline.figures if case.baseline else {}
    for name, label, error, scale in (
        ("spearman", "Spearman's correlation", "spearman_se", 1),
        ("somers_d", "Somers' D (2·gAUC − 1)", "gauc_se", 2),
    ):
        if name in now and error in then and then[name] > 0:
            observation = fall_beyond_mix(
                case, name, label, error, scale, lambda side: (side.n,), _MIX
            )
            evidence = observation.evidence | {"open_share": now["open_share"]}
            yield replace(observation, evidence=evidence, reservation=_reservation(case))


_FALLS = ("somers_d_fall", "spearman_fall")
SUITES = (
    CohortSuite(
        "ranking",
        index_metrics(
            build_ranking_metric("somers_d_fall", "Fall in Somers' D, mix aside"),
            build_ranking_metric("spearman_fall", "Fall in Spearman's correlation, mix aside"),
        ),
        _build_ranking_thresholds,
        _compute_ranking_observations,
        # Estimates that crowd into a few segments hide a loss of ranking from the gAUC alone.
        {"gauc": _FALLS, "spearman": _FALLS[1:]},
    ),
    CohortSuite(
        "calibration",
        index_metrics(*build_ratio_metrics(_LEVEL, "Realised over predicted values")),
        _build_calibration_thresholds,
        _compute_calibration_observations,
        dict.fromkeys(("mean_actual", "bias"), (_LEVEL, f"half_{_LEVEL}")),
        why_unproven="realised values are above the estimates, but that could be chance",
    ),
)
RULES = KindRules(SUITES, partial(ValueDiagnosis, SUITES))
