"""Convert dates and times, of any type or common format, to business days."""

import calendar
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scorewatch.common.periods import from_day_number, to_day_number
from scorewatch.sources.arrays import to_numpy, try_cast
from scorewatch.sources.batch import NO_DATE
from scorewatch.sources.time_zones import ZONE_PATTERN, parse_time_zone
from scorewatch.sources.words import MISSING_WORDS

DayNumbers = NDArray[np.int32]

ISO_TYPES = (pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC"))
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
# Oracle and Db2 separate the fields with points, and Java adds a zone's name in brackets.
_CLOCK = re.compile(
    r"(?<=[\d,])(?:t|,? +|:|-)(?P<hour>\d\d?)(?::|\.(?=\d\d\.\d\d))(?P<minute>\d\d)"
    r"(?:[:.]\d\d(?:[.,:]\d+)?)?(?: ?(?P<meridiem>[ap]m)(?![a-z]+/))?"
    rf"(?: ?(?P<zone>{ZONE_PATTERN}))?(?:\[[\w/+-]+\])?(?=$| \d{{4}}$)"
)
_TRAILING_ZONE = re.compile(rf"(?:(?<=\d)|(?<=[ap]m)) ?(?P<zone>{ZONE_PATTERN})$")
# The equivalents of those two in a `date_format`, where the zone may be literal text.
_FORMAT_ZONE = r" ?(?:%:?z|%Z|Z|(?:UTC|GMT)?[+-]\d\d:?\d\d|[A-Z]{3,5})(?: ?%:?z)?"
_FORMAT_CLOCK = re.compile(
    r"(?:T|,? +|:|-)(?:%T|%R|%[HI](?::|\.(?=%M\.%S))%M(?:[:.]%S)?)(?:[.,:](?:%f|0+))?(?: ?%p)?"
    rf"(?:{_FORMAT_ZONE})?(?=$| %Y$)"
)
_FORMAT_TRAILING_ZONE = re.compile(rf"(?<=%[HMSfp]){_FORMAT_ZONE}$")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +")
_DAY_AND_MONTH = r"^\s*(?P<first>\d\d?)[-/. ]+(?P<second>\d\d?)[-/. ]+\d\d"
_LOCAL_CLOCK = r"(\d)[T :]\d\d?(:\d\d(:\d\d(\.\d+)?)?|\.\d\d\.\d\d(\.\d+)?)( ?[AaPp][Mm])?$"
_SECONDS = r"([T ]\d\d?:\d\d):\d\d(\.\d+)?"
_ISO_PATTERNS = (None, "%Y-%m-%d")


class AmbiguousDatesError(Exception):
    """Dates that fit several formats. Its message lists the `date_format` candidates."""


@dataclass(frozen=True)
class DateReader:
    timezone: str
    # A strptime pattern, or what a plain number counts from: excel, sas or unix.
    date_format: str | None
    # Returns "day", "month", both or neither, by what the column shows comes first.
    get_leading_fields: Callable[[], set[str]]

    def read(self, values: pa.Array) -> tuple[DayNumbers, NDArray[np.bool_] | None]:
        """Return days since 1970, and a mask of the cells that are no date (None if none)."""
        if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
            return self._convert_temporal(values), None
        if values.type != pa.string():
            values = values.cast(pa.float64(), safe=False)
        elif self._pattern in _ISO_PATTERNS and (iso := _try_parse_iso(values)) is not None:
            return self._convert_temporal(iso), None
        elif not self._pattern or not re.search("%[HIMSTRfzZ]", self._pattern):
            # Without its time of day, or at least its seconds, a column has few distinct values.
            values = pc.replace_substring_regex(values, _LOCAL_CLOCK, r"\1")
            if to_numpy(pc.match_substring(values, ":")).any():
                values = pc.replace_substring_regex(values, _SECONDS, r"\1")
        encoded = values.dictionary_encode()
        parsed = [self._parse_cell(cell) for cell in encoded.dictionary.to_pylist()]
        codes = to_numpy(encoded.indices, -1)
        days = np.array([NO_DATE if day is None else day for day in [*parsed, None]], np.int32)
        unreadable = np.array([day is None for day in parsed] + [False])
        return days[codes], unreadable[codes] if unreadable.any() else None

    @cached_property
    def _pattern(self) -> str | None:
        """The strptime pattern of `date_format`, less a time of day that `_CLOCK` parses."""
        if not self.date_format or "%" not in self.date_format:
            return None
        return _FORMAT_CLOCK.sub("", self.date_format.replace("%F", "%Y-%m-%d"))

    def _convert_temporal(self, values: pa.Array) -> DayNumbers:
        """Return the day numbers of an Arrow date or timestamp array."""
        if pa.types.is_date(values.type):
            return to_numpy(values.cast(pa.date32(), safe=False), NO_DATE)
        if values.type.tz and self.timezone != "UTC":
            values = pc.local_timestamp(values.cast(pa.timestamp(values.type.unit, self.timezone)))
        ticks_per_day = 86400 * _TICKS_PER_SECOND[values.type.unit]
        days = (to_numpy(values, 0) // ticks_per_day).astype(np.int32)
        if values.null_count:
            days[to_numpy(values.is_null())] = NO_DATE
        return days

    def _parse_cell(self, cell: str | float) -> int | None:
        """Return a cell's day number, `NO_DATE` if it is missing, or None if it is unreadable."""
        text = " ".join(str(cell).lower().split())
        if not text or text in MISSING_WORDS:
            return NO_DATE
        try:
            day = self._parse_timestamp(text)
        except ValueError, OverflowError, KeyError, OSError:
            return None
        return to_day_number(day)

    def _parse_timestamp(self, text: str) -> date:
        """Return the business day of lower-case `text`. A time without a zone is local."""
        if day := self._parse_by_pattern(text.removesuffix(".0")):
            return day
        if len(text) > 80 or not text.isascii():
            raise ValueError
        if re.fullmatch(r"\d{5,}(\.\d+)?(e\+\d\d)?", text) or (
            self.date_format and not self._pattern and re.fullmatch(r"-?\d+(\.0)?", text)
        ):
            return self._parse_number(float(text))
        if re.fullmatch(r"\d{8}t\d{6}(z|[+-]\d{4})?", text):
            text = f"{text[:11]}:{text[11:13]}:{text[13:]}"
        if not (clock := _CLOCK.search(text)):
            return self._parse_date(_WEEKDAY.sub("", text))
        text = text[: clock.start()] + text[clock.end() :]
        day = self._parse_by_pattern(text) or self._parse_date(_WEEKDAY.sub("", text))
        if not clock["zone"]:
            return day
        hour = int(clock["hour"])
        if clock["meridiem"]:
            hour = hour % 12 + 12 * (clock["meridiem"] == "pm")
        zone = parse_time_zone(clock["zone"], self.timezone)
        return self._to_local_date(datetime.combine(day, time(hour, int(clock["minute"])), zone))

    def _parse_by_pattern(self, text: str) -> date | None:
        """Return None if the pattern does not fit, as when a workbook mixes text and real dates."""
        if not self._pattern:
            return None
        # strptime would match a literal Z, or the name for %Z, and then discard it.
        pattern, has_zone = _FORMAT_TRAILING_ZONE.subn("", self._pattern)
        zone = _TRAILING_ZONE.search(text) if has_zone else None
        text = text[: zone.start()] if zone else text
        if "%f" in pattern:  # which takes at most 6 digits
            text = re.sub(r"(?<=[.,]\d{6})\d+", "", text)
        try:
            moment = datetime.strptime(text.upper(), pattern)
        except ValueError, re.error:
            return None
        if not re.search("%[dej]", pattern):
            return _get_month_end(moment.year, moment.month)
        if zone:
            moment = moment.replace(tzinfo=parse_time_zone(zone["zone"], self.timezone))
        return self._to_local_date(moment) if moment.tzinfo else moment.date()

    def _parse_date(self, text: str) -> date:
        """Parse a date without a time of day. Raise ValueError or KeyError if `text` is none."""
        if not re.fullmatch(r"[a-z\d][a-z\d ,./-]*", text):
            raise ValueError
        words = re.findall(r"[a-z]+|\d+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
        shape = "".join("M" if word.isalpha() else "Y" if len(word) == 4 else "n" for word in words)
        fields = [_MONTHS[word] if word.isalpha() else int(word) for word in words]
        if len(words) == 1 and len(words[0]) == 8:
            return date(fields[0] // 10000, fields[0] // 100 % 100, fields[0] % 100)
        if shape in ("Yn", "YM"):
            return _get_month_end(*fields)
        if shape in ("nY", "MY") or (shape == "Mn" and " " not in text):
            return _get_month_end(_parse_year(words[1]), fields[0])
        if shape in ("Ynn", "YMn"):
            return date(*fields)
        if shape not in ("nMY", "nMn", "MnY", "Mnn", "nnY", "nnn"):
            raise ValueError
        if shape == "nnn" and "-" in text and not self._pattern:
            raise AmbiguousDatesError("'%y-%m-%d', '%d-%m-%y' or '%m-%d-%y'")
        first, second = fields[:2]
        is_day_first = shape[1] == "M" if "M" in shape else self._is_day_first(first, second)
        day, month = (first, second) if is_day_first else (second, first)
        return date(_parse_year(words[2]), month, day)

    def _is_day_first(self, first: int, second: int) -> bool:
        """Return True if `first` is the day, by `date_format`, the values or the other cells."""
        if self._pattern:
            if not (order := re.match(r"%([dm])\W+%[dm]\W+%[Yy]", self._pattern)):
                raise ValueError
            return order[1] == "d"
        if first == second or max(first, second) > 12 or min(first, second) == 0:
            return first > second
        if len(leading := self.get_leading_fields()) != 1:
            raise AmbiguousDatesError("'%d/%m/%Y' or '%m/%d/%Y'")
        return leading == {"day"}

    def _parse_number(self, number: float) -> date:
        """Parse digits like 20260325, or a count from the epoch that `date_format` names."""
        integer = int(number)
        if 1900_01_01 <= integer <= 9999_12_31:
            return self._parse_date(str(integer))
        if 1900_01_01_000000 <= integer <= 2200_12_31_235959:
            return self._parse_date(str(integer)[:8])
        if 1900_01 <= integer <= 2200_12:
            return _get_month_end(integer // 100, integer % 100)
        # From 1990 on in Excel's count; in the others these days lie after 2049.
        if self.date_format == "excel" or (not self.date_format and 32874 <= integer < 73051):
            return date(1899, 12, 30) + timedelta(days=integer)
        if self.date_format == "sas":
            return date(1960, 1, 1) + timedelta(
                days=integer if abs(integer) < 10**6 else integer // 86400
            )
        if self.date_format == "unix" and integer < 10**7:
            return from_day_number(integer)
        if self.date_format == "unix":
            while integer > 10**11:  # milliseconds, or finer
                integer //= 1000
            return datetime.fromtimestamp(integer, ZoneInfo(self.timezone)).date()
        if not self.date_format and (integer < 32874 or integer >= 10**8):
            raise AmbiguousDatesError("sas, unix or excel, whichever the numbers count from")
        raise ValueError

    def _to_local_date(self, moment: datetime) -> date:
        return moment.astimezone(ZoneInfo(self.timezone)).date()


def find_leading_fields(chunks: Iterable[pa.Array]) -> set[str]:
    """Return "day", "month", both or neither, by what dates like 31/03/2026 show comes first."""
    leading = set()
    for chunk in chunks:
        pairs = pc.extract_regex(chunk.unique(), _DAY_AND_MONTH).drop_null().flatten()
        first, second = (to_numpy(field.cast(pa.int8())) for field in pairs)
        if ((first > 12) & (first <= 31) & (second <= 12)).any():
            leading.add("day")
        if ((second > 12) & (second <= 31) & (first <= 12)).any():
            leading.add("month")
    return leading


def _try_parse_iso(texts: pa.Array) -> pa.Array | None:
    """Return `texts` as dates or timestamps if all are in ISO 8601, or else None."""
    if any((text or "").endswith(" UTC") for text in texts[:4].to_pylist()):  # as BigQuery writes
        texts = pc.replace_substring(texts, " UTC", "Z")
    return try_cast(texts, *ISO_TYPES)


def _parse_year(digits: str) -> int:
    """Parse a year of four digits, or of two from 1969 to 2068."""
    if len(digits) not in (2, 4):
        raise ValueError
    year = int(digits)
    return year if len(digits) == 4 else year + (2000 if year < 69 else 1900)


def _get_month_end(year: int, month: int) -> date:
    """Return the last day of the month, which is the date that a month is read as."""
    return date(year, month, calendar.monthrange(year, month)[1])
