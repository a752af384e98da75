"""DAG ids. This module has no heavy imports, since the plugin loads it in every task."""

import re

# Set by `up` and `demo`, whose local user can read email that is written to a directory.
LOCAL_VARIABLE = "SCOREWATCH_LOCAL_AIRFLOW"

DAG_TAG = "scorewatch"
COMMITTEE_DAG_ID = "scorewatch-committee"
_NIGHTLY_PREFIX = "scorewatch_"
# The hyphen prevents a collision with the nightly DAG id of any model.
_MONTHLY_PREFIX = "scorewatch-pack_"


def get_nightly_dag_id(name: str) -> str:
    return _NIGHTLY_PREFIX + name


def get_monthly_dag_id(name: str) -> str:
    return _MONTHLY_PREFIX + name


def get_broken_dag_id(file_name: str) -> str:
    """Return the id of the placeholder DAG for an invalid model file."""
    return "scorewatch-broken_" + re.sub(r"[^A-Za-z0-9_-]", "_", file_name)[:200]


def parse_model_name(dag_id: str) -> str | None:
    """Return the model name in a nightly or monthly `dag_id`, or None for any other DAG."""
    for prefix in (_NIGHTLY_PREFIX, _MONTHLY_PREFIX):
        if dag_id.startswith(prefix):
            return dag_id.removeprefix(prefix)
    return None
