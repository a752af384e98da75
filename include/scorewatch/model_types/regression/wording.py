"""What a pack says of the limits, the definitions and the methods."""

from collections.abc import Iterator

from scorewatch.config.model import Model
from scorewatch.reports.views.setup import fall_limits, ratio_limits

METHODS = {
    "Bias": "The mean of realised less predicted, over closed accounts. Its p-value is the "
    "one-sided paired t-test for estimates that are too low. Realised values are taken as they "
    "come, also below 0 and above 100%.",
    "Calibration": "The realised total over the predicted one, overall and in each half of the "
    "estimates. Its error is the larger of the cohort's own and development's at that size.",
    "Open accounts": "An account without a realised value is open, and quick cures close first. "
    "So too high a ratio must hold if the open come out as predicted. Too low a ratio, and green, "
    "must hold if they come out at their worst: 100% for a share, and three times the estimate "
    "for an amount. A cohort is restated as they close.",
    "Ranking": "gAUC is (D + 1)/2, where D is Somers' D of the table of estimated against realised "
    "segments: the ECB's twelve for shares, and the score's bins for amounts. Only the part of a "
    "fall in D or in Spearman's correlation that the mix of estimates and of realised values does "
    "not explain is judged.",
}


def limit_rows(model: Model) -> Iterator[list[str]]:
    limits = model.limits
    yield ratio_limits("Realised/predicted", limits.calibration)
    yield fall_limits("Somers' D and Spearman's correlation", limits.ranking)
    yield [
        "Accounts still open",
        f"over {limits.data.max_unknown_fraction:.0%} is never green",
        "",
        "",
    ]


def definition_rows(model: Model) -> Iterator[tuple[str, str]]:
    score = model.score
    yield "Score", f"{score.column} ({', '.join(filter(None, [score.kind, score.unit]))})"
    if applied := model.development.recalibrated:
        yield "Development rescored", f"{applied.slope:g} × the sample's {applied.intercept:+g}"
    if outcomes := model.outcomes:
        closed = outcomes.closed
        once = f", once {closed.column} is {' or '.join(closed.values)}" if closed else ""
        yield "Realised value", outcomes.label + once
