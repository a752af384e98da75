"""Build the DAGs from the directory of model files."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import (
    DAG,
    AssetOrTimeSchedule,
    CronTriggerTimetable,
    TriggerRule,
    chain,
    get_parsing_context,
)

from scorewatch.airflow import runbooks
from scorewatch.airflow.assets import build_asset_condition
from scorewatch.airflow.committee import build_committee_dag, needs_committee_pack
from scorewatch.airflow.dates import get_pack_day
from scorewatch.airflow.defaults import (
    SEND_TASK_ARGS,
    STEP_TASK_ARGS,
    build_optional_param,
    create_dag,
)
from scorewatch.airflow.model_files import load_schedulable_models
from scorewatch.airflow.names import (
    COMMITTEE_DAG_ID,
    get_broken_dag_id,
    get_monthly_dag_id,
    get_nightly_dag_id,
)
from scorewatch.airflow.operators import (
    ADD_UP,
    COUNT,
    AddUp,
    CountOrShare,
    CountShare,
    Notify,
    ReportBrokenFile,
    RunStep,
    SendPack,
    Validate,
    WaitForDelivery,
)
from scorewatch.common import environment
from scorewatch.config.model import Model

# Skipped if there are no shards, and run even if every shard failed.
_ADD_UP_ARGS: dict[str, Any] = STEP_TASK_ARGS | {
    "trigger_rule": TriggerRule.ALL_DONE_MIN_ONE_SUCCESS
}
# Another worker can retry a lost shard immediately.
_SHARD_ARGS: dict[str, Any] = STEP_TASK_ARGS | {
    "trigger_rule": TriggerRule.ALL_SUCCESS,
    "retry_delay": timedelta(seconds=1),
}


def build_dags(directory: Path | None = None) -> dict[str, DAG]:
    """Return by id each model's nightly and monthly DAG, the committee's and each broken file's."""
    directory = directory or environment.get_models_directory()
    models, errors = load_schedulable_models(directory)
    # A task parses the DAG file again, and needs only its own DAG.
    requested_dag_id = get_parsing_context().dag_id
    dags = []
    for model in models:
        if requested_dag_id in (None, get_nightly_dag_id(model.name)):
            dags.append(build_nightly_dag(model))
        if requested_dag_id in (None, get_monthly_dag_id(model.name)):
            dags.append(build_monthly_dag(model))
    if needs_committee_pack(models) and requested_dag_id in (None, COMMITTEE_DAG_ID):
        dags.append(build_committee_dag(directory, models))
    dags += [build_broken_file_dag(file, error) for file, error in errors.items()]
    return {dag.dag_id: dag for dag in dags}


def _build_nightly_timetable(model: Model) -> CronTriggerTimetable | AssetOrTimeSchedule:
    start_time, asset = model.schedule.at, model.schedule.asset
    # The cron schedule stays as a deadline, so that the DAG runs even if the asset is never
    # updated. It is capped at 23:59, since a later run would have the next business date.
    wait_minutes = int(model.schedule.wait_minutes) if asset else 0
    hour, minute = divmod(
        min(60 * start_time.hour + start_time.minute + wait_minutes, 24 * 60 - 1), 60
    )
    cron = CronTriggerTimetable(f"{minute} {hour} * * *", timezone=model.timezone)
    if not asset:
        return cron
    # A producer can emit an event for each partition, and one run reads them all.
    return AssetOrTimeSchedule(
        timetable=cron, assets=build_asset_condition(asset), batch_asset_events=True
    )


def build_nightly_dag(model: Model) -> DAG:
    dag = create_dag(
        get_nightly_dag_id(model.name),
        _build_nightly_timetable(model),
        description=f"Monitors {model.name} each night",
        doc_md=runbooks.NIGHTLY,
        params={
            "date": build_optional_param(
                "The business date. Empty: that of the run.", format="date"
            ),
            "from": build_optional_param("Count every day from this one.", format="date"),
        },
    )
    with dag:
        wait = WaitForDelivery(task_id="wait", model=model, retries=0)
        count = CountOrShare(task_id=COUNT, model=model, **STEP_TASK_ARGS)
        shards = CountShare.partial(task_id="count_share", **_SHARD_ARGS).expand(share=count.output)
        add_up = AddUp(task_id=ADD_UP, model=model, **_ADD_UP_ARGS)
        stability, performance = (
            RunStep(task_id=step, step=step, model=model, **STEP_TASK_ARGS)
            for step in ("stability", "performance")
        )
        validate = Validate(task_id="validate", model=model, **STEP_TASK_ARGS)
        steps = [count, add_up, stability, performance, validate]
        task_ids = [step.task_id for step in steps]
        notify = Notify(task_id="notify", model=model, steps=task_ids, **SEND_TASK_ARGS)
        chain(wait, count, shards, add_up, [stability, performance], validate, notify)
        chain(count, add_up)
        # A run takes the state of its last task, and `notify` succeeds when it reports a failure.
        checked = EmptyOperator(task_id="checked", trigger_rule=TriggerRule.NONE_FAILED)
        checked.set_upstream([*steps, notify])
    return dag


def build_monthly_dag(model: Model) -> DAG:
    start_time, day = model.schedule.at, get_pack_day(model)
    dag = create_dag(
        get_monthly_dag_id(model.name),
        CronTriggerTimetable(
            f"{start_time.minute} {start_time.hour} {day} * *", timezone=model.timezone
        ),
        description=f"Emails the review pack of {model.name} each month",
        doc_md=runbooks.MONTHLY,
        params={
            "period": build_optional_param("Like 2026-03 or 2026-Q1. Empty: the last whole month.")
        },
    )
    SendPack(task_id="send_pack", model=model, dag=dag, **SEND_TASK_ARGS)
    return dag


def build_broken_file_dag(file: Path, error: str) -> DAG:
    dag = create_dag(
        get_broken_dag_id(file.name),
        CronTriggerTimetable("0 6 * * *", timezone="UTC"),
        description="A model file cannot be used, so its model is not being monitored",
        doc_md=runbooks.BROKEN,
    )
    ReportBrokenFile(task_id="report", file=file, fault=error, dag=dag, **SEND_TASK_ARGS)
    return dag
