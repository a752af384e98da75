"""Make a model's stored outcomes equal to those that its source holds now."""

from dataclasses import dataclass
from datetime import date

from scorewatch.common.errors import DataError, UsageError
from scorewatch.common.periods import DateRange
from scorewatch.config.model import Model
from scorewatch.ledger.files import Ledger
from scorewatch.pipeline.cohorts.outcome_sharing import get_outcome_set
from scorewatch.pipeline.cohorts.outcome_updates import OutcomeUpdate
from scorewatch.pipeline.night import Night
from scorewatch.pipeline.performance import group_by_outcome_set, measure_performance
from scorewatch.pipeline.run import attempt, locked
from scorewatch.pipeline.validate import validate
from scorewatch.queries.reader import history_of
from scorewatch.schemas.outcomes import Reload
from scorewatch.schemas.signature import Signature
from scorewatch.sources.parts import render


@dataclass(frozen=True)
class ReloadReport:
    # By location and day: the stored rows that the source does not hold.
    removed_counts: dict[str, dict[date | None, int]]
    # The dates of rows that the ledger has lost, and that are no longer waited for.
    lost_spans: list[DateRange]
    earlier_reloads: list[Reload]
    # What went wrong in measuring the cohorts again.
    faults: list[str]

    @property
    def removed_row_count(self) -> int:
        return sum(sum(counts.values()) for counts in self.removed_counts.values())


def reload_outcomes(
    model: Model, first_day: date | None, *, by: str, note: str, is_confirmed: bool
) -> ReloadReport:
    """Report which rows from `first_day` on the source lacks, and remove them if `is_confirmed`.

    The cohorts are then measured again for the last business date. No notification is sent.
    """
    if model.outcomes is None:
        raise UsageError(f"{model.name} has no 'outcomes' to reload.")
    if first_day and not model.outcomes.date:
        raise UsageError(f"--from is {first_day}, but 'outcomes.date' is not set. Leave it out.")
    with locked(model):
        history = history_of(model)
        if not (history and history.frozen and history.version.as_of):
            raise DataError(f"{model.name} {model.version} has no results. See 'scorewatch run'.")
        if is_confirmed:
            night = Night.begin(model, history.version.as_of)
        elif history.version.last_settings.outcomes == model.outcomes:
            night = Night(model, history.version, history.version.as_of)
        else:
            raise UsageError(
                f"'outcomes' has changed since {model.name} last ran. Run a night before reloading."
            )
        nights = group_by_outcome_set(night, [night, *night.predecessors()])[0]
        lost_files = Ledger(model).damaged(get_outcome_set(night.version).load_file_names())
        with OutcomeUpdate(nights, lost_files) as update:
            changes = update.read_source(first_day or date.min)
            problem = update.state.problem
            if not (problem or update.has_source_rows):
                problem = f"There is no outcome row at {render(model.outcomes, None)}."
            report = ReloadReport(
                changes.removed_counts, changes.settled_spans, [*update.state.reloads], []
            )
            if problem or not is_confirmed:
                update.discard(changes)
                if problem:
                    raise DataError(f"Nothing was reloaded. {problem}")
                return report
            decision = Reload(
                by=by,
                signature=Signature.from_shell(by),
                note=note,
                first_day=first_day,
                removed_row_count=report.removed_row_count,
            )
            update.commit(changes, decision)
        results = [attempt(lambda: measure_performance(night)), attempt(lambda: validate(night))]
    report.faults.extend(result.message for result in results if result.message)
    return report
