"""Each attribute's groups against their reference: over time, in one period, and by outcomes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from scorewatch.common.hashing import compute_digest
from scorewatch.common.periods import DEVELOPMENT, Grain, Period
from scorewatch.config.groups import MIN_GROUP_SIZE
from scorewatch.metrics.fairness import RATIO
from scorewatch.profiling.groups import get_monitored_groups
from scorewatch.queries.fairness import (
    JudgedParity,
    deciding_parities,
    group_calibration,
    parities,
    recent_parities,
)
from scorewatch.queries.judged_cohorts import latest_mature
from scorewatch.reports.blocks import (
    NO_SEGMENT,
    Card,
    Cell,
    Choice,
    Line,
    Section,
    Table,
    Tile,
    figure,
)
from scorewatch.reports.scope import Scope
from scorewatch.reports.views.trends import Trend
from scorewatch.reports.wording import LOOKS
from scorewatch.schemas.groups import (
    AT_CUTOFF,
    BEST_GROUP_RATIO,
    RATIO_STATISTICS,
    GroupMetrics,
    get_assessment_key,
)
from scorewatch.schemas.snapshot import ALL, Groups
from scorewatch.schemas.text_formatting import format_sentence

_MOST_CHARTED = 6
# Each metric's heading and style.
_DECISIONS = {
    "approval_rate": ("Approved", ".1%"),
    RATIO: ("Adverse impact ratio", ".2f"),
    "development": ("In development", ".2f"),
    BEST_GROUP_RATIO: ("Against the best other group", ".2f"),
    AT_CUTOFF: ("By the cut-off alone", ".2f"),
    "adverse_impact_p": ("Fisher's p", "p"),
    "approval_gap": ("Gap", "+.1%"),
    "override_rate": ("Overridden", ".1%"),
    "score_smd": ("Score SMD", "+.2f"),
}
_OUTCOMES = {
    "bad_rate": ("Bad rate", ".1%"),
    "expected_bad_rate": ("Expected", ".1%"),
    "mean_actual": ("Mean realised", ".4g"),
    "mean_predicted": ("Mean predicted", ".4g"),
    "actual_to_expected": ("Actual/expected", ".2f"),
    "actual_to_expected_p": ("Jeffreys p", "p"),
}
_SMALL_GROUPS = (
    f"A group under {MIN_GROUP_SIZE} accounts is left out, as is a size that would reveal it."
)


def fairness_sections(
    scope: Scope, grain: Grain, period: Period | None = None, choices: Sequence[Choice] = ()
) -> Iterator[Section]:
    """One for each attribute. Its tables are of this period, or else of the latest."""
    scope = replace(scope, segment=ALL)
    for place, groups in enumerate(
        get_monitored_groups(scope.model, scope.history.snapshot).values()
    ):
        name, title = groups.bins.column, f"Fairness by {groups.bins.column}"
        stored = parities(scope.history, name, last=scope.until)
        then = next((each for each in stored if each.period == DEVELOPMENT), None)
        own = [each for each in stored if each.period.grain == grain]
        now = next((each for each in own[::-1] if period in (None, each.period)), None)
        note = f"No row of {period or 'any delivery so far'} has a known {name}."
        cards: list[Card | None] = []
        if now:
            note = (
                f"The reference is {now.parity.reference}. "
                "These are screening figures, and no legal findings."
            )
            trends = [
                ratio_trend(scope, name, segment, grain, metric)
                for segment, metric in _select_charted_ratios(now)
            ]
            cards = [
                _decisions(groups, now, then),
                *(card and replace(card, across=min(2, len(trends))) for card in trends),
                _outcomes(scope, name, grain),
            ]
        cards = [
            card and replace(card, id=f"{card.id}-{place}", segment=NO_SEGMENT) for card in cards
        ]
        yield Section(f"fairness-{place}", title, cards, note, () if place else choices)


def _select_charted_ratios(judged: JudgedParity) -> list[tuple[str, str]]:
    """Return the lowest ratios to the reference, and breached ones to another group."""
    ratios = sorted(
        (group.figures[metric], group.segment, metric)
        for group in judged.parity.groups
        for metric in judged.parity.get_comparators(group.segment)
        if metric == RATIO or judged.assessment(group.segment, metric).status in ("amber", "red")
    )
    return [(segment, metric) for _, segment, metric in ratios[:_MOST_CHARTED]]


def ratio_trend(
    scope: Scope, attribute: str, segment: str, grain: Grain, metric: str
) -> Card | None:
    trend = Trend(".2f", scope.unfinished(grain))
    for each in parities(scope.history, attribute, last=scope.until):
        ratio, assessment = each.parity.figure(segment, metric), each.assessment(segment, metric)
        if each.period == DEVELOPMENT and ratio is not None:
            trend.guide("dev.", ratio)
        if each.period.grain != grain:
            continue
        trend.line("Actual", each.period, ratio)
        if ratio is not None:
            low, high, _ = (each.parity.figure(segment, name) for name in RATIO_STATISTICS[metric])
            trend.point(each.period, ratio, assessment.status, assessment.reason)
            trend.interval(each.period, low or 0, high or 0)
            figures = {"group": segment, metric: ratio, "low_90": low, "high_90": high}
            trend.export(each.period, **figures, status=assessment.status)
    trend.limit("amber", scope.model.limits.fairness.amber)
    trend.limit("red", scope.model.limits.fairness.red)
    title, comparator = f"Adverse impact ratio of {segment}, by {grain}", "the reference's"
    if metric == BEST_GROUP_RATIO:
        title = f"{segment} against the best other group, by {grain}"
        comparator = "that of the best-approved other group"
    note = f"Its approval rate over {comparator}. Bars are 90% intervals."
    chart = trend.chart(".2f", "free", height=160)
    return trend.card(
        f"impact-{compute_digest(get_assessment_key(segment, metric))[:6]}", title, note, chart
    )


def _table(
    groups: list[GroupMetrics], columns: dict[str, tuple[str, str]]
) -> tuple[list[str], list[Line], list[str]]:
    known = [name for name in columns if any(name in group.figures for group in groups)]
    rows: list[Line] = [
        [
            Cell(group.segment, note=next(iter(group.undefined.values()), "")),
            figure(group.rows, ",.0f"),
            *(figure(group.figures.get(name), columns[name][1]) for name in known),
        ]
        for group in groups
    ]
    return ["Group", "Accounts", *(columns[name][0] for name in known)], rows, known


def _decisions(groups: Groups, now: JudgedParity, then: JudgedParity | None) -> Card:
    parity, shown = now.parity, [group.model_copy(deep=True) for group in now.parity.groups]
    for group in shown:
        if then and (usual := then.parity.figure(group.segment)) is not None:
            group.figures["development"] = usual
    header, rows, known = _table(shown, _DECISIONS)
    for group, row in zip(shown, rows, strict=True):
        for metric in RATIO_STATISTICS.keys() & group.figures.keys():
            cell = figure(group.figures[metric], ".2f", now.assessment(group.segment, metric))
            if metric == BEST_GROUP_RATIO:
                remarks = f"against {group.best_group}", cell.note
                cell = cell._replace(note="; ".join(filter(None, remarks)))
            row[2 + known.index(metric)] = cell
        if group.segment == parity.reference:
            row[0] = Cell(group.segment, note="the reference")
    said = [
        "Approved means booked." if parity.has_decisions else "Approved means passing the cut-off."
    ]
    if then is None:
        said.append(f"Development has no figure. {format_sentence(groups.why_no_development)}")
    elif not then.parity.has_decisions and groups.cutoff is not None:
        said.append(f"Development's ratio is of passing the cut-off of {groups.cutoff:g}.")
    title = f"Decisions in {now.period}{' so far' if parity.is_unfinished else ''}"
    return Card(
        "groups",
        title,
        " ".join([*said, _SMALL_GROUPS]),
        table=Table(header, rows),
        about={"period": now.period},
    )


def _outcomes(scope: Scope, attribute: str, grain: Grain) -> Card | None:
    for judged in latest_mature(scope.cohorts, grain) or latest_mature(scope.cohorts, "month"):
        if groups := group_calibration(scope.history, attribute, judged):
            # A high value, unlike a high risk, may be to an account's advantage.
            meaning = "too harsh a score" if scope.model.has_bads else "estimates that run higher"
            note = f"Of booked accounts. A ratio under the other groups' means {meaning}."
            if judged.doubt:
                note += f" These figures are inconclusive: {judged.doubt.reason}."
            table = Table(*_table(groups, _OUTCOMES)[:2])
            return Card(
                "group-outcomes",
                f"Calibration in the {judged.period} cohort",
                note,
                table=table,
                about={"period": judged.period},
            )
    return None


def fairness_tile(scope: Scope) -> Tile:
    """The group that fares worst, in the period that speaks for it."""
    candidates = []
    for attribute in scope.model.fairness if scope.last_day else ():
        recent = recent_parities(scope.history, attribute, scope.last_day or scope.until)
        recent = [each for each in recent if each.period.last <= scope.until]
        for segment in {group.segment for each in recent for group in each.parity.groups}:
            assessed = [each for each in recent if each.get_worst_ratio(segment)]
            for each in deciding_parities(scope.model, recent, segment) or assessed[:1]:
                if worst := each.get_worst_ratio(segment):
                    ratio, status = each.parity.figure(segment, worst[0]), worst[1]
                    candidates.append(([*LOOKS].index(status), ratio, segment, each.period, status))
    href = scope.link("fairness", segment=ALL)
    if not candidates:
        return Tile("Adverse impact", "–", "undefined", "no approval rates to compare", href)
    _, ratio, segment, period, status = min(candidates)
    return Tile("Adverse impact", f"{ratio:.2f}", status, f"{segment}, {period}", href)
