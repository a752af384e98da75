import email
import email.policy
from datetime import date

import pytest

from scorewatch.queries.reader import histories
from scorewatch.reports.email import MOST_LISTED, MOST_TOLD, alert_email
from scorewatch.schemas.incident import Incident
from tests.reports.world import COLUMN, LEVELS, Markup

NIGHT = date(2025, 6, 30)
AIRFLOW = "https://airflow.example.com/prefix"


@pytest.fixture
def incidents(world):
    return histories("loans")[0].open_incidents()


def received(world, incidents, url=AIRFLOW):
    (history,) = histories("loans")
    pairs = [(history, each) for each in sorted(incidents, key=lambda each: each.urgency)]
    sent = alert_email(world("loans"), NIGHT, pairs, url).as_bytes()
    return email.message_from_bytes(sent, policy=email.policy.default)


def html_of(message):
    return Markup(message.get_body(("html",)).get_content())


def words_of(message):
    return " ".join(message.get_body(("plain",)).get_content().split())


def with_news(incident):
    return Incident(incident.id, incident.alerts, "opened")


def changed(incident, news=None, resolved_on=None, **finding):
    """Its lead alone."""
    lead = incident.lead
    update = {"resolved_on": resolved_on}
    update["finding"] = lead.finding.model_copy(update=finding)
    return Incident(incident.id, [lead.model_copy(update=update)], news)


def test_it_gives_the_action_the_diagnosis_the_limit_a_chart_and_a_link(world, incidents):
    first = incidents[0] = with_news(incidents[0])
    message = received(world, incidents)
    assert message["Subject"].startswith("[red] loans: Recalibrate")
    html = html_of(message)
    assert html.text.index(first.lead.diagnosis[1]) < html.text.index("should be 0.67 to 1.50")
    assert " ".join(" ".join(first.lead.diagnosis).split()) in words_of(message)
    assert html.shows("Accounts affected:") and html.shows("The same cause explains")
    for incident in incidents:
        assert " ".join(incident.cause.split()) in words_of(message)
    (image,) = (part for part in message.walk() if part.get_content_type() == "image/png")
    (shown,) = (attributes for tag, attributes in html.tags if tag == "img")
    assert image.get_content().startswith(b"\x89PNG")
    assert shown["src"] == f"cid:{image['Content-ID'][1:-1]}" and "Bad rate" in shown["alt"]
    link = f"{AIRFLOW}/scorewatch/models/loans/alerts/{first.id}"
    assert link in words_of(message) and link in [it.get("href") for _, it in html.tags]


@pytest.mark.parametrize(
    ("kind", "prefix"),
    [("change_point", "Sudden change in"), ("stability", "Drift from development, led by")],
)
def test_names_and_levels_stay_text_in_the_body_and_the_headers(world, incidents, kind, prefix):
    alerts = [alert for incident in incidents for alert in incident.current]
    about_column = [
        alert for alert in alerts if (alert.finding.kind, alert.finding.subject) == (kind, COLUMN)
    ]
    message = received(world, [with_news(Incident(each.id, [each])) for each in about_column])
    html = html_of(message)
    assert html.is_untouched and html.shows(COLUMN) and html.shows(LEVELS[1])
    expected_cause = " ".join([prefix, *COLUMN.split()])[:80]
    assert message["Bcc"] is None and expected_cause in message["Subject"]


def test_change_point_email_charts_the_bin_that_grew(world, incidents):
    (incident,) = (each for each in incidents if each.lead.finding.kind == "change_point")
    html = html_of(received(world, [with_news(incident)]))
    assert html.shows(f"Share of rows with any other {COLUMN} by day")
    assert html.shows("This bin grew most in the change of 2025-06-01.")


def test_an_encoded_word_in_a_name_is_not_decoded_into_the_subject(world, incidents):
    name = "=?utf-8?q?a=0D=0ABcc:_x@example.com?="
    message = received(world, [changed(incidents[0], "opened", suite="custom", subject=name)])
    assert message["Bcc"] is None and "a=0D=0ABcc" in message["Subject"]


def test_good_news_reads_as_all_clear_only_when_nothing_is_left_open(world, incidents):
    resolved = changed(incidents[0], "resolved", NIGHT)
    assert received(world, [resolved])["Subject"] == "[resolved] loans: More bads than predicted"
    partly = received(world, [resolved, changed(incidents[1], severity="red")])
    assert partly["Subject"].startswith("[still red] loans: 1 open; resolved")
    assert html_of(partly).shows("Resolved, but 1 incident still open")


def test_a_new_amber_incident_does_not_hide_an_old_red_one(world, incidents):
    amber = changed(incidents[1], "opened", severity="amber")
    assert "1 red still open" in received(world, [changed(incidents[0]), amber])["Subject"]


def test_a_flood_of_incidents_tells_a_few_and_lists_the_rest(world, incidents):
    flood = [
        changed(incidents[0], "opened", suite="custom", subject=f"suite_{number:02}")
        for number in range(25)
    ]
    message = received(world, flood, url=None)
    text = html_of(message).text
    assert "and 24 more" in message["Subject"]
    assert text.count("Suite suite_") == MOST_TOLD + MOST_LISTED
    assert f"And {25 - MOST_TOLD - MOST_LISTED} more" in text
    assert words_of(message).count("Suite suite_") == 25


def test_a_chart_that_fails_does_not_stop_the_email(world, incidents, monkeypatch, caplog):
    monkeypatch.setattr("vl_convert.vegalite_to_png", lambda *args, **options: 1 / 0)
    message = received(world, [changed(incidents[0], "opened")])
    assert html_of(message).shows(incidents[0].lead.finding.summary)
    assert "img" not in dict(html_of(message).tags) and "no chart" in caplog.text
