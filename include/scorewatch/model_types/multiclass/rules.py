"""The ranking, calibration and revenue suites. Each class is judged against the rest."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import fmean

from scorewatch.checks.base import (
    Observation,
    Threshold,
    index_metrics,
)
from scorewatch.checks.cohorts.falls import TELLING_MIX, build_precision_thresholds
from scorewatch.checks.cohorts.suites import (
    KEPT_AT_MIX,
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
from scorewatch.metrics.results import Group, Performance
from scorewatch.model_types.binary import rules as binary
from scorewatch.model_types.multiclass.diagnosis import ClassDiagnosis
from scorewatch.model_types.multiclass.stored import against_the_rest
from scorewatch.schemas.verdict import HALVES, Half

_RATIO, _MACRO_FALL, _CLASS_FALL = "class_ratio", "macro_gini_fall", "class_gini_fall"


def _build_calibration_thresholds(model: Model, segments: int) -> list[Threshold]:
    return build_ratio_thresholds(
        _RATIO, model.limits.calibration, segments * len(model.score.columns)
    )


def _compute_calibration_observations(case: Case) -> Iterator[Observation]:
    """Yield each class's ratios. The rarest class has the highest priority."""
    classes = against_the_rest(case.model, case.current) if case.current.n else {}
    for name, own in classes.items():
        for half, group in zip(HALVES, own.halves, strict=False):
            yield _ratio(case, name, group, half)
    for name in sorted(classes, key=lambda name: -classes[name].figures["expected_bads"]):
        figures = classes[name].figures
        whole = Group(n=case.current.n, bads=figures["bads"], expected=figures["expected_bads"])
        observation = _ratio(case, name, whole, None)
        yield replace(observation, priority=-figures["expected_bads"])
        yield replace(observation, metric=UNPROVEN_EXCESS)


def _ratio(case: Case, name: str, group: Group, half: Half | None) -> Observation:
    assert group.expected is not None
    repeats = case.current.design_effects.bads
    found = compute_calibration_evidence(
        group.n / repeats, group.bads / repeats, group.expected / repeats
    )
    who, cause = f"{case.name} had", "More" if found.value > 1 else "Fewer"
    cause += f" accounts in the class {name!r} than predicted"
    if half:
        side = "lower" if half == "safer" else "higher"
        who = f"The half of {case.name} with the {side} {case.model.score.columns[name]} had"
        cause = f"The class {name!r} is not spread as predicted"
    summary = (
        f"{who} {group.bads:,.0f} of its {group.n:,.0f} accounts in the class {name!r}, "
        f"{found.value:.2f} times the {group.expected:,.1f} expected."
    )
    observation = case.build_observation(f"half_{_RATIO}" if half else _RATIO, found, summary, half)
    return replace(observation, cause=cause, of_class=name)


def _build_ranking_thresholds(model: Model, segments: int) -> list[Threshold]:
    limits, classes = model.limits.ranking, len(model.score.columns)
    of_a_class = build_decline_thresholds(_CLASS_FALL, limits, segments * classes * SECOND_LOOK)
    return [
        *build_decline_thresholds(_MACRO_FALL, limits, segments),
        # One rare class may raise an alert, but does not keep all the others from being green.
        *(rule for rule in of_a_class if rule.severity),
        *build_precision_thresholds(limits),
    ]


def _compute_ranking_observations(case: Case) -> Iterator[Observation]:
    if case.baseline is None:
        return
    now, then = (against_the_rest(case.model, side) for side in (case.current, case.baseline))
    falls = {
        name: observation
        for name in now
        for observation in binary.compute_ranking_observations(
            replace(case, current=now[name], baseline=then[name])
        )
        if observation.metric == "gini_fall"
    }
    if not falls:
        return
    usual = fmean(fall.evidence["baseline"] for fall in falls.values())
    for name, fall in falls.items():
        # A middle class hardly ranks at all, and a large share of so little is no loss.
        weight = min(1, fall.evidence["baseline"] / usual)
        yield replace(
            fall,
            metric=_CLASS_FALL,
            value=fall.value * weight,
            summary=f"For the class {name!r}, {fall.summary}",
            evidence={"p_value": fall.evidence["p_value"]},
            of_class=name,
        )
    yield _macro_fall(case, falls, now)


def _macro_fall(
    case: Case, falls: dict[str, Observation], now: dict[str, Performance]
) -> Observation:
    """The mean of the classes' falls. Its error is at most the mean of theirs, which is taken."""
    fewest = case.model.limits.ranking.min_accounts
    large = [name for name, fall in falls.items() if fall.evidence["smaller_class"] >= fewest]
    names = large or [*falls]
    parts = [falls[name].evidence | {"fall": falls[name].value} for name in names]
    ginis = [part["baseline"] for part in parts]
    fall, high, kept, usual_margin = (
        fmean([part[key] for part in parts], ginis)
        for key in ("fall", "gini_fall_high", KEPT_AT_MIX, "baseline_margin")
    )
    found = compute_decline_evidence(-fall, (high - fall) / compute_margin_of_error(1), 0, 0, 1)
    gini, usual = fmean(now[name].figures["gini"] for name in names), fmean(ginis)
    which = "Macro Gini" if len(names) == len(now) else f"Mean Gini of {len(names)} of the classes"
    summary = (
        f"{which} in {case.name} is {gini:.3f}, "
        f"down {1 - gini / usual:.0%} from {usual:.3f} in development"
    )
    if 1 - kept >= TELLING_MIX:
        summary += f", of which {(1 - kept) * 100:.0f} points are only mix"
    evidence = {
        "smaller_class": min(part["smaller_class"] for part in parts),
        "baseline": usual,
        "baseline_margin": usual_margin,
        KEPT_AT_MIX: kept,
    }
    # The errors of a handful of accounts are guesses.
    found = found if large else found._replace(p_value=1)
    return case.build_observation(_MACRO_FALL, found, f"{summary}.", None, **evidence)


SUITES = (
    CohortSuite(
        "ranking",
        index_metrics(
            build_ranking_metric(_MACRO_FALL, "Fall in the classes' mean Gini, mix aside"),
            build_ranking_metric(_CLASS_FALL, "Fall in one class's Gini, mix aside"),
        ),
        _build_ranking_thresholds,
        _compute_ranking_observations,
        {"macro_auc": (_MACRO_FALL, _CLASS_FALL)},
    ),
    CohortSuite(
        "calibration",
        index_metrics(*build_ratio_metrics(_RATIO, "A class's accounts, over those expected")),
        _build_calibration_thresholds,
        _compute_calibration_observations,
        {"share_gap": (_RATIO, f"half_{_RATIO}")},
        "a class has more accounts than expected, but too few to rule out chance",
    ),
    *(suite for suite in binary.SUITES if suite.kind == "revenue"),
)
RULES = KindRules(SUITES, partial(ClassDiagnosis, SUITES))
