"""Real card accounts, rescored monthly, against figures computed apart from Scorewatch."""

import pytest
import yaml

from tests.support.lender import exported, scorewatch
from tests.support.needs import public_data

# Already bad, measured, bads, expected bads and AUC.
EXPECTED = {
    "2005-04": (1479, 13521, 1059, 1042.9058, 0.731926),
    "2005-05": (1446, 13554, 1428, 1083.3564, 0.698189),
    "2005-06": (1727, 13273, 1550, 1100.4923, 0.678911),
    "2005-07": (2058, 12942, 1242, 1121.0554, 0.688628),
    "2005-Q2": (4652, 40348, 4037, 3226.7545, 0.700907),
}


def test_month_end_scores_and_statuses_give_the_independent_figures(tmp_path):
    cards, file = public_data("data/cards"), tmp_path / "cards.yaml"
    panel = {"path": str(cards / "panel.csv.gz"), "date": "month"}
    bad = {"label": "dpd", "bad": {"at_least": 60}}
    keys = {"name": "cards", "version": "1", "id": "account", "score": {"column": "pd"}}
    keys["features"] = {"utilisation": "numeric"}
    keys["development"] = {"path": str(cards / "development.csv.gz"), "label": "bad", "bad": [1]}
    keys["scores"] = panel | {"cadence": "monthly"}
    keys["outcomes"] = panel | bad | {"layout": "statuses", "window": "2 months"}
    file.write_text(yaml.safe_dump(keys))
    result = scorewatch("run", file, "--from", "2005-04-01", "--date", "2005-09-30")
    assert result.status == 0, result.err
    figures = (
        exported(file, "measurements").query("subject == 'pd'").set_index(["period", "metric"])
    )
    for period, (already_bad, measured, bads, expected, auc) in EXPECTED.items():
        found = figures.loc[period]
        assert (found.value.accounts_already_bad, found.n.auc, found.value.bads) == (
            already_bad,
            measured,
            bads,
        )
        assert found.value.expected_bads == pytest.approx(expected, abs=1e-4)
        assert found.value.auc == pytest.approx(auc, abs=1e-6)
    assert "data" not in set(exported(file, "alerts").kind)
