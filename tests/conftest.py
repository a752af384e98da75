"""Every test gets a home of its own, and none of the user's settings."""

import os

import pytest
from hypothesis import settings

from tests.support.lender import Lender
from tests.support.mail import mail_server
from tests.support.postgres import postgres_server
from tests.support.s3 import s3_server
from tests.support.web import web_server

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")

for name in [name for name in os.environ if name.startswith(("SCOREWATCH_", "AIRFLOW"))]:
    if name != "SCOREWATCH_NO_SKIPS":
        del os.environ[name]

# Each takes a minute or more. Begun last, one would keep a core busy while the others stood idle.
LONGEST_FIRST = (
    "tests/deploy/test_compose_services.py",
    "tests/sources/test_public_data.py",
    "tests/airflow/test_scheduler.py",
    "tests/demo/test_demo.py",
    "tests/cli/test_lending_club.py",
    "tests/pipeline/test_faults.py",
    "tests/test_docs.py",
)


def pytest_collection_modifyitems(items):
    places = {file: place for place, file in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(places)))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home") / "scorewatch"
    monkeypatch.setenv("SCOREWATCH_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def retries_without_pauses(monkeypatch):
    monkeypatch.setattr("scorewatch.pipeline.retries.PAUSES_SECONDS", (0, 0, 0))


@pytest.fixture(autouse=True)
def files_without_settling(monkeypatch):
    """Tests read a file the moment that they have written it."""
    monkeypatch.setattr("scorewatch.sources.ready.SETTLE_WHEN_READ", 0)
    monkeypatch.setattr("scorewatch.sources.ready.SETTLE_WHEN_AWAITED", 0)


@pytest.fixture
def lender(tmp_path):
    return Lender(tmp_path)


@pytest.fixture
def mailbox(monkeypatch):
    with mail_server() as server:
        monkeypatch.setenv("SCOREWATCH_SMTP_URL", server.url)
        yield server


@pytest.fixture
def web():
    with web_server() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with s3_server() as variables, pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        yield variables


@pytest.fixture(params=["sqlite", "postgresql"])
def each_store(request, monkeypatch):
    """Runs the test once on each kind of store."""
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
        monkeypatch.setenv("SCOREWATCH_DATABASE_URL", url)
    return request.param
