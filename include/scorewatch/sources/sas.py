"""Read SAS data sets through ReadStat."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyreadstat

from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.sources.arrays import from_numpy
from scorewatch.sources.batch import Part
from scorewatch.sources.cells import from_cells
from scorewatch.sources.filesystems import is_local, open_filesystem
from scorewatch.sources.read_errors import create_corruption_error
from scorewatch.sources.table import BATCH_CELLS, ChunkReader, ReadRequest, SourceTable

# A column's format is the only sign that its numbers are dates or times. Each may end in a width.
_DATE_FORMAT = re.compile(
    r"(DATE|WEEKDAT[EX]|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|(IS|E|B)8601DA)[\d.]*"
)
_DATETIME_FORMAT = re.compile(r"(DATETIME|(DATE|MDY)AMPM|DT[A-Z]+|(IS|E|B)8601D[NT])[\d.]*")
_UTC_DATETIME_FORMAT = re.compile(r"(IS|E|B)8601D[XZ][\d.]*")
_TIME_FORMAT = re.compile(r"(TIME|HHMM|TOD|TIMEAMPM|(IS|E|B)8601TM)[\d.]*")
_SAS_EPOCH = datetime(1960, 1, 1)
_DAYS_TO_UNIX_EPOCH = 3653
_SECONDS_PER_DAY = 86_400
# From 1582, where SAS's calendar starts, to the end of 9999.
_MIN_DAY, _MAX_DAY = -138_061, 2_936_549


class SasTable(SourceTable):
    date_format = "sas"

    def __init__(self, source: Source, part: Part, expected: Sequence[str] = ()) -> None:
        super().__init__(source, part, expected)
        _, metadata = self._call_readstat(metadataonly=True)
        self.names, self._row_count = metadata.column_names, metadata.number_rows
        self._formats = metadata.original_variable_types

    def iter_chunks(self, request: ReadRequest) -> Iterator[ChunkReader]:
        # ReadStat cannot resume, and passes over all earlier pages to reach a row: take long runs.
        step = max(BATCH_CELLS // len(request.names), 1)
        for index, first in enumerate(range(0, self._row_count, step)):
            if request.is_assigned(index):
                rows = self._read_rows(request.names, first, min(step, self._row_count - first))
                yield partial(pa.Table.from_arrays, rows, request.names)

    def _read_rows(self, names: list[str], offset: int, row_count: int) -> list[pa.Array]:
        # pyreadstat's own conversion takes the seconds of DTDATE for days, and overflows.
        columns, _ = self._call_readstat(
            usecols=names, row_offset=offset, row_limit=row_count, disable_datetime_conversion=True
        )
        if not len(columns[names[0]]):
            raise create_corruption_error(self.part)
        return [_to_array(columns.pop(name), self._formats[name] or "") for name in names]

    def _call_readstat(self, **options: Any) -> Any:
        filesystem, path = open_filesystem(self.part.location, self.part.connection)
        # The file states its own encoding, sometimes wrongly.
        encoding = self.source.encoding if self.source.encoding != "utf-8" else None
        read = partial(pyreadstat.read_sas7bdat, output_format="dict", encoding=encoding, **options)
        try:
            if is_local(filesystem):
                return read(path)
            with filesystem.open_input_file(path) as file:
                return read(file)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            if "encoding" in str(error) or "character set" in str(error):
                raise UnicodeError from None
            if "unsupported" in str(error).lower():
                raise DataError(
                    f"{self.part.location} uses a compression or feature of SAS that is not "
                    "supported; save it with COMPRESS=NO"
                ) from None
            raise create_corruption_error(self.part) from None


def _to_array(cells: Sequence[Any], sas_format: str) -> pa.Array:
    """Convert a column to the type that `sas_format` shows. A date outside the calendar is null."""
    is_date, is_utc = _DATE_FORMAT.fullmatch(sas_format), _UTC_DATETIME_FORMAT.fullmatch(sas_format)
    if _TIME_FORMAT.fullmatch(sas_format):
        offsets = np.array(cells, np.float64).tolist()
        return from_cells(
            [
                None
                if np.isnan(offset)
                else (_SAS_EPOCH + timedelta(seconds=offset % _SECONDS_PER_DAY)).time()
                for offset in offsets
            ]
        )
    if not (is_date or is_utc or _DATETIME_FORMAT.fullmatch(sas_format)):
        return from_cells(cells)
    numbers = np.array(cells, np.float64)
    # Programs often give a datetime the format of a date. No count of days is that large.
    days = np.where(bool(is_date) & (numbers <= _MAX_DAY), numbers, numbers / _SECONDS_PER_DAY)
    is_valid = (days >= _MIN_DAY) & (days < _MAX_DAY + 1)
    if is_date:
        unix_days = np.floor(np.where(is_valid, days, 0)).astype(np.int32) - _DAYS_TO_UNIX_EPOCH
        return from_numpy(unix_days, is_valid).cast(pa.date32())
    unix_seconds = np.where(is_valid, numbers, 0) - _DAYS_TO_UNIX_EPOCH * _SECONDS_PER_DAY
    microseconds = from_numpy(np.rint(unix_seconds * 1e6).astype(np.int64), is_valid)
    return microseconds.cast(pa.timestamp("us", "UTC" if is_utc else None))
