"""Read again what failed by chance, and never try a refused login twice."""

import time
from collections.abc import Callable

from scorewatch.common.errors import LoginError, TransientError

PAUSES_SECONDS = (1, 4, 10)


class Retries:
    """For the deliveries of one source in one step, which may be years of days."""

    def __init__(self) -> None:
        self._refusal: LoginError | None = None
        self._is_down = False

    def read[T](self, work: Callable[[], T]) -> T:
        if self._refusal:
            raise self._refusal
        # Once an outage has outlasted the pauses, they are not spent again on each day.
        pauses = [] if self._is_down else list(PAUSES_SECONDS)
        while True:
            try:
                result = work()
            except LoginError as error:
                self._refusal = error
                raise
            except TransientError:
                if not pauses:
                    self._is_down = True
                    raise
                time.sleep(pauses.pop(0))
            else:
                self._is_down = False
                return result
