"""Record that channels were told of an outage, so that a later run can tell them of its end.

The markers are files beside the ledger, which every worker shares and which outlasts the store.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from pyarrow import fs
from pydantic import BaseModel, ValidationError

from scorewatch.common import environment
from scorewatch.common.permissions import ensure_private_directory
from scorewatch.sources.filesystems import is_local, open_filesystem, unreachable

# No model's directory has this name, since a model's name starts with a letter or a digit.
_DIRECTORY_NAME = ".outages"


class OutageMarker(BaseModel, frozen=True):
    # The name that the outage was reported under. A broken file may give a wrong one.
    model_name: str
    # The model file, if it did not load.
    model_file: Path | None = None
    reported_at: datetime


def save_marker(marker: OutageMarker) -> None:
    with _open_directory() as (filesystem, directory):
        if is_local(filesystem):
            ensure_private_directory(Path(directory))
        with filesystem.open_output_stream(_get_path(directory, marker)) as stream:
            stream.write(marker.model_dump_json().encode())


def load_markers() -> list[OutageMarker]:
    """Return the markers of all models, skipping one that is being written or removed."""
    markers = []
    with _open_directory() as (filesystem, directory):
        for file in filesystem.get_file_info(fs.FileSelector(directory, allow_not_found=True)):
            try:
                with filesystem.open_input_stream(file.path) as stream:
                    markers.append(OutageMarker.model_validate_json(stream.readall()))
            except FileNotFoundError, ValidationError:
                continue
    return markers


def remove_marker(marker: OutageMarker) -> None:
    with _open_directory() as (filesystem, directory):
        filesystem.delete_file(_get_path(directory, marker))


def _get_path(directory: str, marker: OutageMarker) -> str:
    return f"{directory}/{marker.model_name}.json"


@contextmanager
def _open_directory() -> Iterator[tuple[fs.FileSystem, str]]:
    filesystem, root = open_filesystem(
        environment.get_ledger_url(), environment.get_ledger_connection()
    )
    directory = f"{root}/{_DIRECTORY_NAME}"
    try:
        yield filesystem, directory
    except OSError as error:
        raise unreachable(directory, error) from None
