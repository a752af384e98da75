"""Text formatting shared by diagnoses, reports and emails."""

from collections.abc import Sequence

from scorewatch.common.periods import Period
from scorewatch.schemas.snapshot import ALL


def join_names(names: Sequence[str], max_count: int = 3) -> str:
    """Join `names` like 'a, b and c', or 'a, b, c and 4 more' if over `max_count` + 1."""
    items = (
        names
        if len(names) <= max_count + 1
        else [*names[:max_count], f"{len(names) - max_count} more"]
    )
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def format_period(period: Period) -> str:
    if period.grain == "trailing":
        return f"the 30 days to {period.last}"
    return str(period).replace("/", " to ")


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_segment_suffix(segment: str) -> str:
    """Return a suffix like ' in channel=web', or "" for the whole portfolio."""
    return "" if segment == ALL else f" in {segment}"


def capitalise_first(text: str) -> str:
    """Upper-case the first character. Unlike `str.capitalize`, leave the others unchanged."""
    return text[:1].upper() + text[1:]


def format_sentence(text: str) -> str:
    return f"{capitalise_first(text).removesuffix('.')}." if text else ""


def format_month_range(months: list[Period]) -> str:
    return str(months[0]) if len(months) == 1 else f"{months[0]} to {months[-1]}"
