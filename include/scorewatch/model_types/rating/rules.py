"""A binary model's suites, which also look for a grade that is out of line or out of order."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from scorewatch.checks.base import (
    SYMPTOM,
    MetricSpec,
    Observation,
    Threshold,
    index_metrics,
)
from scorewatch.checks.cohorts.suites import SECOND_LOOK, Case, CohortSuite, KindRules
from scorewatch.config.model import Model
from scorewatch.metrics.evidence import Evidence, compute_calibration_evidence
from scorewatch.metrics.grades import estimate_leave_one_out_rates, find_inversions
from scorewatch.model_types.binary.diagnosis import BinaryDiagnosis
from scorewatch.model_types.binary.rules import RULES as BINARY
from scorewatch.model_types.rating.bands import by_grade, effective_counts
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.text_formatting import join_names
from scorewatch.schemas.verdict import Finding, Status

OUT_OF_LINE, OUT_OF_ORDER = "grade_actual_to_expected", "grade_inversion"


def _build_out_of_line_threshold(model: Model) -> Threshold:
    """Only too many bads count, since the safest grades' PDs are often floors."""
    limits = model.limits.calibration
    level = limits.significance / SECOND_LOOK / len(model.score.performing)
    return Threshold(OUT_OF_LINE, "amber", high=limits.red[1], significance=level, style=".2f")


def _out_of_line(case: Case) -> Iterator[Observation]:
    """An error that all grades share is the whole cohort's, and has its own observation."""
    score, target = case.model.score, case.model.limits.calibration.target
    bands = by_grade(score, case.current)
    has_pds = "expected_bads" in case.current.figures
    usual = by_grade(score, case.baseline) if case.baseline else {}
    if case.segment != ALL or len(bands) < 2 or not (has_pds or usual):
        return
    names, accounts, bads = effective_counts(score, case.current)
    if has_pds:
        pds = np.array([(band.expected or 0) / band.n for band in bands.values()])
    else:
        # Development's rates stand in, and a grade that it lacks is held against itself. They are
        # estimates too, which is allowed for by one more default and a smaller sample.
        then = [usual.get(name, band) for name, band in bands.items()]
        pds = np.array([(band.bads + 1) / (band.n + 2) for band in then])
        shrink = 1 + accounts / [band.n for band in then]
        accounts, bads = accounts / shrink, bads / shrink
    pds = np.minimum(pds * target, 1)
    due = accounts * np.maximum(
        pds, estimate_leave_one_out_rates(accounts, bads, pds, score.correlation or 0)
    )
    found = [compute_calibration_evidence(*each) for each in zip(accounts, bads, due, strict=True)]
    for place, name in enumerate(names):
        band = bands[name]
        promised = f"its PD of {pds[place]:.2%}"
        if not has_pds:
            promised = f"{then[place].bads / then[place].n:.2%} in development"
        summary = (
            f"Grade {name} in {case.name} had {band.bads:,.0f} bads in {band.n:,.0f} accounts, "
            f"a rate of {band.bads / band.n:.2%} against {promised}."
        )
        observation = case.build_observation(OUT_OF_LINE, found[place], summary)
        cause = f"More bads than grade {name} allows"
        yield replace(observation, cause=cause, of_class=name, priority=-found[place].p_value)


def _build_out_of_order_threshold(model: Model) -> Threshold:
    grades = len(model.score.performing)
    level = model.limits.ranking.significance / SECOND_LOOK / (grades * (grades - 1) / 2)
    most = model.limits.calibration.amber[1]
    return Threshold(OUT_OF_ORDER, "amber", high=most, significance=level, style=".2f")


def _out_of_order(case: Case) -> Iterator[Observation]:
    names, accounts, bads = effective_counts(case.model.score, case.current)
    if case.segment != ALL or len(names) < 2:
        return
    yield case.build_observation(OUT_OF_ORDER, Evidence(1, 1, 1, 1), "")
    for safer, riskier, ratio, p_value in find_inversions(accounts, bads):
        summary = (
            f"In {case.name}, grade {names[safer]} defaulted more often than the riskier grade "
            f"{names[riskier]}: {bads[safer] / accounts[safer]:.2%} against "
            f"{bads[riskier] / accounts[riskier]:.2%}."
        )
        observation = case.build_observation(
            OUT_OF_ORDER, Evidence(ratio, p_value, ratio, ratio), summary
        )
        yield replace(
            observation,
            cause="Grades are out of order",
            evidence={"p_value": p_value},
            priority=-p_value,
        )


def _extend_suite(
    suite: CohortSuite,
    figure: str,
    metric: MetricSpec,
    build_threshold: Callable[[Model], Threshold],
    compute_observations: Callable[[Case], Iterator[Observation]],
) -> CohortSuite:
    """Return `suite` with `metric` added at the lowest priority, as one that decides `figure`."""
    return suite._replace(
        metrics=index_metrics(*suite.metrics.values(), metric),
        build_thresholds=lambda model, segment_count: [
            *suite.build_thresholds(model, segment_count),
            build_threshold(model),
        ],
        compute_observations=lambda case: chain(
            compute_observations(case), suite.compute_observations(case)
        ),
        verdicts=suite.verdicts | {figure: (*suite.verdicts.get(figure, ()), metric.name)},
    )


class GradeDiagnosis(BinaryDiagnosis):
    def evidence(self, finding: Finding) -> Iterator[str]:
        if finding.metric == OUT_OF_LINE:
            yield "The other grades show no error of that size."
        elif finding.kind == "calibration":
            yield from self._grades_that_fail(finding)
        if finding.metric not in (OUT_OF_LINE, OUT_OF_ORDER):
            yield from super().evidence(finding)

    def advice(self, finding: Finding) -> Iterator[str]:
        if finding.metric in (OUT_OF_LINE, OUT_OF_ORDER):
            yield (
                "One correction of all the PDs would not mend this. See who is put in that grade, "
                "overrides included; then redraw it, merge it or change its PD in a new version."
            )
        else:
            yield from super().advice(finding)

    def status_in(self, segment: str, finding: Finding) -> Status:
        is_of_the_book = finding.metric in (OUT_OF_LINE, OUT_OF_ORDER)
        return "no_data" if is_of_the_book else super().status_in(segment, finding)

    def _grades_that_fail(self, finding: Finding) -> Iterator[str]:
        model, now = self._history.model, self._performance(finding.period, finding.segment)
        bands, level = by_grade(model.score, now) if now else {}, model.limits.calibration
        failed = [
            name
            for name, band in bands.items()
            if band.jeffreys_p is not None and band.jeffreys_p < level.significance
        ]
        if failed:
            which = f"grade{'s' * (len(failed) > 1)} {join_names(failed, len(failed))}"
            which = "every grade" if len(failed) == len(bands) else which
            yield f"By Jeffreys' test, the PD is too low in {which}."


_SUITES = {suite.kind: suite for suite in BINARY.suites}
_SUITES["ranking"] = _extend_suite(
    _SUITES["ranking"],
    "grades_out_of_order",
    MetricSpec(
        OUT_OF_ORDER,
        "A grade's default rate, over a riskier grade's",
        "investigate",
        "ratio",
        cause=SYMPTOM,
    ),
    _build_out_of_order_threshold,
    _out_of_order,
)
_SUITES["calibration"] = _extend_suite(
    _SUITES["calibration"],
    "bad_rate",
    MetricSpec(OUT_OF_LINE, "One grade's actual over expected bads", "review_calibration", "ratio"),
    _build_out_of_line_threshold,
    _out_of_line,
)
RULES = KindRules(tuple(_SUITES.values()), partial(GradeDiagnosis, BINARY.suites))
