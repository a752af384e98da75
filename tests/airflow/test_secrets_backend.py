"""An outage of the secrets backend is retried, and an undefined connection is not."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from airflow.sdk.bases.secrets_backend import BaseSecretsBackend
from airflow.sdk.configuration import clear_secrets_backends_cache

from scorewatch.airflow.mailing import LazyMailTransport
from scorewatch.airflow.trigger import DeliveryTrigger
from scorewatch.common.errors import TransientError
from tests.support.lender import applicants

DAY = "2026-03-02"


class UnreliableBackend(BaseSecretsBackend):
    """Raise for the next `state.failure_count` lookups, then answer from `state.uris`."""

    state = None

    def get_conn_value(self, conn_id, team_name=None):
        if self.state.failure_count:
            self.state.failure_count -= 1
            raise ConnectionError("token=s3cret")
        return self.state.uris.get(conn_id)


@pytest.fixture
def backend(lender, monkeypatch):
    database_file = lender.folder / "warehouse.db"
    with closing(sqlite3.connect(database_file)) as database:
        applicants(1000, 1).assign(day=DAY).to_sql("scores", database)
    query = "select * from scores where day = :date"
    lender.describe(scores={"path": None, "sql": query, "connection": "dw"})
    state = SimpleNamespace(failure_count=0, uris={"dw": f"sqlite:///{database_file}"})
    monkeypatch.setattr(UnreliableBackend, "state", state)
    monkeypatch.setenv("AIRFLOW__SECRETS__BACKEND", f"{__name__}.UnreliableBackend")
    clear_secrets_backends_cache()
    yield state
    clear_secrets_backends_cache()


def is_wait_over(lender):
    return DeliveryTrigger(lender.model.model_dump_json(), DAY, 0).can_start()


@pytest.mark.parametrize("failure_count", [1, 4])
def test_short_outage_is_retried_and_delivery_is_counted(lender, backend, failure_count):
    backend.failure_count = failure_count
    lender.run(DAY)
    assert backend.failure_count == 0
    assert lender.export("deliveries").rows.tolist() == [1000]


def test_long_outage_names_backend_and_keeps_trigger_waiting(lender, backend):
    backend.failure_count = 1000
    assert not is_wait_over(lender)
    output = lender.run(DAY, status=1).err
    assert "secrets backend UnreliableBackend failed" in output
    assert "s3cret" not in output and "no connection named" not in output


def test_undefined_connection_ends_wait_and_is_named(lender, backend):
    backend.uris.clear()
    assert is_wait_over(lender)
    assert "no connection named 'dw'" in lender.command("run", "--date", DAY).err


def test_outage_lets_email_be_composed_and_fails_only_its_sending(backend):
    backend.failure_count = 1000
    assert LazyMailTransport().sender is None
    with pytest.raises(TransientError, match="'smtp_default'"):
        LazyMailTransport().send(b"", ["risk@example.com"])
