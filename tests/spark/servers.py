"""A standalone Spark master with two workers, and a Spark Connect server, all on loopback."""

import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pyspark

from tests.support.needs import free_port, lacking

BIN = Path(pyspark.__file__).parent / "bin"
# Small books are then spread and shuffled as large ones are, and short-lived JVMs start sooner.
SMALL_BOOKS = {
    "spark.sql.shuffle.partitions": 2,
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}


def spark_variables(folder: Path, settings=SMALL_BOOKS) -> dict[str, str]:
    shutil.which("java") or lacking("Java")
    settings = settings | {
        "spark.driver.host": "127.0.0.1",
        "spark.locality.wait": 0,
        "spark.sql.warehouse.dir": folder / "warehouse",
        "spark.ui.enabled": "false",
        "spark.master.rest.enabled": "false",
    }
    lines = (f"{key} {value}\n" for key, value in settings.items())
    (folder / "spark-defaults.conf").write_text("".join(lines))
    return {
        "SPARK_CONF_DIR": str(folder),
        "SPARK_HOME": str(BIN.parent),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "PYSPARK_PYTHON": sys.executable,
    }


def _kill(process: subprocess.Popen) -> None:
    """With its executors and their Python workers."""
    if process.poll() is None:
        for each in (own := psutil.Process(process.pid), *own.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()


@contextmanager
def _serving(folder: Path, port: int, *command):
    with (folder / f"{port}.log").open("wb") as log:
        process = subprocess.Popen([*map(str, command)], stdout=log, stderr=log, cwd=folder)
    try:
        while True:
            assert process.poll() is None, Path(log.name).read_text()
            with suppress(OSError):
                socket.create_connection(("127.0.0.1", port)).close()
                break
            time.sleep(0.1)
        yield process
    finally:
        _kill(process)


class Standalone(ExitStack):
    def __init__(self, folder: Path, worker_memory: str = "1g"):
        super().__init__()
        self._folder, self._memory, self._port = folder, worker_memory, free_port()
        self.url = f"spark://127.0.0.1:{self._port}"

    def __enter__(self):
        super().__enter__()
        self._start("master.Master", self._port)
        self._workers = [self._worker(), self._worker()]
        return self

    def replace_a_worker(self):
        _kill(self._workers.pop(0))
        self._workers.append(self._worker())

    def _worker(self):
        work = "--work-dir", self._folder / f"work{(port := free_port())}"
        return self._start("worker.Worker", port, "-c", 1, "-m", self._memory, *work, self.url)

    def _start(self, name, port, *more):
        address = "--host", "127.0.0.1", "--port", port, "--webui-port", free_port()
        command = BIN / "spark-class", f"org.apache.spark.deploy.{name}", *address, *more
        return self.enter_context(_serving(self._folder, port, *command))


@contextmanager
def connect_server(folder: Path):
    """Yields its URL."""
    port, prefix = free_port(), "spark.connect.grpc.binding"
    server = "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"
    address = "--conf", f"{prefix}.address=127.0.0.1", "--conf", f"{prefix}.port={port}"
    with _serving(folder, port, BIN / "spark-submit", *server, "--master", "local[2]", *address):
        yield f"sc://127.0.0.1:{port}"
