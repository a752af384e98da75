"""The quarterly DAG that emails the committee pack."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, BaseOperator, Context, CronTriggerTimetable
from airflow.sdk.exceptions import AirflowSkipException

from scorewatch.airflow import runbooks
from scorewatch.airflow.dates import get_pack_day, get_run_time
from scorewatch.airflow.defaults import SEND_TASK_ARGS, build_optional_param, create_dag
from scorewatch.airflow.mailing import LazyMailTransport, get_airflow_base_url
from scorewatch.airflow.model_files import load_schedulable_models
from scorewatch.airflow.names import COMMITTEE_DAG_ID
from scorewatch.airflow.operators import sanitize_errors
from scorewatch.common import environment
from scorewatch.common.periods import Period
from scorewatch.config.model import Model


def needs_committee_pack(models: Sequence[Model]) -> bool:
    """Return True for several models, or for one if committee addresses are configured."""
    return len(models) > (0 if environment.get_committee_addresses() else 1)


def build_committee_dag(directory: Path, models: Sequence[Model]) -> DAG:
    # One day after the latest model's monthly pack, to allow for every time zone.
    day = max(map(get_pack_day, models)) + 1
    dag = create_dag(
        COMMITTEE_DAG_ID,
        CronTriggerTimetable(f"0 6 {day} 1,4,7,10 *", timezone="UTC"),
        description="Emails the committee pack of all models each quarter",
        doc_md=runbooks.COMMITTEE,
        params={
            "period": build_optional_param(
                "Like 2026-Q1 or 2026-03. Empty: the last whole quarter."
            )
        },
    )
    SendCommitteePack(task_id="send_pack", folder=directory, dag=dag, **SEND_TASK_ARGS)
    return dag


class SendCommitteePack(BaseOperator):
    def __init__(self, *, folder: Path, **options: Any) -> None:
        super().__init__(**options)
        self.folder = folder

    def execute(self, context: Context) -> None:
        from scorewatch.pipeline.committee import NothingToSendError, send_committee_pack

        with sanitize_errors():
            period_name = context["params"].get("period")
            period = (
                Period.parse(period_name)
                if period_name
                else Period.quarter(get_run_time(context).date()).before
            )
            models = load_schedulable_models(self.folder)
            try:
                notes = send_committee_pack(
                    models, period, LazyMailTransport(), get_airflow_base_url()
                )
            except NothingToSendError as error:
                raise AirflowSkipException(str(error)) from None
        self.log.info("%s", " ".join(notes) or "This pack has been sent before.")
