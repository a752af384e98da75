"""The performance step: its jobs in order, with the ledger mended wherever they find it damaged."""

import posixpath
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from scorewatch.config.section import Duration
from scorewatch.ledger.files import DamagedLedgerError, Ledger, is_outcome_file, qualify_name
from scorewatch.pipeline.cohorts.baseline import baseline_job
from scorewatch.pipeline.cohorts.job import cohorts_job
from scorewatch.pipeline.cohorts.mending import mend, suspect_files
from scorewatch.pipeline.cohorts.outcome_retention import prune_outcomes
from scorewatch.pipeline.cohorts.outcome_sharing import assign_outcome_sets, get_outcome_set
from scorewatch.pipeline.cohorts.outcome_updates import update_outcomes
from scorewatch.pipeline.cohorts.retention import delete_expired_files
from scorewatch.pipeline.month_ends import month_ends_job
from scorewatch.pipeline.night import Night, ReportedError
from scorewatch.pipeline.runner import run_job
from scorewatch.schemas.cohort_schedule import CohortSchedule
from scorewatch.store.outcome_sets import OutcomeSet
from scorewatch.store.versions import load_model_versions


def measure_performance(night: Night) -> None:
    frozen = [each for each in (night, *night.predecessors()) if each.history.frozen]
    for each in frozen:
        if each.model.kind.has_month_ends:
            _mending(each, set(), _measure_month_ends)
    groups = group_by_outcome_set(night, frozen)
    watched = [each for group in groups for each in group]
    faults = [_measure_version(each, group) for group in groups for each in group]
    if retention := night.model.retention:
        agendas = {
            each.version.id: each.history.only("agenda", CohortSchedule)
            for each in watched
            if each.model.retention
        }
        for version in (night.version, *night.other_versions()):
            agenda = agendas.get(version.id)
            model = version.last_settings
            if agenda or version.closed_on or not model.outcomes:
                delete_expired_files(model, agenda, retention, night.as_of)
        _prune_outcomes(watched or [night], retention)
    if fault := next(filter(None, faults), None):
        raise ReportedError(fault)


def _mending(night: Night, lost: set[str], work: Callable[[Night, set[str]], None]) -> None:
    """Works again after each damaged file, which is either rebuilt or added to `lost`."""
    while True:
        try:
            return work(night, lost)
        except DamagedLedgerError as error:
            if lost >= set(error.files):
                raise
            lost |= mend(night, Ledger(night.model), error.files)


def _measure_month_ends(night: Night, lost: set[str]) -> None:
    run_job(night.version, month_ends_job(night, lost))


def group_by_outcome_set(night: Night, nights: list[Night]) -> list[list[Night]]:
    """Return those of `nights` that have outcomes, by set. The first of each reads the source."""
    assign_outcome_sets(load_model_versions(night.version.database, night.model.name))
    groups: dict[OutcomeSet, list[Night]] = defaultdict(list)
    for member in sorted(nights, key=lambda other: (other is not night, -other.version.id)):
        if member.model.outcomes:
            groups[get_outcome_set(member.version)].append(member)
    return [*groups.values()]


def _follow_outcomes(group: list[Night], night: Night, lost: set[str]) -> None:
    lost_outcomes = set(filter(is_outcome_file, lost))
    if night is group[0] or lost_outcomes:
        update_outcomes(group, lost_outcomes)
    if lost_outcomes:
        lost -= lost_outcomes - get_outcome_set(night.version).load_file_names()
    lost &= set(Ledger(night.model).damaged(lost))
    run_job(night.version, cohorts_job(night, lost))


def _measure_version(night: Night, group: list[Night]) -> str:
    """Return what was wrong with the outcomes, if that kept anything from being measured."""
    ledger = Ledger(night.model)
    run_job(night.version, baseline_job(night))
    lost = mend(night, ledger, suspect_files(night, ledger))
    _mending(night, lost, partial(_follow_outcomes, group))
    feed = night.history.feed()
    if feed and feed.conflicts and not feed.problem:
        return f"{feed.conflicts:,} accounts have outcome rows that disagree."
    return feed.problem if feed else ""


def _prune_outcomes(nights: list[Night], retention: Duration) -> None:
    """Prune again after each damaged file, which is either rebuilt or left out."""
    lost: set[str] = set()
    while True:
        try:
            return prune_outcomes(nights, retention, lost)
        except DamagedLedgerError as error:
            if lost >= set(error.files):
                raise
            lost.update(error.files)
            for night in nights:
                base_names = {posixpath.basename(name) for name in error.files}
                own = {name for name in base_names if qualify_name(night.model, name) in lost}
                rebuilt = own - mend(night, Ledger(night.model), own)
                lost -= {qualify_name(night.model, name) for name in rebuilt}
