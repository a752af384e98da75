"""A figure of zero is neither missing nor sound."""

import pytest

from scorewatch.reports.pages import drift, records
from tests.reports.test_pages import cards_of, visit
from tests.reports.world import NEVER_STALE
from tests.support.lender import applicants

MONTH_END = "2026-01-31"


@pytest.mark.parametrize(("failing_count", "are_limits_below"), [(0, True), (1500, False)])
def test_decision_chart_draws_its_limits_on_the_side_of_the_change(
    lender, failing_count, are_limits_below
):
    def with_failures(seed, count):
        rows = applicants(20_000, seed)
        ranks = rows.pd.rank(ascending=False)
        return rows.assign(pd=rows.pd.clip(upper=0.5).mask(ranks <= count, 0.95))

    lender.describe(
        features={}, score={"cutoff": 0.9, "edges": [0.1]}, scores={"cadence": "monthly"}
    )
    lender.develop(with_failures(0, 300))
    lender.deliver(MONTH_END, with_failures(1, failing_count))
    lender.run(MONTH_END)
    page = records.one_alert(visit(lender.model), lender.alerts("decisions").id.item())
    (card,) = (card for card in cards_of(page) if card.id == "decision-rate")
    guides = {guide.get("status"): guide["y"] for guide in card.chart.datasets["guides"]}
    assert (guides["red"] < guides["amber"]) == are_limits_below


@pytest.mark.parametrize(("segment", "status"), [("web", "green"), ("branch", "no_data")])
def test_segment_without_rows_in_the_latest_delivery_is_not_green(lender, segment, status):
    lender.describe(features={}, segments=["channel"], schedule=NEVER_STALE).develop(
        applicants(5000, 0, web=0.99)
    )
    lender.deliver(MONTH_END, n=200, web=1)
    lender.run(MONTH_END)
    tiles = drift.overview(visit(lender.model, segment=f"channel={segment}")).tiles
    assert (tiles[0].title, tiles[0].status) == ("Data", status)
