"""Build the text that a database is sent: one query, with its dates as literals."""

from datetime import date

from scorewatch.common.errors import QueryError, UsageError
from scorewatch.common.periods import DAY
from scorewatch.config.source import Source, split_at_parameters
from scorewatch.sources.batch import Part
from scorewatch.sources.databases.vendors import Vendor

_ALL_DAYS = (date(1900, 1, 1), date(2999, 12, 31))
_QUERY_KEYWORDS = {"SELECT", "WITH", "VALUES", "TABLE", "FROM", "("}
# These can follow WITH or SELECT, and SQL Server needs no semicolon before another statement.
_WRITE_KEYWORDS = {
    *("INSERT", "UPDATE", "DELETE", "MERGE", "INTO", "TRUNCATE", "CREATE", "ALTER", "DROP"),
    *("GRANT", "REVOKE", "DENY", "EXEC", "EXECUTE"),
}
_FUNCTION_KEYWORDS = {"INSERT", "TRUNCATE", "MERGE"}


def build_query_text(
    source: Source, part: Part, days: tuple[date, date] | None, vendor: Vendor
) -> str:
    """Return the source's query for `part.day`, or for the range `days`."""
    first, last = days or ((part.day, part.day) if part.day else _ALL_DAYS)
    if days and source.date:
        # The query may date a row in another zone than the model's, as a UTC partition does.
        # Readers select rows by `source.date`, so the extra days' rows are not counted.
        first, last = first - DAY, last + DAY
    day = part.day or (days and days[1])
    if source.has_date_parameter and not day:
        raise UsageError(f"{part.location} holds :date, but is not read for one day")
    dates = {"date": day or last, "first_day": first, "last_day": last}
    return _substitute_and_validate(source.sql or "", dates, vendor, part.location)


def quote_identifier(name: str, vendor: Vendor) -> str:
    from sqlglot import exp

    return exp.to_identifier(name, quoted=True).sql(vendor.dialect)


def _substitute_and_validate(
    sql: str, dates: dict[str, date], vendor: Vendor, location: str
) -> str:
    """Substitute `dates`, and raise QueryError unless the result is one query that only reads.

    Some databases cannot roll back. Tokens are checked, since a parser would reject the syntax of a
    vendor that it does not know.
    """
    text = "".join(
        f"({vendor.date.format(dates[piece])})" if index % 2 else piece
        for index, piece in enumerate(split_at_parameters(sql))
    )
    import sqlglot
    from sqlglot.errors import TokenError

    try:
        tokens = sqlglot.tokenize(text, vendor.dialect)
    except TokenError:
        raise QueryError(f"{location} failed: a quote or a comment is never closed") from None
    # With their quotes, so that no string or quoted name passes for a keyword.
    words = [text[token.start : token.end + 1].upper() for token in tokens]
    while words[-1:] == [";"]:
        words.pop()
    if violation := _find_violation(words):
        raise QueryError(
            f"{location} failed: 'sql' must be one query that only reads, but {violation}"
        )
    return text[: tokens[len(words) - 1].end + 1]


def _find_violation(words: list[str]) -> str | None:
    """Return why the tokens in `words` are not one read-only query, or None if they are."""
    if not words or words[0] not in _QUERY_KEYWORDS:
        return "it does not start with SELECT or WITH"
    if ";" in words:
        return "it holds several statements"
    for before, word, after in zip(words, words[1:], [*words[2:], ""], strict=False):
        is_name = before in (".", ":", "AS") or (after == "(" and word in _FUNCTION_KEYWORDS)
        if word in _WRITE_KEYWORDS and not is_name:
            return f"it holds {word}. If that is a column's name, quote it"
    return None
