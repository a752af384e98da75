"""Translate drivers' errors, whose own messages may quote a login or a row."""

import re
from typing import Any, NamedTuple

from sqlalchemy.exc import NoSuchModuleError

from scorewatch.common.errors import (
    DataError,
    LoginError,
    QueryError,
    ScorewatchError,
    ServiceError,
    TransientError,
    UsageError,
)
from scorewatch.sources.databases.vendors import POSTGRES, Vendor


class ErrorCategory(NamedTuple):
    description: str
    error_class: type[ScorewatchError]
    # Patterns for the vendors' codes, and for the message where the code does not tell.
    code_pattern: str
    message_pattern: str = ""


_CATEGORIES = [
    ErrorCategory(
        "the account is locked, or its password has expired",
        LoginError,
        r"ORA-2800[01]|MySQL (1862|3118|4151)|SQL Server 1848[678]|Snowflake 39010[126]",
        r"account is locked|temporarily locked",
    ),
    ErrorCategory(
        "authentication failed",
        LoginError,
        r"SQLSTATE 28...|MySQL (1045|1698)|SQL Server 18456|ORA-01017|DPY-4001"
        r"|Snowflake 3901(00|44)|HTTP 401",
        r"authentication failed|no password supplied|incorrect username or password|error 401"
        r"|invalid access token|invalid_grant",
    ),
    ErrorCategory(
        "there is no such database or user",
        LoginError,
        r"SQLSTATE 3D000|MySQL 1049|SQL Server 4060|DPY-600[13]|ORA-125(05|14)",
        r'(database|role) "[^"]*" does not exist|DPY-600[13]',
    ),
    ErrorCategory("this host may not connect", LoginError, r"MySQL 1130", r"no pg_hba.conf entry"),
    ErrorCategory("server does not support ssl", LoginError, "", r"server does not support SSL"),
    ErrorCategory(
        "TLS failed: check the certificates",
        LoginError,
        r"MySQL (2026|3159)",
        r"certificate verify failed|root certificate file|does not match host name",
    ),
    ErrorCategory(
        "the host's name is unknown",
        LoginError,
        "",
        r"name or service not known|nodename nor servname|unknown (MySQL )?server host",
    ),
    ErrorCategory("no such file", TransientError, "", r"^no such file$"),
    ErrorCategory("connection refused", TransientError, "", r"connection refused"),
    ErrorCategory(
        "the server is down, or the connection was lost",
        TransientError,
        r"SQLSTATE (08[0S]0[01367]|57P0.)|MySQL (1053|1927|200[236]|2013)|SERVER_S.*"
        r"|SQL Server (2000[2469]|20017|20047|40197|40613)|ORA-0(1033|1034|311[34])|ORA-12541"
        r"|DPY-(4011|6005)|Snowflake 250003|HTTP 5..",
        r"closed the connection|connection (reset|aborted|is lost)|eof detected|error 50[234]"
        r"|system is (starting|shutting|in recovery)|temporary failure in name|unreachable"
        r"|no route to host",
    ),
    ErrorCategory(
        "the server is busy",
        TransientError,
        r"SQLSTATE (40...|53300|55P03)|MySQL (1040|1203|1205|1213)|SQL Server (1205|40501)"
        r"|ORA-000(18|20|54|60)|ORA-01555|SQLITE_(BUSY|LOCKED).*|QUERY_QUEUE_FULL|HTTP 429",
        r"too many (clients|connections)|connection slots|exceeded rate limits",
    ),
    ErrorCategory(
        "the query was cancelled, or passed the server's limits",
        ServiceError,
        r"SQLSTATE 5[37]...|MySQL (1317|1969|3024)|ORA-01013|EXCEEDED_.*",
    ),
    ErrorCategory("it timed out", TransientError, r"SQLSTATE HYT0.", r"timeout expired|timed out"),
    ErrorCategory(
        "there is no such column",
        QueryError,
        r"SQLSTATE 42(703|S22)|MySQL 1054|SQL Server 207|ORA-00904|Snowflake 904|COLUMN_NOT_FOUND",
        r"no such column|unrecognized name",
    ),
    # A job may be recreating the table, so the wait continues.
    ErrorCategory(
        "there is no such table, or the login may not see it",
        DataError,
        r"SQLSTATE 42(P01|S02)|MySQL 1146|SQL Server 208|ORA-00942|Snowflake 2003"
        r"|(TABLE|SCHEMA|CATALOG)_NOT_FOUND|HTTP 404",
        r"no such table",
    ),
    ErrorCategory(
        "the login lacks a right that it needs",
        QueryError,
        r"SQLSTATE 42501|MySQL (1044|114[23])|SQL Server (229|230|916)|ORA-01031|PERMISSION_DENIED"
        r"|Snowflake 3001|HTTP 403",
    ),
    ErrorCategory(
        "the query would write",
        QueryError,
        r"SQLSTATE 25006|MySQL 1792|ORA-01456|SQLITE_READONLY",
    ),
    ErrorCategory(
        "the query's syntax, or a name in it, is wrong",
        QueryError,
        r"SQLSTATE (42...|0A000)|MySQL (1064|1305)|SQL Server (102|156|195)|ORA-009.."
        r"|Snowflake 1003|SYNTAX_ERROR|FUNCTION_NOT_FOUND",
        r"syntax error|no such function",
    ),
    ErrorCategory(
        "a value cannot be converted or computed",
        DataError,
        r"SQLSTATE 22...|SQL Server (241|245|8114|8134)|ORA-01(476|722|8..)|INVALID_CAST_ARGUMENT",
    ),
]


def translate_connection_error(error: Exception, vendor: Vendor, location: str) -> ScorewatchError:
    """Return the error to raise for a failure to connect."""
    if isinstance(error, ImportError | NoSuchModuleError) or "package installed" in str(error):
        return UsageError(
            f"{location} needs Airflow's provider for {vendor.name} installed, "
            "or the SQLAlchemy driver that its URL names"
        )
    if unknown := re.search(r'invalid connection option "(\w+)"', str(error)):
        return UsageError(f"{location} has an option that PostgreSQL does not know: {unknown[1]}")
    if isinstance(error, TypeError):
        return UsageError(f"{location} has an option that its driver does not take")
    category, cause = _classify_error(error, vendor, is_connected=False)
    # An unknown error may be a wrong password, so it is not retried.
    error_class = (
        TransientError if category and category.error_class is TransientError else LoginError
    )
    return error_class(f"cannot reach the database for {location}: {cause}")


def translate_query_error(
    error: Exception, vendor: Vendor, location: str, query: str
) -> ScorewatchError:
    """Return the error to raise for a failure of `query`."""
    category, cause = _classify_error(error, vendor, is_connected=True)
    error_class = category.error_class if category else DataError
    if error_class in (TransientError, LoginError):
        return error_class(f"cannot reach the database for {location}: {cause}")
    if vendor is POSTGRES and (getattr(error, "sqlstate", None) or "")[:2] in ("42", "25", "0A"):
        # These messages quote only the query's text, never a row.
        cause += f": {str(error).splitlines()[0]}"
    elif category and (name := _find_quoted_name(query, str(error))):
        cause += f": {name}"
    return error_class(f"{location} failed: {cause}")


def _classify_error(
    error: BaseException, vendor: Vendor, *, is_connected: bool
) -> tuple[ErrorCategory | None, str]:
    """Return the error's category, if it has one, and a description with the vendor's codes."""
    error = getattr(error, "orig", None) or error
    codes = _extract_codes(error, vendor)
    by_code = [
        candidate
        for candidate in _CATEGORIES
        if any(re.fullmatch(candidate.code_pattern, code) for code in codes)
    ]
    by_message = [
        candidate
        for candidate in _CATEGORIES
        if candidate.message_pattern and re.search(candidate.message_pattern, str(error), re.I)
    ]
    # One code covers many failures to connect, and a query's message may quote any words.
    category = next(iter(by_code + by_message if is_connected else by_message + by_code), None)
    text = category.description if category else type(error).__name__
    return category, f"{text} ({', '.join(codes)})" if codes else text


def _extract_codes(error: Any, vendor: Vendor) -> list[str]:
    """Return the error's codes, from whichever attribute its driver keeps them in."""
    first = next(iter(error.args), None)
    if isinstance(first, tuple):  # pymssql's, on connecting
        first = first[0]
    number = getattr(error, "errno", None) or first
    has_number = isinstance(number, int) and number > 0 and not isinstance(error, OSError)
    # Databricks writes it into the message, and ODBC gives it first.
    state_match = re.search(r"SQLSTATE: (\w{5})\b|^\('(\w{5})', ", str(error))
    state = getattr(error, "sqlstate", None) or (state_match and (state_match[1] or state_match[2]))
    status = getattr(error, "code", None) or (getattr(error, "context", None) or {}).get(
        "http-code"
    )
    codes = [
        has_number and f"{vendor.name} {number}",
        getattr(first, "full_code", None),  # Oracle
        getattr(error, "error_name", None),  # Trino
        getattr(error, "sqlite_errorname", None),
        state and len(state) == 5 and f"SQLSTATE {state}",
        isinstance(status, int) and f"HTTP {status:d}",
    ]
    return [code for code in codes if code]


def _find_quoted_name(query: str, message: str) -> str | None:
    """Return the table or column that `message` is about, if it is a word of `query`."""
    words = set(re.findall(r"\w+", query.casefold()))
    named = re.findall(r"""(?:['"`]|no such \w+: )(?:\w+\.)*(\w+)(?=['"`]|$)""", message)
    return next((name for name in named if name.casefold() in words), None)
