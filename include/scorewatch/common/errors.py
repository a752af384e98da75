"""Errors that a user can act on. Their messages are safe to print, store and email."""

from traceback import extract_tb


class ScorewatchError(Exception):
    """The base class of all expected errors."""

    # True if the error can clear without intervention, so that polling for a delivery should
    # continue.
    may_pass = False


class UsageError(ScorewatchError):
    """An invalid call or model file."""


class DataError(ScorewatchError):
    """A source that is absent, unreadable or ambiguous."""

    may_pass = True


class QueryError(DataError):
    """A query that is invalid as written."""

    may_pass = False


class ServiceError(ScorewatchError):
    """A database, bucket, disk or mail server that failed."""


class TransientError(ServiceError):
    """A service that is unavailable or overloaded. The operation can be retried."""

    may_pass = True


class LoginError(ServiceError):
    """A database that rejected a login or its settings. Retrying can lock the account."""


def exit_status(error: BaseException) -> int:
    return 2 if isinstance(error, UsageError) else 1


def describe_error(error: BaseException) -> str:
    """Return a message for `error` that is safe to print, store and email.

    An unexpected error's message may quote account data, so only its type and source location are
    reported.
    """
    if isinstance(error, ScorewatchError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f': {error.filename}' if error.filename else ''}."
    frames = extract_tb(error.__traceback__)
    last_frame = next((frame for frame in reversed(frames) if "scorewatch" in frame.filename), None)
    location = (
        f" in {last_frame.filename.rpartition('scorewatch/')[2]}, line {last_frame.lineno}"
        if last_frame
        else ""
    )
    return f"Unexpected {type(error).__name__}{location}."
