"""The translation to Spark's dialect, without Spark. tests/spark runs the translated queries."""

import ast
import re
from pathlib import Path

import pytest

import scorewatch
from scorewatch.ledger.spark_sql import (
    PORTABLE_FUNCTIONS,
    RENAMED_FUNCTIONS,
    SqlTranslationError,
    translate_to_spark,
)

PACKAGE = Path(scorewatch.__file__).parent


def test_hash_becomes_xxhash64_outside_literals_and_identifiers():
    query = """SELECT HASH(hash (id, 'hash(x)')) AS "hash" FROM accounts WHERE id IN (1)"""
    assert translate_to_spark(query, {"accounts": "view_1"}) == (
        "SELECT XXHASH64(XXHASH64(id, 'hash(x)')) AS `hash` FROM view_1 AS accounts WHERE id IN (1)"
    )


@pytest.mark.parametrize("keyword", ["", "AS"])
def test_table_alias_with_column_list_is_not_a_function(keyword):
    query = f"SELECT a FROM (VALUES (1, 2)) {keyword} p (a, b)"
    assert translate_to_spark(query, {}) == "SELECT a FROM VALUES (1, 2) AS p(a, b)"


@pytest.mark.parametrize("name", ["log", "dayofweek", "unknown_to_sqlglot"])
def test_unlisted_function_raises(name):
    with pytest.raises(SqlTranslationError, match=f"function '{name}' has no Spark translation"):
        translate_to_spark(f"SELECT max({name}(x)) FROM t", {})


def test_construct_that_sqlglot_reports_as_unsupported_raises():
    with pytest.raises(SqlTranslationError, match="a query has no Spark translation"):
        translate_to_spark("SELECT * FROM a ASOF JOIN b ON a.day >= b.day FOR UPDATE", {})


def read_sql_fragments():
    """Yield the .sql files, and the string literals of modules that hold SQL for either engine."""
    for directory in ("ledger", "model_types", "pipeline", "profiling"):
        for file in (PACKAGE / directory).rglob("*.sql"):
            yield re.sub("--.*", "", file.read_text())
        for file in (PACKAGE / directory).rglob("*.py"):
            if "SELECT " in (source := file.read_text()) and file.name != "duckdb_engine.py":
                tree = ast.parse(source)
                docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
                for node in set(ast.walk(tree)) - docstrings:
                    if isinstance(node, ast.Constant) and isinstance(node.value, str):
                        yield node.value


def test_package_sql_calls_only_translated_functions():
    names = set(re.findall(r"(?<![\w.])(\w+)\(", "\n".join(read_sql_fragments()).lower()))
    assert {"hash", "bit_or"} <= names <= PORTABLE_FUNCTIONS | RENAMED_FUNCTIONS.keys()
