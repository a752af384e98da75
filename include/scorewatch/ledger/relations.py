"""Ledger files as SQL relations, whose columns do not depend on the settings at write time."""

from collections.abc import Mapping, Sequence
from datetime import date

import pyarrow as pa

from scorewatch.config.model import Model
from scorewatch.ledger.files import (
    get_amount_column,
    get_cash_column,
    get_group_aliases,
    get_probability_columns,
    get_segment_aliases,
    qualify_name,
)
from scorewatch.ledger.sql_engine import Relation, SqlEngine, quote_sql_identifier
from scorewatch.schemas.day import Day


def select_score_rows(sql_engine: SqlEngine, model: Model, days: Mapping[date, Day]) -> Relation:
    """Select id, zeros, score, grade, booked, amount, scored_on, chance_0, segment_0 and so on."""
    code_columns = get_segment_aliases(model) | get_group_aliases(model)
    columns = {
        "zeros": ("zeros", "UTINYINT"),
        "score": ("score", "DOUBLE"),
        **{name: (name, "DOUBLE") for name in get_probability_columns(model)},
        **({"grade": ("grade", "UTINYINT")} if model.score.grades else {}),
        "booked": ("booked", "BOOLEAN"),
        **({"amount": (amount, "DOUBLE")} if (amount := get_amount_column(model)) else {}),
        **{alias: (stored_column, "UTINYINT") for alias, stored_column in code_columns.items()},
    }
    files = {name: f"DATE '{scored_on}'" for scored_on, day in days.items() for name in day.ledger}
    return _select_from_files(sql_engine, files, columns, "scored_on", "DATE")


def select_version_scores(
    sql_engine: SqlEngine, model: Model, days: Mapping[date, Day]
) -> Relation:
    """Return id and scored_on for `days` of any version, whichever `sql_engine` was opened for."""
    files = {
        qualify_name(model, name): f"DATE '{scored_on}'"
        for scored_on, day in days.items()
        for name in day.ledger
    }
    return _select_from_files(
        sql_engine, files, {"booked": ("booked", "BOOLEAN")}, "scored_on", "DATE"
    )


def number_copies(rows: Relation) -> Relation:
    """Add `copy_number`, which tells apart equal payments of one account, day and `origin`."""
    window = "PARTITION BY origin, id, day, cash ORDER BY value DESC, fate DESC"
    return Relation(
        f"SELECT *, row_number() OVER ({window}) AS copy_number FROM {rows}", rows.has_text_ids
    )


def select_outcome_rows(sql_engine: SqlEngine, model: Model, files: Mapping[str, int]) -> Relation:
    """Select id, day, fate, value, cash and `origin`, which is the file's value in `files`."""
    columns = {
        "day": ("day", "DATE"),
        "fate": ("fate", "TINYINT"),
        "value": ("value", "TINYINT"),
        "cash": (get_cash_column(model), "DOUBLE"),
    }
    return _select_from_files(
        sql_engine, {name: str(origin) for name, origin in files.items()}, columns, "origin"
    )


def _select_from_files(
    sql_engine: SqlEngine,
    files: Mapping[str, str],
    columns: Mapping[str, tuple[str, str]],
    constant_column: str,
    constant_type: str = "INTEGER",
) -> Relation:
    """Select `id`, `columns` and one per-file constant. A column that no file has is NULL.

    `columns` maps each alias to its (stored name, SQL type). `files` maps each file name to the SQL
    literal for `constant_column`.
    """
    if not files:
        sql_types = {"id": "BIGINT", **{name: sql_type for name, (_, sql_type) in columns.items()}}
        sql_types[constant_column] = constant_type
        null_expressions = ", ".join(
            f"CAST(NULL AS {sql_type}) AS {name}" for name, sql_type in sql_types.items()
        )
        return Relation(f"SELECT {null_expressions} WHERE false")
    schema = sql_engine.schema_of(files)
    stored_names, has_text_ids = schema.names, pa.field("id", pa.string()) in schema
    id_expression = "id" if "id" in stored_names else "CAST(NULL AS BIGINT)"
    expressions = [
        f"{quote_sql_identifier(source)} AS {name}"
        if source in stored_names
        else f"CAST(NULL AS {sql_type}) AS {name}"
        for name, (source, sql_type) in columns.items()
    ]
    return Relation(
        f"SELECT {id_expression} AS id, {', '.join(expressions)}, "
        f"{_build_file_lookup([*files.values()])} AS {constant_column} "
        f"FROM {sql_engine.files(files)}",
        has_text_ids,
    )


def _build_file_lookup(constants: Sequence[str]) -> str:
    """Return a SQL expression for the element of `constants` at each row's `file_index`."""
    if len(set(constants)) == 1:
        return constants[0]
    return f"[{', '.join(constants)}][CAST(file_index AS INTEGER) + 1]"
