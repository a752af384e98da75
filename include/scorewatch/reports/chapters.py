"""What a review pack says, whether as a document or as a workbook."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from typing import NamedTuple

from scorewatch.common.periods import Period, add_months
from scorewatch.queries.judged_cohorts import JudgedCohort, latest_mature
from scorewatch.queries.review import Review
from scorewatch.queries.score_attribution import compute_score_attribution
from scorewatch.queries.status import standing
from scorewatch.reports.blocks import Card, Section, Tile
from scorewatch.reports.hindsight import hindsight
from scorewatch.reports.kind_views import views_for
from scorewatch.reports.scope import Scope
from scorewatch.reports.views import (
    alert_cards,
    bins,
    cohort_cards,
    psi_cards,
    segment_cards,
    setup,
)
from scorewatch.reports.views.attribution_cards import (
    build_attribution_card,
    build_characteristics_card,
)
from scorewatch.reports.views.decision_cards import decision_rates, queue_trend
from scorewatch.reports.views.early_cards import early_warning
from scorewatch.reports.views.fairness_cards import fairness_sections
from scorewatch.reports.views.incident_cards import ShownIncident, alerts_of, incident_table
from scorewatch.reports.views.methods import methods
from scorewatch.reports.views.overview_tiles import gone_stale, tiles
from scorewatch.reports.wording import coverage_of
from scorewatch.schemas.alert import Alert
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.status_summary import State

_FEATURES_IN_PRINT = 30
MAP_MONTHS = 12
# Besides the score. The workbook has the bins of every column.
BINNED_FEATURES = 4


class PackState(NamedTuple):
    state: State
    reason: str


@dataclass(frozen=True)
class ReviewPack:
    review: Review

    @cached_property
    def scopes(self) -> list[Scope]:
        return [
            Scope(history, until=self.review.period.last)
            for history in self.review.versions
            if history.frozen
        ]

    @property
    def version(self) -> str:
        versions = self.review.versions
        return versions[0].version.version if versions else self.review.model.version

    @cached_property
    def incidents(self) -> list[ShownIncident]:
        return [ShownIncident(*pair, self.version, None) for pair in self.review.incidents()]

    @property
    def unresolved(self) -> list[ShownIncident]:
        return [shown for shown in self.incidents if not shown.incident.ended_on]

    def _unresolved_alerts(self, scope: Scope) -> list[Alert]:
        own = [shown.incident for shown in self.unresolved if shown.history is scope.history]
        return [alert for incident in own for alert in incident.current]

    @property
    def last_night(self) -> date | None:
        return max(
            filter(None, (history.version.finished_on for history in self.review.versions)),
            default=None,
        )

    @property
    def coverage(self) -> str:
        last = self.last_night
        return coverage_of(
            self.review.period, last, last and (self.review.versions[0].as_of or last)
        )

    @cached_property
    def hindsight(self) -> list[str]:
        return hindsight(self.review)

    def measured(self, scope: Scope) -> Period | None:
        """The pack's own period, or the last before it that had rows."""
        return Period.ending(self.review.period.grain, scope.last_day) if scope.last_day else None

    @property
    def has_stopped(self) -> bool:
        model, last = self.review.model, self.last_night
        due = min(self.review.period.last, model.get_business_date(datetime.now(UTC)))
        return last is not None and model.schedule.stale_after.after(last) <= due

    @cached_property
    def tiles(self) -> list[Tile]:
        if not self.scopes:
            return []
        lead = self.scopes[0]
        own = self._unresolved_alerts(lead)
        found = tiles(lead, self.measured(lead), own)
        return gone_stale(found) if self.has_stopped else found

    @cached_property
    def verdict(self) -> PackState:
        """The model's state at the period's end, and why."""
        if not (self.last_night or self.unresolved):
            return PackState("no_data", "The model has not finished a night yet.")
        if self.has_stopped:
            return PackState(
                "stale", f"Runs stopped: the last night finished was {self.last_night}."
            )
        unresolved = [shown.incident for shown in self.unresolved]
        found = PackState(*standing(self.review.versions[0], unresolved, self.review.period.last))
        # Data that came afterwards can show a breach that had no alert at the time.
        for status in ("red", "amber"):
            if found.state == status:
                break
            if tile := next((tile for tile in self.tiles if tile.status == status), None):
                return PackState(status, f"{tile.title} is {status}: {tile.value} ({tile.note}).")
        return found

    def cohorts(self, scope: Scope) -> list[JudgedCohort]:
        grains = ("month", "year", self.review.period.grain)
        return [judged for judged in scope.cohorts if judged.period.grain in grains]

    def sections(self) -> list[Section]:
        found = [Section("alerts", "Incidents", self.alert_cards(), self._alerts_note())]
        for scope in self.scopes:
            fairness = fairness_sections(scope, self.review.period.grain)
            for section in (
                *self._stability(scope),
                *self._month_end(scope),
                *fairness,
                *self._performance(scope),
            ):
                if scope is not self.scopes[0]:
                    section.id += f"-{scope.history.version.id}"
                    section.title += f" (version {scope.history.version.version})"
                found.append(section)
        note = (
            "It includes what happened to these alerts after the period." if self.incidents else ""
        )
        found.append(Section("trail", "History of the alerts", [self.alert_history()], note))
        found.append(Section("limits", "Limits and snapshot", self.setup_cards()))
        found.append(Section("method", "Methods", [methods(self.review.model)]))
        return [section for section in found if section.cards or section.note]

    def _alerts_note(self) -> str:
        if not self.incidents:
            return "No alert was open at any time in the period."
        return "Each as it stood at the period's end."

    def alert_cards(self) -> list[Card | None]:
        return [
            incident_table("incident-list", "Open during the period", self.incidents),
            alert_cards.alert_table("alert-list", "Their alerts", alerts_of(self.incidents)),
        ]

    def alert_history(self) -> Card | None:
        return alert_cards.event_table(alerts_of(self.incidents))

    def setup_cards(self) -> list[Card | None]:
        if not self.review.versions:
            return [setup.limits(self.review.model)]
        lead = self.review.versions[0]
        described = [setup.definitions(history) for history in self.review.versions]
        return [setup.limits(lead.model), setup.limit_changes(lead), *described]

    def _stability(self, scope: Scope) -> Iterator[Section]:
        period = self.measured(scope)
        if period is None or (period != self.review.period and scope is not self.scopes[0]):
            return
        if (result := scope.stability_in(period)) is None:
            return
        history, grain = scope.history, scope.usual_grain
        months = history.stability("month", ALL, add_months(period.last, -35), period.last)
        recent = dict(list(months.items())[-MAP_MONTHS:])
        own = history.stability("day", ALL, period.first, period.last) if grain == "day" else months
        attribution = compute_score_attribution(history, period)
        score, features = psi_cards.rank_columns(scope, result, attribution)
        order = [*score, *psi_cards.worst_first(scope, [result])[1][:_FEATURES_IN_PRINT]]
        moved = [
            column
            for column in (*score[1:], *features)
            if result.status(column) in ("red", "amber")
        ]
        cards = [
            psi_cards.psi_trend(scope, 0, "month", months) if len(months) > 1 else None,
            psi_cards.psi_trend(scope, 0, "day", own) if grain == "day" else None,
            psi_cards.heat_map(scope, "month", recent, order) if order[1:] else None,
            build_attribution_card(scope, period, result, attribution),
            psi_cards.feature_table(scope, period, result, attribution),
            segment_cards.stability_by_segment(scope, period),
            build_characteristics_card(scope, period),
            psi_cards.volume(scope, grain, own),
            decision_rates(scope, grain, own),
            queue_trend(scope, grain, own),
        ]
        binned = []
        for column in (0, *moved[:BINNED_FEATURES]):
            histograms = bins.Histograms.of(scope, column, period)
            binned += [histograms.shares_against_development(), histograms.bin_table()]
        note = f"No scores were counted in {self.review.period}. These are the latest before it."
        yield Section("stability", "Stability", cards, "" if period == self.review.period else note)
        yield Section("bins", "Bin by bin", binned)

    def _month_end(self, scope: Scope) -> list[Section]:
        views = views_for(scope.model).month_ends
        return (
            views.sections(scope, max(scope.month_ends), ()) if views and scope.month_ends else []
        )

    def _performance(self, scope: Scope) -> Iterator[Section]:
        if scope.model.outcomes is None:
            note = "The model file names no outcomes, so performance is not measured."
            yield Section("performance", "Performance", note=note)
            return
        cohorts, grain = self.cohorts(scope), self.review.period.grain
        latest = latest_mature(cohorts, grain) or latest_mature(cohorts, "month")
        unresolved = self._unresolved_alerts(scope)
        cards = [
            *cohort_cards.metric_trends(scope, "month"),
            *cohort_cards.cohort_tables(scope, cohorts),
            cohort_cards.reconciliation(scope, cohorts),
            cohort_cards.restatements(scope),
            *alert_cards.proposal_cards(scope, unresolved),
        ]
        note = "" if latest else "No cohort had matured by then, so there is no final figure."
        yield Section("performance", "Performance", cards, note)
        yield from (views_for(scope.model).cohort_section(scope, judged, ()) for judged in latest)
        yield early_warning(scope)
