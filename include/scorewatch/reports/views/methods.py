"""How the figures of a pack are made, for a reader who has only the pack."""

from scorewatch.config.model import Model
from scorewatch.profiling.additive_score import get_score_unit
from scorewatch.queries.score_attribution import MIN_R_SQUARED
from scorewatch.reports.blocks import Card, Table
from scorewatch.reports.kind_views import views_for

_METHODS = {
    "Bins": "Frozen with the development snapshot. Numbers are cut at development's quantiles "
    "or the model file's edges; a very common value, each special code and missing values have "
    "bins of their own. Categories keep their 50 commonest levels.",
    "PSI": "The sum over bins of (a − e)·ln(a/e), where e is development's share and a the current "
    "one. Months and quarters add up the daily counts. A segment is compared with the same "
    "segment of development.",
    "The fill": "Where a bin is empty on one side only, that side's share is taken as "
    "max(0.0001, 0.5/its rows), and no more than the other side's. Such terms are marked.",
    "Stability status": "Amber or red takes a PSI past the limit and a significant p-value, from "
    "Pearson's test of homogeneity and a binomial test of each bin. A PSI past the limit that "
    "could be chance is inconclusive.",
    "Drift": "An amber or red PSI of the trailing 30 days, or of a monthly feed's month, that "
    "still shows in the latest deliveries. A single day's PSI has a status, but opens no alert.",
    "Change points": "The latest deliveries are compared with those just before them, by the "
    "Hellinger distance between their bins. A change point is a significant distance beyond both "
    "the PSI limit's equivalent and the column's own past noise. It is red if it has a sign of a "
    "broken feed, or moves the score by its red limit.",
    "Relationships": "Each column's correlation with its closest partners is held against that of "
    "earlier deliveries, or development's if that is weaker. This shows a wrong join that leaves "
    "every PSI unchanged.",
    "Cohorts": "The accounts scored in a calendar month, each with its first score. A quarter is "
    "its months together, with errors that allow for accounts scored again. There is no "
    "final figure until the outcome window and the reporting lag have passed for the whole month. "
    "Figures use booked accounts whose outcome is known; none is ever assumed.",
}
_AFTER_PERFORMANCE = {
    "Cohort status": "Amber or red takes a change past the limit that is also significant. Green "
    "takes a 90% interval that excludes the red limit. Anything between is inconclusive, "
    "as is a cohort whose outcomes are not whole.",
    "Alerts": "Each comes from a failed expectation of a Great Expectations suite, except that "
    "for a failed run. It is dated by the night that found it, and is open until data clears it. "
    "Alerts with one cause are one incident.",
}
_ATTRIBUTION = {
    "What moved the score": "The development score is fitted by least squares as a sum of one "
    "effect for each bin of each feature. A feature's contribution is the change in its bins' "
    "shares times their effects, or their points on a scorecard. The rest of the change in the "
    "mean score is unexplained. Features are ranked by contribution if the adjusted R² is at "
    f"least {MIN_R_SQUARED}.",
}
_FAIRNESS = {
    "Fairness": "The adverse impact ratio is a group's approval rate over its reference's, tested "
    "with Fisher's exact test. Where the model file names no reference, each group is also held "
    "against the best-approved other group. The score's SMD is the difference in mean score "
    "over the standard deviation of all scores. They screen for disparity, and are no legal "
    "findings.",
}


def methods(model: Model) -> Card:
    topics = {**_METHODS, **(_ATTRIBUTION if get_score_unit(model) else {})}
    topics |= {**views_for(model).methods, **_AFTER_PERFORMANCE}
    topics |= _FAIRNESS if model.fairness else {}
    return Card(
        "methods",
        "How the figures are made",
        table=Table(["Topic", "Method"], [*topics.items()]),
    )
