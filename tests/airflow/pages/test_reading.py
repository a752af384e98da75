"""What a reader sees and does in a browser: on a phone, on a desktop and on paper."""

import csv
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from scorewatch.queries.reader import histories
from scorewatch.reports.rendering import static_file
from tests.reports.world import COLUMN
from tests.support.browser import client, drawn

OUT_OF_SIGHT = """() => [...document.querySelectorAll("html, .rows, .tabs")]
    .filter((it) => it.scrollWidth > it.clientWidth + 1
        || (it.className === "rows" && it.scrollHeight > it.clientHeight + 1))
    .map((it) => it.parentElement?.id ?? "the page")"""
LINK = "https://tickets.example.com/" + "0123456789abcdef" * 8


@pytest.mark.parametrize("width", [390, 1360])
def test_nothing_is_out_of_sight(admin, url, width):
    admin.set_viewport_size({"width": width, "height": 800})
    # The layout of the tables is the same without the charts, which take most of the time.
    admin.route("**/static/{vega,charts}.js*", lambda request: request.abort())
    for path in ("", "/performance", "/alerts", "/alerts/1", "/setup"):
        admin.goto(f"{url}/scorewatch/models/loans{path}")
        assert admin.evaluate(OUT_OF_SIGHT) == [], path
        assert admin.locator("tr[hidden]").count() == 0


def test_a_phone_puts_status_and_advice_first_and_steps_through_the_heat_map(admin, url):
    admin.set_viewport_size({"width": 390, "height": 800})
    admin.goto(f"{url}/scorewatch/models/loans/alerts")
    row = admin.locator("#unresolved tbody tr").first
    cells = sorted(row.locator("td").all(), key=lambda cell: cell.bounding_box()["y"])
    assert [cell.inner_text() for cell in cells[:2]] == ["■Red", "Recalibrate"]

    admin.goto(f"{url}/scorewatch/models/loans")
    heat_map = drawn(admin).locator("#heat-map")
    assert heat_map.locator(".mark-rect path").first.bounding_box()["width"] > 14
    expect(heat_map.locator(".steps")).to_contain_text("18 Jun to 30 Jun")
    heat_map.get_by_role("button", name="Earlier periods").click()
    expect(heat_map.locator(".steps")).to_contain_text("5 Jun to 17 Jun")


def test_a_row_name_of_the_heat_map_has_a_tip_and_a_link(admin, url):
    admin.goto(f"{url}/scorewatch/models/loans?grain=quarter")
    quarters = drawn(admin).locator("#psi .role-axis-label").first.locator("text")
    expect(quarters).to_have_text(["2025-Q1", "2025-Q2"])
    name = admin.locator("#heat-map .role-axis-label text", has_text="=1+1")
    name.hover()
    expect(admin.locator("#tip")).to_have_text(COLUMN)
    name.click()
    expect(admin.locator("#now h2")).to_have_text(COLUMN)


def test_an_incident_is_acknowledged_once_and_never_unseen(admin, url, stored):
    number = min(alert.incident for alert in stored().values())
    path = f"/scorewatch/models/loans/alerts/{number}"

    def notes():
        events = histories("loans")[0].events()
        own = [it.alert for it in events if it.name == "acknowledged" and it.alert.id == number]
        return [alert.acknowledgement.note for alert in own]

    admin.route("**/static/{vega,charts}.js*", lambda request: request.abort())
    admin.goto(url + path)
    before, colleague = notes(), client(url, "admin")
    form = admin.locator("form").evaluate("(form) => Object.fromEntries(new FormData(form))")
    yesterday = str(datetime.now(UTC).date() - timedelta(days=1))
    assert "has passed" in colleague.post(path, data=form | {"note": "x", "until": yesterday}).text
    for _ in ("click", "and click again"):
        assert colleague.post(path, data=form | {"note": "Newer"}).status_code == 303

    admin.locator("textarea").fill(LINK)
    admin.get_by_role("button", name="Acknowledge").click()
    expect(admin.get_by_role("alert")).to_contain_text("has changed since you opened it")
    expect(admin.locator(".acknowledged")).to_contain_text("Newer")
    admin.get_by_role("button", name="Acknowledge").dblclick()
    expect(admin.locator(".acknowledged")).to_contain_text(LINK)
    assert notes() == [*before, "Newer", LINK]

    # Whatever is wider than the paper makes the browser shrink every page.
    admin.goto("about:blank")
    admin.set_content(colleague.get("/scorewatch/models/loans/pack.html?period=2025-06").text)
    admin.emulate_media(media="print")
    admin.set_viewport_size({"width": 703, "height": 1000})
    assert admin.locator("td", has_text=LINK).count() and admin.evaluate(OUT_OF_SIGHT) == []


@pytest.mark.parametrize(
    ("edit", "cause"),
    [(("income: numeric", "income: categorical"), "features.income"), (("id:", "di:"), "di")],
)
def test_a_model_whose_file_is_wrong_is_broken_at_its_own_address(
    admin, url, served_home, edit, cause
):
    file = served_home / "models/cards.yaml"
    text = file.read_text()
    file.write_text(text.replace(*edit))
    try:
        admin.goto(f"{url}/scorewatch/models/cards")
    finally:
        file.write_text(text)
    expect(admin.locator(".heading .badge")).to_contain_text("Broken")
    expect(admin.locator(".verdict.broken")).to_contain_text(cause)
    assert admin.locator(".tile").count() and not admin.locator(".tile .green").count()


@pytest.mark.parametrize("state", ["paused", "draining"])
def test_inactive_dag_is_marked_on_model_page_and_all_models(url, state):
    session = client(url, "admin")
    for scheduling_state, expected_count in ((state, 1), ("active", 0)):
        body = {"scheduling_state": scheduling_state}
        session.patch("/api/v2/dags/scorewatch_fresh", json=body).raise_for_status()
        assert session.get("/scorewatch/models/fresh").text.count(f"is {state}") == expected_count
        assert session.get("/scorewatch/").text.count(f"DAG {state}") == expected_count
        rows = csv.DictReader(session.get("/scorewatch/?csv=models").text.splitlines())
        paused_models = [row["model"] for row in rows if row["is_paused"].lower() == "true"]
        assert paused_models == ["fresh"] * expected_count


def test_a_long_table_says_how_long_it_is_and_folds_no_red_row_away(page, tmp_path):
    rows = "".join(f"<tr><td class={'red' if at == 59 else 'green'}>{at}" for at in range(60))
    # A blank page may not use the session's storage.
    (blank := tmp_path / "blank.html").touch()
    page.goto(blank.as_uri())
    page.set_content(f"<a id=share></a><div class='card long'><div class=rows><table>{rows}")
    page.add_script_tag(content=static_file("controls.js"))
    expect(page.locator("tr:visible")).to_have_text([*map(str, range(25)), "59"])
    page.get_by_role("button", name="Show all 60 rows").click()
    expect(page.locator("tr:visible")).to_have_count(60)
