"""The checkpoint of each job of a model version."""

from datetime import date
from typing import Literal, NamedTuple

import sqlalchemy as sa

from scorewatch.store.tables import job_progress
from scorewatch.store.versions import Version

JobName = Literal[
    "count",
    "capacity",
    "stability",
    "baseline",
    "cohorts",
    "month ends",
    "verdicts",
    "fairness",
    "alerts",
]


class JobProgress(NamedTuple):
    night: date | None
    # The id of the last record passed to the job.
    last_record: int
    # A digest of the settings that the job ran with.
    settings: str


def load_progress(version: Version, job: JobName) -> JobProgress | None:
    query = sa.select(*(job_progress.c[name] for name in JobProgress._fields))
    with version.database.reading() as connection:
        row = connection.execute(query.filter_by(version_id=version.id, job=job)).first()
    return JobProgress(*row) if row else None


def save_progress(version: Version, job: JobName, progress: JobProgress) -> None:
    key = {"version_id": version.id, "job": job}
    with version.database.transaction() as connection:
        connection.execute(job_progress.delete().filter_by(**key))
        connection.execute(job_progress.insert(), key | progress._asdict())
