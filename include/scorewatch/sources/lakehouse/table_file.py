"""The base class and error handling that Delta and Iceberg share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from scorewatch.common.errors import DataError, ScorewatchError, UsageError
from scorewatch.config.source import Source
from scorewatch.sources.batch import Part
from scorewatch.sources.filesystems import unreachable
from scorewatch.sources.table import SourceTable


@dataclass(frozen=True, kw_only=True)
class TableFile(Part, ABC):
    """An immutable data file of a table, less the rows that the table has deleted."""

    # A digest of the delete records that apply to the file. Empty if there are none.
    deletes: str

    @abstractmethod
    def open(self, source: Source) -> SourceTable: ...


@contextmanager
def translate_table_errors(location: str, description: str) -> Iterator[None]:
    """Replace libraries' errors, which may quote column values from a table's log."""
    try:
        yield
    except ScorewatchError, MemoryError:
        raise
    except ModuleNotFoundError:
        raise UsageError(
            f"{location} is {description}. "
            "To read it, install Scorewatch with its 'lakehouse' extra"
        ) from None
    except FileNotFoundError:
        raise DataError(f"{location} cannot be read: no such file as its table names") from None
    except OSError as error:
        raise unreachable(location, error) from None
    except Exception as error:
        raise DataError(
            f"{location} cannot be read as {description}: it is damaged, or uses a "
            f"feature that is not supported ({type(error).__name__})"
        ) from None
