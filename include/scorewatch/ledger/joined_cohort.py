"""The result of joining a month's accounts to outcomes, common to all outcome layouts."""

from dataclasses import dataclass
from datetime import date
from importlib import resources

from scorewatch.config.model import Model
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.ledger.sql_engine import MaterialisedRelation
from scorewatch.ledger.windows import Windows


@dataclass(frozen=True)
class JoinedCohort:
    """A month's accounts with their outcome statuses and values."""

    rows: MaterialisedRelation
    windows: Windows
    # The count of ids with differing leading zeros, as 7 and 007, which may be two accounts.
    respelt_ids: int = 0
    # The run dates on which further `final` rows of these accounts become visible.
    later_rows_on: tuple[date, ...] = ()
    # The count of rescored accounts whose `final` rows may all belong to their other scores.
    unplaced: int = 0
    # Whether most accounts have a `final` row for each of several scores.
    is_series: bool = False
    # The count of accounts with a known outcome on the scoring day, superseded by a later row.
    dated_as_scored: int = 0


def render_cohort_query(model: Model, file_name: str, **constants: object) -> str:
    """Return the SQL template `file_name`, formatted with the status codes and `constants`."""
    status_codes = {status.name.lower(): int(status) for status in OutcomeStatus}
    score, is_in_default = model.score, "false"
    if score.has_default_grade:
        is_in_default = f"grade BETWEEN {len(score.performing)} AND {len(score.grades) - 1}"
    template = resources.files(__package__).joinpath(file_name).read_text()
    return template.format(**status_codes, **constants, is_in_default=is_in_default)
