"""Stream a text file as UTF-8, however it is compressed or encoded."""

import codecs
import lzma
import re
import zipfile
from collections.abc import Generator
from typing import Any

import pyarrow as pa

from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.sources.batch import Part
from scorewatch.sources.filesystems import open_filesystem
from scorewatch.sources.table import MAX_EXPANSION, get_expansion_limit

_CODECS = {"gz": "gzip", "gzip": "gzip", "bz2": "bz2", "zst": "zstd", "lz4": "lz4"}


def read_utf8(source: Source, part: Part, size: int) -> Generator[bytes]:
    """Yield the file's content, `size` bytes at a time, up to the limit on expansion."""
    filesystem, path = open_filesystem(part.location, part.connection)
    with filesystem.open_input_file(path) as file:
        stream = _decompress(file, part)
        if codecs.lookup(source.encoding).name not in ("utf-8", "utf-8-sig"):
            stream = pa.transcoding_input_stream(pa.input_stream(stream), source.encoding, "utf-8")
        expanded = 0
        while chunk := stream.read(size):
            expanded += len(chunk)
            if expanded > get_expansion_limit(file.tell()):
                raise DataError(f"{part.location} expands to over {MAX_EXPANSION} times its size")
            yield chunk


def create_encoding_error(source: Source, part: Part) -> DataError:
    return DataError(
        f"{part.location} is not {source.encoding} text: "
        "set 'encoding' to the one it was saved in, such as cp1252 or utf-16"
    )


def _decompress(file: pa.NativeFile, part: Part) -> Any:
    """Wrap `file` in the decompressor that its suffix names, if any."""
    suffix = part.location.rpartition(".")[2].lower()
    if suffix == "zip":
        archive = zipfile.ZipFile(file)
        members = [
            member
            for member in archive.infolist()
            if not re.search(r"^__MACOSX/|/$", member.filename)
        ]
        if len(members) != 1:
            raise DataError(f"{part.location} holds {len(members)} files; a zip must hold one")
        try:
            return archive.open(members[0])
        except RuntimeError:
            raise DataError(f"{part.location} is locked, or packed by an unusual method") from None
    if suffix == "xz":
        return lzma.LZMAFile(file)
    return pa.CompressedInputStream(file, _CODECS[suffix]) if suffix in _CODECS else file
