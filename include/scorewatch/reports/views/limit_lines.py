"""Where an alert's limits lie on the chart of its figure, for one cohort. By severity."""

from collections.abc import Callable

from scorewatch.config.limits import Bands
from scorewatch.config.model import Model
from scorewatch.metrics.revenue import compute_decline_denominator
from scorewatch.reports.kind_views import Figures, LimitLines
from scorewatch.schemas.verdict import Finding


def of_ratio(expected: str) -> LimitLines:
    """On the side of the expected figure to which the actual one has moved."""

    def lines(model: Model, finding: Finding, now: Figures, _: Figures) -> dict[str, float]:
        if expected not in now:
            return {}
        limits, side = model.limits.calibration, (finding.value or 0) > 1
        aim = now[expected] * limits.target
        return {"amber": aim * limits.amber[side], "red": aim * limits.red[side]}

    return lines


def of_ranking(figure: str, as_charted: Callable[[float], float] = float) -> LimitLines:
    def lines(model: Model, finding: Finding, now: Figures, then: Figures) -> dict[str, float]:
        # A floor is a line of its own.
        if figure not in then or not finding.metric.endswith("_fall"):
            return {}
        usual = min(then[figure], now.get(f"{figure}_at_mix", then[figure]))
        found = below(usual, then[figure], model.limits.ranking)
        return {severity: as_charted(limit) for severity, limit in found.items()}

    return lines


def as_area(gini: float) -> float:
    return (gini + 1) / 2


def of_revenue(figure: str, stake: str) -> LimitLines:
    def lines(model: Model, _: Finding, now: Figures, then: Figures) -> dict[str, float]:
        if figure not in then:
            return {}
        return below(
            then[figure],
            compute_decline_denominator(then[figure], then[stake]),
            model.limits.revenue,
        )

    return lines


def below(usual: float, size: float, falls: Bands) -> dict[str, float]:
    """Where the limits are falls from `usual`, as shares of `size`."""
    return {"amber": usual - falls.amber * size, "red": usual - falls.red * size}


def at_odds(usual: float, times: float) -> float:
    """The share whose odds are so many times those of the usual share."""
    return usual * times / (usual * times + 1 - usual)
