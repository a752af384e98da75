"""The data suite for outcomes: can a cohort's figures be believed?"""

import posixpath
from collections.abc import Iterable, Iterator
from datetime import date
from functools import lru_cache, partial
from typing import Any

from scorewatch.checks.base import (
    AlertContext,
    AlertPolicy,
    Check,
    Evaluation,
    MetricSpec,
    Observation,
    Selection,
    Threshold,
    build_batch,
    build_data_resolution,
    index_metrics,
)
from scorewatch.checks.context import CheckContext
from scorewatch.checks.deliveries.delivery import RESEND_ADVICE
from scorewatch.common.periods import DEVELOPMENT, Period, format_day_ranges
from scorewatch.config.model import Model
from scorewatch.queries.judged_cohorts import JudgedCohort, latest_mature, verdict_of
from scorewatch.schemas.alert import REOPEN_WITHIN, Alert, Ending
from scorewatch.schemas.cohort import Cohort, CompletenessIssue
from scorewatch.schemas.outcomes import Feed
from scorewatch.schemas.snapshot import ALL, Snapshot
from scorewatch.schemas.text_formatting import join_names
from scorewatch.schemas.verdict import EVERY_FIGURE, Assessment, Finding, Verdict
from scorewatch.store.records import Record

# Where this many bads are expected, outcomes that show none cannot be right.
BADS_THAT_MUST_SHOW = 5
# Assumed where neither the score nor development says how many bads to expect.
FALLBACK_BAD_RATE = 0.01
# The outcomes are checked once a month, where deliveries are every day, so they need less proof.
MONTHLY_LOOK = 10
# By kind of doubt: the metric that it is read as, and its alert's subject.
_DOUBTS = {
    "lost_outcomes": ("lost_outcome_months", "ledger"),
    "disputed": ("disputed_accounts", "outcomes"),
    "unplaced": ("unplaced_share", "coverage"),
    "dated_as_scored": ("dated_as_scored_share", "coverage"),
    "overwritten": ("overwritten_share", "outcomes"),
    "silence": ("days_without_outcomes", "outcomes"),
    "few_events": ("event_ratio", "outcomes"),
    "few_statuses": ("status_ratio", "outcomes"),
    "bads_stop": ("late_age_bad_ratio", "outcomes"),
    "departures": ("stayer_ratio", "outcomes"),
    "risky_leavers": ("departed_bad_share", "outcomes"),
    "risky_unknowns": ("hidden_bad_share", "coverage"),
    "hidden_class": ("hidden_class_share", "coverage"),
    "late_bads": ("late_bad_share", "outcomes"),
    "respelt_ids": ("respelt_ids", "ids"),
    "many_open": ("open_ratio", "coverage"),
    "outsized": ("outsized_share", "units"),
    "undersized": ("undersized_share", "units"),
}
_FIX_UNITS = (
    "Send them again in development's unit. Until then, the cohort is "
    "inconclusive. If they are true, set 'limits.data.check_units: false'."
)
_REQUEST_OUTCOMES = "Ask for all of that time's outcomes. Until then, the cohort is inconclusive."
_EXPLAIN_DEPARTURES = (
    "Find out why they left. If they were sold or written off, send a bad status "
    "for them. Until then, the cohort is inconclusive."
)
_FIX_DATES = (
    "If 'outcomes.date' holds the day of the score, set 'outcomes.date_of: "
    "score'. If it holds the day on which the window ended, set "
    "'outcomes.date_of: outcome', and send a row for each score. Until then, the "
    "cohort is inconclusive."
)
_fault = partial(MetricSpec, action="fix_data", scale="higher_is_worse", advice=RESEND_ADVICE)
_invalidating = partial(_fault, invalidates_cohort=True)
METRICS = index_metrics(
    _fault("failed_reads", "Whether the outcomes cannot be read"),
    _fault(
        "lost_days",
        "Days whose ledger and deliveries are lost",
        advice="Restore the ledger folder or those deliveries from a backup.",
    ),
    _invalidating(
        "lost_outcome_months",
        "Months of outcome rows that the ledger has lost",
        advice="Restore the ledger from a backup, or send those rows again under any name. "
        "Until then, the cohorts that need them are inconclusive.",
    ),
    _fault(
        "vanished_rows",
        "Outcome rows whose removal from the source is disputed",
        cause="dispute",
        advice="They still count, and their cohorts are inconclusive. If they were wrong, run "
        "'scorewatch reload'. If the export was cut off, send them again. If it only ever adds "
        "rows, set 'outcomes.update_mode: append'.",
    ),
    _fault("unusable_rows", "Outcome rows with an unreadable value"),
    _fault(
        "unlisted_labels",
        "Outcome rows with an unknown label",
        advice="Add the label to one of the lists. Its accounts are unknown until then.",
    ),
    _fault(
        "conflicting_accounts",
        "Accounts whose outcome rows disagree",
        cause="dispute",
        advice="Take the wrong file or rows away. If both files have been archived, send the "
        "right rows again. The accounts are unknown until then.",
    ),
    _invalidating(
        "disputed_accounts",
        "Accounts of a cohort that have a disputed outcome row",
        cause="dispute",
        advice="Send the right rows again, or run 'scorewatch reload' to keep only those at the "
        "source. Until then, the cohort is inconclusive.",
    ),
    _fault(
        "silent_days",
        "Days for which the outcomes have stalled",
        cause="missing_outcomes",
        advice="Restart the outcomes feed. Until then, mature cohorts stay pending.",
    ),
    _invalidating(
        "unmatched_expected_bads",
        "Expected bads of a cohort that no outcome matches",
        cause="missing_outcomes",
        advice="Check that both feeds use the same kind of id.",
    ),
    _fault("undecided_expected_bads", "Expected bads of a cohort that is all indeterminate"),
    _fault("unpriced_accounts", "Accounts with no amount"),
    _invalidating(
        "unplaced_share",
        "Share of rescored accounts with no outcome for this score",
        cause="coverage",
        advice=_FIX_DATES,
    ),
    _invalidating(
        "dated_as_scored_share",
        "Share of outcomes dated on their scoring day",
        cause="coverage",
        advice=_FIX_DATES,
    ),
    _invalidating(
        "overwritten_share",
        "Share of outcomes overwritten by a later score's",
        advice="Send a row for each score, earlier ones too, with the day on which its value"
        " was realised, and name that column as 'outcomes.date'. Until then, the "
        "cohort is inconclusive.",
    ),
    _invalidating(
        "days_without_outcomes",
        "Days of a window with no outcome rows",
        cause="missing_outcomes",
        advice=_REQUEST_OUTCOMES,
    ),
    _invalidating(
        "event_ratio",
        "Outcome rows, over the usual number",
        scale="lower_is_worse",
        cause="missing_outcomes",
        advice=_REQUEST_OUTCOMES,
    ),
    _invalidating(
        "status_ratio",
        "Accounts with a status, over the usual share",
        scale="lower_is_worse",
        cause="missing_outcomes",
        advice=_REQUEST_OUTCOMES,
    ),
    _invalidating(
        "late_age_bad_ratio",
        "Bads late in the window, over those expected",
        scale="lower_is_worse",
        cause="missing_outcomes",
        advice="Check that the outcomes are still being updated, and still use the same ids."
        " Until then, the cohort is inconclusive.",
    ),
    _invalidating(
        "stayer_ratio",
        "Accounts that stay in the statuses, over the usual share",
        scale="lower_is_worse",
        cause="departures",
        advice=_EXPLAIN_DEPARTURES,
    ),
    _invalidating(
        "departed_bad_share",
        "Share of bads hidden among accounts that left",
        cause="departures",
        advice=_EXPLAIN_DEPARTURES,
    ),
    _invalidating(
        "hidden_bad_share",
        "Share of bads hidden among accounts with no outcome",
        cause="coverage",
        advice="Bads are probably missing from the outcomes, perhaps because another system "
        "holds them. Until they come, the cohort is inconclusive.",
    ),
    _invalidating(
        "hidden_class_share",
        "Share of a class hidden among accounts with no outcome",
        cause="coverage",
        advice="That class is probably missing from the outcomes, perhaps because another "
        "system holds it. Until it comes, the cohort is inconclusive.",
    ),
    _invalidating(
        "late_bad_share",
        "Share of bads dated long after their window",
        advice="If the date is when an account went bad, set 'outcomes.layout: events', so "
        "that only those within the window count. If it is when the label was "
        "reported, raise 'outcomes.lag'.",
    ),
    _invalidating(
        "respelt_ids",
        "Ids that come with and without leading zeros",
        advice="If they are one account, send its id in one form. If not, give the ids a "
        "prefix, so that they are read as text.",
    ),
    _invalidating(
        "open_ratio",
        "Open accounts, over the usual share",
        cause="coverage",
        advice="Check that closed workouts are still being reported, under the same ids. If "
        "they always take this long, raise 'outcomes.lag'. Until then, the cohort is "
        "inconclusive.",
    ),
    _invalidating(
        "outsized_share",
        "Share of values that are too large for their unit",
        cause="units",
        advice=_FIX_UNITS,
    ),
    _invalidating(
        "undersized_share",
        "Share of values that are too small for their unit",
        cause="units",
        advice=_FIX_UNITS,
    ),
    _invalidating(
        "coverage",
        "Share of accounts with an outcome",
        scale="lower_is_worse",
        advice="Those that come first are seldom typical, so the cohort is inconclusive "
        "until the rest arrive. If outcomes are always this late, raise "
        "'outcomes.lag'. If that many never have one, lower 'limits.data.coverage'.",
    ),
    _invalidating(
        "incomplete_months",
        "Months of a quarter or year with incomplete outcomes",
        cause="missing_outcomes",
    ),
)


class OutcomeCheck(Check):
    suite = "outcomes"
    metrics = METRICS
    policy = AlertPolicy(reopens_on_worse_value=False)
    record_kinds = ("cohort", "feed")

    def is_enabled(self, model: Model, snapshot: Snapshot) -> bool:
        return model.outcomes is not None

    def build_thresholds(self, model: Model, snapshot: Snapshot) -> list[Threshold]:
        return _build_thresholds(model)

    def compute_observations(self, context: CheckContext, record: Record) -> Iterable[Observation]:
        if context.record_kind == "feed":
            feed = Feed.model_validate_json(record.body)
            return _compute_feed_observations(context.model, feed, context.run_date)
        if record.period == DEVELOPMENT:
            return ()
        baseline = context.baselines.get(ALL, Cohort()).performance
        bad_rate = (baseline and baseline.figures.get("bad_rate")) or FALLBACK_BAD_RATE
        return _compute_cohort_observations(
            record.period,
            record.segment,
            context.get_cohort(record).cohort,
            bad_rate if context.model.has_bads else None,
        )

    def build_assessments(
        self, context: CheckContext, record: Record, evaluation: Evaluation
    ) -> dict[str, Assessment]:
        findings = [item for item in evaluation.findings if METRICS[item.metric].invalidates_cohort]
        if not findings:
            return {}
        reason = self.choose_finding(findings).summary.removesuffix(".")
        return {EVERY_FIGURE: Assessment(status="inconclusive", reason=reason)}

    def select_findings(self, context: AlertContext) -> Selection:
        history = context.history
        if history.model.outcomes is None:
            return Selection([], lambda _: Ending(reason="removed"))
        restated = history.cohorts([ALL], ["month"], stored_since=context.run_date - REOPEN_WITHIN)
        by_period = {judged.period: judged for judged in (*restated, *history.recent_cohorts())}
        cohorts = [by_period[period] for period in sorted(by_period)]
        findings = _select_cohort_findings(cohorts, context.run_date)
        for record in history.records.latest("feed", segments=[ALL]):
            findings += (verdict_of(record) or Verdict()).findings

        def resolve_alert(alert: Alert) -> Ending:
            judged = history.cohort(alert.finding.period)
            uncorrected = self.filter_findings(alert, judged.findings if judged else [])
            return build_data_resolution(uncorrected)

        return Selection(findings, resolve_alert)


def _select_cohort_findings(cohorts: list[JudgedCohort], run_date: date) -> list[Finding]:
    """Return the findings of the latest three months, and of any that was recently measured."""
    recent = [
        judged
        for index, judged in enumerate(latest_mature(cohorts, "month", len(cohorts)))
        if index < 3 or judged.as_of >= run_date - REOPEN_WITHIN
    ]
    # Longer cohorts only repeat their months' faults, except for ids that differ between months.
    longer = latest_mature(cohorts, "quarter") + latest_mature(cohorts, "year")
    return [
        finding
        for judged in (*longer, *recent)
        for finding in judged.findings
        if finding.suite == "outcomes"
        and (judged.period.grain == "month" or finding.metric == "respelt_ids")
    ]


def _build_thresholds(model: Model) -> list[Threshold]:
    limits = model.limits.data
    level = limits.significance * MONTHLY_LOOK
    hidden = ("departed_bad_share", "hidden_bad_share", "hidden_class_share", "late_bad_share")
    misplaced = ("dated_as_scored_share", "unplaced_share", "overwritten_share")
    tested_share = partial(Threshold, severity="red", significance=level, style=".0%")
    # Any at all of these is a fault.
    grave = ["days_without_outcomes", "respelt_ids", "incomplete_months", "failed_reads"]
    grave += ["conflicting_accounts", "lost_days", "vanished_rows"]
    grave += ["disputed_accounts", "lost_outcome_months"]
    slight = ("unpriced_accounts", "unlisted_labels", "unusable_rows")
    return [
        # Where accounts stay open, the share that is usual decides, and not a fixed one.
        Threshold("open_ratio", "red", high=0, significance=level)
        if model.kind.stays_open
        else Threshold("coverage", "red", low=limits.coverage, style=".0%"),
        Threshold("outsized_share", "red", high=0, significance=level),
        tested_share("undersized_share", high=0.9),
        tested_share("event_ratio", low=limits.volume[0]),
        tested_share("status_ratio", low=limits.coverage**1.5),
        tested_share("late_age_bad_ratio", low=limits.volume[0] / 2),
        tested_share("stayer_ratio", low=limits.coverage),
        *(tested_share(name, high=1 - limits.coverage) for name in hidden),
        *(Threshold(name, "red", high=1 - limits.coverage, style=".0%") for name in misplaced),
        Threshold("unmatched_expected_bads", "red", high=BADS_THAT_MUST_SHOW, below_high=True),
        Threshold("undecided_expected_bads", "red", high=BADS_THAT_MUST_SHOW, below_high=True),
        Threshold("silent_days", "red", high=limits.silent_outcome_days),
        *(Threshold(name, "red", high=0) for name in grave),
        *(Threshold(name, "amber", high=0) for name in slight),
    ]


def is_whole(month: Period, cohort: Cohort, model: Model) -> bool:
    """Return whether the suite leaves `cohort` valid. Quarters and proposals need it earlier."""
    thresholds = [
        item for item in _build_thresholds(model) if METRICS[item.column].invalidates_cohort
    ]
    batch = build_batch([*_compute_cohort_observations(month, ALL, cohort, FALLBACK_BAD_RATE)])
    return _is_passing(
        tuple(threshold for threshold in thresholds if threshold.column in batch),
        tuple((name, tuple(values)) for name, values in batch.items()),
    )


@lru_cache(maxsize=256)
def _is_passing(
    thresholds: tuple[Threshold, ...], columns: tuple[tuple[str, tuple[Any, ...]], ...]
) -> bool:
    """Return whether no threshold fails. It is cached, since a month is in many longer cohorts."""
    from scorewatch.checks.evaluator import Evaluator

    return not (thresholds and Evaluator().evaluate_batch("outcomes", thresholds, dict(columns)))


def _compute_cohort_observations(
    period: Period, segment: str, cohort: Cohort, baseline_bad_rate: float | None
) -> Iterator[Observation]:
    """`baseline_bad_rate` is None where outcomes are not good or bad."""
    counts, performance = cohort.reconciliation, cohort.performance
    if counts is None or performance is None or counts.coverage is None:
        return

    def observe(
        metric: str, value: float, subject: str, text: str, **evidence: float
    ) -> Observation:
        return Observation(metric, value, subject, period, text, segment, evidence)

    if months := cohort.incomplete_months:
        text = f"The outcomes of {join_names([*map(str, months)])} are not whole."
        yield observe("incomplete_months", len(months), "outcomes", text)
    text = f"Only {counts.coverage:.1%} of {period}'s {counts.booked:,} accounts have an outcome."
    yield observe("coverage", counts.coverage, "coverage", text)
    for check, (metric, subject) in _DOUBTS.items():
        for doubt in (doubt for doubt in cohort.doubts if doubt.check == check):
            value = doubt.days.length if doubt.days and check == "silence" else doubt.ratio
            yield observe(metric, value, subject, _described(doubt, period), p_value=doubt.p_value)
    if cohort.unpriced:
        text = f"{cohort.unpriced:,} accounts of {period} have no amount, so revenue is unknown."
        yield observe("unpriced_accounts", cohort.unpriced, "amounts", text)
    if baseline_bad_rate is None:
        return
    rate = performance.figures.get("expected_bad_rate", baseline_bad_rate)
    if counts.indeterminate and not counts.good + counts.bad:
        text = f"{period} has {counts.indeterminate:,} indeterminate accounts, and no good or bad."
        yield observe("undecided_expected_bads", rate * counts.indeterminate, "outcomes", text)
    if cohort.is_unmatched:
        text = (
            f"No id of the {counts.booked:,} accounts booked in {period} is in the outcomes, "
            f"though about {rate * counts.booked:,.0f} bads were expected."
        )
        yield observe("unmatched_expected_bads", rate * counts.booked, "outcomes", text)


def _described(doubt: CompletenessIssue, period: Period) -> str:
    found, usual, when = doubt.found, doubt.usual, doubt.days
    hiding = f"as if about {found:,.0f} more had gone bad than the {usual:,.0f} that are known"
    return {
        "disputed": f"{found:,.0f} accounts of {period} have outcome rows that are disputed.",
        "lost_outcomes": f"The ledger has lost outcome rows{f' of {when}' if when else ''} that "
        f"{period} needs, and their files have left the source.",
        "silence": f"The outcomes have no rows for {when}, within the window of {period}.",
        "few_events": f"The outcomes have {found:,.0f} rows for {when}, within the window of "
        f"{period}, where about {usual:,.0f} are usual.",
        "few_statuses": f"Only {found:.0%} of {period}'s good accounts have a status for {when}, "
        f"where about {usual:.0%} would be usual.",
        "bads_stop": f"Only {found:,.0f} accounts of {period} went bad in {when}, where its "
        f"first months and earlier cohorts suggest {usual:,.0f}.",
        "departures": f"{1 - found:.0%} of {period}'s good accounts left the statuses before "
        f"their window closed, where {1 - usual:.0%} is usual.",
        "risky_leavers": f"The accounts of {period} that left the statuses early score {hiding}.",
        "risky_unknowns": f"The accounts of {period} that have no outcome score {hiding}.",
        "hidden_class": f"The accounts of {period} that have no outcome score as if about "
        f"{found:,.0f} more were in the class {doubt.of_class!r} than the {usual:,.0f} known.",
        "late_bads": f"About {found:,.0f} of {period}'s {usual:,.0f} bads are dated months after "
        "their window closed. Is this an 'events' feed?",
        "respelt_ids": f"{found:,.0f} ids of {period} come with and without leading zeros, as 7 "
        "and 007 do, so they may be different accounts.",
        "unplaced": f"{found:,.0f} of {period}'s {usual:,.0f} accounts are scored in other months "
        "too, and have no outcome dated at the end of this month's window.",
        "dated_as_scored": f"{found:,.0f} of {period}'s {usual:,.0f} accounts have an outcome "
        "dated on their scoring day, and the outcomes run a window late, as if dated by the score.",
        "overwritten": f"{found:,.0f} of {period}'s {usual:,.0f} outcomes have no date, "
        "and their accounts are scored in other months too, so they may be a later score's.",
        "many_open": f"{found:.0%} of {period}'s accounts have no realised value yet, where at "
        f"most about {usual:.0%} would be usual.",
        "outsized": f"{found:,.0f} of {period}'s {usual:,.0f} closed accounts have an estimate or "
        "a realised value that seems to be in another unit, such as percent.",
        "undersized": f"{found:,.0f} of {period}'s {usual:,.0f} closed accounts realised under a "
        "twentieth of their estimate, as if in another unit, or with 0 for 'not yet'.",
    }[doubt.check]


def _compute_feed_observations(model: Model, feed: Feed, night: date) -> Iterator[Observation]:
    outcomes = model.outcomes
    assert outcomes

    def observe(metric: str, value: float, subject: str, text: str) -> Observation:
        return Observation(metric, value, subject, Period.day(night), text)

    if feed.waiting:
        ends = f"end on {feed.latest}" if feed.latest else "have no rows"
        text = f"The outcomes have stalled: they {ends}, so {feed.waiting} cannot be measured."
        yield observe("silent_days", feed.silent_days, "outcomes", text)
    if count := feed.conflicts:
        text = (
            f"{count:,} accounts have outcome rows that disagree, and no later date to settle it."
        )
        yield observe("conflicting_accounts", count, "outcomes", text)
    if count := feed.flaws.unlisted_labels:
        text = f"{count:,} outcome rows have a {outcomes.label!r} that {model.kind.unlisted}."
        yield observe("unlisted_labels", count, f"outcomes.{outcomes.label}", text)
    for name, count in feed.flaws.unreadable.items():
        text = f"{count:,} outcome rows have a {name!r} that is empty or unreadable."
        yield observe("unusable_rows", count, f"outcomes.{name}", text)
    if counts := feed.missing_row_counts:
        count, names = sum(counts.values()), join_names([*map(posixpath.basename, counts)])
        text = f"The outcomes have lost {count:,} rows that they had before, from {names}."
        yield observe("vanished_rows", count, "outcomes", text)
    if spans := feed.lost_outcome_days:
        dates = join_names([*map(str, spans)])
        text = f"The ledger has lost the outcome rows of {dates}, and their files are gone too."
        yield observe("lost_outcome_months", len(spans), "ledger", text)
    if days := feed.lost_days:
        text = f"The ledger for {format_day_ranges(days)} is lost, and its deliveries are gone too."
        yield observe("lost_days", len(days), "ledger", text)
    yield observe("failed_reads", bool(feed.problem) * 1, "outcomes", feed.problem)
