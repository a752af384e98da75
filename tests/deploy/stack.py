"""The Compose file's services as plain processes on loopback, with its commands and settings.

A container is a folder in place of /opt/airflow, with a link for each mount. Three images are
stood in for: PostgreSQL by the tests' server, the mail catcher by aiosmtpd, and S3 by moto.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.support.airflow import Up, eventually
from tests.support.needs import free_port, lacking

CHECKOUT = Path(__file__).parents[2]


def copy_project(folder):
    """What Compose reads of the checkout, without the user's .env, model files or data."""
    for name in ("dags", "deploy", "include/suites"):
        shutil.copytree(CHECKOUT / name, folder / name)
    for name in ("include/models", "include/data"):
        (folder / name).mkdir()
    shutil.copy(CHECKOUT / "docker-compose.yaml", folder)
    return folder


def compose_services(project, *options):
    """As Compose itself validates and resolves them."""
    program = shutil.which("docker-compose") or lacking("docker-compose")
    command = [program, *options, "config", "--format", "json"]
    done = subprocess.run(command, cwd=project, env={}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout.replace("$$", "$"))["services"]


class Stack:
    def __init__(self, folder, ports):
        """`ports` are those of the stand-ins, by the port in the file."""
        self.folder, self.project = folder, copy_project(folder / "project")
        self.ports = {8080: free_port(), 6379: free_port()} | ports
        self.processes = {}
        self.configure(SCOREWATCH_UID=os.getuid())

    def configure(self, **variables):
        with (self.project / ".env").open("a") as file:
            file.writelines(f"{name}={value}\n" for name, value in variables.items())
        self.services = compose_services(self.project)

    def volume(self, name):
        (path := self.folder / "volumes" / name).mkdir(parents=True, exist_ok=True)
        return path

    def log(self, name):
        return self.folder / f"{name}.log"

    def _container(self, service, name):
        root = self.folder / "containers" / name
        for mount in self.services[service]["volumes"]:
            link = root / Path(mount["target"]).relative_to("/opt/airflow")
            link.parent.mkdir(parents=True, exist_ok=True)
            source = mount["source"]
            if not link.is_symlink():
                link.symlink_to(source if mount["type"] == "bind" else self.volume(source))
        return root

    def _on_loopback(self, text, root, ports):
        def address(match):
            return f"127.0.0.1:{ports[int(match[1])]}"

        if text.isdigit():
            return str(ports.get(int(text), text))
        # A port that the file gains and this lacks is an error, so no host name is ever looked up.
        text = re.sub(r"\b(?:[a-z][a-z\d-]*|127\.0\.0\.1|0\.0\.0\.0):(\d{4})\b", address, text)
        text = re.sub(r"(?<=-p )\d{4}", lambda match: str(ports[int(match[0])]), text)
        text = re.sub(r"^(\d+):0$", rf"\1:{os.getgid()}", text)
        return text.replace("0.0.0.0", "127.0.0.1").replace("/opt/airflow", str(root))

    def _spawn(self, service, command, name, output, ports=None):
        root, ports = self._container(service, name), self.ports | (ports or {})
        given = self.services[service].get("environment", {})
        variables = {key: self._on_loopback(value, root, ports) for key, value in given.items()}
        of_image = {
            "AIRFLOW_HOME": str(root),
            "HOME": str(root),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        }
        return subprocess.Popen(
            [self._on_loopback(word, root, ports) for word in command],
            env=of_image | variables,
            cwd=root,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def start(self, service, name=None, ports=None):
        name, given = name or service, self.services[service]
        with self.log(name).open("a") as log:
            command = [*(given.get("entrypoint") or []), *given["command"]]
            self.processes[name] = self._spawn(service, command, name, log, ports)

    def complete(self, service):
        self.start(service)
        status = self.processes[service].wait(600)
        del self.processes[service]
        assert status == 0, self.log(service).read_text()

    def execute(self, service, *command):
        """As `docker compose exec`."""
        with self._spawn(service, command, service, subprocess.PIPE) as process:
            output = process.stdout.read()
        return process.returncode, output

    def check(self):
        for name, process in self.processes.items():
            assert process.poll() is None, f"{name} ended:\n{self.log(name).read_text()[-5000:]}"

    def wait(self, look, what):
        return eventually(lambda: self.check() or look(), what)

    def wait_until_healthy(self, service):
        kind, *test = self.services[service]["healthcheck"]["test"]
        command = test if kind == "CMD" else ["sh", "-c", *test]
        self.wait(lambda: self.execute(service, *command)[0] == 0, f"a healthy {service}")

    def secret(self, name):
        volume, file = name.split("/")
        return (self.volume(volume) / file).read_text().strip()

    def client(self):
        url = f"http://127.0.0.1:{self.ports[8080]}"
        return httpx.Client(base_url=url, timeout=120, trust_env=False)

    def sign_in(self):
        airflow = Up(self.processes["api-server"], self.log("api-server"), self.ports[8080])
        login = {"username": "admin", "password": self.secret("admin/airflow-password")}
        token = airflow.api.post("/auth/token", json=login).raise_for_status().json()
        airflow.api.headers["Authorization"] = f"Bearer {token['access_token']}"
        return airflow

    def sign_in_with_the_form(self, browser):
        form = browser.get("/auth/login/").text
        token = re.search(r'name="csrf_token"[^>]* value="([^"]+)"', form)[1]
        login = {"username": "admin", "password": self.secret("admin/airflow-password")}
        browser.post("/auth/login/", data=login | {"csrf_token": token})

    def family(self, name):
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(self.processes[name].pid)
            return [root, *root.children(recursive=True)]
        return []

    def kill(self, *names):
        """As when a machine dies: each task has a process group of its own, and those go too."""
        for name in names:
            groups = [self.processes[name].pid]
            for member in self.family(name):
                with suppress(ProcessLookupError):
                    groups.append(os.getpgid(member.pid))
            for group in dict.fromkeys(groups):
                with suppress(ProcessLookupError):
                    os.killpg(group, signal.SIGKILL)
            self.processes.pop(name).wait()
