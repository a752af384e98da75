"""The confusion matrix and its rates. Bad is the positive class."""

from scorewatch.metrics.metric_values import (
    NO_BADS,
    NO_CUTOFF,
    NO_GOODS,
    MetricValue,
    Undefined,
    divide_or_undefined,
)
from scorewatch.metrics.summary import Confusion

NAMES = ("tp", "fp", "fn", "tn", "accuracy", "recall", "specificity", "precision", "f1")


def compute_classification_metrics(
    confusion: Confusion | None, has_declined: bool
) -> dict[str, MetricValue]:
    """Return the confusion matrix and its rates, under the keys in `NAMES`.

    recall = tp/(tp + fn), precision = tp/(tp + fp), and F1 is their harmonic mean.

    Reference: Fawcett (2006), An introduction to ROC analysis.
    """
    if confusion is None:
        return dict.fromkeys(NAMES, NO_CUTOFF)
    tp, fp, fn, tn = confusion
    recall = divide_or_undefined(tp, tp + fn, NO_BADS)
    precision = divide_or_undefined(tp, tp + fp, Undefined("no account is predicted bad"))
    if has_declined and tp + fp == 0:
        recall = precision = Undefined("every applicant predicted bad was declined")
    undefined_rates = [rate for rate in (recall, precision) if isinstance(rate, Undefined)]
    return {
        "tp": tp,
        "fp": fp,
        "fn": fn,
        "tn": tn,
        "accuracy": (tp + tn) / (tp + fp + fn + tn),
        "recall": recall,
        "specificity": divide_or_undefined(tn, tn + fp, NO_GOODS),
        "precision": precision,
        "f1": undefined_rates[0] if undefined_rates else 2 * tp / (2 * tp + fp + fn),
    }
