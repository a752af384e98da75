"""A real Airflow on loopback, started as a user would: with `scorewatch up`."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tests.support.needs import free_port

PATIENCE_SECONDS = 600


def eventually(look, what):
    """The first truthy value that `look` gives. Generous, for a machine under load."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.5)
    return found


class Up:
    def __init__(self, process, output: Path, port):
        self.process, self.port, self._output = process, port, output
        self.api = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)

    @property
    def output(self):
        return self._output.read_text()

    def sign_in(self):
        def password():
            assert self.process.poll() is None, self.output
            return re.search(r"as (\S+) with the password (\S+)\n", self.output)

        self.user, self.password = eventually(password, "Airflow to start").groups()
        login = {"username": self.user, "password": self.password}
        token = self.api.post("/auth/token", json=login).json()["access_token"]
        self.api.headers["Authorization"] = f"Bearer {token}"
        return self

    def get(self, path):
        """None where there is no such thing yet."""
        answer = self.api.get(f"/api/v2/{path}")
        return None if answer.status_code == 404 else answer.raise_for_status().json()

    def post(self, path, **body):
        def attempt():
            answer = self.api.post(f"/api/v2/{path}", json=body)
            # On SQLite, Airflow turns away a write that meets the start of a task.
            is_busy = answer.status_code == 503 or "Database error" in answer.text
            return None if is_busy else answer

        answer = eventually(attempt, path)
        assert answer.is_success, answer.text
        return answer.json()

    def runs(self, dag_id, kind):
        found = (self.get(f"dags/{dag_id}/dagRuns") or {}).get("dag_runs", [])
        return sorted(
            (it for it in found if it["run_type"] == kind), key=lambda it: it["run_after"]
        )

    def finished(self, dag_id, kind, count=1):
        def look():
            runs = self.runs(dag_id, kind)
            ended = [run for run in runs if run["state"] in ("success", "failed")]
            return ended if len(ended) >= count else None

        return eventually(look, f"{count} {kind} runs of {dag_id}")

    def states(self, run):
        tasks = self.get(f"dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}/taskInstances")
        return {task["task_id"]: task["state"] for task in tasks["task_instances"]}

    def log(self, run, task):
        path = f"dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}/taskInstances/{task}/logs/1"
        return str(self.get(path)["content"])

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self, how=signal.SIGTERM):
        """The processes that outlived it."""
        family = self.family()
        self.process.send_signal(how)
        self.process.wait(PATIENCE_SECONDS)
        return [member for member in family if _is_alive(member)]


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def scorewatch_up(home, *options, python=sys.executable, **variables):
    """Not ready yet: call `sign_in`."""
    port = free_port()
    with tempfile.NamedTemporaryFile() as output:
        process = subprocess.Popen(
            [python, "-m", "scorewatch", "up", "--port", str(port), *options],
            env={**os.environ, "SCOREWATCH_HOME": str(home), **variables},
            stdout=output,
            stderr=output,
        )
        up = Up(process, Path(output.name), port)
        try:
            yield up
        finally:
            up.api.close()
            if process.poll() is None:
                up.stop()


def assert_workers_are_preloaded(processes, title):
    """Assert that workers with `title` in their process title fork from a preloaded process."""
    parents = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if title in " ".join(process.cmdline()):
                parents.add(process.parent())
    (parent,) = parents
    assert_process_is_preloaded(parent)


def assert_process_is_preloaded(process):
    """`process` must run no task, so that only preloading can have mapped DuckDB into it."""
    assert any("duckdb" in mapping.path for mapping in process.memory_maps())
