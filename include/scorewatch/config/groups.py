"""Columns that partition the portfolio: segments and fairness attributes."""

from typing import Any

from scorewatch.config.columns import Cuts

MAX_ATTRIBUTES = 10
# The minimum account count of a reported group.
MIN_GROUP_SIZE = 10


class Attribute(Cuts):
    # A level, or a number within a band. By default, the largest group in development.
    reference: str | None = None


def normalize_column_settings(value: Any) -> Any:
    """Normalize a list or mapping of columns to a dict of their settings, sorted by name.

    A column that is only listed, or that has no value, gets empty settings.
    """
    if value is None:
        return {}
    if isinstance(value, str):
        raise ValueError("write a list, in square brackets")
    if not isinstance(value, dict | list | tuple):
        return value
    entries = [value] if isinstance(value, dict) else value
    mappings = (entry if isinstance(entry, dict) else {str(entry): {}} for entry in entries)
    settings_by_column = {
        str(name): settings or {} for entry in mappings for name, settings in entry.items()
    }
    return dict(sorted(settings_by_column.items()))
