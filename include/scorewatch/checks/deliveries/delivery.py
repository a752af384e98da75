"""The data suite for deliveries: is each day's there, whole, fresh and readable?"""

import statistics
from calendar import SUNDAY
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import date, timedelta
from functools import partial

from scorewatch.checks.base import (
    AlertContext,
    AlertPolicy,
    Check,
    MetricSpec,
    Observation,
    Selection,
    Threshold,
    build_loss_thresholds,
    index_metrics,
)
from scorewatch.checks.context import CheckContext, DiagnosisContext
from scorewatch.checks.deliveries.delivery_alerts import (
    IS_DISPUTED,
    is_dispute,
    select_delivery_findings,
)
from scorewatch.checks.deliveries.monthly_parts import MonthlyParts
from scorewatch.checks.deliveries.vanished_segments import LOST_GROUPS, lost_groups, silent_segments
from scorewatch.checks.deliveries.volume import observe_volume
from scorewatch.common.periods import Period
from scorewatch.config.limits import DataLimits
from scorewatch.config.model import Model
from scorewatch.profiling.class_probabilities import describe_probability_fault
from scorewatch.schemas.day import MAX_DUPLICATE_INTERVAL, Day
from scorewatch.schemas.snapshot import ALL, Snapshot
from scorewatch.schemas.verdict import Finding
from scorewatch.store.records import Record

RED_SHARE = 0.05
# The share of rows taken to be booked until a delivery shows it.
ASSUMED_APPROVALS = 0.1
# The shares of the book from which a segment that stops arriving is amber, and red.
VANISHED = 0.01, 0.1
RESEND_ADVICE = "Correct it at the source and send the file again; the next run picks it up."
_REPLACE_STALE = "An old file was probably sent again. Replace it, and the next run recounts."
_fault = partial(MetricSpec, action="fix_data", scale="higher_is_worse", advice=RESEND_ADVICE)
_shortfall = partial(_fault, scale="lower_is_worse")
METRICS = index_metrics(
    _fault(
        "volume_ratio",
        "Rows, over the usual number",
        scale="ratio",
        advice="Check that the extract finished, and ran once. A corrected file is recounted.",
    ),
    _fault(
        "identical_days",
        "Earlier deliveries that this one repeats",
        cause="stale_delivery",
        advice=_REPLACE_STALE,
    ),
    _fault(
        "vanished_share",
        "Usual share of a segment that has stopped arriving",
        advice="Look for a filter or a source that has dropped out of the extract. If the "
        "segment was closed on purpose, list it in 'limits.data.closed_segments'.",
    ),
    _fault(
        LOST_GROUPS,
        "Usual share of the fairness groups that are absent",
        advice="Send the column again, with the codes that it had. Until then, these groups are "
        "not watched for fairness. List one that is gone in 'limits.data.closed_segments'.",
    ),
    _shortfall(
        "booked_rows",
        "Rows that were booked",
        advice="No account of that day will be measured. If the codes have changed, add them "
        "to 'scores.booked'; the next run recounts.",
    ),
    _shortfall("filled_rows", "Rows that have a value in a column"),
    _shortfall(
        "baseline_rows",
        "Development rows for the baseline of decisions",
        advice="Restore the ledger folder or the development sample from a backup.",
    ),
    _fault(
        "misdated_share",
        "Share of rows dated on other days",
        cause="stale_delivery",
        advice=_REPLACE_STALE,
    ),
    _fault("invalid_score_share", "Share of rows with no valid score"),
    _fault("missing_id_share", "Share of rows with no id"),
    _fault("repeated_id_share", "Share of rows that repeat an id"),
    _fault("unreadable_share", "Share of a column's values that cannot be read"),
    _fault("absent_columns", "Whether a column is absent"),
    _shortfall(
        "delivered_rows",
        "Rows delivered",
        advice="Ask the feed's owner for it. The next run counts a late delivery by itself.",
    ),
)
# These are about a delivery as a whole. The subject of each of the others is one of its columns.
_OF_THE_WHOLE = (
    "delivered_rows",
    "identical_days",
    "misdated_share",
    "volume_ratio",
    "baseline_rows",
)


class DeliveryCheck(Check):
    suite = "deliveries"
    metrics = METRICS
    policy = AlertPolicy(reopens_on_worse_value=False)
    record_kinds = ("day",)

    def build_thresholds(self, model: Model, snapshot: Snapshot) -> list[Threshold]:
        return _build_thresholds(model.limits.data)

    def compute_observations(self, context: CheckContext, record: Record) -> Iterable[Observation]:
        day, deliveries = record.period.last, context.recent_deliveries
        if day not in deliveries.days:
            return ()
        observations = _compute_observations(context.model, context.snapshot, day, deliveries)
        return [*observations, *observe_volume(context, day)]

    def select_findings(self, context: AlertContext) -> Selection:
        return select_delivery_findings(self, context)

    def get_cause_id(self, finding: Finding) -> str:
        """Keep disputes apart from outages, since an acknowledged one may stay open for long."""
        return "dispute" if is_dispute(finding) else super().get_cause_id(finding)

    def explain_finding(self, context: DiagnosisContext, finding: Finding) -> Iterable[str]:
        """Add no advice to a dispute, whose summary says how to settle it."""
        return [] if is_dispute(finding) else super().explain_finding(context, finding)


def _build_thresholds(limits: DataLimits) -> list[Threshold]:
    shares = {
        "unreadable_share": limits.unreadable,
        "repeated_id_share": limits.repeated_ids,
        "missing_id_share": limits.repeated_ids,
        "invalid_score_share": limits.invalid_scores,
    }
    return [
        Threshold("delivered_rows", "red", low=1),
        Threshold("absent_columns", "red", high=0),
        Threshold("identical_days", "red", high=limits.identical_days),
        Threshold("misdated_share", "red", high=0.5, style=".0%"),
        Threshold("filled_rows", "red", low=1, significance=limits.significance),
        Threshold("booked_rows", "red", low=limits.booked_rows, significance=limits.significance),
        Threshold("volume_ratio", "amber", *limits.volume, significance=limits.significance),
        Threshold(LOST_GROUPS, "red", high=0, significance=limits.significance, style=".0%"),
        Threshold("baseline_rows", "amber", low=1),
        *build_loss_thresholds("vanished_share", *VANISHED, limits.significance),
        *(Threshold(name, "amber", high=most, style=".2%") for name, most in shares.items()),
        *(
            Threshold(name, "red", high=most + RED_SHARE, style=".2%")
            for name, most in shares.items()
        ),
    ]


def _compute_observations(
    model: Model, snapshot: Snapshot, when: date, months: MonthlyParts
) -> Iterator[Observation]:
    day = months.days[when]

    def observe(
        metric: str, value: float, subject: str, text: str, **evidence: float
    ) -> Observation:
        is_column = metric not in _OF_THE_WHOLE
        return Observation(metric, value, subject, Period.day(when), text, ALL, evidence, is_column)

    def share(metric: str, count: int, subject: str, what: str) -> Iterator[Observation]:
        text = f"{count:,} of the {day.rows:,} rows for {when} {what}."
        yield observe(metric, min(1, count / day.rows), subject, text)

    delivered = observe("delivered_rows", 0 if day.problem else day.rows, "delivery", day.problem)
    if day.state == "disputed":
        delivered = replace(delivered, cause="Disputed delivery", evidence={IS_DISPUTED: 1})
    yield delivered
    if not day.rows:
        return
    flaws, score, id_ = day.flaws, model.score.column, model.id or "id"
    # The score is always read, so that a sound day's results show each check passing.
    for name, count in ({score: 0} | dict.fromkeys(flaws.absent, 1)).items():
        text = f"The delivery for {when} has no column {name!r}."
        yield observe("absent_columns", count, name, text)
    for name, count in ({score: 0} | flaws.unreadable).items():
        kind = "date" if name == model.scores.date else "number"
        yield from share("unreadable_share", count, name, f"have a {name!r} that is no {kind}")
    yield from share("repeated_id_share", day.repeated_ids, id_, f"repeat another row's {id_!r}")
    yield from share("missing_id_share", flaws.missing_ids, id_, f"have no {id_!r}")
    invalid = f"have {' or '.join(map(repr, model.score.delivered))} missing or out of range"
    if faults := sorted((rows, fault) for fault, rows in flaws.chance_faults.items()):
        rows, clause = (
            faults[-1][0],
            describe_probability_fault(model.score.delivered, faults[-1][1]),
        )
        invalid = f"have no usable score: in {rows:,} of them, the {clause}"
    if model.score.has_grade_names:
        unknown = ", ".join(map(repr, flaws.new_levels.get(score, ())))
        invalid = f"have a {score!r} that is empty, or is not in 'score.grades'"
        invalid += f" ({unknown})" if unknown else ""
    yield from share("invalid_score_share", flaws.invalid_scores, score, invalid)
    yield from share("misdated_share", flaws.misdated, "delivery", "are dated on other days")
    if day.cutoff is not None and day.cutoff == model.score.cutoff not in snapshot.decisions:
        text = "Decisions have no baseline: the development ledger is lost, and so is its sample."
        yield observe("baseline_rows", 0, "development", text)
    recent = {
        other: earlier
        for other, earlier in months.days.items()
        if when - MAX_DUPLICATE_INTERVAL <= other <= when and earlier.rows
    }
    # Part of a month may be unlike the book, so these checks wait for rows that stand for it.
    if period := months.judged_with(when):
        together = list(months.delivered(period).values())
        rows = sum(part.rows for part in together)
        which = f"{rows:,} rows for {period}"
        is_daily, is_off = period.grain == "day", model.holiday_calendar.may_be_holiday(when)
        for name, usual, text in _blanks(snapshot, together, which):
            # A column that only the branches fill is empty whenever they are shut.
            if not (is_daily and usual and _is_habit(when, is_off, recent, partial(_lacks, name))):
                # At least a quarter are taken to be blank, so a few blank rows are no fault.
                yield observe("filled_rows", 0, name, text, p_value=max(usual, 0.25) ** rows)
        is_unstaffed = is_daily and (
            is_off or _is_habit(when, is_off, recent, lambda other: not other.booked)
        )
        if (decision := model.scores.decision) and not is_unstaffed:
            text = (
                f"None of the {which} is booked: no {decision.column!r} is "
                f"{' or '.join(map(repr, decision.values))}."
            )
            booked = sum(part.booked or 0 for part in together)
            p_value = (1 - _usual_approvals(recent)) ** rows
            yield observe("booked_rows", booked, decision.column, text, p_value=p_value)
        yield from lost_groups(model, snapshot, when, together, which)
        yield from silent_segments(model, snapshot, when, recent)
    twins = [
        other
        for other, earlier in recent.items()
        if other < when and day.identity and earlier.identity == day.identity
    ]
    text = f"The delivery for {when} is identical to that for {twins[-1]}." if twins else ""
    yield observe("identical_days", len(twins), "delivery", text)


def _is_habit(
    when: date, is_holiday: bool, recent: dict[date, Day], is_so: Callable[[Day], bool]
) -> bool:
    """Whether it is usual on this weekday, though not all week. A holiday counts as a Sunday."""
    weekday = SUNDAY if is_holiday else when.weekday()
    alike = [is_so(day) for on, day in recent.items() if on < when and on.weekday() == weekday]
    week = [is_so(day) for on, day in recent.items() if on > when - timedelta(weeks=1)]
    return sum(alike) > len(alike) / 2 and not all(week)


def _lacks(column: str, day: Day) -> bool:
    return column in day.empty_columns


def _blanks(snapshot: Snapshot, days: list[Day], rows: str) -> Iterator[tuple[str, float, str]]:
    """Columns that say nothing of any row, each with development's share of such rows."""
    for name in days[-1].empty_columns:
        # A predicted class is empty for a reason that its probabilities' own checks give.
        is_made = snapshot.first_feature > 1 and name == snapshot.subjects[0]
        if not is_made and all(name in day.empty_columns for day in days):
            counts = snapshot.development()[snapshot.get_column_slice(name)]
            usual = counts[-1] / counts.sum()
            yield name, usual, f"{name!r} is empty in all {rows}; it was {usual:.0%} empty."
    for bins in snapshot.segment_columns:
        name = bins.column
        is_lost = all(name in day.unsegmented and name not in day.flaws.absent for day in days)
        # A feature's own checks already cover it.
        if is_lost and name not in snapshot.subjects:
            whole, *named = (
                snapshot.development(segment)[snapshot.spans[0]].sum()
                for segment in (ALL, *bins.named_segments)
            )
            text = f"None of the {rows} has a {name!r} from development, so no segment has rows."
            yield name, 1 - sum(named) / whole, text


def _usual_approvals(recent: dict[date, Day]) -> float:
    """Never above a half, so that a handful of declines does not look like a fault."""
    shares = [day.booked / day.rows for day in recent.values() if day.booked]
    return min(0.5, statistics.median(shares)) if shares else ASSUMED_APPROVALS
