"""The view, the address, the history and the controls agree, whatever the way there."""

import re

import jwt
import pytest
from playwright.sync_api import expect

from tests.support.browser import PASSWORD, WIDE_VIEWPORT, client, drawn, give_token, sign_in


def at(page, view, address):
    """Airflow's frame shows this view, and Airflow's own address names it."""
    frame = page.frame_locator("iframe")
    expect(frame.locator(".crumbs > :nth-last-child(2)")).to_have_text(view)
    expect(page).to_have_url(re.compile(f"/scorewatch{re.escape(address)}$"))
    return drawn(frame)


def test_a_dags_tab_keeps_its_view_and_its_history_over_a_reload(admin, url):
    admin.goto(f"{url}/dags/scorewatch_cards/plugin/scorewatch-model")
    at(admin, "cards", "/models/cards").get_by_role("link", name="Alerts").click()
    at(admin, "Alerts", "/models/cards/alerts").get_by_role("link", name="Limits and packs").click()
    at(admin, "Limits and packs", "/models/cards/setup")
    admin.reload()
    at(admin, "Limits and packs", "/models/cards/setup")
    for step, view, address in (
        (admin.go_back, "Alerts", "/models/cards/alerts"),
        (admin.go_back, "cards", "/models/cards"),
        (admin.go_forward, "Alerts", "/models/cards/alerts"),
    ):
        step()
        at(admin, view, address)


def test_the_navigation_entry_leads_from_a_model_to_all_models_and_back(admin, url):
    admin.goto(f"{url}/plugin/scorewatch")
    frame = at(admin, "All models", "/")
    with admin.expect_download() as saved:
        frame.get_by_role("link", name="CSV").click()
    assert saved.value.suggested_filename == "models.csv"
    frame.get_by_label("Search").fill("fresh")
    frame.get_by_label("Search").press("Enter")
    at(admin, "All models", "/?search=fresh").get_by_role("link", name="fresh").click()
    at(admin, "fresh", "/models/fresh")
    admin.reload()
    at(admin, "fresh", "/models/fresh")
    admin.get_by_role("link", name="Models", exact=True).click()
    at(admin, "All models", "/")
    admin.go_back()
    at(admin, "fresh", "/models/fresh")
    admin.go_back()
    at(admin, "All models", "/?search=fresh")
    admin.go_back()
    expect(at(admin, "All models", "/").get_by_label("Search")).to_have_value("")


def test_navigation_label_fits_and_tab_is_only_on_scorewatch_dags(admin, url):
    admin.set_viewport_size(WIDE_VIEWPORT)
    tab = admin.locator("a[href$='plugin/scorewatch-model']")
    admin.goto(f"{url}/dags/scorewatch-committee")
    tab.click()
    at(admin, "All models", "/")
    label = admin.get_by_role("link", name="Models", exact=True).get_by_text("Models")
    assert label.evaluate("element => element.scrollWidth <= element.clientWidth")
    admin.goto(f"{url}/dags/payroll")
    expect(admin.locator("a[href$='/dags/payroll/code']")).to_be_visible()
    expect(admin.get_by_role("link", name="Models", exact=True)).to_be_visible()
    expect(tab).to_have_count(0)


def test_a_list_waits_for_enter_keeps_the_focus_and_agrees_after_back(admin, url):
    admin.goto(f"{url}/scorewatch/models/loans/feature?column=income&grain=month")
    periods, shown = drawn(admin).get_by_label("Period"), admin.locator("#shares .note")
    chosen = periods.locator("option:checked")
    periods.press("ArrowDown")
    periods.press("ArrowDown")
    expect(admin.locator(".hint", has_text="Enter")).to_be_visible()
    assert "period" not in admin.url
    periods.press("Enter")
    expect(shown).to_contain_text("2025-04")
    expect(periods).to_be_focused()
    periods.select_option(label="2025-01")
    expect(shown).to_contain_text("2025-01")
    for period in ("2025-04", "2025-06"):
        admin.go_back()
        expect(shown).to_contain_text(period)
        expect(chosen).to_have_text(period)
    periods.press("ArrowDown")
    periods.press("Tab")
    expect(chosen).to_have_text("2025-06")


@pytest.mark.parametrize("ending", ["ran out", "was signed before a restart"])
def test_a_sign_in_that_has_ended_leads_to_the_login_and_on_to_the_page(page, url, server, ending):
    claims = jwt.decode(client(url, "admin").cookies["_token"], options={"verify_signature": False})
    secret = server.variables["AIRFLOW__API_AUTH__JWT_SECRET"]
    if ending == "ran out":
        token = jwt.encode(claims | {"exp": claims["iat"] - 3600}, secret, "HS512")
    else:
        token = jwt.encode(claims, secret[::-1], "HS512")
    give_token(page, url, token)
    address = f"{url}/scorewatch/models/cards/setup?version=1"
    sign_in(page, address, "admin")
    expect(page.locator("h1")).to_have_text("cards")
    assert page.url == address

    late = client(url)
    late.cookies.set("_token", token)
    answer = late.post("/scorewatch/models/loans/alerts/1", data={"note": "Known"})
    assert answer.is_client_error and "sign-in has ended" in answer.text


def test_a_sign_in_that_ends_inside_airflows_frame_comes_back_there(admin, url):
    admin.goto(f"{url}/plugin/scorewatch")
    frame = at(admin, "All models", "/")
    # Airflow's own polling would otherwise be the first to notice.
    admin.route(re.compile(r"/(api/v2|ui)/(?!auth/login)"), lambda request: request.abort())
    admin.context.clear_cookies()
    frame.get_by_role("link", name="fresh").click()
    frame.locator("#username").fill("admin")
    frame.locator("#password").fill(PASSWORD)
    frame.locator("#password").press("Enter")
    at(admin, "fresh", "/models/fresh")
