"""What the suites and the alerts need of a kind of model, and the rules that all kinds have."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from scorewatch.checks.base import (
    SYMPTOM,
    MetricSpec,
    Observation,
    Scale,
    Threshold,
    build_loss_thresholds,
)
from scorewatch.checks.context import OpenFindings
from scorewatch.checks.segment_diagnosis import Explainer
from scorewatch.common.periods import Period
from scorewatch.config.limits import CalibrationLimits, DecreaseLimits, RankingLimits
from scorewatch.config.model import Model
from scorewatch.metrics.evidence import Evidence
from scorewatch.metrics.results import Performance
from scorewatch.queries.reader import History
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.verdict import Half

# The level again, judged without a test of significance. Failing it alerts nobody, but then no
# older or longer cohort can vouch for the model.
UNPROVEN_EXCESS = "unproven_actual_to_expected"
# The share of development's Gini that it would keep at a cohort's mix of scores.
KEPT_AT_MIX = "gini_kept_at_mix"
# The halves, and a second figure of ranking, mostly repeat the main tests. At the same level they
# would double the false alerts, so they need a p-value this many times smaller.
SECOND_LOOK = 5


@dataclass(frozen=True)
class Case:
    """A mature cohort and the development figures that it is held against."""

    model: Model
    period: Period
    segment: str
    current: Performance
    baseline: Performance | None
    stops_short: bool = False

    @property
    def name(self) -> str:
        return str(self.period) if self.segment == ALL else f"{self.period} ({self.segment})"

    def build_observation(
        self, metric: str, found: Evidence, summary: str, half: Half | None = None, **more: float
    ) -> Observation:
        evidence = {"p_value": found.p_value, **more}
        evidence |= {f"{metric}_low": found.low, f"{metric}_high": found.high}
        subject = self.model.score.column
        return Observation(
            metric,
            found.value,
            subject,
            self.period,
            summary,
            self.segment,
            evidence,
            is_column=True,
            half=half,
            priority=float(half == "riskier"),
        )


class CohortSuite(NamedTuple):
    kind: Literal["ranking", "calibration", "revenue"]
    metrics: Mapping[str, MetricSpec]
    # Given the model and the number of segments tested.
    build_thresholds: Callable[[Model, int], list[Threshold]]
    compute_observations: Callable[[Case], Iterator[Observation]]
    # By the figure that carries a status: the metrics that decide it, the main one first.
    verdicts: dict[str, tuple[str, ...]]
    # Why a cohort that fails `UNPROVEN_EXCESS` is inconclusive.
    why_unproven: str = "more bads than expected, but too few to rule out chance"

    @property
    def evidence_columns(self) -> list[str]:
        """The bounds of each metric's interval, and the measures of a cohort's precision."""
        bounds = [f"{metric}_{bound}" for metric in self.metrics for bound in ("low", "high")]
        return [*bounds, KEPT_AT_MIX, "smaller_class", "open_share"]


class KindRules(NamedTuple):
    suites: tuple[CohortSuite, ...]
    explainer: Callable[[History, OpenFindings], Explainer]


def rules_for(model: Model) -> KindRules:
    return model.kind.part("rules")


def build_ratio_metrics(name: str, title: str) -> list[MetricSpec]:
    """Return the metrics that `build_ratio_thresholds` names for the ratio `name`."""
    return [
        MetricSpec(name, title, "recalibrate", "ratio"),
        MetricSpec(f"half_{name}", f"{title}, in each half", "recalibrate", "ratio", cause=SYMPTOM),
        MetricSpec(UNPROVEN_EXCESS, f"{title}, significant or not", "recalibrate", "ratio"),
    ]


def build_ranking_metric(name: str, title: str, scale: Scale = "higher_is_worse") -> MetricSpec:
    """Return the spec of a measure of ranking. All of them detect the same fault."""
    return MetricSpec(name, title, "investigate", scale, cause="ranking")


def build_ratio_thresholds(column: str, limits: CalibrationLimits, tests: int) -> list[Threshold]:
    """On a ratio of actual to expected, and on that of each half, named `half_` and the same."""
    level = limits.significance / tests
    thresholds = [
        Threshold(UNPROVEN_EXCESS, None, high=limits.amber[1]),
        Threshold(f"{column}_low", None, low=limits.red[0]),
        Threshold(f"{column}_high", None, high=limits.red[1]),
    ]
    for name, own in ((column, level), (f"half_{column}", level / SECOND_LOOK)):
        thresholds.append(Threshold(name, "amber", *limits.amber, significance=own, style=".2f"))
        thresholds.append(Threshold(name, "red", *limits.red, significance=own, style=".2f"))
    return thresholds


def build_decline_thresholds(
    column: str, limits: RankingLimits | DecreaseLimits, tests: int
) -> list[Threshold]:
    return [
        *build_loss_thresholds(column, limits.amber, limits.red, limits.significance / tests),
        Threshold(f"{column}_high", None, high=limits.red, below_high=True),
    ]
