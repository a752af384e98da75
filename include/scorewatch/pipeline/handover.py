"""Which days belong to which version of a model."""

from datetime import date

from scorewatch.common.errors import UsageError
from scorewatch.common.periods import DAY, Period
from scorewatch.config.model import Model
from scorewatch.queries.reader import History, histories, history_of
from scorewatch.schemas.snapshot import ALL
from scorewatch.sources.parts import find_parts, sha256
from scorewatch.store.versions import Version, load_model_versions


def replaced_on(old: Version) -> date | None:
    """The first day that is no longer this version's, if another has begun since it did."""
    later = [
        version
        for version in load_model_versions(old.database, old.model)
        if version.started_on and _beginning(version) > _beginning(old)
    ]
    if not later or old.counted_to is None:
        return None
    successor = min(later, key=_beginning)
    stated = successor.last_settings.scores.first_day
    if stated and stated > _beginning(old)[0]:
        return stated
    # Nothing says who scored the days between the old one's last night and the new one's first.
    return min(_beginning(successor)[0], old.counted_to + DAY)


def recalibrated_successor(old: Version, night: date) -> tuple[str, date] | None:
    """The version that had begun by this night with a new recalibration, and its first day."""
    for version in sorted(load_model_versions(old.database, old.model), key=_beginning):
        if version.started_on and _beginning(old) < _beginning(version) <= (night, version.id):
            applied = _calibration(version.last_settings)
            if applied and applied != _calibration(old.last_settings):
                return version.version, _beginning(version)[0]
    return None


def _calibration(model: Model) -> object:
    """What a recalibration changes in the model file."""
    return model.score.grade_pds if model.score.has_grade_names else model.development.recalibrated


def _beginning(version: Version) -> tuple[date, int]:
    stated = version.last_settings.scores.first_day
    return max(stated or date.min, version.started_on or date.min), version.id


def last_day_of(old: Version, last_with_rows: date) -> date:
    """The last day that a replaced version scored, whether or not its delivery has come."""
    settings = History(old).settings()
    scores = settings[max(settings)].scores
    last = (replaced_on(old) or date.min + DAY) - DAY
    if last < last_with_rows:
        last = Period.month(last_with_rows).last if scores.cadence == "monthly" else last_with_rows
    return min(last, scores.until or date.max)


def refuse_anothers_days(model: Model, day: date, first: date | None) -> None:
    """Of the days that the night would catch up on, which the call itself does not name."""
    own = history_of(model)
    reached = own.version.counted_to if own else None
    since = reached + DAY if reached else None if first else model.scores.first_day
    if since and (days := anothers_days(model, since, (first or day) - DAY)):
        raise UsageError(
            f"Version {days[min(days)]} has counted the days from {min(days)} to {max(days)}, "
            f"and version {model.version} has another development sample. "
            f"Set 'scores.from' to the first day that version {model.version} scored or, "
            f"if it did score those days, run it once with --from {min(days)}."
        )


def anothers_days(model: Model, first: date, last: date) -> dict[date, str]:
    """Those that only a version with another sample has counted, each with that version."""
    own = history_of(model)
    found: dict[date, str] = {}
    for other in histories(model.name):
        if other.version.version == model.version or not _has_the_same_scores(model, other):
            continue
        days = list(filter(model.scores.covers, other.daily_counts(ALL, first, last)))
        if days and not _shares_its_sample(model, own, other):
            found |= dict.fromkeys(days, other.version.version)
    counted = own.daily_counts(ALL, first, last) if own and found else {}
    return {day: version for day, version in found.items() if day not in counted}


def _shares_its_sample(model: Model, own: History | None, other: History) -> bool:
    if model.development.recalibrated != other.model.development.recalibrated:
        return False
    if own and own.frozen and not model.development.sql:
        return own.frozen.sha256 == other.snapshot.sha256
    return has_sample_of(model, other)


def _has_the_same_scores(model: Model, other: History) -> bool:
    ours, theirs = (
        (each.score.delivered, each.scores.path, each.scores.sql) for each in (model, other.model)
    )
    return ours == theirs


def has_sample_of(model: Model, frozen: History) -> bool:
    """Whether the model file names the sample that was frozen. A query is known by its text."""
    if model.development.sql:
        return model.development.sql == frozen.model.development.sql
    return sha256(find_parts(model.development)) == frozen.snapshot.sha256
