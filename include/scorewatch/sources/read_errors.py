"""Replace libraries' read errors, which may quote rows, with errors that name the cause."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.sources.batch import Part
from scorewatch.sources.filesystems import unreachable
from scorewatch.sources.parts import validate_unchanged
from scorewatch.sources.streams import create_encoding_error

_READ_ERRORS = (
    pa.ArrowException,
    OSError,
    EOFError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
)
_UNSUPPORTED = re.compile(r"not (yet )?(implemented|supported|built)|[ed][ne]crypt", re.IGNORECASE)


@contextmanager
def translate_read_errors(source: Source, part: Part) -> Iterator[None]:
    """Raise a ScorewatchError that is safe to print for any failure to read `part`."""
    try:
        yield
    except DataError:
        validate_unchanged(part)
        raise
    except UnicodeError:
        raise create_encoding_error(source, part) from None
    except _READ_ERRORS as error:
        if isinstance(error, MemoryError):
            raise
        validate_unchanged(part)
        if isinstance(error, OSError) and (error.errno or "AWS Error" in str(error)):
            raise unreachable(part.location, error) from None
        if _UNSUPPORTED.search(str(error)):
            raise DataError(
                f"{part.location} uses an encoding, compression or encryption that is not "
                "supported; write it again with the writer's default options"
            ) from None
        raise create_corruption_error(part) from None


def create_corruption_error(part: Part) -> DataError:
    return DataError(f"{part.location} is cut off or damaged")
