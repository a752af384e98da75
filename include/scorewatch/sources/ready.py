"""Tell whether a delivery is complete, by its `ready` marker or its files' age."""

import fnmatch
import posixpath
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from itertools import accumulate

from pyarrow import fs

from scorewatch.config.source import Source
from scorewatch.sources.batch import Part
from scorewatch.sources.listing import stat_path
from scorewatch.sources.path_templates import (
    fill_date,
    fill_directives,
    list_directives,
    parse_directives,
)

# The default `settle`, in seconds. A run has to sleep through it; a waiting DAG loses nothing.
SETTLE_WHEN_READ, SETTLE_WHEN_AWAITED = 2, 10


@dataclass
class MarkerSearch:
    filesystem: fs.FileSystem
    # The source's `ready` and `path`, with their {date} fields.
    ready: str
    template: str
    # The directory in which the search for data files began.
    root: str
    day: date | None
    _cache: dict[str, str | None] = field(default_factory=dict)

    def find_markers(self, paths: Iterable[str]) -> dict[str, str]:
        """Map paths to their markers, for the deliveries in which every file has one."""
        deliveries: dict[tuple[str, ...], dict[str, str | None]] = {}
        for path in paths:
            directive_values = {} if self.day else parse_directives(self.template, path)
            name = (
                fill_date(self.ready, self.day)
                if self.day
                else fill_directives(self.ready, directive_values)
            )
            deliveries.setdefault(tuple(directive_values.values()), {})[path] = (
                self._find_marker_above(path, name)
            )
        complete = (markers for markers in deliveries.values() if all(markers.values()))
        return {path: marker for markers in complete for path, marker in markers.items() if marker}

    def is_shared(self, marker: str) -> bool:
        """Return True if `marker` is not one delivery's own, as a single READY for all days."""
        directory = "/".join(self.template.split("/")[: marker.count("/")])
        return list_directives(directory) | list_directives(self.ready) != list_directives(
            self.template
        )

    def _find_marker_above(self, path: str, name: str) -> str | None:
        """Return the first marker called `name` on the way from the root down to `path`."""
        top = posixpath.dirname(path) if path == self.root else self.root
        below = path.removeprefix(f"{top}/").split("/")[:-1]
        for directory in accumulate(below, posixpath.join, initial=top):
            candidate = posixpath.normpath(posixpath.join(directory, name))
            if candidate not in self._cache:
                self._cache[candidate] = self._resolve_marker(candidate)
            if self._cache[candidate]:
                return self._cache[candidate]
        return None

    def _resolve_marker(self, pattern: str) -> str | None:
        """Return the last existing path that matches `pattern`, or None."""
        if "*" not in pattern:
            return pattern if stat_path(self.filesystem, pattern) else None
        directory, name = posixpath.split(pattern)
        listing = self.filesystem.get_file_info(fs.FileSelector(directory, allow_not_found=True))
        paths = (info.path for info in listing if fnmatch.fnmatch(info.base_name, name))
        return max(paths, default=None)


def has_finer_markers(source: Source) -> bool:
    """Return True if one path gets a marker for each day added to it, as a table may."""
    return bool(source.path and list_directives(source.ready or "") - list_directives(source.path))


def seconds_unsettled(parts: Iterable[Part], settle: float) -> float:
    """Return the seconds until none of `parts` has been written to for `settle` seconds."""
    ages = (time.time() - part.written_at for part in parts if part.written_at)
    # A time far in the future comes from a wrong clock, and is ignored.
    return max((settle - age for age in ages if abs(age) < settle), default=0)
