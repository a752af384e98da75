"""Airflow's connections, inside Airflow or outside it. Airflow is imported only to look one up."""

import json
import os
import sys
import tempfile
from typing import TYPE_CHECKING, Any

from scorewatch.common.errors import TransientError, UsageError

if TYPE_CHECKING:
    from airflow.sdk import Connection as Connection

# Without these, importing Airflow makes a command log to stdout and creates ~/airflow/logs.
_QUIET_IMPORT_ENVIRONMENT = {
    "AIRFLOW__LOGGING__LOGGING_LEVEL": "CRITICAL",
    "AIRFLOW__LOGGING__BASE_LOG_FOLDER": tempfile.gettempdir(),
}


def configure_airflow_import() -> None:
    """Keep a first import of Airflow, outside its own processes, from logging."""
    if "airflow" not in sys.modules:
        os.environ.update(_QUIET_IMPORT_ENVIRONMENT)


def find_connection(name: str) -> Connection | None:
    """Return the connection `name`, or None if it is not defined.

    Raise TransientError if the secrets backend fails and no other backend defines `name`.
    """
    configure_airflow_import()
    from airflow.sdk import Connection
    from airflow.sdk.exceptions import AirflowNotFoundException

    try:
        return Connection.get(name)
    except AirflowNotFoundException:
        _verify_connection_absent(name)
        return None


def _verify_connection_absent(name: str) -> None:
    """Query the secrets backend again, since Airflow reports its errors as "not found"."""
    from airflow.sdk.configuration import ensure_secrets_loaded

    for backend in ensure_secrets_loaded(default_backends=[]):
        try:
            if backend.get_connection(name) is None:
                continue
            cause = "it has since recovered"
        except Exception as error:
            # The error's message can quote a token or a secret.
            cause = type(error).__name__
        raise TransientError(
            f"The secrets backend {type(backend).__name__} failed to look up the connection "
            f"{name!r} ({cause})."
        )


def require_connection(name: str) -> Connection:
    """Return the connection `name`. Raise UsageError if it is undefined or malformed."""
    if connection := find_connection(name):
        return connection
    if (variable := f"AIRFLOW_CONN_{name.upper()}") in os.environ:
        raise UsageError(f"{variable} holds neither a connection's URI nor its JSON.")
    raise UsageError(
        f"There is no connection named {name!r}. Add it to Airflow, "
        f"or set {variable} to its URI or JSON."
    )


def parse_connection_extras(connection: Connection) -> dict[str, Any]:
    """Parse the extras of `connection`. Raise UsageError if they are not a JSON object.

    Airflow treats unparsable extras as empty, which could drop a setting that requires encryption.
    """
    try:
        return {**json.loads(connection.extra or "{}")}
    except ValueError, TypeError:
        raise UsageError(f"the extras of {connection.conn_id} are not a JSON object") from None


def find_provider_hook(connection: Connection) -> Any | None:
    """Return the provider's hook, or None if no provider is installed for the connection type."""
    from airflow.sdk.exceptions import AirflowException

    # The default hook of these connection types is not their SQL hook.
    if connection.conn_type == "databricks":
        from airflow.providers.databricks.hooks.databricks_sql import DatabricksSqlHook

        return DatabricksSqlHook(connection.conn_id)
    if connection.conn_type in ("gcpbigquery", "google_cloud_platform"):
        from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook

        return BigQueryHook(gcp_conn_id=connection.conn_id, use_legacy_sql=False)
    try:
        return connection.get_hook()
    except AirflowException as error:
        if "Unknown hook type" in str(error):
            return None
        raise
