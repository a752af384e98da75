"""Segments' stability is stored as grades alone, and their figures are made from their counts."""

from datetime import date

import numpy as np
import pytest

from scorewatch.pipeline.run import run_step
from scorewatch.queries.reader import histories
from tests.support.lender import applicants

DAY = date(2026, 3, 2)


def score_psi(lender, segment, *options):
    return lender.figures(str(DAY), segment=segment, options=options).loc["psi"]


def test_a_correction_that_moves_rows_between_segments_alone_is_graded_again(lender):
    lender.describe(features={"income": "numeric"}, segments=["channel"])
    rows = applicants(2000, 5)
    lender.deliver(DAY, rows)
    lender.run(DAY)
    whole, web = score_psi(lender, "all"), score_psi(lender, "channel=web")
    assert web.status == "green"

    by_score = np.where(rows.pd > rows.pd.median(), "web", "branch")
    lender.deliver(DAY, rows.assign(channel=by_score))
    lender.deliver("2026-03-03", n=100)
    run_step("count", lender.model, date(2026, 3, 3), None)
    assert score_psi(lender, "channel=web").status == "pending"
    lender.run("2026-03-03")
    assert score_psi(lender, "channel=web").status == "red"
    assert score_psi(lender, "all").value == whole.value
    earlier = score_psi(lender, "channel=web", "--as-of", DAY)
    assert (earlier.value, earlier.status) == (web.value, "green")


@pytest.mark.parametrize("levels", [2, 20])
def test_a_period_has_two_records_however_many_segments_there_are(lender, levels):
    def with_regions(rows):
        return rows.assign(region=[f"r{number % levels}" for number in range(len(rows))])

    lender.describe(segments=["region"]).develop(with_regions(applicants(2000, 1)))
    lender.deliver(DAY, with_regions(applicants(400, 2)))
    lender.run(DAY)
    assert len(histories("loans")[0].records.latest("stability", grains=["day"])) == 2
    assert lender.export("measurements").segment.nunique() == 1 + levels
