"""Since when an incident, and a model, has had its colour."""

from datetime import UTC, date, datetime

from scorewatch.queries.status import model_status
from tests.support.lender import applicants


def run_and_get_status(lender, night):
    lender.run(night, "2026-03-02")
    return model_status(lender.model, datetime.fromisoformat(night).replace(tzinfo=UTC))


def test_an_alert_that_opened_amber_is_red_from_the_night_it_worsened(lender):
    lender.deliver("2026-03-02", shift=0.4, n=3000)
    lender.deliver_days("2026-03-03", "2026-03-04", shift=0.9, n=3000)
    assert run_and_get_status(lender, "2026-03-04").since == date(2026, 3, 3)
    assert "opened on 2026-03-02, red since 2026-03-03" in lender.command("alerts").out


def test_a_model_is_red_from_the_first_of_the_incidents_that_kept_it_so(lender):
    lender.deliver("2026-03-02")
    lender.deliver("2026-03-03", applicants(1000, 3).assign(pd=None))
    lender.deliver_days("2026-03-04", "2026-03-20", shift=0.9, n=400)
    found = run_and_get_status(lender, "2026-03-20")
    assert [incident.opened_on for incident in found.incidents] == [date(2026, 3, 4)]
    assert (found.state, found.since) == ("red", date(2026, 3, 3))
