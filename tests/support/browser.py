"""Chromium, and a real Airflow API server with per-DAG rights for it to visit."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from tests.support.needs import free_port, lacking

REPOSITORY = Path(__file__).parents[2]
PASSWORD = "only-for-tests"
PATIENCE = 180
FAB = "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"
# In a narrower window, Airflow moves a DAG's last tabs into its "More" menu.
WIDE_VIEWPORT = {"width": 1920, "height": 1000}
UNRELATED_DAG = 'from airflow.sdk import DAG\n\ndag = DAG("payroll")\n'


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or lacking("Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


class Airflow:
    """Its users are `admin`, and a `reader` and an `owner` of one DAG alone."""

    def __init__(self, folder: Path, scorewatch_home: Path, only_dag: str):
        if find_spec("airflow.providers.fab") is None:
            lacking("Airflow's FAB provider")
        self.folder = folder
        folder.mkdir(exist_ok=True)
        dags_directory = shutil.copytree(REPOSITORY / "dags", folder / "dags")
        (dags_directory / "payroll.py").write_text(UNRELATED_DAG)
        settings = {
            "core__auth_manager": FAB,
            "core__dags_folder": dags_directory,
            "core__plugins_folder": REPOSITORY / "plugins",
            "core__load_examples": False,
            "api__host": "127.0.0.1",
            "api__secret_key": secrets.token_hex(),
            "api_auth__jwt_secret": secrets.token_hex(64),
            "fab__auth_rate_limited": False,
        }
        self.variables = {
            # None of the user's own settings may point this Airflow at a real database.
            **{k: v for k, v in os.environ.items() if not k.startswith(("AIRFLOW", "SCOREWATCH"))},
            **{f"AIRFLOW__{name.upper()}": str(value) for name, value in settings.items()},
            "AIRFLOW_HOME": str(folder),
            "SCOREWATCH_HOME": str(scorewatch_home),
        }
        script = [sys.executable, "-m", "tests.support.airflow_users", only_dag]
        done = subprocess.run(
            script, env=self.variables, cwd=REPOSITORY, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]

    @contextmanager
    def serving(self, prefix=""):
        """Yields the server's address once it answers."""
        port = free_port()
        url, log = f"http://127.0.0.1:{port}{prefix}", self.folder / f"server-{port}.log"
        command = [
            sys.executable,
            "-m",
            "airflow",
            "api-server",
            "--port",
            str(port),
            "--apps",
            "core",
        ]
        with log.open("w") as output:
            server = subprocess.Popen(
                command,
                env=self.variables | {"AIRFLOW__API__BASE_URL": url},
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            deadline = time.monotonic() + PATIENCE
            # One client for every try, since each new one loads all the certificates.
            with httpx.Client(base_url=url, trust_env=False) as visitor:
                while not _answers(visitor):
                    assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                    time.sleep(0.2)
            yield url
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def _answers(visitor):
    try:
        return visitor.get("/api/v2/version").is_success
    except httpx.TransportError:
        return False


def client(url, user=None):
    """Signed in by the cookie that the UI uses."""
    session = httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False)
    if user:
        answer = session.post("/auth/token", json={"username": user, "password": PASSWORD})
        session.cookies.set("_token", answer.raise_for_status().json()["access_token"])
    return session


def new_page(browser, **options):
    page = browser.new_context(**{"viewport": {"width": 1360, "height": 900}} | options).new_page()
    page.set_default_timeout(PATIENCE * 1000 / 2)
    return page


def sign_in(page, url, user):
    """Go to an address, through the login form that Airflow puts in the way."""
    page.goto(url)
    page.fill("#username", user)
    page.fill("#password", PASSWORD)
    page.press("#password", "Enter")
    page.wait_for_url(lambda address: "/auth/" not in address)


def give_token(page, url, token):
    """In the very cookie that Airflow would set, and so can replace."""
    place = {"domain": urlsplit(url).hostname, "path": f"{urlsplit(url).path}/"}
    page.context.add_cookies([{"name": "_token", "value": token, "httpOnly": True, **place}])


def drawn(page):
    """Wait for every chart of a page or frame."""
    page.locator("body[data-drawn]").wait_for(state="attached")
    return page
