from datetime import date

import pytest

from scorewatch.pipeline.schedule import has_fallen_silent

NIGHT = date(2026, 3, 31)


@pytest.mark.parametrize(
    ("scores", "last_delivery", "is_silent"),
    [
        ({"from": "2026-01-01"}, "2026-03-23", True),
        ({"from": "2026-01-01"}, "2026-03-24", False),
        ({"from": "2026-03-28"}, None, False),
        ({}, None, False),
        ({"from": "2026-01-01", "cadence": "monthly"}, "2026-01-31", True),
        ({"from": "2026-01-01", "cadence": "monthly"}, "2026-02-01", False),
    ],
)
def test_only_a_feed_that_has_stopped_is_not_waited_for(lender, scores, last_delivery, is_silent):
    lender.describe(scores=scores)
    if last_delivery:
        lender.deliver(last_delivery)
    assert has_fallen_silent(lender.model, NIGHT) == is_silent
