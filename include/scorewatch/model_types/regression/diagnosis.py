"""Explain a calibration or a ranking alert, and which remedy it calls for."""

from collections.abc import Iterator

from scorewatch.checks.cohorts.cohort_explainer import CohortExplainer
from scorewatch.common.periods import DEVELOPMENT, Period
from scorewatch.model_types.regression.details import Sums, ValueDetails, level_evidence
from scorewatch.model_types.regression.unit import style_for
from scorewatch.schemas.verdict import Finding, Half

HALF_NAMES: dict[Half, str] = {"safer": "lower", "riskier": "upper"}


def against_predicted(group: Sums) -> str:
    realised, predicted = group.actual / group.n, group.predicted / group.n
    style = style_for(predicted)
    # A ratio says nothing of estimates of both signs.
    is_plain = predicted > 0 and group.predicted > 0.99 * group.size
    times = f"{realised / predicted:.2f} times" if is_plain else "against"
    accounts = "closed accounts" if group.open else "accounts"
    return (
        f"realised a mean of {realised:{style}} in {group.n:,.0f} {accounts}, "
        f"{times} the {predicted:{style}} predicted"
    )


class ValueDiagnosis(CohortExplainer):
    def evidence(self, finding: Finding) -> Iterator[str]:
        now, then = (
            self._figures(period, finding.segment) for period in (finding.period, DEVELOPMENT)
        )
        if finding.kind == "ranking":
            if "gauc" in now and "gauc" in then:
                yield f"Its gAUC is {now['gauc']:.3f}, against {then['gauc']:.3f} in development."
            yield from self._in_sample(finding)
            return
        halves = zip(
            HALF_NAMES.items(), self._groups(finding.period, finding.segment)[1:], strict=False
        )
        for (half, name), group in halves:
            if half != finding.half:
                yield f"The {name} half of the estimates {against_predicted(group)}."
        if finding.half is None and (usual := self._groups(DEVELOPMENT, finding.segment)):
            limits = self._history.model.limits.calibration
            ratio = level_evidence(usual[:1], [], limits.target)[0].value if usual[0].n else 1
            if not limits.amber[0] <= ratio <= limits.amber[1]:
                yield (
                    f"Development itself {against_predicted(usual[0])}. If that margin is meant, "
                    "as in a downturn estimate, set 'limits.calibration.target'."
                )

    def advice(self, finding: Finding) -> Iterator[str]:
        if finding.kind == "calibration":
            yield from self._recalibration(finding)
            return
        figures = self._figures(finding.period, finding.segment)
        if figures.get("spearman", 0) + 3 * figures.get("spearman_se", 1) < 0:
            yield (
                "The estimates rank backwards: before anything else, check that the outcomes "
                "do not give recoveries in place of losses."
            )
        else:
            yield self._ranking_remedy(finding, self._open.broken_columns())

    def _groups(self, period: Period, segment: str) -> list[Sums]:
        performance = self._performance(period, segment)
        return performance.parse_details(ValueDetails).groups if performance else []

    def _untried_correction(self, finding: Finding) -> Iterator[str]:
        whole, limits = self._groups(finding.period, finding.segment)[0], self._history.model.limits
        if whole.open_share > limits.data.max_unknown_fraction:
            yield "No correction is proposed while so many are open: it would fit the quick cures."
        elif finding.half is None and min(whole.actual, whole.predicted) > 0:
            factor = whole.actual / whole.predicted / limits.calibration.target
            yield (
                f"Multiplying these estimates by {factor:.2f} would have matched "
                f"{finding.period}; it has not been tried on a later cohort."
            )
