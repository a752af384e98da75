import pytest
from playwright.sync_api import expect

from tests.reports.world import copy_of_world
from tests.support.browser import PATIENCE, Airflow, chromium, client, give_token, new_page

expect.set_options(timeout=PATIENCE * 1000 / 2)


@pytest.fixture(scope="package")
def served_home(tmp_path_factory):
    return copy_of_world(tmp_path_factory)


@pytest.fixture(scope="package")
def server(served_home, tmp_path_factory):
    return Airflow(tmp_path_factory.mktemp("airflow"), served_home, only_dag="scorewatch_loans")


@pytest.fixture(scope="package")
def url(server):
    """Under a prefix, where a link that ignores it breaks."""
    with server.serving("/risk/airflow") as address:
        yield address


@pytest.fixture
def stored(home, served_home, monkeypatch):
    """Gives the alerts of `loans` as they are in the server's store."""
    from scorewatch.queries.reader import histories

    monkeypatch.setenv("SCOREWATCH_HOME", str(served_home))
    return lambda: {alert.id: alert for alert in histories("loans")[0].alerts()}


@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    opened = new_page(browser)
    yield opened
    opened.context.close()


@pytest.fixture
def admin(page, url):
    """A page that is signed in already."""
    give_token(page, url, client(url, "admin").cookies["_token"])
    return page
