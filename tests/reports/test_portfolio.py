"""All models: its filters, its orders and its CSV."""

import pytest

from scorewatch.common import environment
from scorewatch.config.load import load_model_directory
from scorewatch.queries.inventory import inventory
from scorewatch.queries.tables import export
from scorewatch.reports.pages.portfolio import Portfolio, PortfolioQuery
from scorewatch.reports.rendering import render
from tests.reports.world import Markup

OWNER = '<img src=x onerror="alert(1)"> & co'


@pytest.fixture
def listed(world):
    folder = environment.get_models_directory()
    for name, keys in {
        "loans": "owner: Retail\ntier: 10",
        "cards": "owner: Retail\ntier: 2",
        "stopped": f"owner: '{OWNER}'\ntier: low",
    }.items():
        with (folder / f"{name}.yaml").open("a") as file:
            file.write(keys)
    return inventory(*load_model_directory(folder))


def shown(listed, **query):
    return " ".join(each.name for each in Portfolio(listed, query=PortfolioQuery(**query)).shown)


def test_models_are_filtered_and_sorted_as_the_address_says(listed):
    assert shown(listed) == "misspelt.yaml loans stopped fresh cards"
    assert shown(listed, sort="tier") == "cards loans stopped misspelt.yaml fresh"
    assert shown(listed, sort="model", reverse=True) == "stopped misspelt.yaml loans fresh cards"
    assert shown(listed, sort="cost").startswith("loans")
    assert shown(listed, owner="Retail") == "loans cards"
    assert shown(listed, owner="Retail", state="green") == shown(listed, tier="2") == "cards"
    assert shown(listed, search="retail BADS") == "loans"
    assert shown(listed, tier="None") == shown(listed, owner="Nobody") == ""


def test_the_page_keeps_its_filters_in_every_link_and_users_text_as_text(listed):
    page = Portfolio(listed, "/risk", PortfolioQuery(owner=OWNER, sort="tier"))
    values = {"airflow_url": "/risk", "home": "/risk/scorewatch/", "static": str}
    markup = Markup(render("portfolio.html", all=page, **values))
    assert markup.is_untouched and markup.shows(OWNER) and not markup.shows("loans")
    links = [given["href"] for tag, given in markup.tags if tag == "a" and "?" in given["href"]]
    assert len(links) > 8 and all("owner=%3Cimg" in link for link in links)
    assert page.sorted_by("tier").endswith("sort=tier&reverse=True")


def test_the_csv_keeps_its_first_columns_and_full_precision(listed):
    table = Portfolio(listed).table().to_pandas().set_index("model", drop=False)
    assert " ".join(table.columns[:8]) == (
        "model version status reason last_night unresolved_alerts score_psi open_incidents"
    )
    figures = export("loans", "measurements").to_pandas()
    psi = figures.query("period == '2025-06-01/2025-06-30' and subject == 'pd' and metric == 'psi'")
    assert table.score_psi["loans"] == psi[psi.segment == "all"].value.item()
    assert table.tier[["loans", "stopped"]].tolist() == ["10", "low"]
