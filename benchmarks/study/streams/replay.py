"""Run a stream through Scorewatch, unchanged or with planted faults."""

import logging
import random
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from itertools import pairwise
from pathlib import Path

import pandas as pd

from benchmarks.study.streams.faults import (
    MAX_DELIVERIES,
    MIN_DISTANCE,
    Fault,
    apply_fault,
    measure_fault_distance,
)
from benchmarks.study.streams.installation import Installation
from benchmarks.study.streams.results import (
    Detection,
    Email,
    FaultResult,
    FeedAlert,
    ReplayResult,
    Trial,
)
from benchmarks.study.streams.stream import SCORE_COLUMN, Stream

logger = logging.getLogger(__name__)


@contextmanager
def create_installation(stream: Stream) -> Iterator[Installation]:
    with tempfile.TemporaryDirectory(prefix="scorewatch-streams-") as directory:
        yield Installation.create(stream, Path(directory))


def replay_stream(stream: Stream) -> ReplayResult:
    """Run one night for each delivery. Nothing is planted or acknowledged."""
    emails = []
    with create_installation(stream) as installation:
        for delivery_date, rows in stream.deliveries.items():
            installation.write_delivery(delivery_date, rows)
            for message in installation.run_until(delivery_date):
                logger.info("%s %s", delivery_date, message.subject)
                emails.append(message)
        return ReplayResult(
            day_count=stream.day_count,
            emails=emails,
            feed_alerts=find_feed_alerts(installation, [SCORE_COLUMN, *stream.features]),
            failed_runs=installation.failed_runs,
        )


def find_feed_alerts(installation: Installation, columns: list[str]) -> list[FeedAlert]:
    """Return the `relationship` alerts, and those that ever said `fix_data` of one of `columns`."""
    alerts, events = map(installation.read_export, ("alerts", "alert_events"))
    states = pd.concat([events, alerts], join="inner")
    summaries = states[states["action"] == "fix_data"].groupby("id")["summary"].first()
    is_column_fault = alerts["id"].isin(summaries.index) & alerts["subject"].isin(columns)
    return [
        FeedAlert(
            opened_on=alert["opened_on"],
            kind=alert["kind"],
            column=alert["subject"],
            summary=summaries.get(alert["id"], alert["summary"]),
        )
        for alert in alerts[is_column_fault | (alerts["kind"] == "relationship")].to_dict("records")
    ]


def run_fault_trials(
    stream: Stream, faults: list[Fault], sample_size: int | None, seed: int
) -> FaultResult:
    """Run each of `faults` that reaches MIN_DISTANCE, or `sample_size` of them, in a store's copy.

    The nights before a start date run as a backfill, which leaves the alerts of nightly runs.
    """
    distances = {fault: measure_fault_distance(stream, fault) for fault in faults}
    eligible_faults = [fault for fault in faults if distances[fault] >= MIN_DISTANCE]
    selected_faults = eligible_faults
    if sample_size is not None and sample_size < len(eligible_faults):
        selected_faults = random.Random(seed).sample(eligible_faults, sample_size)
    start_dates = sorted({fault.start_date for fault in selected_faults})
    trials = []
    with create_installation(stream) as installation:
        for first_date, start_date in pairwise([date.min, *start_dates]):
            backfill_dates = [day for day in stream.deliveries if first_date <= day < start_date]
            for delivery_date in backfill_dates:
                installation.write_delivery(delivery_date, stream.deliveries[delivery_date])
            installation.run_until(backfill_dates[-1])
            if installation.failed_runs:
                raise RuntimeError(f"The backfill failed: {installation.failed_runs[0]}")
            with installation.fork() as acknowledged:
                acknowledged.acknowledge_open_incidents()
                for fault in selected_faults:
                    if fault.start_date == start_date:
                        with acknowledged.fork() as copy:
                            trials.append(run_trial(copy, stream, fault, distances[fault]))
    return FaultResult(
        eligible_count=len(eligible_faults),
        excluded_faults=[fault for fault in faults if distances[fault] < MIN_DISTANCE],
        trials=trials,
    )


def run_trial(installation: Installation, stream: Stream, fault: Fault, distance: float) -> Trial:
    """Deliver faulty rows until `fault` is emailed, as `fix_data` if it is a feed fault."""
    dates = [day for day in stream.deliveries if day >= fault.start_date][:MAX_DELIVERIES]
    detections, email_subjects = [], []
    for delivery_number, delivery_date in enumerate(dates, start=1):
        rows = apply_fault(stream, fault, stream.deliveries[delivery_date])
        installation.write_delivery(delivery_date, rows)
        emails = installation.run_until(delivery_date)
        email_subjects += [f"{delivery_date} {message.subject}" for message in emails]
        incident = find_emailed_incident(installation, emails, fault.column, stream.features)
        if incident is not None:
            action, cause = incident["action"], incident["cause"]
            detections.append(
                Detection(delivery_number=delivery_number, action=action, cause=cause)
            )
            if action == "fix_data" or not fault.type.is_feed_fault:
                break
    logger.info("%s %s %s: %s", fault.start_date, fault.column, fault.type, detections or "missed")
    alerts = installation.read_export("alerts")
    alerts = alerts[(alerts["subject"] == fault.column) & alerts["resolved_on"].isna()]
    template = "{kind}, {severity}, {action}, {state}, opened on {opened_on}: {summary}"
    return Trial(
        fault=fault,
        distance=distance,
        detections=detections,
        email_subjects=email_subjects,
        column_alerts=[template.format_map(alert) for _, alert in alerts.iterrows()],
        failed_runs=installation.failed_runs,
    )


def find_emailed_incident(
    installation: Installation, emails: list[Email], column: str, features: list[str]
) -> pd.Series | None:
    """Return the incident about `column` that one night's `emails` report, if there is one.

    An email also lists older incidents, so its text is not enough. An alert on `column` must have
    opened or worsened that night, in an unacknowledged incident whose cause names no other feature.
    """
    if not any(find_column_names(message.text, [column]) for message in emails):
        return None
    alerts, events, incidents = map(
        installation.read_export, ("alerts", "alert_events", "incidents")
    )
    events = events[
        (pd.to_datetime(events["date"]) == pd.Timestamp(emails[0].run_date))
        & events["event"].isin(["opened", "reopened", "worsened"])
    ]
    alerts = alerts[alerts["id"].isin(events["id"]) & (alerts["subject"] == column)]
    incidents = incidents[incidents["id"].isin(alerts["incident"]) & (incidents["state"] == "open")]
    matches = [
        incident
        for _, incident in incidents.iterrows()
        if find_column_names(incident["cause"], features) == [column]
    ]
    return min(matches, key=lambda incident: incident["action"] != "fix_data", default=None)


def find_column_names(text: str, columns: list[str]) -> list[str]:
    """Return those of `columns` that occur in `text` as whole words."""
    return [column for column in columns if re.search(rf"\b{re.escape(column)}\b", text)]
