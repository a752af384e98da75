"""The calibration, ranking and revenue suites."""

from collections.abc import Iterator
from functools import partial

from scorewatch.checks.base import (
    SYMPTOM,
    MetricSpec,
    Observation,
    Threshold,
    index_metrics,
)
from scorewatch.checks.cohorts.falls import build_precision_thresholds, fall_beyond_mix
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
from scorewatch.metrics.evidence import (
    compute_calibration_evidence,
    compute_decline_evidence,
    compute_margin_of_error,
)
from scorewatch.metrics.results import Performance
from scorewatch.metrics.revenue import compute_decline_denominator
from scorewatch.model_types.binary.capacity_rules import (
    TOP_RECALL_FALL,
    compute_top_recall_observations,
)
from scorewatch.model_types.binary.diagnosis import BinaryDiagnosis
from scorewatch.schemas.verdict import HALVES, Half

_REVENUE_FALLS = ("revenue_fall", "book_revenue_fall")


def build_calibration_thresholds(model: Model, segments: int) -> list[Threshold]:
    return build_ratio_thresholds("actual_to_expected", model.limits.calibration, segments)


def compute_calibration_observations(case: Case) -> Iterator[Observation]:
    figures, target = case.current.figures, case.model.limits.calibration.target
    correlation = case.model.score.correlation
    if "expected_bads" not in figures:
        yield from _against_development(case)
        return
    groups: list[tuple[Half | None, float, float, float | None]] = [
        (half, group.n, group.bads, group.expected)
        for half, group in zip(HALVES, case.current.halves, strict=False)
    ]
    whole = (case.current.n, figures["bads"], figures["expected_bads"])
    for half, n, bads, expected in [*groups, (None, *whole)]:
        who = f"The {half} half of {case.name}" if half else case.name
        assert expected is not None
        effect = case.current.design_effects.bads
        found = compute_calibration_evidence(
            n / effect, bads / effect, expected / effect, target, correlation
        )
        aim = "expected" if target == 1 else f"expected at the target of {target:g}"
        summary = (
            f"{who} had {bads:,.0f} bads in {n:,.0f} accounts, "
            f"{found.value:.2f} times the {expected * target:,.1f} {aim}."
        )
        if case.stops_short and found.value < 1:
            # Too few bads are to be expected of part of a window.
            found = found._replace(p_value=1)
        if half:
            yield case.build_observation("half_actual_to_expected", found, summary, half)
        else:
            yield case.build_observation("actual_to_expected", found, summary)
            yield case.build_observation(UNPROVEN_EXCESS, found, summary)


def _against_development(case: Case) -> Iterator[Observation]:
    """Points without a scaling promise no bad rate, so their bands' in development stands in."""
    if not (case.current.n and case.baseline and case.baseline.figures["bads"]):
        return
    then, bads = case.baseline.figures, case.current.figures["bads"]
    rates = {band.index: band.bads / band.n for band in case.baseline.bands}
    expected = sum(band.n * rates.get(band.index, then["bad_rate"]) for band in case.current.bands)
    # Those rates are estimates too, which is allowed for as a smaller sample.
    shrink = case.current.design_effects.bads + expected / then["bads"]
    found = compute_calibration_evidence(
        case.current.n / shrink,
        bads / shrink,
        expected / shrink,
        case.model.limits.calibration.target,
        case.model.score.correlation,
    )
    summary = (
        f"{case.name} had {bads:,.0f} bads in {case.current.n:,} accounts, where the same scores "
        f"would have had {expected:,.1f} in development."
    )
    for metric in ("actual_to_expected", UNPROVEN_EXCESS):
        yield case.build_observation(metric, found, summary)


def build_ranking_thresholds(model: Model, segments: int) -> list[Threshold]:
    limits = model.limits.ranking
    floors = {"auc": limits.min_auc, "ks": limits.min_ks}
    return [
        *build_decline_thresholds("gini_fall", limits, segments),
        *build_decline_thresholds("ks_fall", limits, segments * SECOND_LOOK),
        *(
            build_decline_thresholds(TOP_RECALL_FALL, model.limits.recall, segments * SECOND_LOOK)
            if model.score.capacity
            else ()
        ),
        *build_precision_thresholds(limits),
        *(
            Threshold(name, "amber", low=floor, significance=limits.significance / segments)
            for name, floor in floors.items()
            if floor
        ),
    ]


def compute_ranking_observations(case: Case) -> Iterator[Observation]:
    now, then = case.current.figures, case.baseline.figures if case.baseline else {}
    limits = case.model.limits.ranking
    yield from compute_top_recall_observations(case)
    for name, label, floor in (("auc", "AUC", limits.min_auc), ("ks", "KS", limits.min_ks)):
        if floor and f"{name}_se" in now:
            found = compute_decline_evidence(now[name], now[f"{name}_se"], floor, 0, 1)
            summary = f"{label} in {case.name} is {now[name]:.3f}, under its floor."
            yield case.build_observation(name, found._replace(value=now[name]), summary)
    for name, label, error, scale in (("ks", "KS", "ks_se", 1), ("gini", "Gini", "auc_se", 2)):
        if name in now and error in then and then[name] > 0:
            yield fall_beyond_mix(case, name, label, error, scale, _classes)


def _classes(performance: Performance) -> tuple[float, float]:
    return performance.figures["goods"], performance.figures["bads"]


def build_revenue_thresholds(model: Model, segments: int) -> list[Threshold]:
    limits = model.limits.revenue
    return [
        rule for name in _REVENUE_FALLS for rule in build_decline_thresholds(name, limits, segments)
    ]


def compute_revenue_observations(case: Case) -> Iterator[Observation]:
    now, then = case.current.figures, case.baseline.figures if case.baseline else {}
    sides = [("revenue_fall", "Net revenue", "net_revenue", "mean_absolute_amount")]
    if case.model.has_book_revenue:
        sides.append(
            ("book_revenue_fall", "The book's revenue", "book_revenue", "book_mean_absolute_amount")
        )
    for metric, label, figure, stake in sides:
        if (error := f"{figure}_se") not in now or error not in then:
            continue
        earned, usual = now[f"{figure}_per_account"], then[f"{figure}_per_account"]
        size = compute_decline_denominator(usual, then[stake])
        found = compute_decline_evidence(earned, now[error], usual, then[error], size)
        style = ",.2f" if size >= 1 else ".4f"
        summary = (
            f"{label} per account in {case.name} is {earned:{style}}, "
            f"against {usual:{style}} in development."
        )
        yield case.build_observation(
            metric,
            found,
            summary,
            baseline_margin=compute_margin_of_error(then[error]) / (size or 1),
        )


_build_revenue_metric = partial(
    MetricSpec, action="investigate", scale="higher_is_worse", cause="revenue"
)
SUITES = (
    CohortSuite(
        "ranking",
        index_metrics(
            build_ranking_metric("gini_fall", "Fall in Gini, mix aside"),
            build_ranking_metric("ks_fall", "Fall in KS, mix aside"),
            build_ranking_metric("ks", "KS, against its floor", "lower_is_worse"),
            build_ranking_metric("auc", "AUC, against its floor", "lower_is_worse"),
            MetricSpec(
                TOP_RECALL_FALL,
                "Fall in recall at the depth reviewed, mix aside",
                "investigate",
                "higher_is_worse",
                cause=SYMPTOM,
            ),
        ),
        build_ranking_thresholds,
        compute_ranking_observations,
        {
            "gini": ("gini_fall", "auc"),
            "ks": ("ks_fall", "ks"),
            "recall_at_capacity": (TOP_RECALL_FALL,),
        },
    ),
    CohortSuite(
        "calibration",
        index_metrics(*build_ratio_metrics("actual_to_expected", "Actual over expected bads")),
        build_calibration_thresholds,
        compute_calibration_observations,
        {"bad_rate": ("actual_to_expected", "half_actual_to_expected")},
    ),
    CohortSuite(
        "revenue",
        index_metrics(
            _build_revenue_metric("book_revenue_fall", "Fall in the book's revenue per account"),
            _build_revenue_metric("revenue_fall", "Fall in net revenue per account"),
        ),
        build_revenue_thresholds,
        compute_revenue_observations,
        {
            "net_revenue_per_account": ("revenue_fall",),
            "book_revenue_per_account": ("book_revenue_fall",),
        },
    ),
)
RULES = KindRules(SUITES, partial(BinaryDiagnosis, SUITES))
