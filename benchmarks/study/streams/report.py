"""Format the stored results as Markdown: a summary against the targets, and the details."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from benchmarks.study.streams.faults import MAX_DELIVERIES, FaultType
from benchmarks.study.streams.results import (
    DAYS_PER_YEAR,
    FaultResult,
    ReplayResult,
    RuleResult,
    Trial,
    load_results,
)

MAX_EMAILS_PER_YEAR = 6
MAX_EMAILS_PER_YEAR_BY_STREAM = {"hotels": 10}
MAX_FEED_ALERTS = 1
MAX_CONTROL_EMAILS = 1
MIN_DETECTED_SHARE = 0.95
MIN_FIX_DATA_SHARE = 0.90
RULE_TITLES = {
    "psi10": "PSI ≥ 0.10",
    "psi25": "PSI ≥ 0.25",
    "evidently": "Evidently, half of the columns",
    "evidently_any": "Evidently, any column",
    "nannyml": "NannyML, any column",
}

type Row = Sequence[object]


def format_summary(output_directory: Path) -> str:
    """Return a table for each part that has results in `output_directory`."""
    unchanged, controls = (
        load_results(output_directory, part, ReplayResult) for part in ("unchanged", "control")
    )
    faults = load_results(output_directory, "faults", FaultResult)
    email_header = ("Stream", "Days", "Emails", "Emails a year", "Feed alerts", "Failed runs")
    trial_header = (
        "Emailed within 1",
        f"Emailed within {MAX_DELIVERIES}",
        "`fix_data` in the first email",
        f"`fix_data` within {MAX_DELIVERIES}",
    )
    rule_header = ("Rule", "Stream", "Days evaluated", "Alarm days a year", "Onsets a year")
    return "".join(
        (
            format_table("Nothing planted", email_header, build_unchanged_rows(unchanged)),
            format_table("Shuffled controls", email_header, build_control_rows(controls)),
            format_table(
                "Planted faults",
                ("Stream", "Excluded", "Run", *trial_header),
                build_fault_rows(faults),
            ),
            format_table("By fault", ("Fault", *trial_header), build_fault_type_rows(faults)),
            format_table("Customary rules", rule_header, build_rule_rows(output_directory)),
        )
    )


def format_table(title: str, header: Row, rows: Iterable[Row]) -> str:
    """Return a Markdown section, or an empty string if there are no `rows`."""
    if not (body := list(rows)):
        return ""
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *body)]
    return f"## {title}\n\n{'\n'.join(lines)}\n\n"


def format_target(value: object, target: str, is_met: bool) -> str:
    return f"{value} ({target}: {'met' if is_met else '**missed**'})"


def format_share(successes: list[bool], min_share: float | None = None) -> str:
    if not successes:
        return "none run"
    share = sum(successes) / len(successes)
    text = f"{share:.1%}, {sum(successes)} of {len(successes)}"
    if min_share is None:
        return text
    return format_target(text, f"≥ {min_share:.0%}", share >= min_share)


def compute_email_rate(result: ReplayResult) -> float:
    return len(result.emails) * DAYS_PER_YEAR / result.day_count


def build_unchanged_rows(results: dict[str, ReplayResult]) -> Iterator[Row]:
    for name, result in results.items():
        rate = compute_email_rate(result)
        limit = MAX_EMAILS_PER_YEAR_BY_STREAM.get(name, MAX_EMAILS_PER_YEAR)
        rate_cell = format_target(f"{rate:.1f}", f"≤ {limit}", rate <= limit)
        counts = len(result.feed_alerts), len(result.failed_runs)
        yield name, result.day_count, len(result.emails), rate_cell, *counts
    if results:
        total = sum(len(result.feed_alerts) for result in results.values())
        total_cell = format_target(total, f"≤ {MAX_FEED_ALERTS}", total <= MAX_FEED_ALERTS)
        yield "all", "", "", "", total_cell, ""


def build_control_rows(results: dict[str, ReplayResult]) -> Iterator[Row]:
    for name, result in results.items():
        count = len(result.emails)
        count_cell = format_target(count, f"≤ {MAX_CONTROL_EMAILS}", count <= MAX_CONTROL_EMAILS)
        counts = len(result.feed_alerts), len(result.failed_runs)
        yield name, result.day_count, count_cell, f"{compute_email_rate(result):.1f}", *counts


def build_trial_cells(trials: list[Trial]) -> Row:
    """Return the shares detected, and the shares of feed faults that say `fix_data`."""
    numbers = [[detection.delivery_number for detection in trial.detections] for trial in trials]
    actions = [
        [detection.action for detection in trial.detections]
        for trial in trials
        if trial.fault.type.is_feed_fault
    ]
    return (
        format_share([1 in trial_numbers for trial_numbers in numbers]),
        format_share([bool(trial_numbers) for trial_numbers in numbers], MIN_DETECTED_SHARE),
        format_share([trial_actions[:1] == ["fix_data"] for trial_actions in actions]),
        format_share(
            ["fix_data" in trial_actions for trial_actions in actions], MIN_FIX_DATA_SHARE
        ),
    )


def build_fault_rows(results: dict[str, FaultResult]) -> Iterator[Row]:
    groups = [(name, [result]) for name, result in results.items()]
    if len(results) > 1:
        groups.append(("all", list(results.values())))
    for name, group in groups:
        trials = [trial for result in group for trial in result.trials]
        excluded_count = sum(len(result.excluded_faults) for result in group)
        eligible_count = sum(result.eligible_count for result in group)
        yield name, excluded_count, f"{len(trials)} of {eligible_count}", *build_trial_cells(trials)


def build_fault_type_rows(results: dict[str, FaultResult]) -> Iterator[Row]:
    trials = [trial for result in results.values() for trial in result.trials]
    for fault_type in FaultType:
        if type_trials := [trial for trial in trials if trial.fault.type is fault_type]:
            yield fault_type, *build_trial_cells(type_trials)


def build_rule_rows(output_directory: Path) -> Iterator[Row]:
    for rule, title in RULE_TITLES.items():
        for name, result in load_results(output_directory, rule, RuleResult).items():
            deliveries_per_year = DAYS_PER_YEAR * result.delivery_count / result.day_count
            yield (
                title,
                name,
                f"{result.evaluated_count} of {result.delivery_count}",
                f"{deliveries_per_year * result.alarm_count / result.evaluated_count:.0f}",
                f"{deliveries_per_year * result.onset_count / result.pair_count:.0f}",
            )


def format_details(output_directory: Path) -> str:
    """Return each email, feed alert, failed run, miss and wrong action, as Markdown lists."""
    sections = {
        f"{name}, {part}": list(describe_replay(result))
        for part in ("unchanged", "control")
        for name, result in load_results(output_directory, part, ReplayResult).items()
    } | {
        f"{name}, faults": [line for trial in result.trials for line in describe_trial(trial)]
        for name, result in load_results(output_directory, "faults", FaultResult).items()
    }
    return "".join(
        f"## {title}\n\n{'\n'.join(lines)}\n\n" for title, lines in sections.items() if lines
    )


def describe_replay(result: ReplayResult) -> Iterator[str]:
    for message in result.emails:
        yield f"- Email, {message.run_date}: {message.subject}"
    for alert in result.feed_alerts:
        yield f"- Feed alert, {alert.opened_on}, {alert.kind} of {alert.column}: {alert.summary}"
    for run in result.failed_runs:
        yield f"- Failed run, {run.run_date}: {' '.join(run.output.split())}"


def describe_trial(trial: Trial) -> Iterator[str]:
    """Yield nothing if the first email about the fault was right, and no run failed."""
    fault = trial.fault
    if not trial.detections:
        problem = "Missed"
    elif fault.type.is_feed_fault and trial.detections[0].action != "fix_data":
        problem = f"Said {', then '.join(detection.action for detection in trial.detections)}"
    elif trial.failed_runs:
        problem = "Failed run"
    else:
        return
    yield (
        f"- {problem}: {fault.column} {fault.type} from {fault.start_date}, "
        f"distance {trial.distance:.2f}"
    )
    yield from (f"  - Email, {subject}" for subject in trial.email_subjects)
    yield from (f"  - Alert: {alert}" for alert in trial.column_alerts)
    yield from (
        f"  - Run, {run.run_date}: {' '.join(run.output.split())}" for run in trial.failed_runs
    )
