"""How often a small book with a doubled bad rate is reported as green."""

from collections import Counter
from functools import partial

import numpy as np

from benchmarks.study.applicants import FIRST_DATE, LAST_DATE, UNCHANGED, Scenario, simulate_months
from benchmarks.study.experiment import OUTCOMES, Experiment
from benchmarks.study.tables import PSI_LIMITS, Row, format_share
from scorewatch.common.periods import DAY
from scorewatch.queries.judged_cohorts import latest_mature
from scorewatch.queries.status import standing

ACCOUNT_COUNT = 100


def measure_small_book(doubled_month_count: int, lender_count: int) -> Row:
    """Run twelve mature months, of which the last `doubled_month_count` have twice the bad rate."""
    scenarios = [UNCHANGED] * (12 - doubled_month_count)
    scenarios += [Scenario(probability_multiplier=2)] * doubled_month_count
    simulate_book = partial(simulate_months, account_count=ACCOUNT_COUNT, scenarios=scenarios)
    name = f"doubled for {doubled_month_count} of 12 months" if doubled_month_count else "sound"
    experiment = Experiment(
        name, simulate_book, FIRST_DATE, LAST_DATE + DAY, "monthly", {"outcomes": OUTCOMES}
    )
    state_counts: Counter[str] = Counter()
    statuses, rule_green_counts = [], np.zeros(len(PSI_LIMITS), int)
    for history in experiment.run_lenders(lender_count):
        state_counts[standing(history, history.open_incidents())[0]] += 1
        cohorts = latest_mature(history.cohorts(), "month", doubled_month_count or 12)
        statuses += [cohort.assessment("bad_rate").status for cohort in cohorts]
        score_psi = history.stability("month")[cohorts[0].period]["psi"][0]
        rule_green_counts += [score_psi < limit for limit in PSI_LIMITS]
    return (
        name,
        format_share(statuses.count("green"), len(statuses)),
        format_share(state_counts["green"], lender_count),
        format_share(state_counts["amber"] + state_counts["red"], lender_count),
        *(f"{count / lender_count:.0%}" for count in rule_green_counts),
    )
