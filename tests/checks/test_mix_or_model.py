"""What is only a change of population, what is the model's own fault, and where that lies."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from scorewatch.model_types.binary.views import VIEWS
from scorewatch.queries.reader import histories
from scorewatch.reports.scope import Scope
from tests.checks.test_diagnosis import mature, one_day
from tests.support.lender import applicants


def narrowed(seed, **options):
    return applicants(20_000, seed, **options).query("abs(income) < 0.9")


def test_a_narrower_population_under_a_sound_model_is_no_reason_to_rebuild(lender):
    found = mature(lender, narrowed(1), narrowed(2), narrowed(3), segments=["channel"])
    assert {kind for kind, _, _ in found} == {"stability"}
    development = applicants(20_000, 0).query("abs(income) < 0.9")
    for period, segment in (("2026-06", "all"), ("2026-Q2", "all"), ("2026-06", "channel=web")):
        alike = development if segment == "all" else development.query("channel == 'web'")
        figures = lender.figures(period, segment=segment)
        same_scores = 2 * roc_auc_score(alike.bad, alike.pd) - 1
        assert figures.value["gini_at_mix"] == pytest.approx(same_scores, abs=0.02)
    gini = lender.figures("2026-Q2").loc["gini"]
    assert gini.value < 0.3
    assert (gini.status, gini.reason[:23]) == ("green", "development would have ")


def test_ranking_that_is_lost_in_a_narrower_population_says_how_much_is_mix(lender):
    said = mature(lender, narrowed(1, signal=0.2), narrowed(2, signal=0.2))["ranking", "all", "pd"]
    assert "points are only mix: development would have 0.2" in said
    assert lender.alerts("ranking").action.tolist() == ["redevelop"]


def test_scores_that_have_collapsed_are_never_green(lender):
    mature(lender, applicants(5000, 1).assign(pd=0.12))
    gini = lender.figures("2026-04").loc["gini"]
    assert (gini.status, "too alike" in gini.reason) == ("inconclusive", True)


@pytest.mark.parametrize("segments", [[], ["channel"]], ids=["a bin", "a segment"])
def test_the_group_with_the_wrong_odds_is_named_beyond_the_overall_error(lender, segments):
    everyone = applicants(8000, 1, odds=1.6)
    on_the_web = applicants(1000, 2, odds=5, web=1)
    branch = applicants(8000, 3, odds=1.6, web=0)
    found = mature(lender, everyone, pd.concat([on_the_web, branch]), segments=segments)
    bads = on_the_web.bad.sum()
    assert f"most wrong for channel 'web' ({bads} bads where" in found["calibration", "all", "pd"]
    history = histories("loans")[0]
    innocent, guilty = (
        {
            card.id: card
            for card in VIEWS.cohort_section(Scope(history, "all", None, None), month, ()).cards
        }
        for month in history.cohorts(grains=["month"])[:2]
    )
    assert "departures" not in innocent
    assert guilty["departures"].table.rows[0][0].text == "channel 'web'"


@pytest.mark.parametrize("is_mix", [True, False])
def test_a_shift_says_how_much_the_mix_of_a_segment_explains(lender, is_mix):
    def book(seed, web, shift=0):
        rows = applicants(10_000, seed, web=web)
        return rows.assign(income=rows.income + shift + np.where(rows.channel == "web", 2, 0))

    lender.describe(segments=["channel"]).develop(book(0, web=0.3))
    today = book(1, web=0.8) if is_mix else book(1, web=0.3, shift=1)
    said = one_day(lender, today)["change_point", "all", "income"]
    assert ("The changed mix of channel explains 100% of this shift" in said) == is_mix
    assert ("changed mix" in said) == is_mix


def test_the_accounts_said_to_settle_a_figure_do_settle_it(lender):
    mature(lender, applicants(100, 5), applicants(1000, 6))
    small, larger = (lender.figures(month).loc["bad_rate"] for month in ("2026-04", "2026-05"))
    assert (small.status, larger.status) == ("inconclusive", "green")
    accounts, months = map(int, (word for word in small.reason.split() if word.isdigit()))
    assert 100 < accounts <= 1000
    assert months == pytest.approx(accounts / 100, abs=1)
