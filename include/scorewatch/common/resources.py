"""The CPUs and memory that this process may use, within the limits of its control groups."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple


class ResourceLimits(NamedTuple):
    cpu_count: int
    memory_bytes: int


def read_resource_limits(root: Path = Path("/")) -> ResourceLimits:
    """Return the lowest limits of the host and of each enclosing cgroup, of version 1 or 2.

    `root` is the directory that holds `proc` and `sys`.
    """
    cpu_counts = [os.process_cpu_count() or 1]
    memory_sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for directory in _iterate_cgroup_directories(root):
        # An unlimited quota or size is written "max" or "-1".
        match _read_fields(directory, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if quota.isdecimal():
                cpu_counts.append(math.ceil(int(quota) / int(period)))
        sizes = _read_fields(directory, "memory.max", "memory.limit_in_bytes")
        memory_sizes += [int(size) for size in sizes if size.isdecimal()]
    return ResourceLimits(min(cpu_counts), min(memory_sizes))


def _iterate_cgroup_directories(root: Path) -> Iterator[Path]:
    """Yield the process's cgroups and their ancestors. A container mounts its own as the top."""
    for line in _read_text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        cgroup = PurePosixPath(path.lstrip("/"))
        for relative_path in (cgroup, *cgroup.parents):
            yield root / "sys/fs/cgroup" / controllers / relative_path


def _read_fields(directory: Path, *file_names: str) -> list[str]:
    return [field for name in file_names for field in _read_text(directory / name).split()]


def _read_text(file: Path) -> str:
    """Return "" if `file` is absent or unreadable, as it is for a controller that is not in use."""
    try:
        return file.read_text()
    except OSError:
        return ""
