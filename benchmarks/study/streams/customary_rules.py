"""Alarm rates of the customary rules, which compare each delivery with development."""

import json
import random
import subprocess
import tempfile
from datetime import date
from itertools import pairwise
from pathlib import Path

import scorewatch
from benchmarks.environments import PEERS, python_of
from benchmarks.study.streams.results import RuleResult
from benchmarks.study.streams.stream import SCORE_COLUMN, Stream

PSI_LIMITS = {"psi10": 0.10, "psi25": 0.25}


def evaluate_psi_rules(stream: Stream) -> dict[str, RuleResult]:
    """Raise an alarm on each day on which the score's or a feature's PSI reaches the limit."""
    columns, categorical = [SCORE_COLUMN, *stream.features], stream.categorical_features
    max_psi = {
        day: scorewatch.psi(stream.development, rows, columns, categorical=categorical)["psi"].max()
        for day, rows in stream.deliveries.items()
    }
    return {
        rule: count_alarms(stream, {day: bool(psi >= limit) for day, psi in max_psi.items()})
        for rule, limit in PSI_LIMITS.items()
    }


def evaluate_library(
    stream: Stream, library: str, sample_size: int | None, seed: int
) -> dict[str, RuleResult]:
    """Run `library` on every delivery, or on `sample_size` pairs of consecutive deliveries."""
    pairs = list(pairwise(stream.deliveries))
    if sample_size is not None and sample_size < len(pairs):
        pairs = random.Random(seed).sample(pairs, sample_size)
    live = stream.live[stream.live["date"].isin({day for pair in pairs for day in pair})]
    columns = ["date", SCORE_COLUMN, *stream.features]
    with tempfile.TemporaryDirectory() as directory:
        stream.development[columns].to_parquet(Path(directory, "development.parquet"), index=False)
        live[columns].to_parquet(Path(directory, "live.parquet"), index=False)
        script = PEERS / "daily_alarms.py"
        subprocess.run([python_of("peers"), script, library, directory], check=True)
        alarms_by_rule = json.loads(Path(directory, "alarms.json").read_text())
    return {
        rule: count_alarms(stream, {date.fromisoformat(day): alarms[day] for day in alarms})
        for rule, alarms in alarms_by_rule.items()
    }


def count_alarms(stream: Stream, alarms: dict[date, bool]) -> RuleResult:
    """Summarise `alarms`, which has a value for each delivery that was evaluated."""
    pairs = [pair for pair in pairwise(stream.deliveries) if alarms.keys() >= set(pair)]
    return RuleResult(
        day_count=stream.day_count,
        delivery_count=len(stream.deliveries),
        evaluated_count=len(alarms),
        alarm_count=sum(alarms.values()),
        pair_count=len(pairs),
        onset_count=sum(alarms[day] and not alarms[previous_day] for previous_day, day in pairs),
    )
