"""The interface of the engines that run SQL, written in DuckDB's dialect, over ledger files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import pyarrow as pa

from scorewatch.ledger.files import Ledger
from scorewatch.sources.shares import Share, SourceRows

# A source's rows, and the function that converts one shard of them to tables.
SourceRead = tuple[SourceRows, Callable[[Share], Iterator[pa.Table]]]


@dataclass(frozen=True)
class Relation:
    """A query, and the type of its `id` column."""

    query: str
    has_text_ids: bool = False

    def align_id_type(self, *others: Relation) -> Relation:
        """Return this relation, with `id` cast to text if any of `others` has text ids."""
        if self.has_text_ids or not any(other.has_text_ids for other in others):
            return self
        return Relation(f"SELECT CAST(id AS VARCHAR) AS id, * EXCLUDE (id) FROM {self}", True)

    def __str__(self) -> str:
        return f"({self.query})"


@dataclass(frozen=True)
class MaterialisedRelation(Relation):
    """A materialised relation, valid until it is dropped or its engine closes."""

    count: int = 0
    columns: tuple[str, ...] = ()
    # The engine's handles for the rows: file paths in DuckDB, a cache key in Spark.
    stores: tuple[str, ...] = ()


class SqlEngine(ABC):
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._schemas: dict[str, pa.Schema] = {}

    def schema_of(self, files: Iterable[str]) -> pa.Schema:
        """Return the union of the files' columns. Raise if a file is missing or corrupt."""
        names = list(files)
        if unvalidated := [name for name in names if name not in self._schemas]:
            self._schemas |= self._validate_files(unvalidated)
        types: dict[str, pa.DataType] = {}
        for column in (column for name in names for column in self._schemas[name]):
            if types.get(column.name) != pa.string():
                types[column.name] = column.type
        return pa.schema(types)

    @abstractmethod
    def _validate_files(self, files: list[str]) -> dict[str, pa.Schema]: ...

    @abstractmethod
    def files(self, names: Iterable[str]) -> str:
        """Return a FROM expression over the files. Its `file_index` column indexes `names`."""

    @abstractmethod
    def view(self, name: str, rows: Relation | str | pa.Table) -> None: ...

    @abstractmethod
    def keep(self, queries: Iterable[str]) -> MaterialisedRelation:
        """Materialise the concatenated results of `queries`, which must have the same columns.

        Each query is bound to the current views before the next is taken from the iterable.
        """

    @abstractmethod
    def keep_read(self, reads: Sequence[SourceRead], schema: pa.Schema) -> MaterialisedRelation: ...

    @abstractmethod
    def drop(self, relation: MaterialisedRelation) -> None: ...

    @abstractmethod
    def table(self, query: str) -> pa.Table:
        """Return the whole result of `query` in this process's memory."""

    @abstractmethod
    def summed[T](
        self, query: str, transform: Callable[[pa.Table], T], together: str | None = None
    ) -> T:
        """Apply `transform` to each chunk of the result, and combine the outputs with `added`.

        Chunks may be processed on executors. Rows with equal values in the column `together` are in
        the same chunk. An empty result is one empty chunk.
        """

    @abstractmethod
    def shares_of_ids(self, row_count: int) -> list[str]:
        """Return SQL conditions that shard `row_count` rows by id, small enough to group."""

    def create_date_view(self, name: str, columns: Mapping[str, list[date]]) -> None:
        self.view(name, pa.table(columns, pa.schema(dict.fromkeys(columns, pa.date32()))))

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return list(zip(*(column.to_pylist() for column in self.table(query)), strict=True))

    def row(self, query: str) -> tuple[Any, ...]:
        """Return the single row of an aggregate query."""
        return self.rows(query)[0]


def quote_sql_literal(text: str) -> str:
    """Quote `text` as a SQL string literal."""
    return "'" + text.replace("'", "''") + "'"


def quote_sql_identifier(name: str) -> str:
    """Quote `name` as a SQL identifier."""
    return '"' + name.replace('"', '""') + '"'
