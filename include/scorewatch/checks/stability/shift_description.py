"""Describe how a column's histogram has moved, and what that does to the score."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from scorewatch.checks.context import OpenFindings
from scorewatch.common.periods import DEVELOPMENT, Period
from scorewatch.metrics.noise import Floats
from scorewatch.metrics.psi import compute_psi_contributions
from scorewatch.queries.judged_cohorts import latest_mature
from scorewatch.queries.reader import History
from scorewatch.queries.score_attribution import ScoreAttribution, compute_score_attribution
from scorewatch.schemas.bin_names import format_bin_name
from scorewatch.schemas.groups import find_small_bins
from scorewatch.schemas.snapshot import Bins, LevelBins
from scorewatch.schemas.text_formatting import join_names
from scorewatch.schemas.verdict import Finding

# A bin or a feature is named if its part is at least this share of the largest.
MIN_NAMED_SHARE = 0.15
# In development's standard deviations of the score: a smaller effect on its mean is called small.
SMALL_EFFECT = 0.1
# A feature's effect is unknown if this share of its rows is in bins that development lacked.
MAX_UNKNOWN_SHARE = 0.05


class ShiftDescriber:
    """The sentences that drift and change points share. It caches one night's reads."""

    def __init__(self, history: History, open_findings: OpenFindings) -> None:
        self.history, self.open_findings = history, open_findings
        self._get_days = cache(history.judged_days)
        self._find_withheld_bins = cache(history.small_groups.find_withheld_bins)
        self._get_attribution = cache(
            lambda period, segment: compute_score_attribution(history, period, segment)
        )

    def describe_bins(
        self,
        finding: Finding,
        period: Period,
        reference: Floats,
        current: Floats,
        reference_periods: Sequence[Period] = (),
    ) -> Iterator[str]:
        """Name the bins that moved most from `reference` to `current`, and any new levels.

        `current` is from `period`, and `reference` from development or `reference_periods`. A bin
        that the reports withhold in any of those is not named.
        """
        snapshot, model = self.history.snapshot, self.history.model
        bins = snapshot.columns[snapshot.subjects.index(finding.subject)]
        masks = self._find_withheld_bins(finding.segment, (DEVELOPMENT, *reference_periods, period))
        withheld = masks[:, snapshot.get_column_slice(finding.subject)].any(axis=0)
        # A reference may hold only the last days of development, which no period names.
        withheld |= find_small_bins(model, bins, reference)
        terms = np.nan_to_num(compute_psi_contributions(reference, current)[0]) * ~withheld
        if terms.any():
            shares = (counts / counts.sum() * ~withheld for counts in (reference, current))
            yield _format_moves(bins, terms, *shares)
        if isinstance(bins, LevelBins) and current[-2] and not withheld[-2]:
            yield from self._describe_new_levels(bins, period, int(current[-2]))

    def describe_score_effect(self, finding: Finding, period: Period) -> Iterator[str]:
        """Give a feature's effect on the score in `period`, or the features behind the score's."""
        attribution = self._get_attribution(period, finding.segment)
        if finding.subject in self.history.model.score.subjects:
            if attribution and attribution.can_rank:
                yield from _describe_contributions(attribution)
            else:
                yield from self._list_moved_features(finding)
            return
        effects = attribution.features if attribution else []
        effect = next((item for item in effects if item.feature == finding.subject), None)
        if not (attribution and effect):
            return
        if not attribution.can_rank:
            yield "The features explain too little of the score to say what this does to it."
        elif effect.unknown_share >= MAX_UNKNOWN_SHARE:
            yield "Its effect on the score is unknown, since development had no such values."
        else:
            is_small = abs(effect.contribution) < SMALL_EFFECT * attribution.standard_deviation
            yield (
                f"Against development, it moves the mean score by "
                f"{_format_effect(effect.contribution, attribution)} {attribution.unit}"
                f"{', which is a small effect' if is_small else ''}."
            )

    def advise(self, finding: Finding) -> Iterator[str]:
        """Yield the advice for a shift that shows no sign of a fault."""
        score_subjects, findings = set(self.history.model.score.subjects), self.open_findings
        if finding.subject in findings.of("data"):
            yield "This column also has a data alert. Fix that first: it may be the whole shift."
        elif finding.subject in score_subjects:
            yield self._advise_on_score(finding)
        elif score_subjects & {
            *findings.of(finding.kind),
            *findings.of(finding.kind, finding.segment),
        }:
            yield "The score has moved too. Find out whether policy, marketing or the feed changed."
        else:
            yield "Find out whether policy, marketing or the feed changed."

    def _advise_on_score(self, finding: Finding) -> str:
        findings, segment = self.open_findings, finding.segment
        if broken := findings.broken_columns(segment):
            return f"Fix the feed of {join_names(broken)} first: that may be the whole shift."
        if findings.of("ranking", segment):
            return "Ranking has fallen too, and that alert says what to do."
        if findings.of("calibration", segment):
            return "Calibration is off too, and that alert says what to do."
        # A cohort from before the shift says nothing of how the model copes with it.
        cohorts = self.history.cohorts([segment], ["month"], finding.period.last)
        for month in latest_mature(cohorts, "month"):
            if month.assessment(self.history.model.kind.level).status == "green":
                return (
                    f"Calibration held for the accounts scored in {month.period}, after the move, "
                    "so the model can stay as it is."
                )
        return (
            "A moved population does not by itself make the model wrong. Confirm the cause, "
            "and wait for these accounts' outcomes before changing the model."
        )

    def _list_moved_features(self, finding: Finding) -> Iterator[str]:
        """Rank the features by their PSI, where the score has no usable fit."""
        snapshot = self.history.snapshot
        result = self.history.stability_in(finding.period, finding.segment)
        if result is None or len(snapshot.subjects) == snapshot.first_feature:
            return
        level = self.history.model.limits.stability.significance / len(snapshot.subjects)
        moved = [
            f"{snapshot.subjects[column]} (PSI {result['psi'][column]:.2f})"
            for column in np.argsort(-result["psi"], kind="stable")
            if column >= snapshot.first_feature and result["psi_p_value"][column] < level
        ]
        if moved:
            yield f"Among the features, the most moved is {', then '.join(moved[:3])}."
        else:
            yield f"No monitored feature moved beyond chance: {_CHECK_THE_CODE}"

    def _describe_new_levels(
        self, bins: LevelBins, period: Period, row_count: int
    ) -> Iterator[str]:
        level_rows: Counter[str] = Counter()
        for day, _ in self._get_days(period.first, period.last).values():
            level_rows.update(day.flaws.new_levels.get(bins.column, {}))
        if levels := sorted(level_rows, key=lambda level: (-level_rows[level], level)):
            yield f"Development never had {join_names([repr(level) for level in levels], 5)}."
        elif bins.complete:
            yield (
                f"{row_count:,} rows have levels that development never had, each too rare to "
                "name. If there are many, the columns of the export may have shifted."
            )


_CHECK_THE_CODE = "look at the scoring code, and at any input that is not monitored."


def _describe_contributions(attribution: ScoreAttribution) -> Iterator[str]:
    parts = attribution.contributions
    largest = max(abs(value) for value in (*parts.values(), attribution.unexplained))
    named = [
        f"{_format_effect(value, attribution)} from {feature}"
        for feature, value in parts.items()
        if abs(value) >= MIN_NAMED_SHARE * largest
    ]
    total = _format_effect(attribution.total_change, attribution)
    sources = f", with {join_names(named)}" if named else ""
    yield f"Against development, the mean score moved by {total} {attribution.unit}{sources}."
    min_unexplained = max(
        abs(attribution.total_change) / 2, SMALL_EFFECT * attribution.standard_deviation
    )
    is_known = all(effect.unknown_share < MAX_UNKNOWN_SHARE for effect in attribution.features)
    if is_known and abs(attribution.unexplained) > min_unexplained:
        yield f"The monitored features explain under half of that: {_CHECK_THE_CODE}"


def _format_effect(value: float, attribution: ScoreAttribution) -> str:
    """Format to about a hundredth of the score's standard deviation."""
    decimals = int(np.clip(2 - np.floor(np.log10(attribution.standard_deviation or 1) + 0.5), 0, 6))
    return f"{value:+z,.{decimals}f}"


def _format_moves(bins: Bins, terms: Floats, before: Floats, after: Floats) -> str:
    """Name the bins with the largest `terms` and, if they all shrank, the bin that grew most."""
    order = np.argsort(-terms, kind="stable")[:3].tolist()
    named = [index for index in order if terms[index] >= MIN_NAMED_SHARE * terms.max()]
    if all(after[index] < before[index] for index in named):
        named = [*named[:2], int((after - before).argmax())]
    first, *others = (
        (
            format_bin_name(bins, index),
            f"from {format_share(before[index])} to {format_share(after[index])}",
        )
        for index in named
    )
    return f"As a share of the rows, {join_names([' went '.join(first), *map(' '.join, others)])}."


def format_share(share: float) -> str:
    """Format as a percentage, with a decimal only where rounding would hide it."""
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.03 else f"{share:.0%}"
