"""Whether a model is all right, in one word and one sentence."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import get_args

from scorewatch.common import environment
from scorewatch.common.errors import ServiceError, describe_error
from scorewatch.common.periods import DAY, DEVELOPMENT, Period, add_months
from scorewatch.config.frozen import describe_frozen_changes
from scorewatch.config.model import Model
from scorewatch.queries.judged_cohorts import (
    JudgedCohort,
    deciding_cohorts,
    mature_by,
    speaking_cohort,
)
from scorewatch.queries.psi_assessments import psi_assessment
from scorewatch.queries.reader import COHORT_GRAINS, History
from scorewatch.schemas.alert import Turn, severity_since
from scorewatch.schemas.incident import Incident, joint_cost
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.stability import PsiGrade
from scorewatch.schemas.status_summary import State, StatusSummary
from scorewatch.schemas.verdict import NOT_VALIDATED, SHIFT_KINDS, Assessment, gravest
from scorewatch.store.alerts import load_alerts, load_current_incidents_by_version
from scorewatch.store.database import open_existing_database
from scorewatch.store.outbox import count_unsent_by_model
from scorewatch.store.versions import Version, load_model_versions

WORST_FIRST: tuple[State, ...] = get_args(State)


@dataclass(frozen=True)
class ModelStatus:
    state: State
    reason: str
    last_night: date | None = None
    # Unresolved, of every version, the most urgent first.
    incidents: list[Incident] = field(default_factory=list)
    overdue: list[Incident] = field(default_factory=list)
    unsent_messages: int = 0
    # The history of the model file's own version.
    history: History | None = None
    # By incident id, where that is not the model file's own.
    other_versions: dict[int, str] = field(default_factory=dict)
    # The night on which incidents made it red, or amber, as it has been ever since.
    since: date | None = None
    recent_psi: list[float | None] = field(default_factory=list)

    @property
    def has_stopped(self) -> bool:
        return self.state in ("stale", "broken") or self.last_night is None

    @property
    def latest_psi(self) -> float | None:
        return next((psi for psi in reversed(self.recent_psi) if psi is not None), None)

    @property
    def monthly_cost(self) -> float | None:
        return joint_cost(self.incidents)


def model_status(model: Model, now: datetime | None = None) -> ModelStatus:
    return model_statuses([model], now)[0]


def model_statuses(models: Sequence[Model], now: datetime | None = None) -> list[ModelStatus]:
    """Three queries in all, and more only for a model that is in the middle of a night."""
    database = open_existing_database()
    stored = load_model_versions(database, *(model.name for model in models)) if database else []
    waiting = count_unsent_by_model(database) if database else {}
    current = load_current_incidents_by_version(stored)
    versions: dict[str, list[tuple[Version, list[Incident]]]] = defaultdict(list)
    for version in stored:
        versions[version.model].append((version, current[version.id]))
    now = now or datetime.now(UTC)
    statuses = []
    for model in models:
        try:
            statuses.append(_status(model, versions[model.name], waiting.get(model.name, 0), now))
        except Exception as error:
            statuses.append(ModelStatus("broken", why_unreadable(error)))
    return statuses


def why_unreadable(error: Exception) -> str:
    """A reason to list one model as broken. A store that is down concerns all, and so raises."""
    if isinstance(error, ServiceError) or environment.is_debugging():
        raise error
    return f"Its results cannot be read. {describe_error(error)}"


def _status(
    model: Model, versions: list[tuple[Version, list[Incident]]], unsent: int, now: datetime
) -> ModelStatus:
    history, own = next(
        ((History(each), own) for each, own in versions if each.version == model.version),
        (None, []),
    )
    found = [(each, one) for each, current in versions for one in current if not one.ended_on]
    incidents = sorted((incident for _, incident in found), key=lambda incident: incident.urgency)
    others = {one.id: each.version for each, one in found if each.version != model.version}
    last_night = history.version.finished_on if history else None
    glance = _latest_glance(history) if history else None
    due = model.get_business_date(now)
    state: State
    if edit := frozen_fault(model, history):
        state, reason = "broken", edit
    elif glance is None or last_night is None:
        state, reason = "no_data", f"Version {model.version} has not finished a night yet."
        if failed := [each.lead for each in incidents if each.lead.finding.suite == "run"]:
            state, reason = "red", failed[0].finding.summary
    elif model.schedule.stale_after.after(last_night) <= due:
        state = "stale"
        reason = f"Runs have stopped: the last night finished was {last_night}; {due} is due."
    else:
        state, reason = (
            _by_the_incidents(incidents)
            if incidents
            else _after_closures(glance.state, glance.reason, own)
        )
        if incidents and incidents[0].id in others:
            reason = f"Version {others[incidents[0].id]}: {reason}"
        if model.scores.until and model.scores.until < last_night:
            reason += f" Days after {model.scores.until} are not monitored ('scores.until')."
    # As of the last night run, as in a pack: no incident ages while nothing is watching it.
    night = max((each.as_of for each, _ in versions if each.as_of), default=due)
    overdue = [each for each in incidents if each.is_overdue(night, model.alerts.overdue_after)]
    since = None
    if glance and incidents and state in ("red", "amber"):
        # Someone may have closed an incident since the night, and so changed its colour.
        is_as_then = glance.turn and glance.turn.severity == state
        turn = glance.turn if is_as_then else _latest_turn([each for each, _ in versions])
        since = turn.on if turn else None
    psi = glance.psi if glance else []
    return ModelStatus(
        state, reason, last_night, incidents, overdue, unsent, history, others, since, psi
    )


def frozen_fault(model: Model, history: History | None) -> str:
    """Why no night can run under this model file, though it is valid in itself."""
    # The settings of the last run have passed this test, which spares reading the snapshot.
    if history is None or model.model_dump_json() == history.version.settings:
        return ""
    return describe_frozen_changes(model, history.frozen.frozen) if history.frozen else ""


def _latest_turn(versions: list[Version]) -> Turn | None:
    """One incident can take over from another, so this follows them back, as far as it must."""
    known = date.max
    while True:
        alerts = [alert for each in versions for alert in load_alerts(each, since=known)]
        if not (severities := [alert.finding.severity for alert in alerts if not alert.ended_on]):
            return None
        if (found := severity_since(alerts)) == known:
            return Turn(known, gravest(severities))
        known = found


def _latest_glance(history: History) -> StatusSummary:
    stored = history.version.glance
    return StatusSummary.model_validate_json(stored) if stored else glance_at(history)


def glance_at(history: History) -> StatusSummary:
    state, reason = _by_the_figures(history, date.max)
    turn = _latest_turn(load_model_versions(history.version.database, history.version.model))
    return StatusSummary(state=state, reason=reason, turn=turn, psi=_recent_psi(history))


def _recent_psi(history: History) -> list[float | None]:
    """Half a year of the trailing window, week by week, or else a year of months."""
    if not (last := history.frozen and history.last_day_with_rows()):
        return []
    if history.model.scores.is_daily:
        periods = [Period.trailing(last - DAY * 7 * weeks) for weeks in range(26, -1, -1)]
    else:
        periods = Period.year(last).months()
    results = history.stability(periods[0].grain, ALL, periods[0].last, periods[-1].last)
    values = (float(results[each]["psi"][0]) if each in results else None for each in periods)
    return [value if value == value else None for value in values]


def standing(
    history: History, incidents: list[Incident], until: date = date.max
) -> tuple[State, str]:
    """Given these open incidents, and the days and cohorts up to `until`, however long ago."""
    if incidents:
        return _by_the_incidents(incidents)
    then = history if until == date.max else History(history.version, until)
    return _after_closures(*_by_the_figures(history, until), then.failing_incidents())


def _by_the_incidents(incidents: list[Incident]) -> tuple[State, str]:
    return gravest(incident.severity for incident in incidents), incidents[0].lead.finding.summary


def _after_closures(state: State, reason: str, incidents: list[Incident]) -> tuple[State, str]:
    for incident in incidents:
        if incident.state == "closed" and not incident.is_over:
            # A decision ends the call to act, but does not make a breach sound.
            is_sound = state == "green" and incident.lead.finding.kind in (*SHIFT_KINDS, "custom")
            state = "green" if is_sound else "amber"
            reason += f" Incident {incident.id} ({incident.cause}) was closed by decision."
    return state, reason


def _by_the_figures(history: History, until: date) -> tuple[State, str]:
    last = history.last_day_with_rows(until) if history.frozen else None
    if last is None:
        return "no_data", "No scores have been counted yet."
    result = history.stability_in(Period.trailing(last))
    if result and result.grades[0] == PsiGrade.NO_LIMIT:
        # A monthly feed that comes in parts is judged by its last whole month, if it has one.
        months = history.stability("month", ALL, add_months(last, -1), Period.month(last).last)
        whole = [month for month in months if months[month].grades[0] != PsiGrade.PART_OF_A_MONTH]
        last, result = max(whole).last if whole else last, months[max(whole or months)]
    if result is None or result.grades[0] not in (PsiGrade.GREEN, PsiGrade.EXPECTED_PATTERN):
        assessment = psi_assessment(history, ALL, result, 0) if result else NOT_VALIDATED
        why = assessment.reason or "see it"
        return "inconclusive", f"The score's stability up to {last} is {assessment.status}: {why}."
    stable = f"The score is stable up to {last}"
    if history.model.outcomes is None:
        return "green", f"{stable}. The model has no outcomes, so performance is not measured."
    cohorts = (
        history.recent_cohorts() if until == date.max else history.cohorts(grains=COHORT_GRAINS)
    )
    if deciding_cohorts(mature := mature_by(cohorts, until), []):
        state, clause = _performance(history, mature)
        return state, f"{stable}, {clause}."
    pending = (
        f" The {cohorts[0].period} cohort {cohorts[0].cohort.pending_reason}." if cohorts else ""
    )
    return "green", f"{stable}. Performance is not known yet.{pending}"


def _performance(history: History, cohorts: list[JudgedCohort]) -> tuple[State, str]:
    """The state of a book that has mature cohorts and no alert, with a clause that says why."""
    latest = deciding_cohorts(cohorts, [])
    # Rerunning an old night can find a breach, whose alert only the next night opens.
    if breaches := [found for each in latest for found in each.findings if found.kind != "data"]:
        worst = max(breaches, key=lambda found: found.severity == "red")
        return worst.severity, f"but {worst.kind} in {worst.period} is {worst.severity}"
    model, unjudged, vouching = history.model, [], set()
    for metric, name in ((model.kind.level, "calibration"), (model.kind.ranking, "ranking")):
        judged = speaking_cohort(cohorts, metric)
        assessment = judged.assessment(metric)
        if assessment.status == "undefined" and judged.figures and not model.has_bads:
            # One estimate for all accounts, say, never claimed to rank them.
            baseline = history.cohort(DEVELOPMENT)
            if baseline and baseline.assessment(metric).status == "undefined":
                assessment = Assessment(status="info")
        if assessment.status not in ("green", "info"):
            return (
                "inconclusive",
                f"but {name} in {judged.period} is inconclusive: {assessment.reason}",
            )
        if assessment.status == "info":
            unjudged.append(name)
        vouching.add(judged.period)
    if unjudged:
        why = f"but development gives no baseline for {' or '.join(unjudged)}"
        return "green" if len(unjudged) == 1 else "inconclusive", why
    widest = min(vouching, key=lambda period: period.first)
    alone = "" if widest == latest[0].period else f" ({latest[0].period} alone is inconclusive)"
    return "green", f"and the {widest} cohort is within its limits{alone}"
