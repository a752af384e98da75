"""Every figure says whose it is, of which period, and against which limit."""

from functools import partial

import pytest

from scorewatch.queries.tables import export
from scorewatch.reports.charts.images import as_svg
from scorewatch.reports.pages import drift, performance_page, records
from scorewatch.reports.pages.page import PageQuery, Visit
from tests.reports.test_pack import pack_of
from tests.reports.test_pages import cards_of, visit
from tests.support.lender import OUTCOMES, applicants

WEB = "channel=web"


def downloads(model, show, **query):
    page = show(visit(model, **query))
    return {
        card.id: Visit(model, "", "", PageQuery(csv=card.id, **query)).download(page)[0].to_pandas()
        for card in cards_of(page)
        if card.download
    }


def test_a_segments_pages_mark_what_is_the_whole_books(world):
    seen = visit(model := world("loans"), segment=WEB)
    page = drift.overview(seen)
    whose = {card.id: seen.whose(page, card) for card in cards_of(page)}
    assert (whose["psi"], whose["proposal"], whose["segments"]) == (WEB, "Whole book", "")
    rows = export("loans", "measurements").to_pandas().set_index(["period", "segment"]).n
    assert page.tiles[0].value == f"{rows['2025-06-30'][WEB].iloc[0]:.0f} rows"
    tables = downloads(model, drift.overview, segment=WEB)
    assert (tables["psi"].segment[0], tables["new-scores"].segment[0]) == (WEB, "all")


def test_each_download_names_its_column_period_and_alert(world):
    model = world("loans")
    for name, table in downloads(model, drift.feature, column="income", period="2025-02").items():
        assert set(table.subject) == {"income"} and "2025-02" in set(table.period), name
    cohort = downloads(model, performance_page.performance, cohort="2025-03")
    for name in ("roc", "bands", "cutoffs", "confusion", "figures", "iv"):
        assert set(cohort[name].period) == {"2025-03"}, name
    alerts = export("loans", "alerts").to_pandas().set_index("id")
    listed = downloads(model, records.alert_list)["open-alerts"].set_index("alert_id")
    assert listed.value.to_dict() == alerts.value.to_dict()
    for number, segment in alerts.segment.items():
        own = downloads(model, partial(records.one_alert, alert_id=number))
        assert (own["expectation"].alert_id[0], own["expectation"].segment[0]) == (
            str(number),
            segment,
        )


@pytest.mark.parametrize(
    ("grain", "earlier", "latest"),
    [("month", "2025-12", "2026-01"), ("quarter", "2025-Q4", "2026-Q1")],
)
def test_one_day_of_a_period_is_marked_and_earlier_ones_can_be_chosen(
    lender, grain, earlier, latest
):
    lender.deliver_days("2025-12-30", "2026-01-01")
    lender.run("2026-01-01", first="2025-12-30")
    page = drift.overview(visit(lender.model, grain=grain))
    assert page.card("features").title == f"Every column in {latest} (unfinished: to 1 Jan)"
    assert page.card("heat-map").chart.params["column_names"] == [earlier, f"{latest}*"]
    drawing = as_svg(page.card("volume").chart, 500)
    assert "unfinished" in drawing and (latest in drawing) == (grain == "quarter")
    page = drift.overview(visit(lender.model, grain=grain, period=earlier))
    assert page.card("features").title == f"Every column in {earlier} (from 30 Dec)"
    assert page.card("features").note.startswith("2,000 rows")


def test_an_alerts_chart_has_the_limit_that_it_broke(lender):
    lender.describe(
        outcomes=OUTCOMES,
        scores={"cadence": "monthly", "until": "2025-01-31"},
        limits={"ranking": {"min_auc": 0.9}},
    )
    lender.deliver("2025-01-31", n=6000, odds=2)
    lender.run("2025-02-28", first="2025-01-01")
    ids = lender.alerts().set_index("kind").id
    auc = records.one_alert(visit(lender.model), ids["ranking"]).card("auc")
    assert "amber 0.900" in as_svg(auc.chart, 500)
    page = records.one_alert(visit(lender.model), ids["calibration"])
    lines = {row["series"]: row["y"] for row in page.card("bad-rate").chart.datasets["lone"]}
    assert lines["Red limit"] == pytest.approx(1.5 * lines["Expected"])


def test_recall_among_the_booked_is_explained(world):
    card = performance_page.performance(visit(world("loans"))).card("confusion")
    assert "recall leaves out every bad that was declined" in card.sentences[-1]


def test_a_pack_names_the_alert_of_a_red_tile_that_opened_after_its_period(lender):
    lender.deliver("2025-01-30")
    lender.deliver_days("2025-02-01", "2025-02-02", shift=2)
    lender.run("2025-01-31", first="2025-01-30", status=1)
    lender.deliver("2025-01-31", shift=2)
    lender.run("2025-02-01")
    pack, alert = pack_of(lender.model, "2025-01"), lender.alerts("change_point").iloc[0]
    assert alert.opened_on == "2025-02-01"
    assert pack.shows("Raised on 2025-02-01") and pack.shows(f"in incident {alert.incident}")


def test_a_volume_alerts_chart_has_its_limit(lender):
    lender.deliver_days("2025-03-03", "2025-03-18", n=400)
    lender.deliver("2025-03-19", n=100)
    lender.run("2025-03-19", first="2025-03-03")
    (number,) = lender.alerts("data").id
    guides = records.one_alert(visit(lender.model), number).card("volume").chart.datasets["guides"]
    assert [guide["y"] for guide in guides] == [200, 400]


def test_an_alert_on_half_of_the_scores_charts_that_half(lender):
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "monthly", "until": "2025-01-31"})
    rows = applicants(20_000, 1)
    is_safer = rows.pd <= rows.pd.median()
    rows["bad"] = rows.bad.mask(is_safer & (rows.id % 40 == 0), 1)
    lender.deliver("2025-01-31", rows)
    lender.run("2025-02-28", first="2025-01-01")
    (alert,) = lender.alerts("calibration").itertuples()
    card = records.one_alert(visit(lender.model), alert.id).sections[0].cards[0]
    assert "the safer half" in card.title
    (point,), safer = card.chart.datasets["points"], rows[is_safer]
    assert point["y"] == pytest.approx(safer.bad.sum() / safer.pd.sum(), rel=0.01)
    assert point["status"] == alert.severity
    assert [guide["y"] for guide in card.chart.datasets["guides"]] == [1, 1.25, 1.5]
