"""Parse the time zone that follows a time of day in text."""

import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

# Matches lower-case text: an offset, an IANA name or an abbreviation.
ZONE_PATTERN = r"(?:z|utc|gmt)? ?[+-]\d\d?(?::?\d\d)?|[a-z]+(?:/[\w+-]+)+|z|[a-z]{3,5}"
_OFFSET = re.compile(r"(?:z|utc|gmt)? ?([+-])(\d\d?):?(\d\d)?")


class AmbiguousTimeZoneError(Exception):
    """An abbreviation with several UTC offsets, such as IST. Its message is the abbreviation."""


@cache
def parse_time_zone(text: str, model_timezone: str) -> tzinfo:
    """Return the zone that `text`, a match of `ZONE_PATTERN`, stands for.

    An abbreviation that `model_timezone` uses has that zone's offset. Raises KeyError if the
    tz database does not have the name or abbreviation.
    """
    if text in ("z", "utc", "gmt"):
        return UTC
    if match := _OFFSET.fullmatch(text):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    if "/" in text:
        return ZoneInfo(_index_zone_names()[text])
    if text in (model_offsets := _list_abbreviations(model_timezone)):
        return timezone(model_offsets[text])
    offset, *other_offsets = _index_abbreviations()[text]
    if other_offsets:
        raise AmbiguousTimeZoneError(text.upper())
    return timezone(offset)


@cache
def _index_zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


@cache
def _index_abbreviations() -> dict[str, set[timedelta]]:
    offsets = defaultdict(set)
    for zone_name in _index_zone_names().values():
        for abbreviation, offset in _list_abbreviations(zone_name).items():
            offsets[abbreviation].add(offset)
    return dict(offsets)


def _list_abbreviations(zone_name: str) -> dict[str, timedelta]:
    """Return the zone's standard and summer abbreviations, in lower case, with their offsets."""
    # A fixed year, so that a file gives the same days whenever it is read.
    moments = (datetime(2025, month, 15, tzinfo=ZoneInfo(zone_name)) for month in (1, 7))
    return {f"{moment:%Z}".lower(): moment.utcoffset() or timedelta() for moment in moments}
