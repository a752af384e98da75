"""Default arguments for all of Scorewatch's DAGs and tasks."""

from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import DAG, AssetOrTimeSchedule, CronTriggerTimetable, Param, TriggerRule

from scorewatch.airflow.names import DAG_TAG

# Airflow backfills nothing before a DAG's start.
_START_DATE = datetime(1990, 1, 1, tzinfo=UTC)
STEP_TASK_ARGS: dict[str, Any] = {
    "trigger_rule": TriggerRule.ALL_DONE,
    # Only a killed task is retried. A task that reports its error fails immediately.
    "retries": 1,
    "retry_delay": timedelta(seconds=30),
    "execution_timeout": timedelta(hours=6),
}
SEND_TASK_ARGS: dict[str, Any] = STEP_TASK_ARGS | {"retries": 4, "retry_exponential_backoff": 2.0}


def create_dag(
    dag_id: str, schedule: CronTriggerTimetable | AssetOrTimeSchedule, **options: Any
) -> DAG:
    return DAG(
        dag_id,
        schedule=schedule,
        start_date=_START_DATE,
        # A run counts the days that earlier runs missed.
        catchup=False,
        max_active_runs=1,
        # A DAG that starts paused would send no alerts, so its model would appear healthy.
        is_paused_upon_creation=False,
        tags={DAG_TAG},
        **options,
    )


def build_optional_param(description: str, **schema: Any) -> Param:
    return Param(None, type=["null", "string"], description=description, **schema)
