"""Compare stored outcome rows with newer ones, in SQL, and apply a decision on those missing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import pyarrow as pa

from scorewatch.config.model import Model
from scorewatch.ledger.relations import number_copies, select_outcome_rows
from scorewatch.ledger.removals import RowAction, RowCounts
from scorewatch.ledger.sql_engine import Relation, SqlEngine
from scorewatch.schemas.outcomes import OutcomeDelivery

# By the index of a stored delivery, and then by day. Undated rows have the day None.
type ByDeliveryAndDay[T] = dict[int, dict[date | None, T]]

_COLUMNS = "id, day, fate, value, cash"
_ACTIONS = pa.schema({"origin": pa.int32(), "day": pa.date32(), "row_action": pa.int32()})


class RowComparison:
    """The rows of the `stored` deliveries that the `current` ones, at the source, do not replace.

    A row is replaced by one for the same account and day. A `final` row is replaced by any of its
    account, unless that is dated after `visible_until`, or in a later month where `is_series`.
    """

    def __init__(
        self,
        sql_engine: SqlEngine,
        model: Model,
        stored: Sequence[OutcomeDelivery],
        current: Sequence[OutcomeDelivery],
        *,
        rewritten_locations: frozenset[str],
        visible_until: date,
        is_series: bool,
    ) -> None:
        assert model.outcomes
        self._sql_engine, self._model, self._stored = sql_engine, model, stored
        stored_rows, current_rows = (
            self._select_delivery_rows(stored),
            self._select_delivery_rows(current),
        )
        self._stored_rows = old = stored_rows.align_id_type(current_rows)
        self._current_rows = new = current_rows.align_id_type(stored_rows)
        is_rewritten = _match_origins(
            [delivery.location in rewritten_locations for delivery in stored]
        )
        condition, accounts, is_missing = "n.day = o.day", "", "true"
        if model.outcomes.layout == "final" and not model.outcomes.is_dated_by_score:
            until = f"greatest(o.day, DATE '{visible_until}')"
            until = f"least({until}, last_day(o.day))" if is_series else until
            condition = f"NOT coalesce(n.day > {until}, false)"
            # Such a row has a successor, and so was not removed.
            accounts = f"LEFT JOIN (SELECT DISTINCT id FROM {new}) a ON a.id = o.id"
            is_missing = "a.id IS NULL"
        elif model.outcomes.layout == "events" and model.has_realised_cash:
            # Another file's payment of another amount may be a further one.
            old, new = number_copies(old), number_copies(new)
            is_corrected = "false" if model.outcomes.update_mode == "append" else is_rewritten
            condition += (
                f" AND ({is_corrected} OR o.cash IS NULL"
                " OR (n.cash = o.cash AND n.copy_number = o.copy_number))"
            )
        unreplaced = f"SELECT * FROM {old} o ANTI JOIN {new} n ON n.id = o.id AND {condition}"
        self.unreplaced_rows = sql_engine.keep(
            [f"SELECT o.*, {is_missing} AS is_missing FROM ({unreplaced}) o {accounts}"]
        )

    def _select_delivery_rows(self, deliveries: Sequence[OutcomeDelivery]) -> Relation:
        origins = {
            name: index for index, delivery in enumerate(deliveries) for name in delivery.files
        }
        return select_outcome_rows(self._sql_engine, self._model, origins)

    def count_rows(self) -> ByDeliveryAndDay[RowCounts]:
        """Return how many rows each stored delivery has on each day, and how many are missing."""
        missing = self.count_by_day(
            Relation(f"SELECT * FROM {self.unreplaced_rows} WHERE is_missing")
        )
        counts: ByDeliveryAndDay[RowCounts] = defaultdict(dict)
        for index, by_day in self.count_by_day(self._stored_rows).items():
            for day, count in by_day.items():
                counts[index][day] = RowCounts(count, missing[index].get(day, 0))
        return counts

    def count_by_day(self, rows: Relation) -> ByDeliveryAndDay[int]:
        """Return how many of `rows` each stored delivery has on each day."""
        counts: ByDeliveryAndDay[int] = defaultdict(dict)
        query = f"SELECT origin, day, count(*) FROM {rows} GROUP BY origin, day"
        for index, day, count in self._sql_engine.rows(query):
            counts[index][day] = count
        return counts

    def find_successors(self, is_selected: Sequence[bool]) -> dict[int, int]:
        """Return, by stored index, the current delivery that repeats most of its account-days."""
        if not any(is_selected):
            return {}
        matches = self._sql_engine.rows(f"""
            SELECT o.origin AS stored_index, n.origin AS current_index, count(*) AS match_count
            FROM {self._stored_rows} o JOIN {self._current_rows} n ON n.id = o.id AND n.day = o.day
            WHERE {_match_origins(is_selected)} GROUP BY o.origin, n.origin""")
        matches.sort(key=lambda match: (match[2], match[1]))
        return {stored_index: current_index for stored_index, current_index, _ in matches}

    def select_retained(
        self,
        actions: ByDeliveryAndDay[RowAction],
        remove_from: date | None,
        is_superseded: Sequence[bool],
    ) -> Relation:
        """Return the rows that stay, each with its `row_action`.

        No row stays from `remove_from` on, where `date.min` includes the undated ones, and none
        of a delivery that `is_superseded`.
        """
        rows = [
            {"origin": index, "day": day, "row_action": int(action)}
            for index, by_day in actions.items()
            for day, action in by_day.items()
        ]
        self._sql_engine.view("row_actions", pa.Table.from_pylist(rows, _ACTIONS))
        is_removed = _match_origins(is_superseded)
        if remove_from:
            is_removed += f" OR coalesce(o.day >= DATE '{remove_from}', {remove_from == date.min})"
        query = f"""
            SELECT * FROM (
                SELECT o.*, CASE
                    WHEN {is_removed} THEN {int(RowAction.REMOVE)}
                    WHEN o.is_missing AND a.row_action IS NOT NULL THEN a.row_action
                    ELSE {int(RowAction.KEEP)}
                END AS row_action
                FROM {self.unreplaced_rows} o
                LEFT JOIN row_actions a ON a.origin = o.origin AND a.day = o.day
            ) WHERE row_action <> {int(RowAction.REMOVE)}"""
        return Relation(query, self._stored_rows.has_text_ids)

    def select_changed(self, retained: Relation, added: Sequence[OutcomeDelivery]) -> Relation:
        """Return the rows that came, went, changed, returned to the source or became disputed."""
        added_rows = self._select_delivery_rows(added)
        stored_rows, retained, added_rows = (
            rows.align_id_type(retained, added_rows)
            for rows in (self._stored_rows, retained, added_rows)
        )
        was_archived = _match_origins([not delivery.is_at_source for delivery in self._stored])
        state = f"CASE WHEN {was_archived} THEN 1 ELSE 0 END"
        before = f"SELECT {_COLUMNS}, {state} AS row_state FROM {stored_rows} o"
        after = (
            f"SELECT {_COLUMNS}, 0 AS row_state FROM {added_rows} UNION ALL "
            f"SELECT {_COLUMNS}, {state} + 2 * row_action AS row_state FROM {retained} o"
        )
        before, after = (f"SELECT * FROM ({query})" for query in (before, after))
        query = f"({after} EXCEPT ALL {before}) UNION ALL ({before} EXCEPT ALL {after})"
        return replace(retained, query=query)


def _match_origins(is_selected: Sequence[bool]) -> str:
    """Return the SQL condition that row `o` belongs to a selected delivery."""
    indexes = [str(index) for index, selected in enumerate(is_selected) if selected]
    return f"o.origin IN ({', '.join(indexes)})" if indexes else "false"
