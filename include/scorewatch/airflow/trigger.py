"""Wait for a delivery in the triggerer, without occupying a worker."""

import asyncio
import time
from collections.abc import AsyncIterator
from datetime import date
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from scorewatch.common.errors import ScorewatchError, describe_error
from scorewatch.config.model import Model

_INITIAL_POLL_INTERVAL_SECONDS = 5
_MAX_POLL_INTERVAL_SECONDS = 300


class DeliveryTrigger(BaseTrigger):
    """Fire with True when the run can start, or with False at `deadline`, a Unix timestamp."""

    def __init__(self, settings: str, day: str, deadline: float) -> None:
        super().__init__()
        self.settings, self.day, self.deadline = settings, day, deadline

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {"settings": self.settings, "day": self.day, "deadline": self.deadline}
        return f"{__name__}.{type(self).__name__}", arguments

    def can_start(self) -> bool:
        from scorewatch.pipeline.schedule import has_arrived

        try:
            model = Model.model_validate_json(self.settings)
            return has_arrived(model, date.fromisoformat(self.day))
        except Exception as error:
            self.log.warning("%s", describe_error(error))
            # Keep polling after a transient error. A wrong password or setting is permanent, so
            # start the run and let `count` report it.
            return isinstance(error, ScorewatchError) and not error.may_pass

    async def run(self) -> AsyncIterator[TriggerEvent]:
        poll_interval: float = _INITIAL_POLL_INTERVAL_SECONDS
        while not (is_ready := await asyncio.to_thread(self.can_start)):
            if (remaining_seconds := self.deadline - time.time()) <= 0:
                break
            await asyncio.sleep(min(poll_interval, remaining_seconds))
            poll_interval = min(1.2 * poll_interval, _MAX_POLL_INTERVAL_SECONDS)
        yield TriggerEvent(is_ready)
