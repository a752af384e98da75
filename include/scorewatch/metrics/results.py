"""The stored aggregates of a cohort's performance. Imports neither SciPy nor NumPy."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from scorewatch.metrics.metric_values import MetricValue, Undefined


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class RocPoint(NamedTuple):
    goods: float  # the false positive rate
    bads: float  # the true positive rate


class KsPoint(NamedTuple):
    """The shares of all goods and of all bads in the riskiest `depth` of the accounts."""

    depth: float
    goods: float
    bads: float


class CutoffPoint(NamedTuple):
    cutoff: float
    approval_rate: float  # among the measured accounts
    net_revenue: float


class PrecisionPoint(NamedTuple):
    """The metrics of flagging the accounts at `threshold` or riskier."""

    threshold: float
    precision: float
    recall: float
    false_positive_rate: float
    # Their share of the expected bads. 1 where the score gives no probability.
    promised_recall: float


class PrecisionCurve(Result):
    # The riskiest first.
    points: list[PrecisionPoint]
    # Kish's sample sizes.
    effective_goods: float
    effective_bads: float


class Group(Result):
    """Actual and expected bads among some accounts. With weights these are sums of weights."""

    n: float
    bads: float
    expected: float | None


class Band(Group):
    index: int
    jeffreys_p: float | None
    # None where the model file gives no correlation.
    correlated_p: float | None = None


class ScoreGroups(Result):
    """Goods and bads in narrow groups of scores, the safest first."""

    # The group boundaries, as risk: the score, negated where higher is safer.
    edges: list[float]
    goods: list[float]
    bads: list[float]


class ScoreTable(Result):
    """A row for each score, or for each group of scores where there are many. The safest first."""

    distinct_scores: int
    # Each row's safest score, to six digits.
    safest: list[float]
    goods: list[float]
    bads: list[float]
    # How many rows pass the cut-off, if there is one.
    accepted_rows: int | None
    # Each row's revenue if accepted minus if declined. Empty without revenue.
    gains: list[float]
    if_all_declined: float


class DesignEffects(Result):
    """The factor by which repeated scoring of the same accounts inflates each variance."""

    bads: float = 1
    auc: float = 1
    ks: float = 1
    net_revenue: float = 1
    book_revenue: float = 1


NO_REPEATS = DesignEffects()


class Performance(Result):
    """Each metric is in `figures`, or else in `undefined` with the reason."""

    n: int
    figures: dict[str, float]
    undefined: dict[str, str]
    gains: list[float] = []  # at depth 0.01, 0.02 … 1
    ks_curve: list[KsPoint] = []
    bands: list[Band] = []
    halves: list[Group] = []  # the safer, then the riskier
    cutoffs: list[CutoffPoint] = []  # by rising cut-off
    by_score: ScoreTable | None = None
    # Only where the model has a capacity.
    precision_curve: PrecisionCurve | None = None
    # Stored only for development, so that it can be reweighted to a cohort's scores.
    score_groups: ScoreGroups | None = None
    # The errors and p-values in `figures` already allow for these.
    design_effects: DesignEffects = NO_REPEATS
    # Results specific to the model type, as the JSON of that type's own schema.
    details: dict[str, Any] = {}
    # The performance of each column, if the score has several.
    by_column: dict[str, Performance] = {}

    @classmethod
    def of(cls, n: int, figures: Mapping[str, MetricValue], **fields: Any) -> Performance:
        """Build a `Performance`, splitting `figures` into defined values and undefined reasons."""
        undefined = {
            name: value.reason for name, value in figures.items() if isinstance(value, Undefined)
        }
        defined = {
            name: value for name, value in figures.items() if not isinstance(value, Undefined)
        }
        return cls(n=n, figures=defined, undefined=undefined, **fields)

    def parse_details[Details: Result](self, schema: type[Details]) -> Details:
        """Parse `details` as an instance of `schema`."""
        return schema.model_validate(self.details)

    def differs_from(self, previous: Performance) -> bool:
        """Return True if a metric of `previous` has changed, or has gained or lost its value.

        The tolerance allows for floating-point differences between processors. Metrics that
        `previous` does not name are ignored.
        """
        return any(name in self.figures for name in previous.undefined) or not all(
            math.isclose(
                previous_value, self.figures.get(name, math.nan), rel_tol=1e-7, abs_tol=1e-12
            )
            for name, previous_value in previous.figures.items()
        )

    def compute_gain_points(self) -> list[tuple[float, float, float, float, float]]:
        """Return (depth, gain, lift, perfect model's gain, random model's gain) at each depth."""
        depths = [percent / 100 for percent in range(1, len(self.gains) + 1)]
        bads, accounts = sum(band.bads for band in self.bands), sum(band.n for band in self.bands)
        return [
            (depth, gain, gain / depth, min(1.0, depth / (bads / accounts)), depth)
            for depth, gain in zip(depths, self.gains, strict=True)
        ]

    @property
    def roc(self) -> list[RocPoint]:
        return [RocPoint(point.goods, point.bads) for point in self.ks_curve]
