"""A simulated daily book in dated files, for the tests of the detectors."""

import numpy as np
import pandas as pd

from scorewatch.queries.reader import history_of
from tests.support.lender import applicants

START = pd.Timestamp("2026-03-02")


def get_day(index):
    return START + pd.Timedelta(days=index)


def generate_rows(index, row_count=300, **drift):
    """Return simulated applicants, of whom 4% have a balance of zero."""
    frame = applicants(row_count, get_day(index).toordinal(), **drift)
    balance = np.random.default_rng([index + 1000, 7]).lognormal(8, 0.5, row_count)
    return frame.assign(balance=np.where(frame.index % 25, balance, 0))


def run_days(lender, first_index, last_index, build_rows=generate_rows):
    """Append the days to one dated file, and run up to the last of them."""
    indexes = range(first_index, last_index + 1)
    frame = pd.concat([build_rows(index).assign(day=get_day(index)) for index in indexes])
    lender.write(f"scores/{first_index}.parquet", frame)
    lender.run(get_day(last_index), None if first_index else str(START.date()))


def list_alerts(lender, *columns, kind="change_point"):
    return lender.alerts(kind)[["subject", *columns]].values.tolist()


def acknowledge_all(lender):
    for incident in history_of(lender.model).open_incidents():
        assert lender.command("ack", incident.id, "--note", "Known").status == 0


def develop_by_day(lender, build_rows, day_count):
    """Write a dated development sample that ends as monitoring begins."""
    days = [build_rows(index).assign(day=get_day(index)) for index in range(-day_count, 0)]
    lender.develop(pd.concat(days))


def configure_lender(lender):
    lender.describe(
        features={"income": "numeric", "balance": "numeric", "channel": "categorical"},
        scores={"path": "scores/*.parquet", "date": "day"},
    )
    lender.develop(generate_rows(-999, 10_000))
    return lender
