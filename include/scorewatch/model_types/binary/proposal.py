"""A proposed correction of the log-odds, as it is stored."""

from scorewatch.metrics.recalibration import RecalibrationTrial
from scorewatch.schemas.proposal import Effect, Proposal

_EFFECTS = {
    "actual_to_expected": ("Actual/expected bads", "actual/expected bads", ".2f"),
    "brier": ("Brier score", "the Brier score", ".4f"),
    "approval_rate": ("Approved, of these accounts", "the share of these accounts approved", ".1%"),
    "net_revenue": ("Net revenue", "net revenue", ",.0f"),
}


class OddsProposal(Proposal):
    # Its expected bads and Brier scores allow for the calibration target.
    trial: RecalibrationTrial | None = None
    # The shift in log-odds that the later cohort would itself have needed.
    later_shift: float | None = None

    @property
    def held(self) -> bool | None:
        return self.trial.improves if self.trial else None

    def effects(self) -> list[Effect]:
        if (trial := self.trial) is None:
            return []
        return [
            Effect(heading, phrase, getattr(trial.before, name), getattr(trial.after, name), style)
            for name, (heading, phrase, style) in _EFFECTS.items()
        ]

    def later_need(self) -> str:
        shift = self.later_shift
        return "" if shift is None else f"a shift of {shift:+.2f} in the log-odds"


PROPOSAL = OddsProposal
