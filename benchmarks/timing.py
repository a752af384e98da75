"""Time functions and whole programs side by side, at full size or scaled down."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median_low
from tempfile import mkdtemp
from typing import Any, NamedTuple
from unittest import mock

SCALE_VARIABLE = "BENCH_SCALE"
MILLION = 1_000_000


def scaled(size: int, least: int = 1) -> int:
    return max(round(size * float(os.environ.get(SCALE_VARIABLE, 1))), least)


def in_turns[T](*sides: Callable[[], T], turns: int) -> list[tuple[T, ...]]:
    """Each side's results. They take turns, so that a busy moment slows all alike."""
    return list(zip(*([side() for side in sides] for _ in range(scaled(turns))), strict=True))


def fastest(*sides: Callable[[], Any], turns: int = 3) -> list[Any]:
    """For work that is repeated exactly."""
    return [min(own) for own in in_turns(*sides, turns=turns)]


def typical(*sides: Callable[[], Any], turns: int = 3) -> list[Any]:
    """For work that differs from turn to turn, as one night does from the next."""
    return [median_low(own) for own in in_turns(*sides, turns=turns)]


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def timed(action: Callable[[], object]) -> Callable[[], float]:
    return lambda: seconds_of(action)


@contextmanager
def at_home(home: Path) -> Iterator[Path]:
    with mock.patch.dict(os.environ, SCOREWATCH_HOME=str(home)):
        yield home


@contextmanager
def fresh_home(folder: Path, copy_of: Path | None = None) -> Iterator[Path]:
    with at_home(Path(mkdtemp(prefix="home", dir=folder))) as home:
        if copy_of:
            shutil.copytree(copy_of, home, dirs_exist_ok=True)
        yield home
    shutil.rmtree(home)


class Usage(NamedTuple):
    """Of a whole process, imports included."""

    seconds: float
    cpu_seconds: float
    peak_bytes: float
    output: str

    @property
    def answer(self) -> dict[str, Any]:
        """The JSON that it printed last."""
        return json.loads(self.output.splitlines()[-1])


# A child's peak starts from its parent's size, so a small launcher stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:]).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"\\n{time.perf_counter() - start} {used.ru_utime + used.ru_stime} {used.ru_maxrss}", end="")
sys.exit(status)
"""


def process(
    *arguments: object, python: Path | str = sys.executable, home: Path | None = None
) -> Usage:
    call = [sys.executable, "-c", _LAUNCHER, str(python), *map(str, arguments)]
    variables = os.environ | ({"SCOREWATCH_HOME": str(home)} if home else {})
    done = subprocess.run(call, env=variables, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RuntimeError(f"{' '.join(call[3:])} failed:\n{done.stderr}")
    output, _, figures = done.stdout.rpartition("\n")
    seconds, cpu_seconds, kibibytes = map(float, figures.split())
    return Usage(seconds, cpu_seconds, kibibytes * 1024, output)


def command(*arguments: object, home: Path | None = None) -> Usage:
    return process("-m", "scorewatch", *arguments, home=home)


class Metered(NamedTuple):
    """Of `run` once its imports are done, and lastly of its whole process."""

    seconds: float
    cpu_seconds: float
    added_bytes: float
    steps: list[tuple[str, float]]
    whole_seconds: float


def metered_run(*arguments: object, home: Path | None = None) -> Metered:
    usage = process("-m", "benchmarks.metered", "run", *arguments, home=home)
    return Metered(**usage.answer, whole_seconds=usage.seconds)
