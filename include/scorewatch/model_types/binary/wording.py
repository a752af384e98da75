"""What a pack says of the limits, the definitions and the methods."""

from collections.abc import Iterator

from scorewatch.config.model import Model
from scorewatch.reports.views.setup import fall_limits, ratio_limits

METHODS = {
    "Decisions": "The share of rows past the cut-off, the share of booked accounts that failed it, "
    "and the share of passing rows that were declined are each held against development, as odds.",
    "Ranking": "AUC counts a tie as half, and its error is DeLong's. Gini is 2·AUC − 1. KS is the "
    "widest gap between the score distributions of goods and bads. The baseline is development, "
    "limited to booked rows where applicants are declined. Only the part of a fall that the mix "
    "of scores does not explain is judged.",
    "Confusion matrix": "Bad is the positive class. Recall is TP/(TP + FN), specificity "
    "TN/(TN + FP), precision TP/(TP + FP), and F1 is 2·TP/(2·TP + FP + FN).",
    "Calibration": "Actual bads over the sum of the predicted probabilities, overall and in each "
    "half of the score. Points without a scaling are held against development's bad rates in the "
    "same bins. Jeffreys' p is BetaCDF(mean probability; bads + ½, goods + ½).",
    "Book revenue": "What the booked accounts earned, whatever the cut-off said: realised cash, or "
    "else the amounts for an accepted good and an accepted bad. Overrides are the part earned by "
    "accounts that failed the cut-off.",
    "Net revenue": "The value of the model's own decisions. "
    "Each account earns its cell of the confusion matrix, times its exposure if one "
    "is named, or else its realised cash. The best cut-off is found with hindsight, and is only "
    "ever tighter where applicants were declined.",
    "Early and estimated": "A vintage is the share of a cohort that has gone bad after so many "
    "months. Young cohorts that are well ahead of their expected bads raise an early warning, "
    "which is no final figure. An estimate assumes that the probabilities are right, and raises "
    "no alert.",
}


def limit_rows(model: Model) -> Iterator[list[str]]:
    limits = model.limits
    yield ratio_limits("Actual/expected bads", limits.calibration)
    yield fall_limits("Gini and KS", limits.ranking)
    if model.score.capacity:
        yield fall_limits("Recall at the depth that is reviewed", limits.recall)
    if model.revenue:
        which = "Book and net" if model.has_book_revenue else "Net"
        yield fall_limits(f"{which} revenue per account", limits.revenue)
    for name, floor in (("AUC", limits.ranking.min_auc), ("KS", limits.ranking.min_ks)):
        if floor:
            yield [name, f"below {floor:g}", "", f"{limits.ranking.significance:g} ÷ segments"]


def definition_rows(model: Model) -> Iterator[tuple[str, str]]:
    score = model.score
    direction = "higher is safer" if score.higher_is_safer else "higher is riskier"
    yield "Score", f"{score.column} ({score.kind}, {direction})"
    yield "Cut-off", "none" if score.cutoff is None else f"{score.cutoff:g}"
    if score.correlation is not None:
        yield "Correlation of defaults", f"{score.correlation:g}"
    if score.capacity:
        yield (
            "Capacity",
            f"each day's {score.capacity:,} riskiest cases; ties share the last places; "
            "days counted before a change keep their capacity",
        )
    if applied := model.development.recalibrated:
        formula = f"{applied.slope:g} × the sample's log-odds {applied.intercept:+g}"
        yield "Development rescored", formula
    if outcomes := model.outcomes:
        bad = outcomes.bad
        labels = " or ".join(bad) if isinstance(bad, tuple) else f"{bad.at_least:g} or more"
        yield "Bad", f"{outcomes.label} is {labels} ({outcomes.layout} layout)"
