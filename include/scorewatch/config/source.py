"""The location and format of an input table."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from scorewatch.config.section import ConfigSection, SecretName

# Comments and quoted text are matched too, so that they are skipped. A second colon before the name
# makes it a PostgreSQL cast, not a parameter.
_DATE_PARAMETER = re.compile(
    r"""--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|(?<![:\w\\]):(date|first_day|last_day)\b""", re.DOTALL
)


def split_at_parameters(sql: str) -> list[str]:
    """Split `sql` into alternating text and date parameter names, as `re.split` would."""
    parts, end = [], 0
    for match in _DATE_PARAMETER.finditer(sql):
        if match[1]:
            parts += [sql[end : match.start()], match[1]]
            end = match.end()
    return [*parts, sql[end:]]


class Source(ConfigSection):
    path: str | None = None
    sql: str | None = None
    url_env: SecretName | None = None
    connection: SecretName | None = None
    date: str | None = None
    ready: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = Field(None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = Field((), max_length=100)
    row_count: Literal["trailer", "ready", "ignore"] | None = None
    settle: float | None = Field(None, ge=0, le=3600)

    @field_validator("path")
    @classmethod
    def _resolve_path(cls, path: str | None, info: ValidationInfo) -> str | None:
        """Reject a URL with credentials; resolve a local `path` from the model file's directory."""
        if path and re.match(r"[\w+]+://([^/]*@|[^/]*:[^@]*@|.*\?\w+=)", path):
            raise ValueError("a path may hold no credentials or options; use 'connection' or AWS_*")
        if path is None or "://" in path or not info.context:
            return path
        return str(info.context["folder"] / Path(path).expanduser())

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError, ValueError:
            raise ValueError("unknown encoding; write one like utf-8, cp1252 or utf-16") from None
        return encoding

    @field_validator("delimiter")
    @classmethod
    def _validate_delimiter(cls, delimiter: str | None) -> str | None:
        if delimiter and (not delimiter.isascii() or delimiter in '"\r\n\0'):
            raise ValueError("write an ASCII character other than a quote or a line break")
        return delimiter

    @field_validator("date_format")
    @classmethod
    def _validate_date_format(cls, date_format: str | None) -> str | None:
        if date_format in (None, "excel", "sas", "unix") or re.search("%[YyF]", date_format or ""):
            return date_format
        raise ValueError("write a pattern like '%d/%m/%Y', or excel, sas or unix")

    @model_validator(mode="after")
    def _validate_location(self) -> Self:
        if (self.path is None) == (self.sql is None):
            raise ValueError("give either 'path' or 'sql'")
        if self.sql and self.url_env and self.connection:
            raise ValueError("'sql' needs either 'url_env' or 'connection'")
        if self.row_count in ("trailer", "ready") and self.sql:
            raise ValueError("'row_count' is for files, not for 'sql'")
        if self.row_count == "ready" and not self.ready:
            raise ValueError("'row_count: ready' needs 'ready', the name of the marker file")
        return self

    @property
    def is_in_catalogue(self) -> bool:
        """Return True for a query with no connection, which runs against the Spark catalogue."""
        return bool(self.sql) and not (self.url_env or self.connection)

    @property
    def has_date_parameter(self) -> bool:
        """Return True if the path or the query has a date parameter that selects its rows."""
        if self.path:
            return "{date" in self.path
        return "date" in split_at_parameters(self.sql or "")[1::2]
