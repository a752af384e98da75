import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.reports.world import COLUMN, LEVELS, NOTE
from tests.support.browser import WIDE_VIEWPORT, drawn, sign_in


@pytest.fixture(params=["under a prefix", "at the root"])
def each_url(request, server, url):
    if request.param == "under a prefix":
        yield url
    else:
        with server.serving() as address:
            yield address


def arrive(frame, text):
    """Wait for the next page, which the breadcrumbs tell from the last."""
    expect(frame.locator(".crumbs")).to_contain_text(text)
    drawn(frame)


def test_a_user_walks_from_all_models_to_a_bin_and_acknowledges_an_alert(page, each_url, stored):
    sign_in(page, f"{each_url}/", "admin")
    page.get_by_role("link", name="Models", exact=True).click()
    frame = drawn(page.frame_locator("iframe"))
    expect(frame.locator("tbody .badge")).to_contain_text(
        ["Broken", "Red", "Stale", "No data", "Green"]
    )
    frame.get_by_role("link", name="loans").click()
    arrive(frame, "loans")
    # The last cell of the second row: the worst feature on the latest day.
    frame.locator("#heat-map .mark-rect path").nth(119).click(force=True)
    arrive(frame, "=1+1")
    frame.locator("#bins").get_by_role("link", name="constructor").click()
    expect(frame.locator("#bin h3")).to_have_text("Share of rows in constructor by day")
    expect(drawn(frame).locator("#bin .mark-symbol path")).to_have_count(181)

    # Airflow's own address follows, and leads back to the same view.
    page.wait_for_url(re.compile(r"period=2025-06-30.*bin=\d"))
    page.reload()
    expect(frame.locator("#bin h3")).to_contain_text("constructor")

    number = min(alert.incident for alert in stored().values() if not alert.ended_on)
    drawn(frame).locator(".tabs").get_by_role("link", name="Alerts").click()
    frame.locator(f"#unresolved a[href$='/alerts/{number}']").click()
    expect(frame.locator("#expectation")).to_contain_text("expect_column_values_to_be_between")
    drawn(frame).locator("textarea").fill(NOTE)
    frame.get_by_role("button", name="Acknowledge as admin").click()
    expect(frame.locator(".acknowledged")).to_contain_text(f"admin until it worsens: {NOTE}")
    assert stored()[number].acknowledgement.note == NOTE


def test_a_dags_tab_shows_its_model_and_follows_dark_mode(page, url):
    page.set_viewport_size(WIDE_VIEWPORT)
    sign_in(page, f"{url}/dags/scorewatch_loans", "admin")
    page.locator("a[href$='plugin/scorewatch-model']").click()
    frame = drawn(page.frame_locator("iframe"))
    expect(frame.locator("h1")).to_have_text("loans")
    expect(frame.locator("html")).to_have_css("color-scheme", "light")
    page.emulate_media(color_scheme="dark")
    expect(frame.locator("html")).to_have_css("color-scheme", "dark")
    expect(frame.locator("#psi .role-axis-label text").first).to_have_css(
        "fill", "rgb(162, 174, 196)"
    )


def test_every_page_draws_offline_and_keeps_users_text_as_text(page, url):
    feature = f"/models/loans/feature?{urlencode({'column': COLUMN})}"
    # A shared link leads through the login form to its own view.
    sign_in(page, f"{url}/scorewatch{feature}", "admin")
    labels = drawn(page).locator("#shares .role-axis-label text").all_text_contents()
    assert set(LEVELS[:3]) <= set(labels)

    faults, requested = [], []
    page.on("console", lambda it: it.type == "error" and faults.append(it.text))
    page.on("pageerror", lambda it: faults.append(it))
    page.on("dialog", lambda it: faults.append(it.message) or it.dismiss())
    page.on("request", lambda it: requested.append(it.url))
    tabs = ("", "/performance", "/alerts", "/setup")
    for path in (
        "/",
        feature,
        *(f"/models/{it}{tab}" for it in ("loans", "fresh") for tab in tabs),
    ):
        answer = page.goto(f"{url}/scorewatch{path}")
        assert answer.ok and "unsafe" not in answer.headers["content-security-policy"]
        assert drawn(page).locator(".chart").count() == page.locator(".chart > svg").count()
        assert page.locator("img, #hit").count() == 0
    assert faults == [] and all(it.startswith(f"{url}/scorewatch/") for it in requested)

    page.goto(f"{url}/scorewatch/models/loans")
    drawn(page).locator("#heat-map .mark-rect path").nth(119).hover(force=True)
    expect(page.locator("#tip")).to_contain_text(f"{COLUMN} · 2025-06-30 · PSI")
    page.get_by_role("link", name=f"channel={LEVELS[1]}").first.click()
    expect(page.locator(".switch [aria-current]")).to_have_text(["Day", f"channel={LEVELS[1]}"])
