"""The one runner: it tells a job what has changed since it last ran, and commits what it yields."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from scorewatch.common.hashing import compute_digest
from scorewatch.common.periods import DAY
from scorewatch.store.progress import JobName, JobProgress, load_progress, save_progress
from scorewatch.store.records import Record, RecordEntry, RecordKind, Records
from scorewatch.store.versions import Version


@dataclass(frozen=True)
class Changes:
    # The nights that the job has yet to do: several in a backfill, or after a pause.
    first_night: date
    last_night: date
    # The job has never run, or its settings have changed, so all of its results may be stale.
    is_everything: bool
    # What has been stored since, by period, with records that are replaced or withdrawn by now.
    records: dict[RecordKind, list[Record]]

    def night_of(self, day: date) -> date:
        """The night on which the job first sees something that happened on this day."""
        return min(max(day, self.first_night), self.last_night)


class Checkpoint(NamedTuple):
    """Yielded once every night up to this one is complete, so that long work commits in parts."""

    night: date


@dataclass(frozen=True)
class Job:
    name: JobName
    # Its inputs: the kinds of record that it follows, and the settings that its results rest on.
    reads: tuple[RecordKind, ...]
    settings: object
    # Each key's entries must come in the order of their nights.
    work: Callable[[Changes], Iterable[RecordEntry | Checkpoint]]


def run_job(version: Version, job: Job) -> None:
    """A job that fails or is killed is given the same changes again."""
    assert version.as_of
    records, settings = Records(version), compute_digest(job.settings)
    done = load_progress(version, job.name) or JobProgress(version.finished_on, 0, "")
    changes = Changes(
        first_night=min(done.night + DAY if done.night else date.min, version.as_of),
        last_night=version.as_of,
        is_everything=settings != done.settings,
        records={kind: records.load_after_id(kind, done.last_record) for kind in job.reads},
    )
    entries: list[RecordEntry] = []

    def commit(progress: JobProgress) -> None:
        with version.database.transaction():
            records.store(entries)
            save_progress(version, job.name, progress)
        entries.clear()

    for result in job.work(changes):
        if isinstance(result, Checkpoint):
            commit(done._replace(night=result.night))
        else:
            entries.append(result)
    seen = (record.id for found in changes.records.values() for record in found)
    commit(JobProgress(version.as_of, max(seen, default=done.last_record), settings))
