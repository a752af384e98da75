"""Start, monitor and stop the processes of a local Airflow, leaving no orphans."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException

import psutil

from scorewatch.airflow.local import HOST, LocalAirflow
from scorewatch.common.errors import ServiceError
from scorewatch.common.permissions import ensure_private_file

# The log servers would listen on every interface, and the API server reads the files itself.
_SERVICES = {
    "api-server": [],
    "dag-processor": [],
    "triggerer": ["--skip-serve-logs"],
    "scheduler": ["--skip-serve-logs"],
}
_STARTUP_TIMEOUT_SECONDS = 600
_SHUTDOWN_TIMEOUT_SECONDS = 5
# With SQLite's default timeout of 5 seconds, lock contention would crash the scheduler.
SQLITE_OPTIONS = {"timeout": 60}
_SQLITE_TIMEOUT_ENV = {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONNECT_ARGS": f"{__name__}.SQLITE_OPTIONS"}


class Services:
    def __init__(self, airflow: LocalAirflow) -> None:
        self._airflow = airflow
        self._environment = airflow.prepare()
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._process_tree: set[psutil.Process] = set()

    def start(self) -> None:
        if self._spawn_process("migrate", "db", "migrate").wait():
            raise self._build_exit_error("migrate")
        del self._processes["migrate"]
        for name, options in _SERVICES.items():
            # Tasks report to the API server, so it must be healthy before any starts.
            if name == "scheduler":
                self._wait_until_healthy("metadatabase")
            self._spawn_process(name, name, *options)
        self._wait_until_healthy("scheduler", "triggerer", "dag_processor")

    def check(self) -> None:
        """Raise ServiceError if a service has exited."""
        self._update_process_tree()
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise self._build_exit_error(name)

    def stop(self) -> None:
        self._update_process_tree()
        # The API server stops last, so that running tasks can still report their final state.
        self._terminate_processes(
            [service for name, service in self._processes.items() if name != "api-server"]
        )
        self._terminate_processes(
            [service for name, service in self._processes.items() if name == "api-server"]
        )
        for tracked_process in self._process_tree:
            with suppress(psutil.Error):
                tracked_process.kill()
        for process in self._processes.values():
            process.wait()
        psutil.wait_procs(self._process_tree, timeout=3)

    def _terminate_processes(self, processes: list[subprocess.Popen[bytes]]) -> None:
        """Send SIGTERM to `processes`, and wait until they exit or the shutdown timeout expires."""
        for process in processes:
            process.terminate()
        deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SECONDS
        while time.monotonic() < deadline and any(service.poll() is None for service in processes):
            self._update_process_tree()
            time.sleep(0.1)

    def _spawn_process(self, name: str, *arguments: str) -> subprocess.Popen[bytes]:
        # The API server can block itself on SQLite, and only its own short timeout frees it.
        timeout_env = {} if name == "api-server" else _SQLITE_TIMEOUT_ENV
        with ensure_private_file(self._airflow.log(name)).open("wb") as log:
            self._processes[name] = subprocess.Popen(
                [sys.executable, "-P", "-m", "airflow", *arguments],
                env=self._environment | timeout_env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                umask=0o077,
                # Ctrl-C then reaches only this process, which stops the others in order.
                start_new_session=True,
            )
        return self._processes[name]

    def _update_process_tree(self) -> None:
        """Record the descendants while their parents run, since a task can outlive its parent."""
        self._process_tree = {tracked for tracked in self._process_tree if tracked.is_running()}
        for process in self._processes.values():
            if process.poll() is None:
                with suppress(psutil.Error):
                    root = psutil.Process(process.pid)
                    self._process_tree |= {root, *root.children(recursive=True)}

    def _wait_until_healthy(self, *components: str) -> None:
        deadline = time.monotonic() + _STARTUP_TIMEOUT_SECONDS
        while not self._get_healthy_components().issuperset(components):
            self.check()
            if time.monotonic() > deadline:
                raise ServiceError(f"Airflow did not start. See the logs in {self._airflow.folder}")
            time.sleep(0.5)

    def _get_healthy_components(self) -> set[str]:
        try:
            with closing(HTTPConnection(HOST, self._airflow.port, timeout=10)) as connection:
                connection.request("GET", "/api/v2/monitor/health")
                components = json.load(connection.getresponse())
            return {name for name, health in components.items() if health["status"] == "healthy"}
        except OSError, HTTPException, ValueError:
            return set()

    def _build_exit_error(self, name: str) -> ServiceError:
        return ServiceError(f"Airflow's {name} stopped. See {self._airflow.log(name)}")


@contextmanager
def run_services(airflow: LocalAirflow) -> Iterator[Services]:
    _check_port_available(airflow.port)
    services = Services(airflow)
    try:
        services.start()
        yield services
    finally:
        services.stop()


def _check_port_available(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise ServiceError(f"Cannot listen on port {port}: {cause}. Try --port.") from None
