"""Rows of the simulated study's tables."""

from collections import Counter
from collections.abc import Collection, Iterable
from statistics import fmean

from scorewatch.queries.reader import History
from scorewatch.schemas.incident import Incident

type Row = tuple[str, ...]
NO_ALERT = "no alert"
# The limits of the customary rules, which raise an alarm when any column's PSI reaches them.
PSI_LIMITS = (0.10, 0.25)


def format_share(count: int, total: int) -> str:
    return f"{count / total:.0%} ({count:,} of {total:,})"


def format_counts(texts: Iterable[str]) -> str:
    return "; ".join(f"{text} ({count})" for text, count in Counter(texts).most_common())


def summarise_false_incidents(
    name: str, histories: Iterable[History], duration: str = "two years"
) -> Row:
    """Return the incident counts and causes of lenders that are sound for `duration`."""
    causes = [[incident.cause for incident in history.incidents()] for history in histories]
    counts = [len(lender_causes) for lender_causes in causes]
    return (
        name,
        f"{fmean(counts):.2f} incidents in {duration}, and {max(counts)} at most, of {len(counts)}",
        format_counts(cause for lender_causes in causes for cause in lender_causes),
    )


def summarise_actions(
    name: str,
    histories: Iterable[History],
    expected_actions: Collection[str],
    metric_keywords: Collection[str] = (),
) -> Row:
    """Return how many lenders have exactly one incident, with one of `expected_actions`.

    With `metric_keywords`, the incident also needs an alert whose metric contains one of them.
    """

    def describe_incident(incident: Incident) -> str:
        is_related = not metric_keywords or any(
            keyword in alert.finding.metric
            for alert in incident.alerts
            for keyword in metric_keywords
        )
        return incident.action if is_related else f"{incident.action} of another metric"

    results = [
        " and ".join(map(describe_incident, history.incidents())) or NO_ALERT
        for history in histories
    ]
    errors = [result for result in results if result not in expected_actions]
    share = f"{len(results) - len(errors)} of {len(results)}"
    actions = "` or `".join(expected_actions)
    return name, f"One incident, `{actions}`, in {share}", format_counts(errors)
