"""A sample past a limit is refused in a process whose memory and time are capped."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

CAPPED = ["sh", "-c", 'ulimit -d 2000000 && ulimit -t 30 && exec "$@"', "-", sys.executable]


def too_many_levels(lender):
    lender.describe(features={"x": "categorical"})
    lender.develop(pd.DataFrame({"pd": 0.5, "x": np.arange(2_000_001)}))


def too_many_counts(lender):
    names = [f"x{number}" for number in range(50)]
    lender.describe(features=dict.fromkeys(names, "categorical"), segments=names[:10])
    lender.develop(pd.DataFrame({"pd": 0.5, **dict.fromkeys(names, np.arange(500) % 50)}))


@pytest.mark.parametrize(
    ("prepare", "message"),
    [(too_many_levels, "more than 2,000,000 distinct"), (too_many_counts, "1,000,000 is the most")],
)
def test_freezing_refuses_it(lender, prepare, message):
    prepare(lender)
    command = [*CAPPED, "-m", "scorewatch", "freeze", lender.file]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in (1, 2)
    assert message in done.stderr
