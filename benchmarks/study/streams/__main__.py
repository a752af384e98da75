"""Measure Scorewatch's alerts on real dated streams, as docs/study.md describes.

Run `python -m benchmarks.study.streams DIRECTORY --output DIRECTORY` from the checkout's root.
The report covers all the results in the output directory, including those of earlier runs.
"""

import argparse
import logging
import time
from collections.abc import Mapping
from datetime import date
from pathlib import Path

from pydantic import BaseModel

from benchmarks.study.streams.customary_rules import evaluate_library, evaluate_psi_rules
from benchmarks.study.streams.faults import FaultType, list_faults, select_start_dates
from benchmarks.study.streams.replay import replay_stream, run_fault_trials
from benchmarks.study.streams.report import format_details, format_summary
from benchmarks.study.streams.results import save_result
from benchmarks.study.streams.stream import Stream, load_stream

DEFAULT_PARTS = ("unchanged", "control", "faults")
logger = logging.getLogger(__package__)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.study.streams", description=__doc__)
    add_argument = parser.add_argument
    add_argument("directory", type=Path, help="holds one NAME.parquet for each stream")
    add_argument("--output", type=Path, required=True, help="the directory for the results")
    add_argument("--streams", nargs="+", metavar="NAME", help="default: all in the directory")
    add_argument(
        "--parts",
        nargs="*",
        choices=(*DEFAULT_PARTS, "psi", "evidently", "nannyml"),
        default=DEFAULT_PARTS,
        help="default: %(default)s; with no value, only the report is written",
    )
    add_argument("--date-count", type=int, default=4, help="evenly spaced start dates of faults")
    add_argument("--dates", nargs="+", type=date.fromisoformat, help="explicit start dates")
    add_argument("--columns", nargs="+", help="features to plant faults in; default: all")
    add_argument(
        "--faults", nargs="+", type=FaultType, choices=list(FaultType), help="default: all"
    )
    add_argument(
        "--sample-size",
        type=int,
        help="faults, or a library's pairs of consecutive days, for each stream; default: all",
    )
    add_argument("--seed", type=int, default=0, help="of the control and the samples")
    return parser


def run_part(stream: Stream, part: str, options: argparse.Namespace) -> Mapping[str, BaseModel]:
    """Return the results of `part`, by the name under which each is stored."""
    match part:
        case "unchanged":
            return {part: replay_stream(stream)}
        case "control":
            return {part: replay_stream(stream.shuffle_rows(options.seed))}
        case "psi":
            return evaluate_psi_rules(stream)
        case "evidently" | "nannyml":
            return evaluate_library(stream, part, options.sample_size, options.seed)
        case _:
            start_dates = options.dates or select_start_dates(stream, options.date_count)
            faults = [
                fault
                for fault in list_faults(stream, start_dates)
                if fault.column in (options.columns or stream.features)
                and fault.type in (options.faults or FaultType)
            ]
            return {part: run_fault_trials(stream, faults, options.sample_size, options.seed)}


def main(arguments: list[str] | None = None) -> None:
    parser = build_parser()
    options = parser.parse_args(arguments)
    paths = {path.stem: path for path in sorted(options.directory.glob("*.parquet"))}
    if not paths:
        parser.error(f"directory: '{options.directory}' has no .parquet file")
    if unknown_names := set(options.streams or ()) - set(paths):
        parser.error(f"--streams: {sorted(unknown_names)} are not among {list(paths)}")
    streams = [load_stream(paths[name]) for name in options.streams or paths]
    for stream in streams:
        if invalid_dates := set(options.dates or ()) - set(list(stream.deliveries)[1:]):
            parser.error(f"--dates: {min(invalid_dates)} follows no delivery of '{stream.name}'")
        if unknown_columns := set(options.columns or ()) - set(stream.features):
            parser.error(f"--columns: {sorted(unknown_columns)} are not in '{stream.name}'")
    for part in options.parts:
        for stream in streams:
            for name, result in run_part(stream, part, options).items():
                save_result(options.output, stream.name, name, result)
            logger.info(
                "Finished %s of %s at %.0f s of CPU", part, stream.name, time.process_time()
            )
    summary, details = format_summary(options.output), format_details(options.output)
    (options.output / "summary.md").write_text(summary)
    (options.output / "details.md").write_text(details)
    print(details + summary, end="")


if __name__ == "__main__":
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    main()
