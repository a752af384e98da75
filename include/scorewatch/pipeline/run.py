"""Run a night's steps: one by one for the DAG, or all together for the command line."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Literal

from scorewatch.common import environment
from scorewatch.common.errors import (
    ScorewatchError,
    ServiceError,
    describe_error,
    exit_status,
)
from scorewatch.common.heap import freeze_heap
from scorewatch.config.model import Model
from scorewatch.notifications.transport import Transport
from scorewatch.pipeline.night import Night, Progress, ReportedError, refuse_wrong_dates
from scorewatch.queries.reader import history_of
from scorewatch.store.database import open_database

Step = Literal["count", "stability", "performance", "validate"]
# By name, so that a task imports its own step alone: the suites take seconds to import.
STEPS: dict[Step, str] = {
    "count": "count",
    "stability": "measure_stability",
    "performance": "measure_performance",
    "validate": "validate",
}
# These two run side by side. Anything else needs the model to itself, and takes both locks.
_SHARED = ("stability", "performance")


@dataclass(frozen=True)
class StepResult:
    """How a step ended. It crosses between tasks, so it holds text only."""

    message: str = ""
    # A fault in the data has its own alert; any other failure needs one.
    is_reported: bool = False
    exit_status: int = 0

    @property
    def failure(self) -> str:
        return "" if self.is_reported else self.message


@contextmanager
def locked(model: Model, step: str | None = None) -> Iterator[None]:
    parts = [step] if step in _SHARED else _SHARED
    with open_database().lock(model.name, *(f"{model.name} {part}" for part in parts)):
        yield


def attempt(work: Callable[[], object]) -> StepResult:
    try:
        work()
    except Exception as error:
        if environment.is_debugging() and not isinstance(error, ScorewatchError):
            raise
        return StepResult(
            describe_error(error), isinstance(error, ReportedError), exit_status(error)
        )
    return StepResult()


@cache
def import_step(name: str) -> ModuleType:
    """What an import makes never dies, so the garbage collector is kept from looking through it."""
    gc.disable()
    try:
        return import_module(f"scorewatch.pipeline.{name}")
    finally:
        freeze_heap()
        gc.enable()


def _perform(
    step: Step, model: Model, day: date, first: date | None, progress: Progress | None
) -> None:
    function = getattr(import_step(step), STEPS[step])
    function(Night.begin(model, day, first, progress))


def run_step(step: Step, model: Model, day: date, first: date | None = None) -> StepResult:
    def work() -> None:
        with locked(model, step):
            _perform(step, model, day, first, None)

    return attempt(work)


def failures_of(results: Sequence[StepResult]) -> list[str]:
    return list(dict.fromkeys(result.failure for result in results if result.failure))


@dataclass(frozen=True)
class NightReport:
    faults: list[str]
    notes: list[str]
    exit_status: int
    # True if the run was not recorded, because the store failed or a frozen key was edited.
    is_outage: bool


def run_night(
    model: Model,
    day: date,
    transport: Transport,
    first: date | None = None,
    progress: Progress | None = None,
) -> NightReport:
    """Run every step, whatever became of those before it, and send the notifications.

    Raise at once for a wrong call. An outage is reported without the outbox, as under Airflow.
    """
    from scorewatch.pipeline import emergency
    from scorewatch.pipeline.notify import record_night, send_news
    from scorewatch.queries.status import frozen_fault

    def report_failed_store(results: list[StepResult]) -> NightReport:
        causes = [result.message for result in results if result.message]
        return _report_outage(
            results, partial(emergency.report_lost_night, model, day, causes, transport)
        )

    refuse_wrong_dates(model, day, first)
    with ExitStack() as lock:
        if (locking := attempt(lambda: lock.enter_context(locked(model)))).message:
            return report_failed_store([locking])
        try:
            if fault := frozen_fault(model, history_of(model)):
                arguments = model.name, model.alerts, fault, "MODEL_FILE", day, transport
                return _report_outage(
                    [StepResult(fault, exit_status=2)],
                    partial(emergency.report_unmonitored, *arguments),
                )
            Night.begin(model, day, first)
        except ServiceError as error:
            return report_failed_store([StepResult(str(error), exit_status=1)])
        results = [attempt(partial(_perform, step, model, day, first, progress)) for step in STEPS]
        failures, url = failures_of(results), environment.get_airflow_url()
        results.append(attempt(partial(record_night, model, day, failures, transport, url)))
        if results[-1].message:
            return report_failed_store(results)
        notes = emergency.enqueue_recovery(model, day, transport)
        results.append(attempt(lambda: notes.extend(send_news(model, not failures, transport))))
    return _build_report(results, notes, is_outage=False)


def _report_outage(results: Sequence[StepResult], send: Callable[[], str]) -> NightReport:
    notes: list[str] = []
    sending = attempt(lambda: notes.append(send()))
    return _build_report([*results, sending], notes, is_outage=True)


def _build_report(
    results: Sequence[StepResult], notes: list[str], *, is_outage: bool
) -> NightReport:
    faults = list(dict.fromkeys(result.message for result in results if result.message))
    return NightReport(faults, notes, max(result.exit_status for result in results), is_outage)
