"""Delete the outcome rows that no version of the model needs any more, under `retention`."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date

from scorewatch.common.periods import Period
from scorewatch.config.section import Duration
from scorewatch.ledger.engine_factory import open_model_sql_engine
from scorewatch.ledger.files import Ledger, qualify_name
from scorewatch.ledger.relations import select_outcome_rows, select_version_scores
from scorewatch.ledger.sql_engine import Relation
from scorewatch.pipeline.cohorts.outcome_sharing import get_outcome_set
from scorewatch.pipeline.cohorts.outcome_updates import PRUNED_SUFFIX
from scorewatch.pipeline.cohorts.retention import has_expired
from scorewatch.pipeline.night import Night
from scorewatch.profiling.outcome_reader import write_deliveries
from scorewatch.queries.reader import History
from scorewatch.schemas.cohort_schedule import CohortSchedule
from scorewatch.schemas.outcomes import OutcomeDelivery
from scorewatch.store.outcome_sets import OutcomeSet, list_outcome_sets
from scorewatch.store.versions import Version, load_model_versions

# Whether each month of a version has expired.
type Expiries = Mapping[Period, bool]


def prune_outcomes(
    nights: Sequence[Night], retention: Duration, lost_files: Collection[str]
) -> None:
    """Prune every outcome set of the model, and delete the files that no set refers to.

    `nights` are those of the current version and its open predecessors. `lost_files` holds
    qualified names.
    """
    night, open_nights = nights[0], {night.version.id: night for night in nights}
    database, versions = (
        night.version.database,
        load_model_versions(night.version.database, night.model.name),
    )
    needed_files: set[str] = set()
    for outcome_set in list_outcome_sets(database, night.model.name):
        users = [
            (version, _find_expiries(version, retention, night.as_of))
            for version in versions
            if get_outcome_set(version) == outcome_set
        ]
        readers = [open_nights[version.id] for version, _ in users if version.id in open_nights]
        if readers:
            _prune_set(readers[0], outcome_set, users, retention.before(night.as_of), lost_files)
        elif all(version.closed_on and all(expiries.values()) for version, expiries in users):
            outcome_set.delete()
        needed_files |= outcome_set.load_file_names()
    ledger = Ledger(night.model)
    ledger.remove(ledger.list_outcome_files() - needed_files)


def _find_expiries(version: Version, retention: Duration, run_date: date) -> Expiries:
    agenda = History(version).only("agenda", CohortSchedule) or CohortSchedule()
    return {
        Period.month(end): has_expired(
            version.last_settings, retention, Period.month(end), run_date
        )
        if version.closed_on
        else plan.is_pruned
        for end, plan in agenda.months.items()
    }


def _prune_set(
    night: Night,
    outcome_set: OutcomeSet,
    users: list[tuple[Version, Expiries]],
    horizon: date,
    lost_files: Collection[str],
) -> None:
    """Keep a row from before `horizon` only if its account is in a month that has not expired."""
    expired = [month for _, expiries in users for month in expiries if expiries[month]]
    if not expired:
        return
    pruned_to = max(expired).last
    due = {
        name: delivery
        for name, delivery in outcome_set.load_deliveries().items()
        if delivery.pruned_to != pruned_to and delivery.ledger
        if delivery.ledger[0].days.first <= horizon and delivery.files.keys().isdisjoint(lost_files)
    }
    if not due:
        return
    with open_model_sql_engine(night.model) as sql_engine:
        files = {name: index for index, stored in enumerate(due.values()) for name in stored.files}
        rows = select_outcome_rows(sql_engine, night.model, files)
        scores: list[Relation] = []
        for version, expiries in users:
            model = version.last_settings
            expired_ends = {month.last for month in expiries if expiries[month]}
            days = {
                scored_on: day
                for scored_on, day in History(version).days().items()
                if Period.month(scored_on).last not in expired_ends
                and not any(qualify_name(model, name) in lost_files for name in day.ledger)
            }
            scores.append(select_version_scores(sql_engine, model, days))
        ids = " UNION ALL ".join(
            f"SELECT id FROM {relation.align_id_type(rows, *scores)}" for relation in scores
        )
        written = write_deliveries(
            sql_engine,
            night.model,
            f"SELECT * FROM {rows.align_id_type(*scores)} "
            f"WHERE day > DATE '{horizon}' OR id IN ({ids})",
            f"{outcome_set.definition} {pruned_to} {sorted(files)}",
        )
    for index, delivery in enumerate(due.values()):
        # `rows_by_day` stays, since it says how complete the feed was.
        delivery.ledger, delivery.pruned_to = (
            written.get(index, OutcomeDelivery()).ledger,
            pruned_to,
        )
        if delivery.inputs and not delivery.rows_by_day:
            delivery.inputs = delivery.inputs.removesuffix(PRUNED_SUFFIX) + PRUNED_SUFFIX
    outcome_set.save(outcome_set.load_state(), due)
