"""Write a store in which the release has open `stability` alerts about single days.

Run it with the code of revision 2: `python released_shifts.py EMPTY_DIRECTORY`.
"""

import gzip
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd

from tests.support.lender import Lender, applicants

FIXTURE = Path(__file__).with_name("released_shifts.db.gz")
FIRST_RUN_DATE, LAST_RUN_DATE = "2026-03-01", "2026-03-20"


def freeze_income(frame, day):
    return frame.assign(income=0.25) if day >= 18 else frame


def favour_web(frame):
    return frame.assign(channel=frame.channel.where(frame.index % 5 == 0, "web"))


# By model name: how it changes the simulated rows of a day of March.
CHANGES = {
    "recent_fault": freeze_income,
    "lasting_fault": lambda frame, day: frame.assign(channel="unheard of") if day >= 3 else frame,
    "fault_after_drift": lambda frame, day: freeze_income(
        frame.assign(income=frame.income + 0.7), day
    ),
    "missing_values": lambda frame, day: frame.assign(
        income=frame.income.mask((frame.index % 8 == 0) & (day >= 18))
    ),
    "one_day": lambda frame, day: favour_web(frame) if day == 19 else frame,
    "step": lambda frame, day: favour_web(frame) if day >= 16 else frame,
}
UNACKNOWLEDGED = ("lasting_fault", "step")


def build_lender(directory, name):
    lender = Lender(directory / name, name)
    lender.develop(applicants(5000, 0))
    return lender


def deliver_days(lender, first_day, last_day):
    for day in pd.date_range(first_day, last_day):
        change = CHANGES[lender.keys["name"]]
        lender.deliver(day, change(applicants(400, day.toordinal()), day.day))


def write_fixture(directory):
    os.environ["SCOREWATCH_HOME"] = str(directory / "home")
    for name in CHANGES:
        lender = build_lender(directory, name)
        deliver_days(lender, FIRST_RUN_DATE, LAST_RUN_DATE)
        lender.run(LAST_RUN_DATE, FIRST_RUN_DATE)
        if name not in UNACKNOWLEDGED:
            for incident_id in lender.export("incidents").id:
                assert lender.command("ack", incident_id, "--note", "Known").status == 0
    with closing(sqlite3.connect(directory / "home/scorewatch.db")) as store:
        store.execute("VACUUM INTO ?", [str(directory / "copy.db")])
    FIXTURE.write_bytes(gzip.compress((directory / "copy.db").read_bytes(), mtime=0))


if __name__ == "__main__":
    write_fixture(Path(sys.argv[1]))
