"""Each rule at its limit, and the evidence that an alert needs to open or to resolve."""

from datetime import date

import numpy as np
import pytest

from scorewatch.checks.base import PendingRecord
from scorewatch.checks.cohorts.cohort_alerts import select_performance_findings
from scorewatch.checks.context import CheckContext
from scorewatch.checks.evaluator import Evaluator
from scorewatch.checks.registry import get_checks
from scorewatch.checks.stability.grades import build_psi_thresholds, grade_psi
from scorewatch.common.periods import Period
from scorewatch.metrics.results import Group, Performance
from scorewatch.model_types.binary.rules import SUITES
from scorewatch.queries.judged_cohorts import JudgedCohort
from scorewatch.queries.reader import histories
from scorewatch.schemas.cohort import Cohort, Reconciliation
from scorewatch.schemas.outcomes import Feed
from scorewatch.schemas.stability import PsiGrade
from scorewatch.store.records import Record
from tests.support.lender import OUTCOMES, applicants

SOUND = {
    **{"goods": 9000, "bads": 1000, "expected_bads": 1000, "bad_rate": 0.1},
    **{"auc": 0.75, "gini": 0.5, "auc_se": 0.002, "ks": 0.4, "ks_se": 0.004},
    **{"net_revenue_per_account": 1, "net_revenue_se": 0.1, "mean_absolute_amount": 100},
}


def cohort(period, halves=(), **figures):
    none = dict.fromkeys(["already_bad", "indeterminate", "unknown", "unscored"], 0)
    counts = Reconciliation(scored=10_000, booked=10_000, good=9000, bad=1000, **none)
    groups = [Group(n=5000, bads=bads, expected=expected) for bads, expected in halves]
    performance = Performance(n=10_000, figures=SOUND | figures, undefined={}, halves=groups)
    measured = Cohort(reconciliation=counts, performance=performance)
    return JudgedCohort(Period.parse(period), "all", date(2026, 3, 1), measured, None)


def evaluate(lender, kind, bodies):
    """Return the verdicts of the registered checks on `bodies`, pairs of a period and a body."""
    lender.describe(outcomes=OUTCOMES, limits={"ranking": {"min_auc": 0.7}}).command("freeze")
    run_date = date(2026, 3, 1)
    history = histories("loans")[0].during(run_date)
    vars(history)["model"] = lender.model
    records = [
        Record(index, period, "all", run_date, None, body.model_dump_json().encode(), None)
        for index, (period, body) in enumerate(bodies)
    ]
    context = CheckContext(history, run_date, kind, records, {"all": cohort("development").cohort})
    pending = [PendingRecord(context, record) for record in records]
    for check in get_checks(lender.model).values():
        if kind in check.record_kinds:
            check.evaluate_records(Evaluator(), pending)
    return [item.verdict for item in pending]


def judged(lender, *cohorts):
    cohorts = [cohort("development"), *cohorts]
    verdicts = evaluate(lender, "cohort", [(item.period, item.cohort) for item in cohorts])
    return [it._replace(verdict=verdict) for it, verdict in zip(cohorts, verdicts, strict=True)]


def test_a_cohort_needs_size_and_significance_for_a_breach_and_precision_for_green(lender):
    cases = [
        ({}, "gini", "green"),
        ({"gini": 0.44}, "gini", "amber"),
        ({"gini": 0.39}, "gini", "red"),
        ({"gini": 0.39, "auc_se": 0.03}, "gini", "inconclusive"),
        ({"auc_se": 0.04}, "gini", "inconclusive"),
        ({"bads": 9}, "gini", "inconclusive"),
        ({"auc": 0.68}, "gini", "amber"),
        ({"ks": 0.31}, "ks", "red"),
        ({"bads": 1300}, "bad_rate", "amber"),
        ({"bads": 600}, "bad_rate", "red"),
        ({"bads": 10, "expected_bads": 9}, "bad_rate", "inconclusive"),
        ({"halves": [(320, 200), (680, 800)]}, "bad_rate", "red"),
        ({"net_revenue_per_account": -2}, "net_revenue_per_account", "green"),
        ({"net_revenue_per_account": -5}, "net_revenue_per_account", "amber"),
        ({"net_revenue_per_account": -10}, "net_revenue_per_account", "red"),
    ]
    cohorts = judged(lender, *(cohort("2026-01", **figures) for figures, _, _ in cases))
    found = [it.assessment(case[1]).status for it, case in zip(cohorts[1:], cases, strict=True)]
    assert found == [status for _, _, status in cases]


@pytest.mark.parametrize(("error", "periods"), [(0.002, []), (0.04, ["2025-02/2026-01"])])
def test_twelve_months_decide_only_where_the_latest_leave_it_open(lender, error, periods):
    year, month = cohort("2025-02/2026-01", gini=0.3), cohort("2026-01", auc_se=error)
    cohorts = judged(lender, year, month)
    findings, _ = select_performance_findings(lender.model, SUITES[0], cohorts)
    assert [str(it.period) for it in findings] == periods


def test_outcomes_that_disagree_are_an_alert(lender):
    faults = evaluate(lender, "feed", [(Period.parse("2026-03-01"), Feed(conflicts=1))])[0].findings
    assert [(it.subject, it.severity) for it in faults] == [("outcomes", "red")]


def test_a_psi_on_its_limit_breaches_it_at_a_level_shared_among_the_columns(lender):
    lender.command("freeze")
    snapshot = histories("loans")[0].snapshot
    thresholds = build_psi_thresholds(lender.model.limits.stability, snapshot)
    result = {"psi": np.array([0.1, 0.25, 0.25]), "psi_p_value": np.array([3e-4, 3e-4, 4e-4])}
    grades = grade_psi(
        Evaluator(),
        thresholds,
        snapshot.subjects,
        [result | {"n": np.ones(3)}],
        np.zeros((1, 3), bool),
    )
    assert grades.tolist() == [[PsiGrade.AMBER, PsiGrade.RED, PsiGrade.CHANCE]]


def test_a_shift_too_small_for_any_day_shows_in_the_window_and_needs_a_green_one_to_end(lender):
    lender.describe(scores={"cadence": "irregular", "max_gap": "90 days"})
    for seed, day in enumerate([*(f"2026-01-{it}" for it in range(10, 22)), "2026-03-01"], 1):
        lender.deliver(day, applicants(10, seed).assign(channel=["web"] * 8 + ["branch"] * 2))
    lender.run("2026-03-01", "2026-01-10")
    alert = lender.alerts("stability").set_index("subject").loc["channel"]
    assert (alert.state, "over the 30 days" in alert.summary) == ("open", True)


def test_an_inconclusive_cohort_resolves_nothing_and_lost_ranking_rules_out_recalibration(lender):
    lender.describe(outcomes=OUTCOMES | {"window": "1 day"}, scores={"cadence": "monthly"})
    lender.deliver("2026-01-15", n=4000, odds=3, signal=0.2)
    lender.deliver("2026-02-15", n=20)
    lender.run("2026-02-01", "2026-01-01")
    lender.run("2026-03-01")
    alert = lender.alerts("calibration").iloc[0]
    assert (alert.state, alert.action) == ("open", "investigate")


def test_a_file_of_another_days_rows_and_one_sent_twice_over_are_faults(lender):
    lender.describe(scores={"date": "on", "cadence": "monthly"})
    for month, (rows, dated) in enumerate([(300, 1), (300, 2), (900, 1)], 1):
        lender.deliver(f"2026-0{month}-15", applicants(rows, month).assign(on=f"2026-0{dated}-15"))
    lender.run("2026-03-31", "2026-01-01")
    assert set(lender.alerts().metric) == {"misdated_share", "volume_ratio"}
