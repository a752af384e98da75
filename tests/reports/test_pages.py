"""What the pages hold, without a server."""

import json

import altair as alt
import pytest

from scorewatch.queries.inventory import inventory
from scorewatch.queries.tables import export
from scorewatch.reports.charts.images import as_svg
from scorewatch.reports.pages import drift, performance_page, records
from scorewatch.reports.pages.page import NotFoundError, PageQuery, Visit
from tests.reports.world import COLUMN, LEVELS
from tests.support.lender import OUTCOMES, REVENUE, applicants


def visit(model, **query):
    return Visit(model, "", "", PageQuery(**query))


def cards_of(*pages):
    return [card for page in pages for section in page.sections for card in section.cards]


def every_page(model, column="pd", **query):
    seen = visit(model, column=column, **query)
    pages = [
        drift.overview,
        performance_page.performance,
        records.alert_list,
        records.limits_and_packs,
    ]
    pages += [drift.feature] if seen.scope else []
    alerts = [
        records.one_alert(seen, alert.id) for each in seen.versions for alert in each.alerts()
    ]
    return [*(page(seen) for page in pages), *alerts]


def assert_usable(pages):
    for card in cards_of(*pages):
        if card.chart:
            json.dumps(card.chart.spec(), allow_nan=False)
        if card.download:
            assert card.download().num_columns, card.id


def test_every_chart_is_valid_vega_lite_and_draws_its_rows(world):
    model = world("loans")
    charts = [card.chart for card in cards_of(*every_page(model, COLUMN)) if card.chart]
    by_shape = {str([it["mark"] for it in chart.definition["layer"]]): chart for chart in charts}
    assert len(by_shape) == 5
    for chart in by_shape.values():
        alt.LayerChart.validate(json.loads(json.dumps(chart.spec() | chart.definition)))
        drawing = as_svg(chart, 600)
        assert "role-mark" in drawing and "NaN" not in drawing


@pytest.mark.parametrize("grain", ["day", "month", "quarter"])
@pytest.mark.parametrize("segment", ["all", f"channel={LEVELS[1]}", "channel=(missing)"])
def test_each_grain_and_segment_has_its_pages_and_downloads(world, grain, segment):
    assert_usable(every_page(world("loans"), COLUMN, grain=grain, segment=segment))


def test_the_heat_map_shows_the_stored_figures_and_statuses_worst_first(world):
    chart = drift.overview(visit(world("loans"), grain="month")).card("heat-map").chart
    names, periods = chart.params["row_names"], chart.params["periods"]
    assert names == ["pd", COLUMN, "income"] and len(periods) == 6
    stored = (
        export("loans", "measurements").to_pandas().query("metric == 'psi' and segment == 'all'")
    )
    stored = stored.set_index(["subject", "period"])
    for cell in chart.datasets["cells"]:
        row = stored.loc[names[cell["row"]], periods[cell["column"]]]
        assert (cell["value"], cell["status"]) == (pytest.approx(row.value, abs=1e-5), row.status)


def test_paging_reaches_every_feature_and_earlier_days(world, monkeypatch):
    monkeypatch.setattr(drift, "_FEATURES_AT_ONCE", 1)
    first = drift.overview(visit(world("loans"))).card("heat-map")
    assert [it.href.partition("?")[2] for it in first.options] == [
        "until=2025-05-01#heat-map",
        "skip=1#heat-map",
    ]
    assert drift.overview(visit(world("loans"), skip=1)).card("heat-map").chart.params[
        "row_names"
    ] == ["pd", "income"]
    earlier = drift.overview(visit(world("loans"), until="2025-05-01")).card("heat-map")
    assert earlier.chart.params["periods"][-1] == "2025-05-01"


def test_a_features_terms_add_up_to_its_psi_and_the_fill_is_marked(world):
    page = drift.feature(visit(world("loans"), column=COLUMN, period="2025-06"))
    bins = page.card("bins").download().to_pandas().set_index("Bin")
    stored = (
        export("loans", "measurements")
        .to_pandas()
        .set_index(["period", "segment", "subject", "metric"])
    )
    assert bins["PSI term"].sum() == pytest.approx(stored.value["2025-06", "all", COLUMN, "psi"])
    assert list(bins.index[bins["Bin note"] != ""]) == ["(other)"]
    assert page.card("bin").title == "Share of rows in (other) by month"


def test_figures_that_are_not_final_say_so(world):
    page = performance_page.performance(visit(world("loans"), cohort="2025-06"))
    assert "Pending: matures on 2025-07-31." in [section.note for section in page.sections]
    assert page.card("roc") is None and page.card("pending").tag == "Estimated"
    assert max(it["x"] for it in page.card("auc").chart.datasets["points"]) == "2025-05-01"


def test_the_auc_is_charted_with_its_interval_its_baseline_and_the_guide(world):
    card = performance_page.performance(visit(world("loans"))).card("auc")
    stored = export("loans", "measurements").to_pandas().query("segment == 'all'")
    value = stored.query("subject == 'pd'").set_index(["period", "metric"]).value
    last = card.download().to_pylist()[-1]
    assert last["high_90"] == pytest.approx(
        value["2025-05", "auc"] + 1.645 * value["2025-05", "auc_se"], abs=1e-5
    )
    assert [it["y"] for it in card.chart.datasets["guides"]] == [0.70, value["development", "auc"]]


def test_models_are_listed_worst_first_and_only_a_running_one_is_green(world, tmp_path):
    models = map(world, ("cards", "fresh", "loans", "stopped"))
    entries = inventory(list(models), {tmp_path / "bad.yaml": "it is wrong"})
    assert [(it.name, it.status.state) for it in entries] == [
        *(("bad.yaml", "broken"), ("loans", "red"), ("stopped", "stale")),
        *(("fresh", "no_data"), ("cards", "green")),
    ]
    assert {tile.status for tile in drift.overview(visit(world("stopped"))).tiles} == {"stale"}
    assert_usable(every_page(world("fresh")))


def test_an_earlier_version_keeps_its_own_pages_and_links(world):
    chart = drift.overview(visit(world("cards"), version="1")).card("heat-map").chart
    assert chart.params["periods"] == ["2025-06-28", "2025-06-29", "2025-06-30"]
    assert all("version=1" in link for link in chart.params["row_links"])
    with pytest.raises(NotFoundError, match="no version 3"):
        drift.overview(visit(world("cards"), version="3"))


def test_missing_days_and_a_cohort_without_bads_are_shown_for_what_they_are(lender, tmp_path):
    lender.describe(outcomes=OUTCOMES, revenue=REVENUE, features={})
    lender.deliver("2025-01-31", applicants(40, 1).assign(bad=0))
    lender.run("2025-03-31", first="2025-01-31", status=1)
    overview, performance, *_ = pages = every_page(lender.model)
    assert_usable(pages)
    assert overview.tiles[0].status == "red" and "no_data" in overview.card("psi").key
    assert performance.card("auc") is None
    assert_usable(every_page(lender.model, cohort="2025-02", period="2025-02"))
    for name in ("pack.html", "pack.xlsx"):
        assert lender.command("report", "-o", tmp_path / name).status == 0
