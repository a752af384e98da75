"""A route whose check of rights gives no answer shows nothing."""

from types import SimpleNamespace

import pytest
from airflow.api_fastapi.core_api.security import get_user
from fastapi import HTTPException
from fastapi.testclient import TestClient

from scorewatch.airflow.pages import access
from scorewatch.airflow.pages.app import app


def crashes(*_, **__):
    raise ConnectionError("The directory of users is down.")


def is_unavailable(*_, **__):
    raise HTTPException(503)


async def has_become_asynchronous(*_, **__):
    raise HTTPException(403)


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize("check", [crashes, is_unavailable, has_become_asynchronous])
def test_every_route_refuses(stored, monkeypatch, check):
    monkeypatch.setattr(access, "requires_access_dag", lambda *_, **__: check)
    manager = SimpleNamespace(filter_authorized_dag_ids=check)
    monkeypatch.setattr(access, "get_auth_manager", lambda: manager)
    monkeypatch.setattr(access.DagModel, "get_dag_id_to_team_name_mapping", lambda _: {})
    monkeypatch.setitem(app.dependency_overrides, get_user, lambda: SimpleNamespace())
    values = {"name": "loans", "dag_id": "scorewatch_loans", "suffix": "html", "alert_id": 1}
    routes = [route for route in app.routes if "static" not in route.path]
    assert len(routes) >= 7
    for route in routes:
        (method,) = route.methods
        answer = TestClient(app).request(method, route.path.format(**values, path="alerts"))
        assert answer.status_code == 403 and "could not check" in answer.text, route.path
