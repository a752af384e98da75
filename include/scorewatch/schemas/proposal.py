"""A proposed recalibration, and the result of its out-of-time test."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from pydantic import BaseModel

from scorewatch.metrics.recalibration import Recalibration
from scorewatch.schemas.text_formatting import join_names


class Effect(NamedTuple):
    """A metric of the test cohort, before and after the recalibration."""

    heading: str
    # Its name within a sentence.
    phrase: str
    before: float | None
    after: float | None
    style: str


class Proposal(BaseModel, ABC):
    # Cohorts, as a month or as "2026-01 to 2026-03".
    fitted_on: str
    recalibration: Recalibration
    formula: str
    # Pairs of an original score and its recalibrated score.
    table: list[tuple[float, float]]
    # The current cut-off, and the one that gives the recalibrated decisions on unchanged scores.
    cutoffs: tuple[float, float] | None = None
    tried_on: str | None = None
    # True if the test cohort would still be outside the calibration limits.
    is_still_off: bool = False
    # True if that applies only to its lower or its higher scores.
    is_half_off: bool = False

    @property
    @abstractmethod
    def held(self) -> bool | None:
        """Return True if it improves the test cohort, or None if there is no later cohort."""

    @abstractmethod
    def effects(self) -> list[Effect]: ...

    @abstractmethod
    def later_need(self) -> str:
        """Describe the correction that the test cohort itself needed, or return "" if unknown."""

    @property
    def has_failed(self) -> bool:
        """Return True if it does not improve the test cohort, which stays outside the limits.

        The second condition excludes sampling noise in a small cohort.
        """
        return self.held is False and self.is_still_off

    def sentences(self) -> list[str]:
        suffix = f", which itself needed {correction}" if (correction := self.later_need()) else ""
        if self.has_failed and self.is_half_off:
            return [
                f"The correction fitted on {self.fitted_on} ({self.formula}) would not mend it: "
                f"in {self.tried_on}, half of the scores would still be outside the limits.",
                "The level is right, so review the estimates for that half.",
            ]
        if self.has_failed:
            return [
                f"A shift would not have held: the correction fitted on {self.fitted_on} "
                f"({self.formula}) would have been worse than none for {self.tried_on}{suffix}.",
                *self._describe_trial(),
                "Find out why the error moves before recalibrating; the model may need rebuilding.",
            ]
        lines = [
            f"The proposal, fitted on {self.fitted_on}, is: {self.formula}.",
            *self._describe_trial(),
        ]
        if self.held is None:
            lines.append("No later cohort exists yet to try it on.")
        elif not self.held:
            lines.append("That is no gain, but it could be chance: wait for another cohort.")
        elif self.is_half_off:
            lines.append(
                "That mends the cohort's level, but not its slope: the lower or the higher half "
                "of its scores would still be outside the limits."
            )
        elif self.is_still_off:
            lines.append(f"That is better, but still outside the limits for that cohort{suffix}.")
        if self.cutoffs and self.held is not False:
            current, equivalent = self.cutoffs
            lines.append(
                f"Moving the cut-off from {current:g} to {equivalent:.4g} would make the same "
                "decisions without changing the scores."
            )
        return lines

    def _describe_trial(self) -> list[str]:
        if self.held is None:
            return []
        changes = [
            f"{name} from {old:{style}} to {new:{style}}"
            for _, name, old, new, style in self.effects()
            if old is not None and new is not None and old != new
        ]
        return [
            f"Tried on {self.tried_on}, it would have moved {join_names(changes or ['nothing'])}."
        ]
