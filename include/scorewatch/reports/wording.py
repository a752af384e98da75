"""The names, signs and number formats that every report shares."""

from datetime import date
from typing import NamedTuple

from scorewatch.common.periods import Period
from scorewatch.config.model import Model
from scorewatch.schemas.alert import Alert
from scorewatch.schemas.incident import Incident
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.text_formatting import format_count, format_segment_suffix
from scorewatch.schemas.verdict import SHIFT_KINDS


class Look(NamedTuple):
    """A status has a word, a sign and a shape, so that colour is never all there is to it."""

    word: str
    sign: str
    shape: str
    colour: str


_SLATE = "#7c879b"
LOOKS = {
    "red": Look("Red", "■", "square", "#dc3545"),
    "stale": Look("Stale", "◷", "diamond", "#8b5cf6"),
    "broken": Look("Broken", "×", "square", "#dc3545"),
    "amber": Look("Amber", "▲", "triangle-up", "#e99a0b"),
    "no_data": Look("No data", "+", "cross", "#8b5cf6"),
    "inconclusive": Look("Inconclusive", "◆", "diamond", _SLATE),
    "undefined": Look("Undefined", "▼", "triangle-down", _SLATE),
    "pending": Look("Pending", "►", "triangle-right", _SLATE),
    "green": Look("Green", "●", "circle", "#22a06b"),
    "info": Look("No limit", "·", "circle", "#4f7fcf"),
}
_SUBJECTLESS = {
    "calibration": "Calibration",
    "ranking": "Ranking",
    "revenue": "Revenue",
    "early_warning": "Early warning",
    "migration": "Migration",
    "fairness": "Fairness",
}


class _Label(NamedTuple):
    text: str
    style: str
    # Whether it is money, or in the model's own unit, so that a small one needs more decimals.
    is_amount: bool = False


LABELS = {
    "auc": _Label("AUC", ".3f"),
    "auc_se": _Label("Standard error of AUC", ".4f"),
    "gini": _Label("Gini", ".3f"),
    "gini_at_mix": _Label("Development's Gini at this score mix", ".3f"),
    "ks": _Label("KS", ".3f"),
    "ks_at_mix": _Label("Development's KS at this score mix", ".3f"),
    "bad_rate": _Label("Bad rate", ".2%"),
    "expected_bad_rate": _Label("Expected bad rate", ".2%"),
    "jeffreys_p": _Label("Jeffreys p", "p"),
    "correlated_p": _Label("p with correlated defaults", "p"),
    "grades_out_of_order": _Label("Neighbouring grades out of order", ".0f"),
    "hosmer_lemeshow_p": _Label("Hosmer-Lemeshow p", "p"),
    "spiegelhalter_z": _Label("Spiegelhalter z", ".2f"),
    "brier": _Label("Brier score", ".4f"),
    "intercept_shift": _Label("Log-odds shift needed", "+.3f"),
    "calibration_intercept": _Label("Calibration intercept", "+.3f"),
    "calibration_slope": _Label("Calibration slope", ".3f"),
    "accuracy": _Label("Accuracy", ".1%"),
    "recall": _Label("Recall", ".1%"),
    "specificity": _Label("Specificity", ".1%"),
    "precision": _Label("Precision", ".1%"),
    "f1": _Label("F1", ".3f"),
    "precision_at_capacity": _Label("Precision at capacity", ".1%"),
    "recall_at_capacity": _Label("Recall at capacity", ".1%"),
    "average_precision": _Label("Average precision", ".3f"),
    "macro_f1": _Label("Macro F1", ".3f"),
    "macro_auc": _Label("Macro AUC", ".3f"),
    "log_loss": _Label("Log loss", ".4f"),
    "share_gap": _Label("Widest gap in class shares", ".1%"),
    "book_revenue": _Label("Book revenue", ",.0f", is_amount=True),
    "book_revenue_per_account": _Label("Book revenue per account", ",.2f", is_amount=True),
    "book_revenue_se": _Label("Standard error of book revenue per account", ",.2f", is_amount=True),
    "override_revenue": _Label("Book revenue from overrides", ",.0f", is_amount=True),
    "net_revenue": _Label("Net revenue", ",.0f", is_amount=True),
    "net_revenue_per_account": _Label("Net revenue per account", ",.2f", is_amount=True),
    "best_cutoff": _Label("Best cut-off", ".4g"),
    "best_net_revenue": _Label("Net revenue at the best cut-off", ",.0f", is_amount=True),
    "mean_actual": _Label("Mean realised", ",.1f", is_amount=True),
    "mean_predicted": _Label("Mean predicted", ",.1f", is_amount=True),
    "weighted_actual": _Label("Mean realised, by exposure", ",.1f", is_amount=True),
    "weighted_predicted": _Label("Mean predicted, by exposure", ",.1f", is_amount=True),
    "open_share": _Label("Still open", ".1%"),
    "mean_actual_at_worst": _Label(
        "Mean realised, with the open at their worst", ",.1f", is_amount=True
    ),
    "bias": _Label("Bias", ",.1f", is_amount=True),
    "bias_se": _Label("Standard error of the bias", ",.1f", is_amount=True),
    "bias_p": _Label("t-test p", "p"),
    "mae": _Label("Mean absolute error", ",.1f", is_amount=True),
    "rmse": _Label("Root mean squared error", ",.1f", is_amount=True),
    "gauc": _Label("gAUC", ".3f"),
    "gauc_se": _Label("Standard error of gAUC", ".4f"),
    "somers_d": _Label("Somers' D", ".3f"),
    "somers_d_at_mix": _Label("Development's Somers' D at this level and mix", ".3f"),
    "spearman": _Label("Spearman's correlation", ".3f"),
}
# The figure that an alert holds against its limit. A fault in the data needs no entry.
_JUDGED = {
    "psi": _Label("the PSI", ".3f"),
    "auc": _Label("the AUC", ".3f"),
    "ks": _Label("KS", ".3f"),
    "actual_to_expected": _Label("the ratio of actual to expected bads", ".2f"),
    "half_actual_to_expected": _Label("that half's ratio of actual to expected bads", ".2f"),
    "early_actual_to_expected": _Label("the ratio of bads so far to those expected so far", ".2f"),
    "past_cutoff_odds": _Label("the odds ratio of failing the cut-off", ".2f"),
    "override_odds": _Label("the odds ratio of overrides", ".2f"),
    "decline_odds": _Label("the odds ratio of declines", ".2f"),
    "downgrade_odds": _Label("the odds ratio of a downgrade", ".2f"),
    "upgrade_odds": _Label("the odds ratio of an upgrade", ".2f"),
    "jump_odds": _Label("the odds ratio of a jump", ".2f"),
    "excess_exits": _Label("the share that left, beyond the usual,", ".0%"),
    "grade_actual_to_expected": _Label("that grade's ratio of actual to expected bads", ".2f"),
    "grade_inversion": _Label("the ratio of the two default rates", ".2f"),
    "queue_to_capacity": _Label("the ratio of the queue to the capacity", ".2f"),
    "top_recall_fall": _Label("the fall in recall at that depth, mix aside,", ".0%"),
    "adverse_impact_ratio": _Label("the adverse impact ratio", ".2f"),
    "best_group_ratio": _Label("its ratio to the best other group", ".2f"),
    "correlation_lost": _Label("the share of their correlation that is lost", ".0%"),
    "volume_ratio": _Label("the ratio of these rows to the usual number", ".2f"),
    "gini_fall": _Label("the fall in Gini, mix aside,", ".0%"),
    "ks_fall": _Label("the fall in KS, mix aside,", ".0%"),
    "class_ratio": _Label("the ratio of that class's accounts to those expected", ".2f"),
    "half_class_ratio": _Label("that half's ratio of actual to expected", ".2f"),
    "macro_gini_fall": _Label("the fall in macro Gini, mix aside,", ".0%"),
    "class_gini_fall": _Label("the fall in that class's Gini, mix aside,", ".0%"),
    "revenue_fall": _Label("the fall in net revenue per account", ".0%"),
    "book_revenue_fall": _Label("the fall in the book's revenue per account", ".0%"),
    "realised_to_predicted": _Label("the ratio of realised to predicted", ".2f"),
    "half_realised_to_predicted": _Label("that half's ratio, at the cohort's scale,", ".2f"),
    "somers_d_fall": _Label("the fall in Somers' D, mix aside,", ".0%"),
    "spearman_fall": _Label("the fall in Spearman's correlation, mix aside,", ".0%"),
    "coverage": _Label("the share of accounts with a known outcome", ".1%"),
}
# Why a change point has its severity, by its metric. Its summary gives the figure.
_CHANGE_POINT_REASONS = {
    "fault_ratio": "the change has a sign of a broken feed",
    "score_change_ratio": "the score itself moved by its red limit or more",
    "change_ratio": "the change is beyond the column's normal noise, with no sign of a broken feed",
}
# An incident's other alerts are named up to this many.
_MOST_SYMPTOMS = 6


def revenue_metrics(model: Model) -> list[str]:
    """The book leads where it is known. Otherwise it only supposes that every row was booked."""
    book = ["book_revenue", "book_revenue_per_account", "book_revenue_se", "override_revenue"]
    net = ["net_revenue", "net_revenue_per_account"]
    return [] if model.revenue is None else book + net if model.has_book_revenue else net + book


def judged_revenues(model: Model) -> list[str]:
    """Those that have limits, the book's first."""
    book = ["book_revenue_per_account"] if model.has_book_revenue else []
    return [*book, "net_revenue_per_account"] if model.revenue else []


def revenue_note(model: Model) -> str:
    if not model.has_bads:
        return "Net revenue is the value of the model's own predictions."
    earned = (
        "the booked accounts earned" if model.has_book_revenue else "every row would earn if booked"
    )
    return (
        f"Book revenue is what {earned}, and overrides are those among them that failed the "
        "cut-off. Net revenue is the value of the model's own decisions."
    )


def against_limit(alert: Alert) -> str:
    """Why it has its colour. Empty where the summary says it all."""
    finding = alert.finding
    if finding.kind == "change_point":
        return f"It is {finding.severity} because {_CHANGE_POINT_REASONS[finding.metric]}."
    if finding.metric not in _JUDGED or finding.value is None:
        return ""
    label, style, _ = _JUDGED[finding.metric]
    figure = f"{finding.value:{style}}"
    if finding.bound is not None and figure == f"{finding.bound:{style}}":
        # Rounded, it would seem to be on its limit.
        figure = f"{finding.value:{'.2%' if style.endswith('%') else '.4f'}}"
    return f"It is {finding.severity} because {label} is {figure}, and should be {finding.limit}."


def why_its_colour(incident: Incident) -> str:
    worst = next(each for each in incident.current if each.finding.severity == incident.severity)
    if worst is incident.lead:
        return against_limit(worst)
    return f"It is red because of another of its alerts: {worst.finding.summary}"


def extent(incident: Incident) -> str:
    """When it began, whom it touches and what it costs."""
    finding, impact = incident.lead.finding, incident.lead.impact
    if finding.period.grain in ("day", "trailing"):
        is_estimate = finding.kind != "data" and finding.action != "fix_data"
        said = [f"The incident began {'around' if is_estimate else 'on'} {incident.began_on}."]
    else:
        said = [f"It began with the accounts scored in {Period.month(incident.began_on)}."]
    if impact and impact.accounts:
        when = f"from {impact.first} to {impact.last}"
        when = f"on {impact.last}" if impact.first == impact.last else when
        least = "at least " if finding.kind in SHIFT_KINDS else ""
        said.append(f"Accounts affected: {least}{impact.accounts:,}, scored {when}.")
    if impact and impact.monthly_cost:
        rounded = rough_cost(impact.monthly_cost)
        said.append(
            f"It costs about {rounded:,.0f} a month, against development's revenue per account."
        )
    return " ".join(said)


def rough_cost(cost: float) -> float:
    """It rests on one cohort, so two digits are all that is known."""
    return float(f"{cost:.2g}")


def coverage_of(period: Period, last_night: date | None, known_on: date | None = None) -> str:
    """What a pack covers."""
    if last_night and period.first <= last_night < period.last:
        return f"Incomplete: it covers {period.first} to {last_night}, the last night finished."
    known = f", as known after the night of {known_on}" if known_on else ""
    return f"It covers {period.first} to {period.last}, and the cohorts mature by then{known}."


def symptoms(incident: Incident) -> str:
    """The other alerts that still hold, each check once."""
    segments: dict[str, list[str]] = {}
    for alert in incident.others:
        segments.setdefault(_check_of(alert), []).append(alert.finding.segment)
    named = []
    for check, segment_names in segments.items():
        names = [name for name in segment_names if name != ALL]
        where = names[0] if len(names) == 1 else format_count(len(names), "segment")
        where = f"the book and {where}" if ALL in segment_names else where
        named.append(f"{check[0].lower()}{check[1:]}{f' in {where}' if names else ''}")
    if not named:
        return ""
    more = ["and more"] if named[_MOST_SYMPTOMS:] else []
    count = format_count(len(incident.others), "other alert")
    # A model's drift is one incident, whether or not its columns have one cause.
    is_by_cause = incident.lead.grouping == "by_cause" or incident.lead.follows_change
    prefix = "The same cause explains" if is_by_cause else "The incident has"
    return f"{prefix} {count}: {'; '.join([*named[:_MOST_SYMPTOMS], *more])}."


def topic(alert: Alert) -> str:
    """What an alert is about, like 'Drift in income in channel=web'."""
    return _check_of(alert) + format_segment_suffix(alert.finding.segment)


def _check_of(alert: Alert) -> str:
    kind = alert.finding.kind
    joint = {
        "stability": "Drift in",
        "change_point": "Sudden change in",
        "data": "Data:",
        "decisions": "Decisions:",
        "relationship": "Relationships of",
        "custom": "Suite",
    }.get(kind, f"{kind.replace('_', ' ').capitalize()}:")
    return _SUBJECTLESS.get(kind) or f"{joint} {alert.finding.subject}"


def subject_of(alert: Alert) -> str:
    finding = alert.finding
    return _SUBJECTLESS.get(finding.kind, finding.subject) + format_segment_suffix(finding.segment)
