"""Limits are read from a directory that has the layout of the kernel's cgroup files."""

import json
import os
import subprocess
import sys

import psutil
import pytest

from scorewatch.common.resources import read_resource_limits

GIGABYTE = 10**9
CONTAINER_V2 = {"cpu.max": "100000 100000", "memory.max": GIGABYTE}
IN_CONTAINER = """
import json, pathlib, sys
from scorewatch.common import resources
resources.read_resource_limits.__defaults__ = (pathlib.Path(sys.argv[1]),)
from scorewatch.ledger.duckdb_engine import open_duckdb_engine
with open_duckdb_engine(None) as engine:
    query = "SELECT current_setting('threads') AS threads, current_setting('memory_limit') AS size"
    print(json.dumps(engine.table(query).to_pylist()[0]))
"""


def write_cgroup_files(root, membership, files):
    paths = {f"sys/fs/cgroup/{name}": content for name, content in files.items()}
    for path, content in (paths | {"proc/self/cgroup": membership}).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(f"{content}\n")
    return root


@pytest.fixture(autouse=True)
def large_host(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)


@pytest.mark.parametrize(
    ("membership", "files", "expected_cpu_count"),
    [
        ("0::/", CONTAINER_V2, 1),
        (
            "0::/pod/task",
            {
                "pod/cpu.max": "250000 100000",
                "pod/memory.max": GIGABYTE,
                "pod/task/cpu.max": "max 100000",
                "pod/task/memory.max": 2 * GIGABYTE,
            },
            3,
        ),
        (
            "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": 50000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": GIGABYTE,
            },
            1,
        ),
    ],
    ids=["v2", "v2 ancestor", "v1"],
)
def test_cgroup_limits_override_host(tmp_path, membership, files, expected_cpu_count):
    root = write_cgroup_files(tmp_path, membership, files)
    assert read_resource_limits(root) == (expected_cpu_count, GIGABYTE)


def test_unlimited_or_absent_cgroup_gives_host_resources(tmp_path):
    host = (64, psutil.virtual_memory().total)
    assert read_resource_limits(tmp_path) == host
    files = {
        "cpu.max": "max 100000",
        "memory.max": "max",
        "cpu/cpu.cfs_quota_us": -1,
        "cpu/cpu.cfs_period_us": 100000,
        "memory/memory.limit_in_bytes": 9223372036854771712,
    }
    write_cgroup_files(tmp_path, "2:cpu:/\n1:memory:/\n0::/", files)
    assert read_resource_limits(tmp_path) == host


def test_duckdb_is_sized_for_container(tmp_path):
    root = write_cgroup_files(tmp_path, "0::/", CONTAINER_V2)
    output = subprocess.check_output([sys.executable, "-c", IN_CONTAINER, root])
    assert json.loads(output) == {"threads": 1, "size": "238.4 MiB"}
