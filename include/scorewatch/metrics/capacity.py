"""Precision and recall when only a fixed number of each day's riskiest cases is reviewed."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from scorewatch.config.columns import Score
from scorewatch.metrics.metric_values import NO_BADS, MetricValue, Undefined, divide_or_undefined
from scorewatch.metrics.results import PrecisionCurve, PrecisionPoint
from scorewatch.metrics.scale import to_probability, to_risk
from scorewatch.metrics.score_counts import ScoreCounts
from scorewatch.metrics.summary import Confusion
from scorewatch.metrics.sums import Floats, dot

NAMES = ("precision_at_capacity", "recall_at_capacity", "reviewed", "reviewed_bads")
# Reviews cover a small fraction of the goods, so the curve is sampled densely at low rates.
_FALSE_POSITIVE_RATES = np.geomspace(1e-5, 1, 26)
_RECALLS = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class TopRiskCases:
    """The top `places` cases by risk in a partition of one day, with ties. Partitions add up."""

    places: int
    # Distinct risk values in descending order, and the number of cases at each.
    risk: Floats
    cases: Floats

    @classmethod
    def of(cls, risk: Floats, places: int) -> TopRiskCases:
        """Select the `places` highest values of `risk` and their ties, ignoring NaN."""
        risk = risk[~np.isnan(risk)]
        if len(risk) > places:
            risk = risk[risk >= np.partition(risk, -places)[-places]]
        distinct_risk, case_counts = np.unique(risk, return_counts=True)
        return cls(places, distinct_risk[::-1], case_counts[::-1].astype(float))

    def __add__(self, other: TopRiskCases) -> TopRiskCases:
        negated_risk, inverse_indices = np.unique(
            -np.append(self.risk, other.risk), return_inverse=True
        )
        case_counts = np.bincount(inverse_indices, np.append(self.cases, other.cases)).astype(float)
        kept_count = case_counts.cumsum().searchsorted(self.places) + 1
        return TopRiskCases(self.places, -negated_risk[:kept_count], case_counts[:kept_count])

    def get_review_boundary(self) -> tuple[float, float]:
        """Return the lowest reviewed risk, and the fraction of its cases that are reviewed."""
        if not len(self.risk):
            return 0, 0
        return self.risk[-1], min(1, (self.places - self.cases[:-1].sum()) / self.cases[-1])


def compute_review_probabilities(risk: Floats, places: int) -> Floats:
    """Return each case's probability of review among a day's top `places`; ties break randomly.

    Reference: McSherry and Najork (2008), Computing information retrieval performance measures
    efficiently in the presence of tied scores.

    >>> compute_review_probabilities(np.array([0.9, 0.5, 0.5, 0.1]), places=2).tolist()
    [1.0, 0.5, 0.5, 0.0]
    """
    min_reviewed_risk, tied_fraction = TopRiskCases.of(risk, places).get_review_boundary()
    return np.where(risk == min_reviewed_risk, tied_fraction, risk > min_reviewed_risk)


def compute_capacity_metrics(reviews: Confusion | None) -> dict[str, MetricValue]:
    """Return precision (reviewed bads / reviewed), recall (reviewed bads / bads) and the counts.

    Reference: Dal Pozzolo and others (2018), Credit card fraud detection: a realistic modeling and
    a novel learning strategy.

    >>> metrics = compute_capacity_metrics(Confusion(tp=20, fp=80, fn=60, tn=9840))
    >>> metrics["precision_at_capacity"], metrics["recall_at_capacity"]
    (0.2, 0.25)
    """
    if reviews is None:
        return dict.fromkeys(NAMES, Undefined("a sample has no daily queue"))
    reviewed_bads, reviewed_count = reviews.tp, reviews.tp + reviews.fp
    no_outcomes = Undefined("no case within the capacity has a known outcome")
    recall = (
        divide_or_undefined(reviewed_bads, reviewed_bads + reviews.fn, NO_BADS)
        if reviewed_count
        else no_outcomes
    )
    return dict(
        zip(
            NAMES,
            (
                divide_or_undefined(reviewed_bads, reviewed_count, no_outcomes),
                recall,
                reviewed_count,
                reviewed_bads,
            ),
            strict=True,
        )
    )


def compute_precision_recall(
    counts: ScoreCounts, score: Score
) -> tuple[dict[str, MetricValue], dict[str, Any]]:
    """Return average precision and the precision-recall curve, each in a dictionary by name.

    Average precision is the sum over thresholds of precision times the increase in recall.

    Reference: Davis and Goadrich (2006), The relationship between precision-recall and ROC curves.
    """
    if not (counts.all_bads and counts.all_goods):
        return {"average_precision": Undefined("it needs both goods and bads")}, {}
    goods, bads = counts.goods[::-1].cumsum(), counts.bads[::-1].cumsum()
    thresholds, precision = to_risk(score, counts.risk[::-1]), bads / (goods + bads)
    grid_indices = np.append(
        goods.searchsorted(_FALSE_POSITIVE_RATES * goods[-1]),
        bads.searchsorted(_RECALLS * bads[-1]),
    )
    # Include each point's preceding score, so that linear interpolation across a tie is exact.
    point_indices = np.unique(
        np.concatenate([grid_indices, grid_indices - 1, [len(goods)]]).clip(0, len(goods) - 1)
    )
    probabilities = to_probability(score, thresholds)
    expected = bads if probabilities is None else (probabilities * counts.accounts[::-1]).cumsum()
    columns = (
        *(
            thresholds[point_indices],
            precision[point_indices],
            bads[point_indices] / bads[-1],
            goods[point_indices] / goods[-1],
        ),
        expected[point_indices] / expected[-1]
        if probabilities is not None and expected[-1]
        else np.ones(len(point_indices)),
    )
    curve = PrecisionCurve(
        points=[*map(PrecisionPoint._make, np.column_stack(columns).tolist())],
        effective_goods=counts.all_goods**2 / counts.goods_squared.sum(),
        effective_bads=counts.all_bads**2 / counts.bads_squared.sum(),
    )
    average_precision = dot(precision, counts.bads[::-1]) / counts.all_bads
    return {"average_precision": average_precision}, {"precision_curve": curve}


def interpolate_recalls(curve: PrecisionCurve, false_positive_rate: float) -> tuple[float, float]:
    """Return the observed and the predicted recall, interpolated at `false_positive_rate`."""
    points = [PrecisionPoint(0, 0, 0, 0, 0), *curve.points]
    rates = [point.false_positive_rate for point in points]
    observed, predicted = zip(
        *((point.recall, point.promised_recall) for point in points), strict=True
    )
    return (
        float(np.interp(false_positive_rate, rates, observed)),
        float(np.interp(false_positive_rate, rates, predicted)),
    )


def compute_recall_standard_error(
    curve: PrecisionCurve, false_positive_rate: float, recall: float
) -> float:
    """Return the standard error of `recall` at a fixed `false_positive_rate`.

    It combines the binomial error of the bads with the error of a threshold estimated from few
    goods.

    Reference: Pepe (2003), The Statistical Evaluation of Medical Tests, section 5.2.3.
    """
    # Near the origin, this approximates a binormal ROC curve's slope against
    # ln(false_positive_rate).
    slope = 0.75 * recall * (1 - recall)
    flagged_goods = false_positive_rate * curve.effective_goods
    return math.sqrt(recall * (1 - recall) / curve.effective_bads + slope**2 / flagged_goods)
