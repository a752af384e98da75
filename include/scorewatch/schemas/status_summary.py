"""The status summary of one model version, as shown in a list of models."""

from typing import Literal

from pydantic import BaseModel

from scorewatch.schemas.alert import Turn

State = Literal["broken", "red", "stale", "amber", "no_data", "inconclusive", "green"]


class StatusSummary(BaseModel):
    """Stored by every run, so that listing hundreds of models loads none of their metrics."""

    # Derived from the metrics only, ignoring incidents.
    state: State
    reason: str
    # The run date on which incidents gave the model its severity, and that severity.
    turn: Turn | None
    # The score's recent PSI at even steps, the latest last. None where nothing was counted.
    psi: list[float | None] = []
