"""The operators. Each imports its step at execution time, so that DAG parsing stays fast."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException

from scorewatch.airflow.assets import build_incidents_alias, emit_incident_events
from scorewatch.airflow.dates import get_pack_period, get_run_dates, get_run_time
from scorewatch.airflow.mailing import LazyMailTransport, get_airflow_base_url
from scorewatch.airflow.trigger import DeliveryTrigger
from scorewatch.common import environment
from scorewatch.common.errors import ScorewatchError, UsageError, describe_error
from scorewatch.config.model import Model

if TYPE_CHECKING:
    from scorewatch.pipeline.night import Night
    from scorewatch.pipeline.run import Step, StepResult

# Importing Great Expectations logs over 100 lines at level INFO, which Airflow would record.
logging.getLogger("great_expectations._docs_decorators").setLevel(logging.WARNING)

COUNT, ADD_UP = "count", "add_up"
# Each step pushes its result under this key, for `notify` to pull.
_RESULT_XCOM_KEY = "result"


@contextmanager
def sanitize_errors() -> Iterator[None]:
    """Re-raise errors with a sanitized message, since the original may contain account data."""
    try:
        yield
    except AirflowException:
        raise
    except Exception as error:
        if environment.is_debugging():
            raise
        # A retry cannot fix an invalid setting.
        exception_type = AirflowFailException if isinstance(error, UsageError) else AirflowException
        raise exception_type(describe_error(error)) from None


class ModelOperator(BaseOperator):
    def __init__(self, *, model: Model, **options: Any) -> None:
        super().__init__(**options)
        self.model = model

    def night(self, context: Context) -> tuple[date, date | None]:
        """Return the validated business date, and the first day to count if one was requested.

        An invalid date is a user input error: the run fails, and raises no alert.
        """
        from scorewatch.pipeline.night import refuse_wrong_dates

        with sanitize_errors():
            run_date, first_day = get_run_dates(self.model, context)
            refuse_wrong_dates(self.model, run_date, first_day)
        self.log.info("The business date is %s.", run_date)
        return run_date, first_day


class WaitForDelivery(ModelOperator):
    def execute(self, context: Context) -> None:
        run_date, _ = self.night(context)
        now, max_wait = datetime.now(UTC), timedelta(minutes=self.model.schedule.wait_minutes)
        # With an asset, a scheduled run starts only after the wait time has elapsed.
        is_overdue = self.model.schedule.asset and context["dag_run"].run_type == "scheduled"
        if is_overdue or not max_wait or run_date < self.model.get_business_date(now - max_wait):
            self.log.info("The time for this delivery is past, so it is not waited for.")
            return
        deadline = (now + max_wait).timestamp()
        trigger = DeliveryTrigger(self.model.model_dump_json(), str(run_date), deadline)
        if not (trigger.can_start() or self._has_data_gap(run_date)):
            # The timeout ends the wait even if no triggerer is running.
            timeout = max_wait + timedelta(minutes=5)
            self.defer(trigger=trigger, method_name="resume", timeout=timeout)

    def _has_data_gap(self, day: date) -> bool:
        from scorewatch.pipeline.schedule import has_fallen_silent

        with suppress(ScorewatchError):
            if has_fallen_silent(self.model, day):
                self.log.info("The deliveries before this one are missing too: it is not awaited.")
                return True
        return False

    def resume(self, context: Context, event: bool) -> None:
        if not event:
            minutes = self.model.schedule.wait_minutes
            raise AirflowFailException(f"No delivery came within {minutes:g} minutes.")


class RunStep(ModelOperator):
    # Airflow evaluates the annotations of `__init__`, and `Step` is not imported at run time.
    def __init__(self, *, step: "Step", **options: Any) -> None:  # noqa: UP037
        super().__init__(**options)
        self.step = step

    def execute(self, context: Context) -> None:
        from scorewatch.pipeline.run import run_step

        _push_result(run_step(self.step, self.model, *self.night(context)), context)


class Validate(RunStep):
    def __init__(self, *, model: Model, **options: Any) -> None:
        super().__init__(
            model=model, step="validate", outlets=[build_incidents_alias(model)], **options
        )

    def execute(self, context: Context) -> None:
        super().execute(context)
        with sanitize_errors():
            emit_incident_events(self.model, context)


class CountingOperator(ModelOperator):
    def perform(self, context: Context, action: Callable[[Night], object]) -> None:
        from scorewatch.pipeline.night import Night
        from scorewatch.pipeline.run import attempt, locked

        def run_with_lock() -> None:
            with locked(self.model):
                action(Night.begin(self.model, *dates))

        dates = self.night(context)
        _push_result(attempt(run_with_lock), context)


class CountOrShare(CountingOperator):
    def execute(self, context: Context) -> list[list[int]]:
        """Return [index, shard_count] for each shard to count, or [] if this task counted all."""
        from scorewatch.pipeline.fanout import count_or_share

        shard_indices: list[int] = []
        self.perform(
            context, lambda run_context: shard_indices.extend(range(count_or_share(run_context)))
        )
        return [[index, len(shard_indices)] for index in shard_indices]


class CountShare(BaseOperator):
    """Count one shard. It pushes no result for `notify`: `add_up` handles a failed shard."""

    def __init__(self, *, share: list[int], **options: Any) -> None:
        super().__init__(**options)
        self.share = share

    def execute(self, context: Context) -> None:
        from scorewatch.pipeline.fanout import count_share
        from scorewatch.pipeline.night import Night

        # Airflow stores a mapped task's arguments with the DAG, so the model is not one of them.
        count_task = cast(CountOrShare, self.dag.get_task(COUNT))
        with sanitize_errors():
            count_share(Night.begin(count_task.model, *count_task.night(context)), *self.share)


class AddUp(CountingOperator):
    def execute(self, context: Context) -> None:
        from scorewatch.pipeline.fanout import add_up

        if not (shard_count := _get_shard_count(context)):
            raise AirflowSkipException("The night was counted in one task.")
        self.perform(context, lambda run_context: add_up(run_context, shard_count))


def _get_shard_count(context: Context) -> int:
    return len(context["ti"].xcom_pull(task_ids=COUNT) or [])


def _push_result(result: StepResult, context: Context) -> None:
    """Push `result` to XCom for `notify`, then fail the task if it has an error message."""
    context["ti"].xcom_push(_RESULT_XCOM_KEY, asdict(result))
    if result.message:
        raise AirflowFailException(result.message)


class Notify(ModelOperator):
    def __init__(self, *, steps: Sequence[str], **options: Any) -> None:
        super().__init__(**options)
        self.steps = steps

    def execute(self, context: Context) -> None:
        from scorewatch.pipeline.emergency import (
            enqueue_recovery,
            report_lost_night,
            report_unmonitored,
        )
        from scorewatch.pipeline.notify import record_night, send_news
        from scorewatch.pipeline.run import failures_of, locked
        from scorewatch.queries.reader import history_of
        from scorewatch.queries.status import frozen_fault

        run_date, _ = self.night(context)
        steps = [step for step in self.steps if step != ADD_UP or _get_shard_count(context)]
        results, mail = [self._pull_result(step, context) for step in steps], LazyMailTransport()
        failures = failures_of(results)
        with sanitize_errors(), ExitStack() as lock:
            try:
                lock.enter_context(locked(self.model))
                if not (frozen_error := frozen_fault(self.model, history_of(self.model))):
                    record_night(self.model, run_date, failures, mail, get_airflow_base_url())
            except Exception as error:
                causes = [
                    describe_error(error),
                    *(result.message for result in results if result.message),
                ]
                self.log.error("%s", causes[0])
                note = report_lost_night(self.model, run_date, causes, mail)
                # The notification has been sent, and each retry would send it again.
                raise AirflowFailException(f"{causes[0]} {note}") from None
            if frozen_error:
                name, alerts = self.model.name, self.model.alerts
                note = report_unmonitored(name, alerts, frozen_error, "MODEL_FILE", run_date, mail)
                raise AirflowFailException(f"{frozen_error} {note}")
            notes = enqueue_recovery(self.model, run_date, mail)
            notes += send_news(self.model, not failures, mail)
        self.log.info("%s", " ".join(notes) or "There is nothing new to tell.")

    def _pull_result(self, step: str, context: Context) -> StepResult:
        from scorewatch.pipeline.run import StepResult

        if fields := context["ti"].xcom_pull(task_ids=step, key=_RESULT_XCOM_KEY):
            return StepResult(**fields)
        return StepResult(f"The task {step} did not finish: it was killed, or it ran out of time.")


class SendPack(ModelOperator):
    def execute(self, context: Context) -> None:
        from scorewatch.pipeline.pack import send_pack
        from scorewatch.pipeline.run import locked
        from scorewatch.queries.reader import histories

        if not self.model.alerts.uses_email:
            raise AirflowSkipException("The pack goes by email, and 'alerts.to' is empty.")
        with sanitize_errors():
            period = get_pack_period(self.model, context)
            start_dates = [history.version.started_on for history in histories(self.model.name)]
            if not any(day and day <= period.last for day in start_dates):
                raise AirflowSkipException(f"Monitoring had not begun in {period}.")
            # A concurrent nightly run would change the metrics, and send from the same outbox.
            with locked(self.model):
                notes = send_pack(self.model, period, LazyMailTransport(), get_airflow_base_url())
        self.log.info("%s", " ".join(notes) or "This pack has been sent before.")


class ReportBrokenFile(BaseOperator):
    def __init__(self, *, file: Path, fault: str, **options: Any) -> None:
        super().__init__(**options)
        self.file, self.fault = file, fault

    def execute(self, context: Context) -> None:
        from scorewatch.pipeline.emergency import report_broken_file

        self.log.error("%s", self.fault)
        with sanitize_errors():
            note = report_broken_file(
                self.file, self.fault, get_run_time(context).date(), LazyMailTransport()
            )
        raise AirflowFailException(f"{self.fault} {note}")
