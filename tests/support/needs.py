"""What a test may lack on a user's machine."""

import os
import socket
import subprocess
import time
from pathlib import Path
from typing import NoReturn

import pytest

SHARED = Path(__file__).parents[3] / "shared"


def lacking(what: str) -> NoReturn:
    """Skip for want of a program, except in CI, which installs them all."""
    if os.environ.get("SCOREWATCH_NO_SKIPS"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def public_data(name: str) -> Path:
    if not (SHARED / name).exists():
        pytest.skip(f"the public data {name} is not beside the checkout")
    return SHARED / name


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for_port(server: subprocess.Popen, port: int) -> None:
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise RuntimeError(f"{server.args} did not start")
