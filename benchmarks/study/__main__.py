"""Print the simulated study's tables, which docs/study.md describes.

Run `python -m benchmarks.study [PART ...] [--scale 0.1]` from the checkout's root.
"""

import argparse
import math
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from benchmarks.study.actions import measure_actions
from benchmarks.study.book_types import BOOK_TYPES, measure_book_type
from benchmarks.study.capacity import measure_capacity
from benchmarks.study.classes import measure_classes
from benchmarks.study.early_warning import measure_early_warnings
from benchmarks.study.fairness import measure_fairness
from benchmarks.study.incident_grouping import measure_incident_grouping
from benchmarks.study.interval_coverage import measure_interval_coverage
from benchmarks.study.ranking import measure_ranking_alerts
from benchmarks.study.ratings import measure_ratings
from benchmarks.study.seasonal_years import measure_seasonal_years
from benchmarks.study.small_book import measure_small_book
from benchmarks.study.stability import measure_detection_delay, measure_false_nights
from benchmarks.study.subgroups import measure_subgroups
from benchmarks.study.tables import PSI_LIMITS, Row
from benchmarks.study.values import measure_values
from benchmarks.study.wrong_joins import measure_wrong_joins

RULE_HEADER = ("Scorewatch", *(f"PSI ≥ {limit:.2f}" for limit in PSI_LIMITS))
RULE_GREEN_HEADER = tuple(f"Score's PSI < {limit:.2f}" for limit in PSI_LIMITS)
RESULT_HEADER = ("Result", "Otherwise")


class Part(NamedTuple):
    header: Row
    # Takes `lender_counts`, each multiplied by --scale and rounded up.
    measure: Callable[..., Iterable[Row]]
    lender_counts: tuple[int, ...]


PARTS = {
    "quiet": Part(
        ("False nights a year", *RULE_HEADER),
        lambda *counts: map(measure_false_nights, (30, 100, 300, 5_000), counts, strict=True),
        (8, 16, 8, 4),
    ),
    "catch": Part(
        ("Nights to catch", *RULE_HEADER), lambda count: [measure_detection_delay(count)], (10,)
    ),
    **{
        name: Part(
            ("Book", "Result", "Causes or actions"), partial(measure_book_type, name), (4, 10)
        )
        for name in BOOK_TYPES
    },
    "actions": Part(("Case: right action", *RULE_HEADER), measure_actions, (150, 60, 5)),
    "causes": Part(
        ("Planted", "As many incidents", "Missed in"), measure_incident_grouping, (4, 2)
    ),
    "small": Part(
        ("Small book", "Months green", "Model green", "Alert open", *RULE_GREEN_HEADER),
        lambda *counts: map(measure_small_book, (0, 1, 3, 12), counts, strict=True),
        (40, 100, 30, 30),
    ),
    "intervals": Part(
        ("90% intervals that hold the truth", "Bad rate", "AUC", "KS", "Revenue"),
        measure_interval_coverage,
        (400,),
    ),
    "mix": Part(
        ("Ranking alerts", "Median fall in Gini", "redevelop", "investigate"),
        measure_ranking_alerts,
        (100, 12),
    ),
    "where": Part(
        ("Doubled odds in", "Named first", "Another column named"), measure_subgroups, (40,)
    ),
    "calendar": Part(
        ("A sound year", "Emails", "Open at its end", "Red for a holiday"),
        measure_seasonal_years,
        (2,),
    ),
    "joins": Part(("A wrong join", "Result"), measure_wrong_joins, (20, 4)),
    "early": Part(
        ("Early warning", "Months on book when flagged", "False warnings in five years"),
        measure_early_warnings,
        (2, 100),
    ),
    "classes": Part(("Three classes", *RESULT_HEADER), measure_classes, (4, 20, 4)),
    "fairness": Part(("Fairness", *RESULT_HEADER), measure_fairness, (12, 3, 20)),
    "capacity": Part(("Review capacity", *RESULT_HEADER), measure_capacity, (3, 20)),
    "values": Part(("Values", *RESULT_HEADER), measure_values, (8, 20, 2)),
    "ratings": Part(("A rating", *RESULT_HEADER), measure_ratings, (6, 20)),
}


def print_table(part: Part, scale: float) -> None:
    started_at = time.process_time()
    print(f"| {' | '.join(part.header)} |\n|{'---|' * len(part.header)}")
    for row in part.measure(*(math.ceil(count * scale) for count in part.lender_counts)):
        print(f"| {' | '.join(row)} |", flush=True)
    print(f"\n({time.process_time() - started_at:.0f} s of CPU)\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.study", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of lenders")
    options = parser.parse_args()
    if not options.scale > 0:
        parser.error(f"--scale: {options.scale} must be above 0")
    for name in options.parts or PARTS:
        print_table(PARTS[name], options.scale)


if __name__ == "__main__":
    main()
