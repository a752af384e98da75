"""One model version on one business date: what every step starts from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

from scorewatch.common.errors import DataError, UsageError
from scorewatch.common.periods import DAY, Period
from scorewatch.config.feeds import Outcomes
from scorewatch.config.frozen import validate_frozen_settings
from scorewatch.config.model import Model
from scorewatch.config.source import Source
from scorewatch.pipeline.handover import last_day_of, refuse_anothers_days
from scorewatch.queries.reader import History, history_of
from scorewatch.schemas.snapshot import ALL
from scorewatch.store.database import open_database
from scorewatch.store.records import ALWAYS_VISIBLE_DATE, RecordEntry, Records
from scorewatch.store.versions import Version, load_model_versions, register_version

MAX_BACKFILL_DAYS = 40 * 366

# Told what is being done, how much of it is done, and out of how much.
Progress = Callable[[str, int, int], None]


class ReportedError(DataError):
    """A fault in the data, raised after it was stored for the data suite to report."""


def refuse_wrong_dates(model: Model, day: date, first: date | None) -> None:
    # Every later night would count as an old one, and so raise no alert.
    if day > model.today() + DAY:
        raise UsageError(f"The business date {day} is in the future.")
    if first and first > day:
        raise UsageError(f"--from ({first}) is after --date ({day}).")
    if (model.today() - (first or day)).days > MAX_BACKFILL_DAYS:
        raise UsageError(f"{first or day} is more than 40 years ago.")
    if (until := model.scores.until) and (model.today() - until).days > MAX_BACKFILL_DAYS:
        raise UsageError(f"scores.until: {until} is more than 40 years ago.")
    start = model.scores.first_day
    if first is None and start and (model.today() - start).days > MAX_BACKFILL_DAYS:
        # Only a version's first run starts there.
        history = history_of(model)
        if not (history and history.version.counted_to):
            raise UsageError(f"scores.from: {start} is more than 40 years ago.")


@dataclass(frozen=True)
class Night:
    model: Model
    version: Version
    day: date
    # The first day of a backfill.
    first: date | None = None
    progress: Progress = lambda *_: None

    @classmethod
    def begin(
        cls, model: Model, day: date, first: date | None = None, progress: Progress | None = None
    ) -> Night:
        """Record the settings, and move the version's clock on. Each step of a night may do so."""
        refuse_wrong_dates(model, day, first)
        refuse_anothers_days(model, day, first)
        database = open_database()
        with database.transaction():
            version = register_version(database, model)
            if snapshot := History(version).frozen:
                validate_frozen_settings(model, snapshot.frozen)
            settings = model.model_dump_json()
            is_new = version.as_of is None or settings != version.settings
            as_of = max(day, version.as_of or day)
            # The nights that this run catches up on are judged under these settings too.
            in_force = min(version.as_of + DAY, as_of) if version.as_of else ALWAYS_VISIBLE_DATE
            version = version.updated(as_of=as_of, settings=settings, glance=None)
            if is_new:
                Records(version).store(
                    [RecordEntry("settings", Period.day(as_of), ALL, model, in_force)]
                )
        return cls(model, version, day, first, progress or cls.progress)

    @property
    def as_of(self) -> date:
        """The latest business date run so far, which results are stamped with."""
        return self.version.as_of or self.day

    @property
    def is_old(self) -> bool:
        return self.day < self.as_of

    @cached_property
    def history(self) -> History:
        return History(self.version, is_unrestricted=True)

    @property
    def records(self) -> Records:
        return self.history.records

    def other_versions(self) -> list[Version]:
        """Those that have run, and no later than tonight."""
        return [
            version
            for version in load_model_versions(self.version.database, self.model.name)
            if version.id != self.version.id and version.as_of and version.as_of <= self.day
        ]

    def predecessors(self) -> list[Night]:
        """The versions that scored before this one, whose cohorts mature until they are closed."""
        mine = (self.history.last_day_with_rows() or date.max, self.version.id)
        nights = []
        for version in self.other_versions():
            last = None if version.closed_on else History(version).last_day_with_rows()
            if last and (last, version.id) < mine:
                model = self._retired(version.last_settings, last_day_of(version, last))
                version = replace(version, as_of=self.day, settings=model.model_dump_json())
                nights.append(Night(model, version, self.day, None, self.progress))
        return nights

    def _retired(self, old: Model, until: date) -> Model:
        """An old version keeps its definitions, with today's outcomes, retention and engine."""
        outcomes, now = old.outcomes, self.model.outcomes
        if outcomes and now and _layout(outcomes) == _layout(now) and old.id == self.model.id:
            outcomes = outcomes.model_copy(
                update={key: getattr(now, key) for key in (*Source.model_fields, "date_of")}
            )
        scores = old.scores.model_copy(update={"until": until})
        today: dict[str, object] = {
            "scores": scores,
            "outcomes": outcomes,
            "retention": self.model.retention,
        }
        if not (old.development.is_in_catalogue or scores.is_in_catalogue):
            today["engine"] = self.model.engine
        return old.model_copy(update=today)


def _layout(outcomes: Outcomes) -> tuple[object, ...]:
    return outcomes.layout, outcomes.label, outcomes.date
