"""Read Excel workbooks through calamine."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import Any

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.sources.batch import Part
from scorewatch.sources.cells import from_cells
from scorewatch.sources.filesystems import open_filesystem
from scorewatch.sources.non_data_rows import find_header_row, is_separator_row, normalize_name
from scorewatch.sources.read_errors import create_corruption_error
from scorewatch.sources.table import (
    BATCH_CELLS,
    FOOTER_CONTEXT_ROWS,
    HEADER_SEARCH_ROWS,
    ChunkReader,
    ReadRequest,
    SourceTable,
    get_expansion_limit,
)

MAX_WORKBOOK_BYTES = 1 << 31
# calamine holds every cell of a sheet's rectangle, the empty ones too.
MAX_EMPTY_CELLS = 10_000_000

_LONG_TEXT_BYTES = 256
_WIDE_COLUMN = re.compile(rb" r=[\"']([A-Z]{2,})\d+[\"'][^>/]*>")
_ROW = re.compile(rb"row r=[\"'](\d+)[^>/]*>")
_SHARED_TEXT = re.compile(rb"t=[\"']s[\"'][^>]*>\s*<(?:\w+:)?v>(\d+)")


class WorkbookTable(SourceTable):
    from_text = True
    date_format = "excel"
    exact_digits = 15

    def __init__(self, source: Source, part: Part, expected: Sequence[str] = ()) -> None:
        super().__init__(source, part, expected)
        filesystem, path = open_filesystem(part.location, part.connection)
        with filesystem.open_input_file(path) as file:
            content = file.read()
        if not content.startswith(b"PK"):
            raise DataError(f"{part.location} is empty, locked by a password or no .xlsx workbook")
        self._validate_expanded_size(zipfile.ZipFile(io.BytesIO(content)))
        try:
            self._select_sheet(CalamineWorkbook.from_filelike(io.BytesIO(content)))
        except CalamineError:
            raise create_corruption_error(part) from None

    def iter_chunks(self, request: ReadRequest) -> Iterator[ChunkReader]:
        if not request.is_assigned(0):
            return
        below = islice(_iter_rows(self._sheet), self._header_index, None)
        header = next(below)
        rows = (row for row in below if row != header and not _is_separator_row(row))
        # A Python cell takes several times the memory of an Arrow one.
        chunk_rows = max(BATCH_CELLS // 16 // len(self.names), 1)
        chunk = list(islice(rows, chunk_rows))
        while chunk:
            next_chunk = list(islice(rows, chunk_rows))
            if not next_chunk:
                *above, last = (
                    list(map(_format_cell, row)) for row in chunk[-FOOTER_CONTEXT_ROWS:]
                )
                if self.is_footer_row(last, above):
                    chunk, self.footer = chunk[:-1], [last]
            yield partial(self._to_table, chunk, request.names)
            chunk = next_chunk

    def _to_table(self, rows: list[list[Any]], names: list[str]) -> pa.Table:
        columns = [list(map(itemgetter(self.names.index(name)), rows)) for name in names]
        return pa.Table.from_arrays(list(map(from_cells, columns)), names)

    def _select_sheet(self, book: CalamineWorkbook) -> None:
        """Select the sheet that `source.sheet` names, or else the one with the expected columns."""
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if configured_name := self.source.sheet:
            titles = [
                sheet.name
                for sheet in sheets
                if normalize_name(sheet.name) == normalize_name(configured_name)
            ]
            if not titles:
                sheet_names = ", ".join(sheet.name for sheet in sheets)
                raise DataError(
                    f"{self.part.location} has no sheet {configured_name!r}, only: {sheet_names}"
                )
        else:
            titles = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        candidates = []
        for title in titles:
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            if sheet.start is not None:
                head = [
                    list(map(_format_cell, row))
                    for row in islice(_iter_rows(sheet), HEADER_SEARCH_ROWS)
                ]
                index, match_count = find_header_row(head, self.expected)
                candidates.append(
                    (match_count, sheet.height * sheet.width, sheet, index, head[index])
                )
        if not candidates:
            raise DataError(f"{self.part.location} is empty: it has not even a header")
        best_match_count, _, self._sheet, self._header_index, self.names = max(
            candidates, key=lambda candidate: candidate[:2]
        )
        if not best_match_count:
            later_rows = islice(_iter_rows(self._sheet), HEADER_SEARCH_ROWS, None)
            self.reject_missing_header(list(map(_format_cell, row)) for row in later_rows)
        tied_names = [
            sheet.name
            for match_count, _, sheet, *_ in candidates
            if match_count == best_match_count > 0
        ]
        if len(tied_names) > 1:
            raise DataError(
                f"{self.part.location} has the columns on several sheets; "
                f"set 'sheet' to one of: {', '.join(tied_names)}"
            )

    def _validate_expanded_size(self, archive: zipfile.ZipFile) -> None:
        """Raise DataError if calamine would allocate too much, since it then aborts the process."""
        remaining_bytes = min(get_expansion_limit(self.part.size), MAX_WORKBOOK_BYTES)
        too_large = DataError(
            f"{self.part.location} expands to over {remaining_bytes >> 20} MB; "
            "save it as CSV or Parquet"
        )
        if sum(member.file_size for member in archive.infolist()) > remaining_bytes:
            raise too_large
        long_texts = _measure_long_strings(archive)
        for member in archive.infolist():
            if "worksheets/" not in member.filename:
                continue
            height, width = 0, 26
            for block in _iter_xml_blocks(archive, member):
                height = max([height, *map(int, _ROW.findall(block))])
                width = max([width, *map(_parse_column_letters, set(_WIDE_COLUMN.findall(block)))])
                if long_texts:
                    remaining_bytes -= sum(
                        long_texts.get(index, 0) for index in _SHARED_TEXT.findall(block)
                    )
            if remaining_bytes < 0:
                raise too_large
            if height * width > MAX_EMPTY_CELLS + member.file_size // 2:
                raise DataError(
                    f"{self.part.location} has a sheet with over {MAX_EMPTY_CELLS:,} empty cells; "
                    "delete the stray cells far below or to the right of its table"
                )


def _iter_rows(sheet: CalamineSheet) -> Iterator[list[Any]]:
    rows = sheet.iter_rows(preserve_errors=True, empty_as_none=True)
    return islice(rows, (sheet.start or (0, 0))[0], None)


def _is_separator_row(row: list[Any]) -> bool:
    return float not in map(type, row) and is_separator_row(list(map(_format_cell, row)))


def _format_cell(cell: Any) -> str:
    return "" if cell is None else str(cell).removesuffix(".0" if type(cell) is float else "")


def _iter_xml_blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Yield the member's bytes in blocks that overlap, so that each tag is whole in one."""
    block = b""
    with archive.open(member) as stream:
        while data := stream.read(1 << 22):
            yield (block := block[-128:] + data)


def _measure_long_strings(archive: zipfile.ZipFile) -> dict[bytes, int]:
    """Return the sizes of long shared strings by index. Each cell that uses one copies it."""
    for name in archive.namelist():
        if name.lower().endswith("sharedstrings.xml"):
            sizes = map(len, re.split(rb"<(?:\w+:)?si[ />]", archive.read(name))[1:])
            return {
                b"%d" % index: size for index, size in enumerate(sizes) if size > _LONG_TEXT_BYTES
            }
    return {}


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - 64) * 26**position for position, letter in enumerate(letters[::-1][:8]))
