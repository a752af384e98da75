"""The type of a metric value: a number, or the reason why it is undefined."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Undefined:
    reason: str


MetricValue = float | Undefined

NO_ACCOUNTS = Undefined("no account has a good or bad outcome")
NO_BADS = Undefined("no account went bad")
NO_GOODS = Undefined("every account went bad")
NO_CUTOFF = Undefined("the model has no cut-off")


def divide_or_undefined(numerator: float, denominator: float, otherwise: Undefined) -> MetricValue:
    """Return `numerator` / `denominator`, or `otherwise` if `denominator` is not positive."""
    return numerator / denominator if denominator > 0 else otherwise
