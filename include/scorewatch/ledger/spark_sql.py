"""Translate the ledger's SQL from DuckDB's dialect to Spark's.

sqlglot passes a function that it cannot translate through unchanged, and Spark may define that name
differently. So only listed functions are accepted. They are identified by their tokens, because the
node that sqlglot parses a function into changes between its releases.
"""

from collections.abc import Iterator, Mapping

import sqlglot
from sqlglot import exp
from sqlglot.tokens import Token, TokenType  # type: ignore[attr-defined]

from scorewatch.common.errors import ScorewatchError

# tests/spark/test_connect.py compares the two engines' results for each of these.
PORTABLE_FUNCTIONS = frozenset(
    {
        *("avg", "bit_or", "bool_and", "bool_or", "count", "max", "min", "sum"),
        *("lag", "lead", "rank", "row_number"),
        *("abs", "cast", "coalesce", "decimal", "greatest", "if", "isnan", "least", "lower"),
        *("date_diff", "last_day", "month", "nullif", "round", "year"),
    }
)
# Spark's `hash` has 32 bits, too few to tell millions of ids apart.
RENAMED_FUNCTIONS = {"hash": "xxhash64"}
# Keywords that can precede a parenthesis.
_KEYWORDS = frozenset(
    {
        *("select", "distinct", "exclude", "as", "from", "join", "on", "using", "where", "having"),
        *("qualify", "over", "filter", "union", "except", "intersect", "all", "values"),
        *("and", "or", "not", "in", "between", "exists", "case", "when", "then", "else"),
    }
)


class SqlTranslationError(ScorewatchError):
    """A query has no verified translation to Spark's dialect."""


def translate_to_spark(query: str, view_names: Mapping[str, str]) -> str:
    """Return `query` in Spark's dialect, with each table in `view_names` replaced by its view."""
    for token in reversed(list(_iterate_function_tokens(query))):
        name = token.text.lower()
        if name in RENAMED_FUNCTIONS:
            query = query[: token.start] + RENAMED_FUNCTIONS[name] + query[token.end + 1 :]
        elif name not in PORTABLE_FUNCTIONS:
            raise SqlTranslationError(f"engine: the SQL function {name!r} has no Spark translation")
    tree = sqlglot.parse_one(query, read="duckdb")
    for table in list(tree.find_all(exp.Table)):
        if view_name := view_names.get(table.name):
            table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
            table.set("this", exp.to_identifier(view_name))
    try:
        return tree.sql("spark", comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE)
    except sqlglot.UnsupportedError as error:
        raise SqlTranslationError(f"engine: a query has no Spark translation: {error}") from None


def _iterate_function_tokens(query: str) -> Iterator[Token]:
    tokens = sqlglot.tokenize(query, read="duckdb")
    for previous_token, token, next_token in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_name = token.text.isidentifier() and token.text.lower() not in _KEYWORDS
        # After AS or a subquery, a name is an alias with its columns, or a type with its size.
        is_alias = previous_token.token_type in (TokenType.ALIAS, TokenType.R_PAREN)
        if is_name and not is_alias and next_token.token_type == TokenType.L_PAREN:
            yield token
