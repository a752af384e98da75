"""Write the accounts behind a cohort, so that someone else can recompute its figures."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import chain, islice
from operator import add
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scorewatch.common.errors import DataError, UsageError
from scorewatch.common.periods import DEVELOPMENT, Period
from scorewatch.config.model import Model
from scorewatch.ledger import account_rows
from scorewatch.ledger.account_rows import Columns
from scorewatch.ledger.book import Book
from scorewatch.ledger.files import Ledger
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.pipeline.cohorts.month_accounts import CohortAccounts
from scorewatch.pipeline.night import Night
from scorewatch.profiling.development import build_baseline_book
from scorewatch.queries.csv import csv_chunks
from scorewatch.queries.reader import History, histories
from scorewatch.queries.tables import labelled
from scorewatch.schemas.cohort import Reconciliation
from scorewatch.schemas.cohort_schedule import CohortSchedule


class Written(NamedTuple):
    version: str
    rows: int
    # The model's other versions that scored accounts in the period.
    others: list[str]


class _Part(NamedTuple):
    table: pa.Table
    reconciliation: Reconciliation


def write_accounts(model: Model, period: Period, path: Path, version: str | None = None) -> Written:
    """By default of the model file's version, or else of the newest that has the cohort."""
    if path.suffix.lower() not in _WRITERS:
        raise UsageError(f"{path}: the name must end in .csv or .parquet.")
    if period.grain in ("day", "trailing"):
        raise UsageError(f"{period} is no cohort. Name a month or a quarter, like 2026-Q1.")
    measured = _measured(model, period, version)
    own = (each for each in measured if each[0].version.version == model.version)
    history, reported = next(own, measured[-1])
    parts = _development(history) if period == DEVELOPMENT else _months(history, period)
    path.parent.mkdir(parents=True, exist_ok=True)
    # The folder is private, and nothing has the file's name until it is whole.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".accounts-") as folder:
        (draft := Path(folder) / "rows").touch(mode=0o600)
        with draft.open("wb") as file:
            _WRITERS[path.suffix.lower()](_checked(parts, reported, period), file)
        draft.replace(path)
    others = [each.version.version for each, _ in measured if each is not history]
    return Written(
        history.version.version, reported.scored, [] if period == DEVELOPMENT else others
    )


def _measured(
    model: Model, period: Period, version: str | None
) -> list[tuple[History, Reconciliation]]:
    """The versions that have measured accounts in the period, the oldest first."""
    stored = [each for each in histories(model.name) if version in (None, each.version.version)]
    if not stored:
        raise DataError(
            f"{model.name} {version or model.version} has no results. See 'scorewatch run'."
        )
    cohorts = [(each, judged.cohort) for each in stored if (judged := each.cohort(period))]
    counted = [(each, cohort.reconciliation) for each, cohort in cohorts if cohort.performance]
    if found := [(each, counts) for each, counts in counted if counts and counts.scored]:
        return found
    if pending := [cohort for _, cohort in cohorts if not cohort.performance]:
        raise DataError(f"The {period} cohort has no figures yet: {pending[-1].pending_reason}.")
    why = "" if model.outcomes else " Its model file names no 'outcomes'."
    raise DataError(f"{model.name} has no {period} cohort with accounts.{why}")


def _checked(
    parts: Iterator[_Part], reported: Reconciliation, period: Period
) -> Iterator[pa.Table]:
    counts = []
    for part in parts:
        counts.append(part.reconciliation)
        yield part.table
    if not (counts and reduce(add, counts).matches(reported)):
        raise DataError(
            f"The ledger no longer gives the accounts that {period} was measured on, so nothing "
            "was written. If a night is running or has failed, try again once one has finished."
        )


def _development(history: History) -> Iterator[_Part]:
    model = history.model
    if book := build_baseline_book(model, Ledger(model).read(history.snapshot.ledger)):
        yield _part(history, DEVELOPMENT, book, {}, {})


def _months(history: History, period: Period) -> Iterator[_Part]:
    model, night = history.model, history.version.as_of
    assert night
    agenda = history.only("agenda", CohortSchedule) or CohortSchedule()
    # The accounts that had an outcome in an earlier month, and so have been paid their cash.
    paid = pa.chunked_array([], pa.string())
    with CohortAccounts(
        Night(model.with_local_engine(), history.version, night), agenda, ()
    ) as accounts:
        for month in filter(accounts.cutoffs, period.months()):
            if month.last not in agenda.months:
                raise DataError(f"{model.name} has kept no outcomes yet. Run a night first.")
            if not accounts.is_kept(month):
                raise DataError(f"The accounts of {month} have been deleted, under 'retention'.")
            followed = accounts.followed(month, night).rows
            rows = accounts.space.table(f"SELECT * FROM {followed} ORDER BY scored_on, id")
            book = Book.of(model, rows, cutoffs := accounts.cutoffs(month))
            if model.has_lifetime_cash:
                ids = rows["id"].cast(pa.string())
                book = replace(book, is_paid=~pc.is_in(ids, paid, skip_nulls=True).to_numpy())
                has_outcome = book.has_outcome_status(
                    OutcomeStatus.KNOWN
                ) | book.has_outcome_status(OutcomeStatus.INDETERMINATE)
                paid = pa.chunked_array(
                    [*paid.chunks, *ids.filter(has_outcome).chunks], pa.string()
                )
            scoring = account_rows.build_scoring_columns(model, rows, cutoffs)
            attributes = account_rows.build_attribute_columns(model, history.snapshot, rows)
            yield _part(history, month, book, scoring, attributes)


def _part(
    history: History, cohort: Period, book: Book, scoring: Columns, attributes: Columns
) -> _Part:
    snapshot = history.snapshot
    columns = {"cohort": pa.repeat(str(cohort), len(book))} | scoring
    columns |= account_rows.build_book_columns(history.model, snapshot, book)
    taken = {"model", "version", *columns}
    for name, levels in (attributes | account_rows.build_segment_columns(snapshot, book)).items():
        columns[f"segment:{name}" if name in taken else name] = levels
    table = pa.table({name: _plain(each) for name, each in columns.items() if each is not None})
    return _Part(labelled(history, table), book.reconcile())


def _plain(column: object) -> object:
    """Flags become 1 and 0, which every tool adds up, and NaN becomes empty."""
    if not isinstance(column, np.ndarray):
        return column
    return pa.array(column.astype(np.int8) if column.dtype == bool else column, from_pandas=True)


def _as_csv(tables: Iterator[pa.Table], file: IO[bytes]) -> None:
    for place, table in enumerate(tables):
        # Each table's first chunk is its header.
        file.writelines(islice(csv_chunks(table), bool(place), None))


def _as_parquet(tables: Iterator[pa.Table], file: IO[bytes]) -> None:
    first = next(tables)
    with pq.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


_WRITERS = {".csv": _as_csv, ".parquet": _as_parquet}
