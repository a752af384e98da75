"""A model version's stored settings, progress dates and runs."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from typing import Any, NamedTuple

import sqlalchemy as sa

from scorewatch.config.model import Model
from scorewatch.store.database import Database, get_utc_now
from scorewatch.store.tables import runs, versions


class Run(NamedTuple):
    day: date
    finished_at: datetime
    failure: str


@dataclass(frozen=True)
class Version:
    database: Database
    id: int
    model: str
    version: str
    settings: str
    as_of: date | None
    finished_on: date | None
    started_on: date | None
    counted_to: date | None
    closed_on: date | None
    glance: str | None

    @cached_property
    def last_settings(self) -> Model:
        """Return the model configuration parsed from the stored `settings`."""
        return Model.model_validate_json(self.settings)

    def updated(self, **values: Any) -> Version:
        """Write `values` to the version's row, and return a copy that has them."""
        with self.database.transaction() as connection:
            connection.execute(versions.update().where(versions.c.id == self.id).values(values))
        return replace(self, **values)

    def add_run(self, day: date, failure: str) -> None:
        row = {"version_id": self.id, "day": day, "finished_at": get_utc_now(), "failure": failure}
        with self.database.transaction() as connection:
            connection.execute(runs.insert(), row)

    def runs(self, max_count: int) -> list[Run]:
        """Return up to `max_count` runs, latest first."""
        query = sa.select(runs.c.day, runs.c.finished_at, runs.c.failure)
        query = query.where(runs.c.version_id == self.id).order_by(
            runs.c.day.desc(), runs.c.id.desc()
        )
        with self.database.reading() as connection:
            return [Run(*row) for row in connection.execute(query.limit(max_count))]


def load_model_versions(database: Database, *models: str) -> list[Version]:
    """Return the stored versions of the named models, oldest first."""
    query = versions.select().where(versions.c.model.in_(models)).order_by(versions.c.id)
    with database.reading() as connection:
        return [Version(database, **row) for row in connection.execute(query).mappings()]


def register_version(database: Database, model: Model) -> Version:
    """Return the model's stored version, inserting it if it is new."""
    with database.transaction() as connection:
        for stored_version in load_model_versions(database, model.name):
            if stored_version.version == model.version:
                return stored_version
        row = {"model": model.name, "version": model.version, "settings": model.model_dump_json()}
        connection.execute(versions.insert(), row)
        return load_model_versions(database, model.name)[-1]
