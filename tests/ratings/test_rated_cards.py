"""Real card accounts, rated monthly, against pandas and SciPy."""

import pandas as pd
import pytest
import yaml
from scipy import stats

from tests.cohorts.test_cards import EXPECTED
from tests.support.lender import exported, scorewatch
from tests.support.needs import public_data


def test_the_cards_give_the_independent_migrations_and_calibration(tmp_path):
    cards, file = public_data("data/cards"), tmp_path / "cards.yaml"
    rows = pd.read_csv(cards / "panel.csv.gz")
    pds = rows[rows.grade != "DEF"].groupby("grade").pd.first()
    grades = [
        *({"name": name, "pd": pd} for name, pd in pds.items()),
        {"name": "DEF", "default": True},
    ]
    panel = {"path": str(cards / "panel.csv.gz"), "date": "month"}
    keys = {"name": "cards", "version": "1", "id": "account", "features": {"age": "numeric"}}
    keys["score"] = {"column": "grade", "kind": "grade", "grades": grades}
    keys["development"] = {"path": str(cards / "development.csv.gz"), "label": "bad", "bad": [1]}
    keys["scores"] = panel | {"cadence": "monthly"}
    keys["outcomes"] = panel | {"label": "dpd", "bad": {"at_least": 60}, "layout": "statuses"}
    keys["outcomes"]["window"] = "2 months"
    file.write_text(yaml.safe_dump(keys))
    result = scorewatch("run", file, "--from", "2005-04-01", "--date", "2005-09-30")
    assert result.status == 0, result.err

    moved = exported(file, "migrations").set_index(["period", "from_grade", "to_grade"]).accounts
    assert moved["2005-05"]["A"].tolist() == [1875, 316, 107, 64, 15, 2, 2, 15]
    by_month = rows.pivot(index="account", columns="month", values="grade")
    for opening, closing in zip(by_month, by_month.columns[1:], strict=False):
        found = moved[closing[:7]]
        expected_moves = by_month[[opening, closing]].copy()
        # Default is absorbing, so accounts that cure stay in its column.
        expected_moves.loc[by_month[opening] == "DEF", closing] = "DEF"
        assert found[found > 0].to_dict() == expected_moves.value_counts().to_dict()

    figures = exported(file, "measurements").query("subject == 'grade'")
    figures = figures.set_index(["period", "metric"]).sort_index()
    for period, (already_bad, measured, bads, expected, auc) in EXPECTED.items():
        found = figures.loc[period].value
        assert (found.accounts_already_bad, found.goods, found.bads) == (
            already_bad,
            measured - bads,
            bads,
        )
        assert (found.expected_bads, found.auc) == pytest.approx((expected, auc), rel=1e-6)
    # A tenth of the panel is in default and none of development, which is no shift.
    assert figures.value["2005-04", "psi"] < 0.01

    dpd = rows.pivot(index="account", columns="month", values="dpd")
    went_bad = dpd.iloc[:, 1:3].ge(60).any(axis=1).groupby(by_month.iloc[:, 0]).agg(["size", "sum"])
    n, bads = went_bad.drop("DEF").T.to_numpy()
    april = exported(file, "calibration").query("period == '2005-04'")
    assert april.bin.tolist() == pds.index.tolist()
    assert (april.accounts.tolist(), april.bads.tolist()) == (n.tolist(), bads.tolist())
    assert april.jeffreys_p.tolist() == pytest.approx(
        stats.beta.cdf(pds, bads + 0.5, n - bads + 0.5)
    )
    assert "data" not in set(exported(file, "alerts").kind)
