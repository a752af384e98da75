"""Read delimited text, plain or compressed. Arrow parses blocks of lines in parallel."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import partial, reduce
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.sources.arrays import string_bytes
from scorewatch.sources.batch import LEVELS, Part
from scorewatch.sources.non_data_rows import (
    SEPARATOR_CHARACTERS,
    Row,
    find_header_row,
    is_separator_row,
    normalize_name,
)
from scorewatch.sources.quotes import (
    count_lines,
    detect_newline,
    find_last_row_end,
    find_unclosed_quote,
    normalize_escaped_quotes,
)
from scorewatch.sources.streams import create_encoding_error, read_utf8
from scorewatch.sources.table import (
    FOOTER_CONTEXT_ROWS,
    HEADER_SEARCH_ROWS,
    ChunkReader,
    ReadRequest,
    SourceTable,
)

BLOCK_BYTES = 1 << 22
MAX_ROW_BYTES = 1 << 22
MAX_COLUMNS = 20_000

_HEAD_BYTES = 1 << 20
_TAIL_BYTES = 1 << 16
# The name of the empty column after a delimiter that ends each row, but not the header.
_TRAILING_COLUMN = "\0"
# Other formats, by a pattern for their first bytes.
_FILE_SIGNATURES = {
    rb"\x1f\x8b": "compressed: end its name in .gz",
    rb"PK\x03\x04": "a workbook or an archive: end its name in .xlsx or .zip",
    rb"\xd0\xcf\x11\xe0": "an old or locked workbook: save it as .xlsx, without a password",
    rb"PAR1\x15": "Parquet: end its name in .parquet",
    rb"(?i)\s*<(!doctype|html|\?xml)": "HTML or XML, as a failed download leaves",
}


class _HeaderCandidate(NamedTuple):
    """The header found with one delimiter. The first three fields rank the candidates."""

    matched_names: int
    consistent_rows: int
    width: int
    delimiter: str
    names: list[str]
    # The number of lines up to the end of the header, and up to the first data row.
    header_end: int
    rows_start: int
    has_trailing_delimiter: bool


class DelimitedTable(SourceTable):
    from_text = True

    def __init__(self, source: Source, part: Part, expected: Sequence[str] = ()) -> None:
        super().__init__(source, part, expected)
        head_size = min(_HEAD_BYTES, max(part.size + 1, 1 << 16))
        with closing(read_utf8(source, part, head_size)) as chunks:
            head = next(chunks, b"")
        self._full_content = head if len(head) < head_size else None
        for signature, description in _FILE_SIGNATURES.items():
            if re.match(signature, head):
                raise DataError(f"{part.location} is not delimited text, but {description}")
        # UTF-16 has a NUL in or next to the first line break. In a later row, one is only text.
        if re.match(rb"[^\n]{0,1024}\n?\0", head):
            raise create_encoding_error(source, part)
        self._find_header(head)

    def iter_chunks(self, request: ReadRequest) -> Iterator[ChunkReader]:
        for index, block in enumerate(self._iter_blocks()):
            if request.is_assigned(index):
                yield partial(self._parse_block, index, block, request)

    def _find_header(self, head: bytes) -> None:
        """Set the delimiter, the column names and the offset of the first row, from `head`."""
        bom_length = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        with io.TextIOWrapper(io.BytesIO(head[bom_length:]), "utf-8", newline="") as text:
            text.reconfigure(errors="surrogateescape")
            lines = list(islice(text, HEADER_SEARCH_ROWS))
        if not "".join(lines).strip():
            raise DataError(f"{self.part.location} is empty: it has not even a header")
        delimiters = self.source.delimiter or ",;\t|"
        header = self._evaluate_delimiter(lines[:2], max(delimiters, key=lines[0].count))
        is_conventional = (
            header.consistent_rows == header.rows_start + 1 == 2
            and not header.has_trailing_delimiter
        )
        if not (is_conventional and header.matched_names == len(self.expected) > 1):
            header = max(
                (self._evaluate_delimiter(lines, delimiter) for delimiter in delimiters),
                key=lambda candidate: candidate[:3],
            )
        if not header.names:
            raise DataError(f"{self.part.location} is not delimited text: it has no header row")
        self._delimiter, self.names = header.delimiter, header.names
        self.may_group_by_points = self._delimiter != ","
        if len(self.names) > MAX_COLUMNS:
            raise DataError(f"{self.part.location} has more than {MAX_COLUMNS:,} columns")
        self._has_trailing_delimiter, self._header_line_count = (
            header.has_trailing_delimiter,
            header.rows_start,
        )
        self._header_line = lines[header.header_end - 1].rstrip("\r\n")
        self._data_offset = bom_length + len("".join(lines[: header.rows_start]).encode())
        if not header.matched_names:
            later_lines = (
                head.decode(errors="replace").splitlines()[HEADER_SEARCH_ROWS:]
                if self.expected
                else []
            )
            self.reject_missing_header(re.split(r'[,;\t|"]', line) for line in later_lines)
            self._reject_undelimited(lines)

    def _reject_undelimited(self, lines: list[str]) -> None:
        """Raise DataError if the file parses as a single column that is none of those expected."""
        if len(self.names) > 1 or not (len(self.expected) > 1 or "  " in self._header_line):
            return
        words = set(normalize_name(" ".join(lines)).split())
        if (
            "  " in self._header_line.strip()
            or len(words & set(map(normalize_name, self.expected))) > 1
        ):
            raise DataError(
                f"{self.part.location} seems to have columns of fixed widths, which cannot be "
                "read. Export it with a delimiter, or set 'delimiter' if it has one"
            )
        if len(lines) == HEADER_SEARCH_ROWS:
            raise DataError(
                f"{self.part.location} has no header in its first {HEADER_SEARCH_ROWS} rows, "
                "or 'delimiter' must be set"
            )

    def _evaluate_delimiter(self, lines: list[str], delimiter: str) -> _HeaderCandidate:
        """Find the header in `lines` when split at `delimiter`, and score how well the rows fit."""
        reader = csv.reader(lines, delimiter=delimiter)
        rows, row_end_lines = [], []
        with suppress(csv.Error):  # a cell too long for this module ends the sample
            for row in reader:
                rows.append(row)
                row_end_lines.append(reader.line_num)
        if not rows:
            return _HeaderCandidate(0, 0, 0, delimiter, [], 0, 0, False)
        index, matched_names = find_header_row(rows, self.expected)
        names, below = rows[index], rows[index + 1 :]
        rows_start = row_end_lines[index + bool(below and below[0] and is_separator_row(below[0]))]
        # The header and the rows may disagree on whether a delimiter ends the line.
        data_rows = [row for row in below if len(row) > 1 and not is_separator_row(row)]
        if data_rows and names and not names[-1].strip() and len(data_rows[0]) == len(names) - 1:
            names = names[:-1]
        width = len(names)
        has_trailing_delimiter = bool(data_rows) and all(
            row[width:] == [""] for row in data_rows[:-1] or data_rows
        )
        consistent_rows = (width > 1) + sum(
            len(row) == width + has_trailing_delimiter > 1 for row in below
        )
        return _HeaderCandidate(
            matched_names,
            consistent_rows,
            width,
            delimiter,
            names,
            row_end_lines[index],
            rows_start,
            has_trailing_delimiter,
        )

    def _iter_blocks(self) -> Iterator[bytes]:
        """Yield the bytes after the header, in blocks that end at a row boundary."""
        pending, to_skip = b"", self._data_offset
        chunks = (
            [self._full_content]
            if self._full_content
            else read_utf8(self.source, self.part, BLOCK_BYTES)
        )
        for chunk in chunks:
            end = find_last_row_end(pending, self._delimiter.encode())
            if len(pending) - end > MAX_ROW_BYTES:
                raise DataError(f"{self.part.location} has a row of over {MAX_ROW_BYTES >> 20} MB")
            if end:
                yield pending[:end]
            pending, to_skip = pending[end:] + chunk[to_skip:], max(to_skip - len(chunk), 0)
        yield self._strip_footer(pending)

    def _strip_footer(self, block: bytes) -> bytes:
        """Remove the last lines that total or count the rows, and store them in `footer`."""
        lines = block[-_TAIL_BYTES:].splitlines(keepends=True)[len(block) > _TAIL_BYTES :]
        end, footer = len(block), list[Row]()
        # A line with an odd number of quotes is part of a longer cell.
        while lines and lines[-1].count(b'"') % 2 == 0:
            line = lines.pop()
            above = _parse_complete_rows(lines[-FOOTER_CONTEXT_ROWS:], self._delimiter)
            if not self.is_footer_row(row := _split_line(line, self._delimiter), above, footer):
                break
            end -= len(line)
            footer.append(row)
        self.footer = footer
        return block[:end]

    def _parse_block(self, block_index: int, block: bytes, request: ReadRequest) -> pa.Table:
        """Parse a block without its non-data rows. Raise DataError if a row is malformed."""
        block = normalize_escaped_quotes(block, self._delimiter.encode())
        if not block.endswith((b"\n", b"\r")):
            last_cell = block[block.rfind(self._delimiter.encode()) + 1 :]
            if last_cell.startswith(b'"') and last_cell.count(b'"') == 1:
                raise DataError(f"{self.part.location} is cut off inside a quoted cell")
        rows = None
        with suppress(pa.ArrowInvalid):
            rows = self._parse_strictly(block, request)
        # Fewer rows than lines: a quoted cell may have swallowed some.
        if b'"' in block and (rows is None or len(rows) != count_lines(block)):
            self._reject_unclosed_quote(block_index, block)
        if rows is not None and not (
            _may_have_separator_row(rows) or self._header_line.encode() in block
        ):
            return rows
        block = self._blank_non_data_rows(block)
        try:
            return self._parse_strictly(block, request)
        except pa.ArrowInvalid as error:
            if "UTF8" in str(error):
                raise create_encoding_error(self.source, self.part) from None
            raise self._create_row_width_error(block_index, block) from None

    def _parse_strictly(self, block: bytes, request: ReadRequest) -> pa.Table:
        """Parse a block as text columns. Raise ArrowInvalid for a row of the wrong width."""
        trailing_names = [_TRAILING_COLUMN] * self._has_trailing_delimiter
        types = {name: LEVELS if name in request.levels else pa.string() for name in request.names}
        rows = arrow_csv.read_csv(
            pa.BufferReader(block or b"\n"),
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=len(block) + 1,
                column_names=self.names + trailing_names,
            ),
            arrow_csv.ParseOptions(delimiter=self._delimiter),
            arrow_csv.ConvertOptions(
                column_types=types | dict.fromkeys(trailing_names, pa.null()),
                include_columns=request.names + trailing_names,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return rows.drop_columns(trailing_names)

    def _blank_non_data_rows(self, block: bytes) -> bytes:
        """Replace separators, rows of bare delimiters and repeated headers with empty lines."""
        quotes = '"' if len(self.names) > 1 else ""
        separator = f"[{SEPARATOR_CHARACTERS}{re.escape(self._delimiter)}{quotes}]+"
        non_data_row = (
            f"(?:{separator}|(?:\ufeff|\f)?{re.escape(self._header_line)})(?![^\r\n])".encode()
        )
        newline = detect_newline(block)
        return re.sub(newline + non_data_row, newline, newline + block)[1:]

    def _reject_unclosed_quote(self, block_index: int, block: bytes) -> None:
        width = len(self.names) + self._has_trailing_delimiter
        if (start := find_unclosed_quote(block, self._delimiter.encode(), width)) is not None:
            line = self._count_lines_before(block_index) + count_lines(block[: start + 1])
            raise DataError(
                f"{self.part.location} has a quote on line {line:,} that is not closed, and would "
                "swallow the rows below. Remove it, or quote the cell and double the quotes in it"
            )

    def _create_row_width_error(self, block_index: int, block: bytes) -> DataError:
        """Return the error for the block's first row whose width differs from the header's."""
        text = io.StringIO(block.decode(errors="replace"), newline="")
        reader, width = csv.reader(text, delimiter=self._delimiter), len(self.names)
        cause = "a row that does not fit its header"
        with suppress(csv.Error):
            for row in filter(None, reader):
                if len(row) != width + self._has_trailing_delimiter or any(row[width:]):
                    line = self._count_lines_before(block_index) + reader.line_num
                    cause = f"{len(row)} cells on line {line:,}, under a header of {width}"
                    break
        return DataError(
            f"{self.part.location} has {cause}: the file is cut off, "
            f"or a cell holds an unquoted {self._delimiter!r}, or 'delimiter' must be set"
        )

    def _count_lines_before(self, block_index: int) -> int:
        """Count the lines before a block by reading the file again, which only an error needs."""
        return self._header_line_count + sum(
            map(count_lines, islice(self._iter_blocks(), block_index))
        )


def _split_line(line: bytes, delimiter: str) -> list[str]:
    return next(csv.reader([line.decode(errors="replace")], delimiter=delimiter), [])


def _parse_complete_rows(lines: list[bytes], delimiter: str) -> Iterator[Row]:
    """Parse `lines`, skipping any at the start that lie inside a quoted cell."""
    while sum(line.count(b'"') for line in lines) % 2:
        lines = lines[1:]
    with suppress(csv.Error):
        yield from csv.reader(
            (line.decode(errors="replace") for line in lines), delimiter=delimiter
        )


def _may_have_separator_row(rows: pa.Table) -> bool:
    """Return True if some row may be a line of dashes or is empty, judging by one column."""
    for chunk in rows.column(0).chunks:
        cells = chunk.dictionary if pa.types.is_dictionary(chunk.type) else chunk
        starts, content = string_bytes(cells)
        if len(content):
            first_bytes = content.take(starts[:-1], mode="clip")
            # Unlike a negative number, a separator line repeats its first character.
            marked = starts[:-1][(first_bytes == ord("-")) | (first_bytes == ord("="))]
            if (content.take(marked, mode="clip") == content.take(marked + 1, mode="clip")).any():
                return True
    if not all(column.null_count for column in rows.columns):
        return False
    return bool(pc.any(reduce(pc.and_, (column.is_null() for column in rows.columns))).as_py())
