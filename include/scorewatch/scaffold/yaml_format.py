"""Format names and values as YAML for a model file."""

import json
import re
from pathlib import Path

from scorewatch.config.feeds import Selection
from scorewatch.scaffold import columns


def format_scalar(text: str) -> str:
    """Format `text` as a YAML scalar, quoted only if necessary."""
    is_plain = re.fullmatch(r"[\w/][\w./@-]*", text, re.ASCII) and text != "null"
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())


def format_list(texts: list[str]) -> str:
    """Format `texts` as a YAML flow sequence."""
    return f"[{', '.join(map(format_scalar, texts))}]"


def format_selection(selection: Selection) -> str:
    """Format `selection` as a YAML flow mapping."""
    column, values = format_scalar(selection.column), format_list(list(selection.values))
    return f"{{column: {column}, values: {values}}}"


def format_column(column: str, roles: columns.ColumnRoles) -> str:
    """Format a column's name, marked GUESS unless the user named it."""
    return format_scalar(column) + ("" if column in roles.named else "  # GUESS")


def to_absolute_path(path: str) -> str:
    """Return a local path as an absolute one, and a URL unchanged."""
    return path if "://" in path else str(Path(path).expanduser().absolute())
