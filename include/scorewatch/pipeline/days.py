"""The life of a day's delivery: from what was known and what is seen tonight, its new state."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from scorewatch.common.periods import Period
from scorewatch.config.feeds import Selection
from scorewatch.schemas.day import Day, SourceDigest


@dataclass(frozen=True)
class Rows:
    """The delivery was read, and gives this record."""

    day: Day


@dataclass(frozen=True)
class NoRows:
    """The file or query is there, but has no rows for the day."""

    place: str
    # Whether it holds other days too.
    is_shared: bool = False


@dataclass(frozen=True)
class Archived:
    """Some or all of the stored rows are no longer at the source, and nothing contradicts them."""

    sources: dict[str, SourceDigest]


@dataclass(frozen=True)
class Disputed:
    """The data cannot settle whether the stored rows or the source's are right."""

    cause: str


@dataclass(frozen=True)
class NotThere:
    place: str = ""


@dataclass(frozen=True)
class Unreadable:
    cause: str
    # False where other days will report it: a fault of a source that they share, or an outage.
    is_blamed: bool = True
    # All that is wrong is that it lacks the column of 'scores.booked'.
    lacks_decisions: bool = False
    # Set where its rows could be counted, but must not be used.
    histograms: str | None = None


@dataclass(frozen=True)
class Unchanged:
    """The day has rows, and its files are as they were when it was counted."""


ReadResult = Rows | NoRows | Archived | Disputed | NotThere | Unreadable | Unchanged


@dataclass(frozen=True)
class Occasion:
    """Why a day is being looked at, and what is expected of it."""

    day: date
    night: date
    # The period that has to have rows by this day, unless an earlier day has given it some.
    due: Period | None = None
    # The night is about this day: it is new, or the call names it.
    is_own: bool = False
    is_named: bool = False
    # The run's --from includes the day, which settles a dispute.
    is_forced: bool = False
    # An earlier night should have seen any rows that it has.
    is_overdue: bool = False
    booked_by: Selection | None = None


def next_state(known: Day | None, seen: ReadResult, occasion: Occasion) -> Day | None:
    """None for a day that has no rows and needs none."""
    if known and known.rows:
        return _after_counted(known, seen, occasion)
    if isinstance(seen, Rows):
        state: Day | None = seen.day
    elif isinstance(seen, Unreadable):
        is_blamed = seen.is_blamed or occasion.is_own or occasion.due or known
        state = (
            Day(state="failed", problem=_cannot_read(occasion, seen.cause)) if is_blamed else None
        )
    else:
        state = _without_rows(seen, occasion)
    if state is None:
        return None
    if known and known.state == state.state:
        return _with(state, revised_on=known.revised_on)
    return _with(state, revised_on=occasion.night if known or occasion.is_overdue else None)


def _after_counted(known: Day, seen: ReadResult, occasion: Occasion) -> Day | None:
    match seen:
        case Rows(day):
            if not occasion.is_named and (dropped := _dropped_codes(known, day)):
                return _failed(known, occasion, dropped)
            is_same = day.has_same_content(known) and bool(known.dispute) >= bool(day.dispute)
            return _with(day, revised_on=known.revised_on if is_same else occasion.night)
        case NoRows():
            withdrawn = _without_rows(seen, occasion)
            return withdrawn and _with(withdrawn, revised_on=occasion.night)
        case Archived(sources):
            dispute = "" if occasion.is_forced else known.dispute
            return _kept(_with(known, sources=sources, dispute=dispute), occasion)
        case NotThere() if known.dispute and occasion.is_forced:
            return _kept(_with(known, dispute=""), occasion)
        case Disputed(cause):
            if not known.dispute:
                known = _with(known, dispute=cause, revised_on=occasion.night)
            return _kept(known, occasion)
        case Unreadable(cause, is_blamed, lacks_decisions, histograms):
            if histograms == known.histograms:
                # The counts that would stand are of these very rows.
                return _failed(Day(state="failed"), occasion, cause)
            predates_column = known.keeps_bookings or known.booked_by != occasion.booked_by
            if lacks_decisions and predates_column and not occasion.is_own:
                return _kept(known, occasion)
            if is_blamed or occasion.is_own:
                return _failed(known, occasion, cause)
    # What was read is kept, whatever becomes of its file.
    return known


def _without_rows(seen: ReadResult, occasion: Occasion) -> Day | None:
    if (due := occasion.due) is None:
        return None
    what = f"The delivery for {due}"
    if due.grain == "trailing":
        what = f"The delivery for the {(due.last - due.first).days} days to {due.last}"
    if isinstance(seen, NoRows):
        state = "missing" if seen.is_shared else "empty"
        return Day(state=state, problem=f"{what} is {state}: {seen.place} has no rows for it.")
    where = (
        f": nothing is ready at {seen.place}" if isinstance(seen, NotThere) and seen.place else ""
    )
    return Day(state="missing", problem=f"{what} is missing{where}.")


def _kept(known: Day, occasion: Occasion) -> Day:
    """Its counts stand, and there is nothing more to be read for it."""
    return _with(
        known,
        state="disputed" if known.dispute else "counted",
        problem=known.dispute,
        booked_by=occasion.booked_by,
        keeps_bookings=known.keeps_bookings or known.booked_by != occasion.booked_by,
    )


def _failed(known: Day, occasion: Occasion, cause: str) -> Day:
    since = known.revised_on if known.problem else occasion.night
    return _with(known, state="failed", problem=_cannot_read(occasion, cause), revised_on=since)


def _cannot_read(occasion: Occasion, cause: str) -> str:
    return f"The delivery for {occasion.day} cannot be read: {cause.removesuffix('.')}."


def _dropped_codes(known: Day, day: Day) -> str:
    """A code that the feed has renamed looks just like one that was listed by mistake."""
    before, now = known.booked_by, day.booked_by
    if not (before and now and before.column == now.column):
        return ""
    dropped = [code for code in before.values if code not in now.values]
    if not dropped or (day.booked or 0) >= (known.booked or 0):
        return ""
    return (
        f"'scores.booked' no longer lists {', '.join(map(repr, dropped))}, by which its "
        "accounts were booked. If the codes have changed, list both old and new. If that "
        "was a mistake, run once with --from the first day"
    )


def _with(day: Day, **changes: Any) -> Day:
    return day.model_copy(update=changes)
