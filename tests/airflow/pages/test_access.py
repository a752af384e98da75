import csv
import io
import json
import re
import subprocess
import sys
from functools import cache

import pytest

from tests.reports.world import COLUMN, LEVELS, Markup
from tests.support.browser import client

signed_in = cache(client)
ROUTES = """
import json, sys
from scorewatch.airflow.plugin import ScorewatchPlugin
loaded = sorted(name for name in sys.modules if name.startswith("scorewatch"))
from scorewatch.airflow.pages.app import app
routes = [(method, route.path) for route in app.routes for method in route.methods]
print(json.dumps({"loaded": loaded, "routes": routes}))
"""


@pytest.fixture(scope="module")
def plugin(server):
    """What a fresh process finds, so that a route added later is tested too."""
    output = subprocess.check_output(
        [sys.executable, "-c", ROUTES], env=server.variables, text=True
    )
    return json.loads(output.splitlines()[-1])


def addresses(plugin, name):
    values = {"name": name, "dag_id": f"scorewatch_{name}", "suffix": "xlsx", "alert_id": 1}
    return {
        (
            method,
            "/scorewatch"
            + route.format(
                **values | {"name": "vega.js"} if "static" in route else values, path=page
            ),
        )
        for method, route in plugin["routes"]
        for page in ("feature", "performance", "alerts", "setup")
    }


def token_of(session, path):
    return re.search(r'name="token" value="(\w+)"', session.get(path).text)[1]


def test_loading_the_plugin_imports_none_of_the_pages(plugin):
    light_modules = ["", ".airflow", ".airflow.names", ".airflow.plugin", ".reports"]
    assert plugin["loaded"] == [f"scorewatch{name}" for name in light_modules]


def test_the_plugin_is_registered_once(url):
    admin = signed_in(url, "admin")
    assert admin.get("/api/v2/plugins/importErrors").json()["import_errors"] == []
    assert [it["name"] for it in admin.get("/api/v2/plugins").json()["plugins"]].count(
        "scorewatch"
    ) == 1


def test_every_route_refuses_a_visitor_who_is_not_signed_in(url, plugin):
    visitor, routes = client(url), addresses(plugin, "loans")
    assert len(routes) >= 11
    for method, path in routes:
        assert visitor.request(method, path).status_code == 401, path
        if method == "GET":
            browsing = visitor.get(path, headers={"Accept": "text/html"})
            assert "/api/v2/auth/login?next=" in browsing.headers["location"] and not browsing.text
            forged = visitor.get(path, headers={"Authorization": "Bearer not-a-token"})
            assert forged.status_code == 403, path
    for path in ("docs", "redoc", "openapi.json"):
        assert visitor.get(f"/scorewatch/{path}").status_code == 404


def test_a_user_limited_to_one_dag_sees_no_other_model(url, plugin):
    reader, admin = signed_in(url, "reader"), signed_in(url, "admin")
    for path in ("/scorewatch/", "/scorewatch/?csv=models", "/scorewatch/committee.html"):
        for other in ("cards", "stopped", "fresh", "misspelt"):
            # As a name, and not as a word of the prose or a class of the styles.
            named = re.compile(rf"(?m)(^|[>/]|, ){other}\b")
            assert named.search(admin.get(path).text) and not named.search(reader.get(path).text)
        assert "loans" in reader.get(path).text
    for name in ("cards", "no_such_model"):
        for method, path in addresses(plugin, name):
            if name in path:
                assert reader.request(method, path).status_code == 403, path
    broken = "/scorewatch/dags/scorewatch-broken_misspelt_yaml"
    assert "scroe" in admin.get(broken).text and "scroe" not in reader.get(broken).text


def test_acknowledging_takes_the_right_to_edit_and_the_users_own_form(url, stored):
    reader, owner, admin = (signed_in(url, name) for name in ("reader", "owner", "admin"))
    number = max(number for number, it in stored().items() if it.state == "open")
    path = f"/scorewatch/models/loans/alerts/{number}"
    form = {"token": token_of(owner, path), "note": "Known", "until": "2031-01-31"}
    assert "<form" not in reader.get(path).text
    refusals = [
        reader.post(path, data=form),
        admin.post(path, data=form),
        owner.post(path, data=form | {"token": ""}),
        owner.post(path, data=form, headers={"Sec-Fetch-Site": "same-site"}),
    ]
    assert [it.status_code for it in refusals] == [403] * 4
    for mistake, message in (
        ({"note": " "}, "must say why"),
        ({"until": "2020-01-01"}, "has passed"),
    ):
        answer = owner.post(path, data=form | mistake)
        assert answer.status_code == 400 and message in answer.text
    assert "Known</textarea>" in answer.text and stored()[number].state == "open"
    assert owner.post(path, data=form).status_code == 303
    seen = stored()[number].acknowledgement
    assert (seen.by, seen.note, str(seen.until)) == ("owner", "Known", "2031-01-31")
    assert (seen.signature.means, seen.signature.login) == ("airflow", None)


def test_an_alert_cannot_be_reached_through_another_model(url, stored):
    assert (
        signed_in(url, "admin").get(f"/scorewatch/models/cards/alerts/{min(stored())}").status_code
        == 404
    )


def test_every_download_works_and_holds_no_formula(url):
    admin, cells, downloads = signed_in(url, "admin"), set(), 0
    for page in ("", "/feature", "/performance", "/alerts", "/setup"):
        markup = Markup(
            admin.get(f"/scorewatch/models/loans{page}", params={"column": COLUMN}).text
        )
        for link in {it["href"] for _, it in markup.tags if "csv=" in it.get("href", "")}:
            answer = admin.get(admin.base_url.join(link)).raise_for_status()
            header, *rows = csv.reader(io.StringIO(answer.text, newline=""))
            assert header[0] == "model" and {len(row) for row in rows} == {len(header)}, link
            cells |= {cell for row in rows for cell in row}
            downloads += 1
    assert downloads > 30 and {f"'{COLUMN}", f"'{LEVELS[0]}", LEVELS[1]} <= cells
    assert not any(cell.startswith("=") for cell in cells)
    pack = admin.get("/scorewatch/models/loans/pack.xlsx?period=2025-Q1")
    assert (
        pack.content.startswith(b"PK")
        and "loans_2025-Q1.xlsx" in pack.headers["content-disposition"]
    )


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/models/loans?grain=week", 400, "grain:"),
        ("/models/loans?segment=<b id=hit>", 404, "has no segment <b id=hit>"),
        ("/models/loans/feature?column=pd&period=soon", 400, "is not a period"),
        ("/models/loans/feature?column=pd&bin=99", 404, "has no bin 99"),
        ("/models/loans/performance?cohort=1999-01", 404, "no cohort 1999-01"),
        ("/models/loans?csv=nothing", 404, "no such table"),
        ("/models/misspelt", 200, "Broken"),
        ("/models/nobody", 404, "No model file"),
        ("/dags/payroll", 200, "does not monitor a model"),
    ],
)
def test_a_wrong_address_is_explained(url, path, status, message):
    answer = signed_in(url, "admin").get(f"/scorewatch{path}")
    assert answer.status_code == status
    assert Markup(answer.text).shows(message) and Markup(answer.text).is_untouched
