"""Paths, URLs and other settings read from the SCOREWATCH_* environment variables."""

import os
from pathlib import Path

from scorewatch.common.errors import UsageError


def get_home_directory() -> Path:
    return Path(os.environ.get("SCOREWATCH_HOME") or "~/scorewatch").expanduser().absolute()


def get_database_url() -> str:
    return (
        os.environ.get("SCOREWATCH_DATABASE_URL")
        or f"sqlite:///{get_home_directory() / 'scorewatch.db'}"
    )


def get_ledger_url() -> str:
    return os.environ.get("SCOREWATCH_LEDGER_URL") or str(get_home_directory() / "ledger")


def get_ledger_connection() -> str | None:
    return os.environ.get("SCOREWATCH_LEDGER_CONNECTION") or None


def get_models_directory() -> Path:
    return (
        Path(os.environ.get("SCOREWATCH_MODELS") or get_home_directory() / "models")
        .expanduser()
        .absolute()
    )


def get_outbox_directory() -> Path:
    """Return the directory that email is written to when no mail server is configured."""
    return get_home_directory() / "outbox"


def get_spark_url() -> str:
    """Return the Spark URL. It may contain a token, so never put it in a message."""
    return os.environ.get("SCOREWATCH_SPARK_URL") or "local[*]"


def get_lock_timeout_seconds() -> float:
    """Return the timeout for acquiring a lock held by another run of the same model."""
    raw_value = os.environ.get("SCOREWATCH_LOCK_WAIT") or "1800"
    if not raw_value.isdecimal():
        raise UsageError("SCOREWATCH_LOCK_WAIT must be a whole number of seconds.")
    return int(raw_value)


def get_smtp_url() -> str | None:
    return os.environ.get("SCOREWATCH_SMTP_URL") or None


def get_heartbeat_url() -> str | None:
    return os.environ.get("SCOREWATCH_HEARTBEAT_URL") or None


def get_committee_addresses() -> list[str]:
    return os.environ.get("SCOREWATCH_COMMITTEE_TO", "").replace(",", " ").split()


def get_airflow_url() -> str | None:
    """Return the base URL of the Airflow UI, for links in email sent from outside Airflow."""
    url = os.environ.get("SCOREWATCH_AIRFLOW_URL")
    return url.rstrip("/") if url else None


def is_debugging() -> bool:
    """Return True if tracebacks, which may quote account rows, should be shown."""
    return bool(os.environ.get("SCOREWATCH_DEBUG"))
