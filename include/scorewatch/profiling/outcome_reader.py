"""Read one file or query result of outcomes into the ledger."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.common.errors import DataError
from scorewatch.common.hashing import compute_digest
from scorewatch.common.periods import DateRange, to_day_number
from scorewatch.config.model import Model
from scorewatch.config.section import describe_missing_column
from scorewatch.ledger.files import OUTCOMES_DIRECTORY, Ledger, LedgerWriter, get_cash_column
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.ledger.sql_engine import SqlEngine
from scorewatch.profiling import rows
from scorewatch.profiling.by_day import group_by_day
from scorewatch.profiling.kernel import SINGLE_GROUP, Grouping
from scorewatch.profiling.model_type_target import create_target
from scorewatch.schemas.outcomes import UNDATED, LedgerPart, OutcomeDelivery, OutcomeQualityIssues
from scorewatch.sources.arrays import from_numpy, to_numpy
from scorewatch.sources.batch import Batch, Column, Part
from scorewatch.sources.scan import header, scan
from scorewatch.sources.shares import Share, SourceRows, summed_over_shares

PREFIX = f"{OUTCOMES_DIRECTORY}/{OUTCOMES_DIRECTORY}"
# Earlier dates are errors. Later ones, such as 9999-12-31, are placeholders for a future date.
_FIRST_DAY, _LAST_DAY = to_day_number(date(1900, 1, 1)), to_day_number(date(2200, 1, 1))


@dataclass(frozen=True)
class OutcomeRows:
    # Columns: id, day (if dated), fate, value and cash (if realised).
    table: pa.Table
    flaws: OutcomeQualityIssues


class OutcomeReader:
    def __init__(self, model: Model) -> None:
        assert model.outcomes and model.id
        self._model, self._outcomes, self._id_column = model, model.outcomes, model.id
        self._cash_column = model.revenue.realised if model.revenue else None
        self._target = create_target(model, model.outcomes)
        self._columns = [Column(model.id, "id"), *self._target.columns]
        self._columns += [Column(model.outcomes.date, "date")] if model.outcomes.date else []
        self._columns += [Column(self._cash_column, "number")] if self._cash_column else []

    def keep(self, part: Part, ledger: Ledger) -> OutcomeDelivery:
        """Write the usable rows of `part` to `ledger`, and return the delivery's record."""

        def write_shard(shard: Share) -> OutcomeDelivery:
            quality_issues = OutcomeQualityIssues()
            with OutcomeWriter(ledger, part.location) as writer:
                for outcome_rows in self.batches(shard.parts[0], shard.place):
                    writer.add_rows(outcome_rows.table)
                    quality_issues += outcome_rows.flaws
            return writer.delivery().model_copy(update={"flaws": quality_issues})

        source_rows = SourceRows(self._outcomes, [part], timezone=self._model.timezone)
        return summed_over_shares(self._model, source_rows, write_shard)

    def batches(self, part: Part, share: tuple[int, int] = (0, 1)) -> Iterator[OutcomeRows]:
        """Yield the usable rows of `part` in batches. `share` is the shard, as (index, count)."""

        def validate_and_parse(batch: Batch) -> OutcomeRows:
            for name in rows.absent_columns(batch, self._columns):
                hint = describe_missing_column(name, header(self._outcomes, part))
                raise DataError(f"The outcomes {part.location} have {hint}")
            return self._parse_batch(batch)

        timezone = self._model.timezone
        return scan(
            self._outcomes,
            [part],
            self._columns,
            validate_and_parse,
            timezone=timezone,
            share=share,
        )

    def _parse_batch(self, batch: Batch) -> OutcomeRows:
        """Return the usable rows of `batch` as ledger columns, with its data quality issues."""
        outcomes, ids = self._outcomes, batch.ids[self._id_column]
        statuses, values, is_unlisted = self._target.read(batch)
        is_blank = (statuses == int(OutcomeStatus.UNKNOWN)) & ~is_unlisted
        is_usable = to_numpy(ids.is_valid())
        unusable_masks = {self._id_column: ~is_usable & ~is_blank}
        columns = {"id": ids}
        if outcomes.date:
            days = batch.dates[outcomes.date]
            unusable_masks[outcomes.date] = (days < _FIRST_DAY) & ~is_blank
            is_usable = is_usable & (days >= _FIRST_DAY) & (days < _LAST_DAY)
            columns["day"] = from_numpy(days).view(pa.date32())
        if outcomes.layout == "statuses":
            is_usable = is_usable & ~is_blank
        columns["fate"], columns["value"] = from_numpy(statuses), from_numpy(values)
        if self._cash_column:
            cash = rows.get_float_column(batch, self._cash_column)
            is_unreadable = batch.unreadable.get(self._cash_column, np.False_)
            unusable_masks[self._cash_column] = is_unreadable & is_usable
            if outcomes.layout != "final":
                cash = np.where(np.isnan(cash) & ~is_unreadable, 0.0, cash)
            columns[get_cash_column(self._model)] = from_numpy(cash)
        quality_issues = OutcomeQualityIssues(
            unlisted_labels=int(np.count_nonzero(is_unlisted & is_usable)),
            unreadable={
                name: int(mask.sum()) for name, mask in unusable_masks.items() if mask.any()
            },
        )
        table = pa.table(columns)
        return OutcomeRows(table if is_usable.all() else table.filter(is_usable), quality_issues)


class OutcomeWriter(LedgerWriter):
    """Writes a delivery's rows to files by month. The same `name` and rows give the same paths."""

    def __init__(self, ledger: Ledger, name: str) -> None:
        super().__init__(ledger, tag=compute_digest(name)[:12])
        self._rows_by_day: Counter[date] = Counter()

    def add_rows(self, table: pa.Table) -> None:
        if not len(table):
            return
        if "day" not in table.schema.names:
            self.add(PREFIX, table)
            return
        if table["day"].null_count:
            # Rows that were kept from before `outcomes.date` was set.
            self.add(PREFIX, table.filter(table["day"].is_null()).drop_columns("day"))
            self.add_rows(table.filter(table["day"].is_valid()))
            return
        days, by_day = group_by_day(table["day"].cast(pa.int32()).to_numpy())
        row_counts = by_day.marked(np.ones(len(table), bool))
        self._rows_by_day.update(dict(zip(days, row_counts, strict=True)))
        prefixes, month_indices = np.unique([*map(_get_month_prefix, days)], return_inverse=True)
        by_month = (
            Grouping(by_day.spread(month_indices), len(prefixes))
            if len(prefixes) > 1
            else SINGLE_GROUP
        )
        for prefix, month_rows in zip(prefixes.tolist(), by_month.split(table), strict=True):
            self.add(prefix, month_rows)

    def delivery(self) -> OutcomeDelivery:
        """Return the record of the files written, with their date spans and row counts by day."""
        rows_by_day = dict(sorted(self._rows_by_day.items()))
        spans = {PREFIX: UNDATED}
        for day in rows_by_day:
            spans[_get_month_prefix(day)] = DateRange(
                spans.get(_get_month_prefix(day), (day,))[0], day
            )
        ledger = [
            LedgerPart(days=spans[prefix], files=self.files[prefix])
            for prefix in sorted(self.files)
        ]
        return OutcomeDelivery(ledger=ledger, rows_by_day=rows_by_day)


def write_deliveries(
    sql_engine: SqlEngine, model: Model, query: str, name: str
) -> dict[int, OutcomeDelivery]:
    """Write the outcome rows of `query` to the ledger, as one delivery for each `origin`.

    `name` keeps their files apart from any others of equal content.
    """
    assert model.outcomes
    columns = ["id", *(["day"] if model.outcomes.date else []), "fate", "value", "cash"]
    stored_names = [get_cash_column(model) if column == "cash" else column for column in columns]
    ledger = sql_engine.ledger

    def write_part(part: pa.Table) -> dict[int, OutcomeDelivery]:
        deliveries = {}
        for origin in part["origin"].unique().to_pylist():
            origin_rows = part.filter(pc.equal(part["origin"], origin))
            with OutcomeWriter(ledger, f"{name} {origin}") as writer:
                writer.add_rows(origin_rows.select(columns).rename_columns(stored_names))
            deliveries[origin] = writer.delivery()
        return deliveries

    return sql_engine.summed(f"SELECT * FROM ({query}) ORDER BY origin, day, id", write_part)


def _get_month_prefix(day: date) -> str:
    return f"{PREFIX}-{day:%Y-%m}"
