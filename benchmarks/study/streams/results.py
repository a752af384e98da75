"""The study's results, stored as one JSON file for each stream and part."""

from datetime import date
from pathlib import Path

from pydantic import BaseModel

from benchmarks.study.streams.faults import Fault

DAYS_PER_YEAR = 365.25


class Email(BaseModel):
    run_date: date
    subject: str
    text: str


class FeedAlert(BaseModel):
    """An alert that blames a column's feed."""

    opened_on: date
    kind: str
    column: str
    summary: str


class FailedRun(BaseModel):
    run_date: date
    output: str


class ReplayResult(BaseModel):
    """A stream run night by night, with nothing planted."""

    day_count: int
    emails: list[Email]
    feed_alerts: list[FeedAlert]
    failed_runs: list[FailedRun]


class Detection(BaseModel):
    """An email about a planted fault. `delivery_number` is 1 for the first faulty delivery."""

    delivery_number: int
    action: str
    cause: str


class Trial(BaseModel):
    fault: Fault
    distance: float
    detections: list[Detection]
    email_subjects: list[str]
    # The column's unresolved alerts when the trial ended.
    column_alerts: list[str]
    failed_runs: list[FailedRun]


class FaultResult(BaseModel):
    """`trials` has fewer than `eligible_count` items if the faults were sampled."""

    eligible_count: int
    excluded_faults: list[Fault]
    trials: list[Trial]


class RuleResult(BaseModel):
    """A customary rule's alarms. An onset is an alarm that the previous delivery did not have."""

    day_count: int
    delivery_count: int
    evaluated_count: int
    alarm_count: int
    # Evaluated deliveries whose previous delivery was evaluated too.
    pair_count: int
    onset_count: int


def save_result(output_directory: Path, stream_name: str, part: str, result: BaseModel) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    path = output_directory / f"{stream_name}.{part}.json"
    path.write_text(result.model_dump_json(indent=1) + "\n")


def load_results[Result: BaseModel](
    output_directory: Path, part: str, result_type: type[Result]
) -> dict[str, Result]:
    """Return the stored results of `part`, by stream name."""
    suffix = f".{part}.json"
    return {
        path.name.removesuffix(suffix): result_type.model_validate_json(path.read_text())
        for path in sorted(output_directory.glob(f"*{suffix}"))
    }
