"""Read what blocks a model's nightly DAG, which only Airflow's database records."""

from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from airflow.models import DagModel, TaskInstance, Trigger
from airflow.utils.session import create_session

from scorewatch.airflow.names import get_nightly_dag_id
from scorewatch.config.model import Model


def get_inactive_dag_states(model_names: Iterable[str]) -> dict[str, str]:
    """Return "paused" or "draining" by model name, for nightly DAGs that start no new runs."""
    names_by_dag_id = {get_nightly_dag_id(name): name for name in model_names}
    query = sa.select(DagModel).where(
        DagModel.dag_id.in_(names_by_dag_id), DagModel.is_paused | DagModel.is_draining
    )
    with create_session() as session:
        return {
            names_by_dag_id[dag.dag_id]: dag.scheduling_state.value
            for dag in session.scalars(query)
        }


def describe_blocked_run(model: Model) -> str:
    """Return why the next run of `model` cannot start, or "" if nothing blocks it."""
    dag_id = get_nightly_dag_id(model.name)
    if dag_state := get_inactive_dag_states([model.name]).get(model.name):
        return f"The DAG {dag_id} is {dag_state}, so no new night runs."
    query = sa.select(Trigger).join(TaskInstance, TaskInstance.trigger_id == Trigger.id)
    query = query.where(TaskInstance.dag_id == dag_id, TaskInstance.state == "deferred")
    with create_session() as session:
        if (trigger := session.scalars(query).first()) is None:
            return ""
        day, deadline = trigger.kwargs["day"], trigger.kwargs["deadline"]
    until = datetime.fromtimestamp(deadline, ZoneInfo(model.timezone))
    return (
        f"A run is waiting for the scores of {day}, until {until:%H:%M %Z} at the latest, and any "
        "other run is queued behind it. To go on without them, mark its task 'wait' as a success."
    )
