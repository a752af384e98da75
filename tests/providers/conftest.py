"""Airflow's real providers, which `make test-providers` installs in an environment of their own."""

import json
import os

import pytest

# As there, Airflow must get a home before it is imported.
import tests.airflow.conftest  # noqa: F401

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture
def define(monkeypatch):
    """Sets the connection `dwh`."""

    def define(conn_type, **fields):
        monkeypatch.setenv("AIRFLOW_CONN_DWH", json.dumps({"conn_type": conn_type, **fields}))

    return define
