"""Run DAGs sequentially in a single process, which needs no scheduler and starts fast."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, cast

from scorewatch.airflow.local import LocalAirflow
from scorewatch.common.errors import ServiceError


class ReplayRun(NamedTuple):
    dag_id: str
    moment: datetime


def replay_dag_runs(airflow: LocalAirflow, runs: Sequence[ReplayRun]) -> Iterator[ReplayRun]:
    """Execute `runs` in a subprocess, and yield each when it succeeds.

    The runs stay in the history of `airflow`. Raise ServiceError on the first failure.
    """
    environment = airflow.prepare()
    arguments = [f"{run.dag_id}@{run.moment.isoformat()}" for run in runs]
    with (
        airflow.log("replay").open("wb") as log,
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *arguments],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as process,
    ):
        try:
            for run in runs:
                if not process.stdout or process.stdout.readline() != "success\n":
                    raise ServiceError(f"The DAG {run.dag_id} failed. See {log.name}")
                yield run
        except BaseException:
            process.kill()
            raise


def _main(arguments: list[str]) -> None:
    # Airflow logs to standard output, which is needed for the runs' states.
    state_stream = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    from airflow.dag_processing.dagbag import DagBag
    from airflow.sdk import DAG
    from airflow.utils.db import initdb
    from airflow.utils.session import create_session

    initdb()
    dags = DagBag().dags
    for dag_id, timestamp in (argument.split("@") for argument in arguments):
        dag = cast(DAG, dags[dag_id])
        for task in dag.tasks:
            task.retries = 0
        logical_date, start_time = datetime.fromisoformat(timestamp), datetime.now(UTC)
        run = dag.test(logical_date=logical_date, run_after=logical_date)
        # `dag.test` records the logical date as the start, which would show a duration of months.
        with create_session() as session:
            session.merge(run).start_date = start_time
        print(run.state, file=state_stream, flush=True)


if __name__ == "__main__":
    _main(sys.argv[1:])
