"""The life of a day, as a table: what was known and is seen, the occasion, and what follows."""

from dataclasses import replace
from datetime import date

import pytest

from scorewatch.common.periods import Period
from scorewatch.config.feeds import Selection
from scorewatch.pipeline.days import (
    Archived,
    Disputed,
    NoRows,
    NotThere,
    Occasion,
    Rows,
    Unchanged,
    Unreadable,
    next_state,
)
from scorewatch.schemas.day import Day

DAY, EARLIER, TONIGHT = date(2026, 3, 2), date(2026, 3, 4), date(2026, 3, 9)
YES, OK = (Selection(column="decision", values=(code,)) for code in ("yes", "ok"))


def counted(rows=100, **fields):
    return Day(state="counted", rows=rows, content=str(rows), **fields)


COUNTED = counted()
BROKEN = COUNTED.model_copy(update={"state": "failed", "problem": "cut", "revised_on": EARLIER})
DISPUTED = BROKEN.model_copy(update={"state": "disputed", "dispute": "cut"})
MISSING = Day(state="missing", problem="missing")
NEVER_READ = Day(state="failed", problem="cut", revised_on=EARLIER)

DAY_OFF = Occasion(DAY, TONIGHT)
DUE = replace(DAY_OFF, due=Period.day(DAY))
OWN, OVERDUE = replace(DUE, is_own=True), replace(DUE, is_overdue=True)
NAMED = replace(OWN, is_named=True)
FORCED = replace(NAMED, is_forced=True)
NEW_CODES = replace(OVERDUE, booked_by=OK)

OUTAGE = Unreadable("no answer", is_blamed=False)
NO_DECISIONS = Unreadable("no column", lacks_decisions=True)
BY_YES, BY_OK = counted(booked=50, booked_by=YES), counted(booked=0, booked_by=OK)

# Each ends with the new state, its rows, and the night of its last revision.
TABLE = {
    "on time": (None, Rows(COUNTED), OWN, ("counted", 100, None)),
    "not come": (None, NotThere(), OWN, ("missing", 0, None)),
    "not come, nor due": (None, NotThere(), DAY_OFF, None),
    "a header alone": (None, NoRows("file"), OWN, ("empty", 0, None)),
    "not in a shared file": (None, NoRows("file", is_shared=True), OWN, ("missing", 0, None)),
    "unreadable": (None, Unreadable("cut"), DAY_OFF, ("failed", 0, None)),
    "an outage when due": (None, OUTAGE, DUE, ("failed", 0, None)),
    "an outage on a day off": (None, OUTAGE, DAY_OFF, None),
    "late, though never missed": (None, Rows(COUNTED), OVERDUE, ("counted", 100, TONIGHT)),
    "late": (MISSING, Rows(COUNTED), OVERDUE, ("counted", 100, TONIGHT)),
    "late and unreadable": (MISSING, Unreadable("cut"), OVERDUE, ("failed", 0, TONIGHT)),
    "still missing": (MISSING, NotThere(), OVERDUE, ("missing", 0, None)),
    "made a holiday": (MISSING, NotThere(), DAY_OFF, None),
    "still never read": (NEVER_READ, OUTAGE, DAY_OFF, ("failed", 0, EARLIER)),
    "unchanged": (COUNTED, Unchanged(), OVERDUE, ("counted", 100, None)),
    "read again": (COUNTED, Rows(COUNTED), NAMED, ("counted", 100, None)),
    "corrected": (COUNTED, Rows(counted(80)), OVERDUE, ("counted", 80, TONIGHT)),
    "vanished": (COUNTED, NotThere(), NAMED, ("counted", 100, None)),
    "archived": (COUNTED, Archived({}), OVERDUE, ("counted", 100, None)),
    "emptied": (COUNTED, NoRows("file"), OVERDUE, ("empty", 0, TONIGHT)),
    "emptied on a day off": (COUNTED, NoRows("file"), DAY_OFF, None),
    "disputed": (COUNTED, Disputed("cut"), OVERDUE, ("disputed", 100, TONIGHT)),
    "disputed, then archived": (DISPUTED, Archived({}), NAMED, ("disputed", 100, EARLIER)),
    "disputed, then vanished": (DISPUTED, NotThere(), NAMED, ("disputed", 100, EARLIER)),
    "dispute accepted": (DISPUTED, NotThere(), FORCED, ("counted", 100, EARLIER)),
    "dispute corrected": (DISPUTED, Rows(counted(80)), OVERDUE, ("counted", 80, TONIGHT)),
    "corrupted": (COUNTED, Unreadable("cut"), OVERDUE, ("failed", 100, TONIGHT)),
    "in an outage": (COUNTED, OUTAGE, OVERDUE, ("counted", 100, None)),
    "still corrupted": (BROKEN, Unreadable("cut"), OVERDUE, ("failed", 100, EARLIER)),
    "mended": (BROKEN, Rows(COUNTED), OVERDUE, ("counted", 100, EARLIER)),
    "from before decisions": (COUNTED, NO_DECISIONS, NEW_CODES, ("counted", 100, None)),
    "lost its decisions": (BY_OK, NO_DECISIONS, NEW_CODES, ("failed", 100, TONIGHT)),
    "a code dropped": (BY_YES, Rows(BY_OK), NEW_CODES, ("failed", 100, TONIGHT)),
    "a code dropped, and named": (BY_YES, Rows(BY_OK), NAMED, ("counted", 100, None)),
}


@pytest.mark.parametrize(("known", "seen", "occasion", "expected"), TABLE.values(), ids=TABLE)
def test_a_days_next_state(known, seen, occasion, expected):
    state = next_state(known, seen, occasion)
    assert (state and (state.state, state.rows, state.revised_on)) == expected
    assert state is None or bool(state.problem) == (state.state != "counted")
    assert next_state(state, seen, occasion) == state
