"""A model's stored outcome deliveries, shared by all versions that define outcomes alike."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import batched
from typing import Any

import sqlalchemy as sa

from scorewatch.schemas.outcomes import OutcomeDelivery, OutcomeSetState
from scorewatch.store.database import Database
from scorewatch.store.tables import outcome_deliveries, outcome_sets

_MAX_PARAMETERS = 1_000


@dataclass(frozen=True)
class OutcomeSet:
    """Deliveries by name. A file's latest rows are named by its location."""

    database: Database
    model: str
    # A digest of the settings that give a stored row its meaning.
    definition: str

    @property
    def _key(self) -> dict[str, str]:
        return {"model": self.model, "definition": self.definition}

    def load_state(self) -> OutcomeSetState:
        """Return the stored state, or an empty one if the set does not exist."""
        with self.database.reading() as connection:
            body = connection.scalar(sa.select(outcome_sets.c.body).filter_by(**self._key))
        return OutcomeSetState.model_validate_json(body) if body else OutcomeSetState()

    def load_inputs(self) -> dict[str, str]:
        """Return the `inputs` of each file last seen at the source, without reading any body."""
        columns = outcome_deliveries.c
        query = sa.select(columns.name, columns.inputs).filter_by(**self._key)
        with self.database.reading() as connection:
            rows = connection.execute(query.where(columns.inputs.is_not(None)))
            return dict(rows.all())

    def load_deliveries(self, since: date = date.min) -> dict[str, OutcomeDelivery]:
        """Return the deliveries with rows on or after `since`. Undated rows need `date.min`."""
        return self._load(outcome_deliveries.c.last_day >= since)

    def load_named(self, names: Collection[str]) -> dict[str, OutcomeDelivery]:
        """Return the deliveries in `names` that exist."""
        deliveries: dict[str, OutcomeDelivery] = {}
        for batch in batched(names, _MAX_PARAMETERS, strict=False):
            deliveries |= self._load(outcome_deliveries.c.name.in_(batch))
        return deliveries

    def load_disputed(self) -> dict[str, OutcomeDelivery]:
        """Return the deliveries whose `dispute` is set."""
        return self._load(outcome_deliveries.c.dispute.is_not(None))

    def load_file_names(self) -> set[str]:
        """Return every ledger file that a delivery of the set refers to."""
        return {name for delivery in self.load_deliveries().values() for name in delivery.files}

    def _load(self, condition: sa.ColumnElement[bool]) -> dict[str, OutcomeDelivery]:
        query = sa.select(*outcome_deliveries.c["name", "body"]).filter_by(**self._key)
        with self.database.reading() as connection:
            rows = connection.execute(query.where(condition)).all()
        return {name: OutcomeDelivery.model_validate_json(body) for name, body in sorted(rows)}

    def save(
        self, state: OutcomeSetState, deliveries: Mapping[str, OutcomeDelivery | None]
    ) -> None:
        """Store `state` and `deliveries` in one transaction. None deletes a delivery."""
        rows: list[dict[str, Any]] = [
            {
                **self._key,
                "name": name,
                "last_day": delivery.days.last if delivery.days else date.min,
                "inputs": delivery.inputs,
                "dispute": delivery.dispute,
                "body": delivery.model_dump_json().encode(),
            }
            for name, delivery in deliveries.items()
            if delivery is not None
        ]
        deletion = outcome_deliveries.delete().filter_by(**self._key)
        with self.database.transaction() as connection:
            connection.execute(outcome_sets.delete().filter_by(**self._key))
            connection.execute(outcome_sets.insert(), self._key | {"body": state.model_dump_json()})
            for batch in batched(deliveries, _MAX_PARAMETERS, strict=False):
                connection.execute(deletion.where(outcome_deliveries.c.name.in_(batch)))
            if rows:
                connection.execute(outcome_deliveries.insert(), rows)

    def delete(self) -> None:
        """Delete the set's state and deliveries, but not its ledger files."""
        with self.database.transaction() as connection:
            for table in (outcome_deliveries, outcome_sets):
                connection.execute(table.delete().filter_by(**self._key))


def list_outcome_sets(database: Database, model: str) -> list[OutcomeSet]:
    """Return every stored outcome set of `model`."""
    with database.reading() as connection:
        definitions = connection.scalars(
            sa.select(outcome_sets.c.definition).filter_by(model=model)
        )
        return [OutcomeSet(database, model, definition) for definition in definitions]
