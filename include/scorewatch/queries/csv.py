"""Tables as CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def csv_chunks(table: pa.Table) -> Iterator[bytes]:
    """UTF-8, with numbers in full precision and an empty cell for a value that does not exist."""
    yield (",".join(map(_cell, table.schema.names)) + "\n").encode()
    for batch in table.to_batches(max_chunksize=100_000):
        if len(batch):
            cells = [_as_text(column) for column in batch.columns]
            lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
            whole = pa.ListArray.from_arrays([0, len(lines)], lines)
            yield pc.binary_join(whole, "\n")[0].as_buffer().to_pybytes() + b"\n"


def _as_text(column: pa.Array) -> pa.Array:
    if not pa.types.is_string(column.type):
        return column.cast(pa.string())
    distinct = column.dictionary_encode()
    return pa.array(map(_cell, distinct.dictionary.to_pylist()), pa.string()).take(distinct.indices)


def _cell(text: str) -> str:
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text
