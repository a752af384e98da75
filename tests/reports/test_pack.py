import re
from datetime import date

import pytest

from scorewatch.common.errors import DataError, ServiceError
from scorewatch.common.periods import Period
from scorewatch.notifications.transport import SmtpServer
from scorewatch.pipeline.pack import send_pack
from scorewatch.queries.reader import histories
from scorewatch.queries.review import review
from scorewatch.reports.chapters import ReviewPack
from scorewatch.reports.pack import pack_html
from scorewatch.schemas.alert import Acknowledgement
from scorewatch.store.alerts import acknowledge_incidents
from tests.reports.world import COLUMN, LEVELS, NOTE, Markup
from tests.support.lender import OUTCOMES


def pack_of(model, period=None):
    return Markup(pack_html(review(model, period and Period.parse(period))).decode())


def test_the_pack_stands_alone_and_has_what_a_validator_asks_for(world):
    (history,) = histories("loans")
    alert = history.unresolved_alerts()[0]
    acknowledge_incidents([history.version], [alert.id], Acknowledgement(by="dana", note=NOTE))
    pack = pack_of(world("loans"), "2025-Q2")
    for wanted in (
        *("Limits in force", "How the figures are made", "Reconciliation", "ROC curve"),
        *("Proposed recalibration", "only tighter cut-offs", "rests on the fill", "Estimated AUC"),
        *(history.snapshot.sha256, f"Acknowledged by dana until it worsens: {NOTE}"),
        *(COLUMN, *LEVELS[:3]),
    ):
        assert pack.shows(wanted), wanted
    assert pack.is_untouched
    assert not {"script", "link", "img", "image"} & {tag for tag, _ in pack.tags}
    assert all(it.get("href", "#").startswith("#") for _, it in pack.tags)


def test_a_past_period_knows_nothing_of_what_came_after(world):
    past = ReviewPack(review(world("loans"), Period.parse("2025-03")))
    assert past.verdict.state == "green" and not past.incidents
    mature = [str(it.period) for it in past.cohorts(past.scopes[0]) if it.cohort.performance]
    assert mature == ["2025-01", "2025-02"]
    pack = pack_of(world("loans"), "2025-03")
    assert pack.shows("2025-03 ► Pending matures on 2025-04-30")
    assert not pack.shows("Proposed recalibration") and not pack.shows("2025-05")


def test_a_cohort_that_matured_during_a_catch_up_has_its_alert_in_that_period(world):
    may = ReviewPack(review(world("loans"), Period.parse("2025-05")))
    lead = may.incidents[0].lead.alert
    assert (lead.finding.kind, str(lead.finding.period)) == ("calibration", "2025-04")
    assert (may.verdict.state, lead.opened_on) == ("red", date(2025, 4, 30))


@pytest.mark.parametrize(
    ("name", "period", "state"), [("fresh", None, "no_data"), ("stopped", "2025-08", "stale")]
)
def test_a_period_without_runs_is_never_green(world, name, period, state):
    pack = ReviewPack(review(world(name), period and Period.parse(period)))
    assert pack.verdict.state == state
    assert "green" not in [tile.status for tile in pack.tiles]
    assert pack_of(world(name), period).shows(pack.verdict.reason)


def test_a_period_before_monitoring_began_is_refused(world):
    with pytest.raises(DataError, match="not monitored in or before 2024-12"):
        review(world("loans"), Period.parse("2024-12"))


def test_a_period_is_reviewed_under_the_version_that_scored_it(world):
    assert ReviewPack(review(world("cards"), Period.parse("2025-06"))).version == "1"
    latest = ReviewPack(review(world("cards")))
    assert latest.version == "2" and "Incomplete" in latest.coverage


def test_a_period_keeps_the_limits_that_were_in_force(lender):
    lender.deliver_days("2025-01-30", "2025-02-02")
    lender.run("2025-01-31", first="2025-01-30")
    lender.describe(limits={"stability": {"amber": 0.15, "red": 0.35}}).run("2025-02-02")
    january, february = (pack_of(lender.model, it) for it in ("2025-01", "2025-02"))
    assert january.shows("0.1 or more 0.25 or more") and not january.shows("0.35 or more")
    assert february.shows("0.15 or more 0.35 or more")
    assert february.shows("2025-02-02 limits.stability.amber 0.1 0.15")


def test_its_size_does_not_grow_with_the_rows_and_it_names_no_account(lender, tmp_path):
    sizes = []
    for name, rows in (("small", 1_000), ("large", 200_000)):
        lender.describe(
            name=name, outcomes=OUTCOMES, scores={"cadence": "monthly", "until": "2025-01-31"}
        )
        ids = lender.deliver("2025-01-31", n=rows).id
        lender.run("2025-02-28", first="2025-01-31")
        assert lender.command("report", "-o", tmp_path / "pack.html").status == 0
        text = (tmp_path / "pack.html").read_text()
        assert "ROC curve" in text
        assert not set(re.findall(r"\d{12}", Markup(text).text)) & set(map(str, ids))
        sizes.append(len(text))
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "pack.pdf"], "must end in .html or .xlsx"),
        (["-o", "pack.html", "--period", "March"], "is not a period"),
        (["-o", "pack.html", "--period", "2025-03-01"], "a month or a quarter"),
        (["-o", "pack.html", "--period", f"{date.today().year + 2}-01"], "has not begun"),
    ],
)
def test_a_wrong_call_says_why_and_writes_nothing(lender, monkeypatch, options, message):
    monkeypatch.chdir(lender.folder)
    result = lender.command("report", *options)
    assert result.status == 2 and message in result.err
    assert not list(lender.folder.glob("pack.*"))


def test_a_refused_pack_is_sent_on_retry_and_only_once(world, mailbox):
    def send():
        return send_pack(
            world("loans"), Period.parse("2025-06"), SmtpServer.from_url(mailbox.url), None
        )

    mailbox.refusals = 1
    with pytest.raises(ServiceError):
        send()
    assert len(send()) == 1 and send() == []
    (message,) = mailbox.messages
    assert message["Subject"] == "loans: review pack for 2025-06 (red)"
    document, workbook = message.iter_attachments()
    assert (document.get_filename(), workbook.get_filename()) == (
        "loans_2025-06.html",
        "loans_2025-06.xlsx",
    )
    assert "Gini is 2·AUC − 1" in document.get_content()


def test_a_past_period_has_the_figures_and_the_proposal_of_its_last_night(lender):
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "monthly"})
    lender.deliver_days("2025-01-31", "2025-04-30", "ME", n=6000, odds=2.5)
    lender.run("2025-02-28", first="2025-01-01")
    lender.run("2025-03-31")
    then = lender.alerts("calibration")
    lender.run("2025-04-30")
    assert then.period.item() == "2025-02" != lender.alerts("calibration").period.item()
    assert lender.export("alerts", "--as-of", "2025-03-31").diagnosis[0] == then.diagnosis.item()
    march = pack_of(lender.model, "2025-03")
    assert march.shows(then.summary.item()) and march.shows("Proposed recalibration")
    assert march.shows("Tried on 2025-02")


def test_a_pack_says_what_was_restated_and_resolved_after_its_period(lender):
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "monthly", "until": "2025-01-31"})
    rows = lender.deliver("2025-01-31", n=6000)
    wrong = rows.bad | (rows.index < 600)
    lender.write("outcomes/2025-01-31.csv", rows[["id"]].assign(bad=wrong.astype(int)))
    lender.run("2025-02-28", first="2025-01-01")
    assert not pack_of(lender.model, "2025-02").shows("Restate")
    lender.write("outcomes/2025-01-31.csv", rows[["id", "bad"]])
    lender.run("2025-03-01")
    pack, alerts = pack_of(lender.model, "2025-02"), len(lender.alerts())
    assert pack.shows("Restated since the period ended: 2025-01.")
    assert pack.shows(f"{alerts} of {alerts} resolved later")
    assert pack.shows(f"2025-01 2025-03-01 ■ {wrong.mean():.2%} ● {rows.bad.mean():.2%}")


def test_a_pack_under_earlier_limits_says_that_it_lacks_a_later_correction(lender):
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "monthly", "until": "2025-01-31"})
    rows = lender.deliver("2025-01-31")
    lender.run("2025-02-28", first="2025-01-01")
    lender.write("outcomes/2025-01-31.csv", rows[["id"]].assign(bad=rows.index % 2))
    lender.describe(limits={"ranking": {"red": 0.3}}).run("2025-03-02")
    pack = pack_of(lender.model, "2025-02")
    assert pack.shows("as known after the night of 2025-02-28")
    assert pack.shows("Restated after the settings changed: 2025-01. Figures here are from before")


def test_acknowledging_an_alert_later_changes_no_figure_of_a_past_pack(lender):
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "monthly"})
    lender.deliver_days("2025-01-31", "2025-03-31", "ME", n=6000, odds=2.5)
    lender.run("2025-02-28", first="2025-01-01")
    lender.run("2025-04-01")

    def march():
        return [
            shown.lead.alert
            for shown in ReviewPack(review(lender.model, Period.parse("2025-03"))).incidents
        ]

    before = march()
    assert lender.command("ack", before[0].id, "--note", "In hand").status == 0
    assert march() == before and str(before[0].finding.period) == "2025-02"


def test_a_pack_names_the_deliveries_that_were_corrected_after_its_period(lender):
    lender.deliver("2025-01-31", shift=2)
    lender.run("2025-01-31")
    lender.deliver_days("2025-01-31", "2025-02-01")
    lender.run("2025-02-01")
    assert pack_of(lender.model, "2025-01").shows("came late or changed afterwards: 2025-01-31.")


def test_a_breach_that_a_correction_showed_after_the_period_is_in_its_pack(lender):
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "monthly", "until": "2025-01-31"})
    rows = lender.deliver("2025-01-31", n=6000)
    lender.run("2025-02-28", first="2025-01-01")
    lender.write("outcomes/2025-01-31.csv", rows[["id"]].assign(bad=rows.bad | (rows.index < 600)))
    lender.run("2025-03-01")
    pack = pack_of(lender.model, "2025-02")
    assert pack.shows("Raised on 2025-03-01") and pack.shows("Its outcomes came late or were")
    assert ReviewPack(review(lender.model, Period.parse("2025-02"))).verdict.state == "red"
    assert not pack_of(lender.model, "2025-01").shows("Raised on")


def test_a_date_in_a_sentence_cannot_break_and_one_in_markup_is_left_alone(world):
    html = pack_html(review(world("loans"))).decode()
    assert "open since <nobr>2025-" in html
    assert not re.search(r"<(title|text)[^>]*>[^<]*<nobr>|=\"[^\">]*<nobr>", html)
