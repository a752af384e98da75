"""Errors of quarters, where the same accounts are scored again."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from scorewatch.common.errors import ServiceError
from scorewatch.ledger import duckdb_engine
from scorewatch.ledger.engine_factory import open_model_sql_engine
from scorewatch.ledger.files import Ledger
from tests.support.lender import OUTCOMES, REVENUE, applicants

ENDS = ("2026-01-31", "2026-02-28", "2026-03-31")
ERRORS = ["auc_se", "ks_se", "net_revenue_se", "book_revenue_se", "jeffreys_p"]


def quarter_of(lender, months):
    lender.describe(outcomes=OUTCOMES, revenue=REVENUE, segments=["channel"])
    lender.describe(scores={"cadence": "monthly", "until": ENDS[-1]})
    for end, rows in zip(ENDS, months, strict=True):
        lender.deliver(end, rows)
    lender.run("2026-04-30", "2026-01-01")


@pytest.mark.parametrize("grouped_rows", [10**7, 2500])
def test_the_same_accounts_three_times_over_are_no_more_evidence_than_once(
    lender, monkeypatch, grouped_rows
):
    monkeypatch.setattr(duckdb_engine, "MAX_GROUPED_ROWS", grouped_rows)
    monkeypatch.setattr(duckdb_engine, "MAX_CHUNK_ROWS", grouped_rows)
    rows = applicants(3000, 1, odds=1.15)
    quarter_of(lender, [rows.assign(income=rows.income + month) for month in range(3)])
    for segment in ("all", "channel=web"):
        month, quarter = (
            lender.figures(name, segment=segment).value for name in ("2026-01", "2026-Q1")
        )
        assert quarter.bads == 3 * month.bads
        assert quarter[ERRORS].tolist() == pytest.approx(month[ERRORS].tolist(), rel=0.01)


@pytest.mark.parametrize(("part_rows", "is_whole"), [(11_200, True), (3000, False)])
def test_rows_that_fit_one_part_are_never_split_by_chance(lender, monkeypatch, part_rows, is_whole):
    monkeypatch.setattr(duckdb_engine, "MAX_CHUNK_ROWS", part_rows)
    for day in range(28):
        lender.write(f"scores/{day}.parquet", applicants(400, day))
    with duckdb_engine.open_duckdb_engine(Ledger(lender.model)) as space:
        for _ in range(5):
            sizes = space.summed(
                f"FROM '{lender.folder}/scores/*.parquet'", lambda part: [len(part)]
            )
            assert (sum(sizes), len(sizes) == 1) == (11_200, is_whole)
            assert max(sizes) <= part_rows


def test_repeated_ids_are_all_found_in_a_day_that_is_searched_in_shares(lender, monkeypatch):
    monkeypatch.setattr(duckdb_engine, "MAX_GROUPED_ROWS", 300)
    monkeypatch.setattr(duckdb_engine, "MAX_CHUNK_ROWS", 300)
    rows = applicants(1000, 1)
    lender.deliver(ENDS[0], pd.concat([rows, rows.head(70)]))
    lender.run(ENDS[0])
    assert lender.alerts().summary.item().startswith("70 of the 1,070 rows")


@pytest.mark.parametrize(("accounts", "bads", "alerts"), [(100, 3, 0), (2000, 60, 1)])
def test_three_bads_with_like_scores_do_not_prove_that_ranking_is_lost(
    lender, accounts, bads, alerts
):
    rows = applicants(accounts, 1).sort_values("pd", ignore_index=True)
    middle = rows.index - accounts // 2
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "monthly", "until": ENDS[0]})
    lender.deliver(ENDS[0], rows.assign(bad=((middle >= 0) & (middle < bads)).astype(int)))
    lender.run("2026-02-28", "2026-01-01")
    assert len(lender.alerts("ranking")) == alerts


def test_other_accounts_each_month_are_three_times_the_evidence(lender):
    quarter_of(lender, [applicants(3000, seed) for seed in (1, 2, 3)])
    month, quarter = (lender.figures(name).value for name in ("2026-01", "2026-Q1"))
    assert quarter.auc_se == pytest.approx(month.auc_se / 3**0.5, rel=0.1)


def test_the_error_of_revenue_is_that_of_a_regression_clustered_by_account(lender):
    book, random = applicants(3000, 1), np.random.default_rng(0)
    months = [
        book.sample(frac=0.7, random_state=seed).assign(
            amount=lambda rows: rows.amount * random.uniform(0.2, 2, len(rows)),
            channel=lambda rows: rows.channel.mask(random.random(len(rows)) < 0.2, "web"),
        )
        for seed in range(3)
    ]
    quarter_of(lender, months)
    for segment, rows in (
        ("all", pd.concat(months)),
        ("channel=web", pd.concat(months).query("channel == 'web'")),
    ):
        earned = (rows.amount * np.where(rows.bad, -0.4, 0.1)).to_numpy()
        fit = sm.OLS(earned, np.ones(len(rows))).fit(
            cov_type="cluster", cov_kwds={"groups": rows.id}
        )
        found = lender.figures("2026-Q1", segment=segment).value.book_revenue_se
        assert found == pytest.approx(fit.bse[0], rel=0.002)


def test_a_query_that_cannot_be_spilled_gets_more_memory(lender, monkeypatch):
    query = "SELECT len(list(i)) AS n FROM range(5000000) numbers (i)"
    monkeypatch.setattr(duckdb_engine, "MEMORY_MEGABYTES", 10)
    with (
        pytest.raises(ServiceError, match="Out of Memory"),
        open_model_sql_engine(lender.model) as space,
    ):
        space.keep([query])
    with open_model_sql_engine(lender.model) as space:
        monkeypatch.setattr(duckdb_engine, "MEMORY_MEGABYTES", 200)
        assert space.row(f"FROM {space.keep([query])}") == (5_000_000,)
