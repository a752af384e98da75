"""Evaluate many lenders' observations in one call of each suite.

A suite costs about the same for ten rows as for ten thousand, and evaluates rows independently.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, NamedTuple
from unittest import mock

import pandas as pd

from scorewatch.checks.base import Threshold
from scorewatch.checks.evaluator import Evaluator

# Each failed threshold, with the indices of its failing rows.
type Failures = list[tuple[Threshold, list[int]]]


class _Request(NamedTuple):
    suite: str
    thresholds: tuple[Threshold, ...]
    rows: pd.DataFrame
    future: Future[Failures]


class _EvaluatorProxy:
    """Replaces a lender's Evaluator, and blocks until the shared one has evaluated its request."""

    def __init__(self, requests: SimpleQueue[_Request | None]) -> None:
        self._requests = requests
        self.validations: dict[str, Any] = {}

    def evaluate_batch(self, suite: str, thresholds: Sequence[Threshold], batch: Any) -> Failures:
        request = _Request(suite, tuple(thresholds), pd.DataFrame(batch), Future())
        self._requests.put(request)
        return request.future.result()


def run_validations(validations: list[Callable[[], None]]) -> None:
    """Run each of `validations` on a thread. Suites run whenever all are blocked or finished."""
    evaluator, requests = Evaluator(), SimpleQueue[_Request | None]()
    with (
        mock.patch("scorewatch.pipeline.validate.Evaluator", lambda: _EvaluatorProxy(requests)),
        ThreadPoolExecutor(len(validations)) as executor,
    ):
        futures = [executor.submit(validate) for validate in validations]
        for future in futures:
            future.add_done_callback(lambda _: requests.put(None))
        active_count = len(futures)
        while active_count:
            batches = defaultdict(list)
            for request in filter(None, [requests.get() for _ in range(active_count)]):
                batches[request.suite, request.thresholds].append(request)
            active_count = sum(map(len, batches.values()))
            for batch in batches.values():
                _evaluate_requests(evaluator, batch)
    for future in futures:
        future.result()


def _evaluate_requests(evaluator: Evaluator, requests: list[_Request]) -> None:
    """Complete the futures of `requests`, which share a suite and thresholds, in one call."""
    try:
        rows = pd.concat([request.rows for request in requests], ignore_index=True)
        failures = evaluator.evaluate_batch(requests[0].suite, requests[0].thresholds, rows)
    except Exception as error:
        for request in requests:
            request.future.set_exception(error)
        return
    start = 0
    for request in requests:
        stop = start + len(request.rows)
        request.future.set_result(
            [
                (threshold, local_indices)
                for threshold, indices in failures
                if (local_indices := [index - start for index in indices if start <= index < stop])
            ]
        )
        start = stop
