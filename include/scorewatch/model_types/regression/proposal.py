"""A proposed straight-line correction of the estimates, as it is stored."""

from scorewatch.metrics.results import Result
from scorewatch.model_types.regression.unit import style_for
from scorewatch.schemas.proposal import Effect, Proposal


class LineFit(Result):
    """How one set of estimates fares on a cohort."""

    # Allows for the calibration target, as does `misfit`.
    realised_to_predicted: float | None
    bias: float
    mae: float
    rmse: float
    # By how much the two halves miss, added up. Unlike the errors, no one large account decides it.
    misfit: float


class LineProposal(Proposal):
    # The later cohort as it is, and corrected.
    trial: tuple[LineFit, LineFit] | None = None
    # How any open accounts were counted.
    assumption: str = ""

    def sentences(self) -> list[str]:
        return [*super().sentences(), *filter(None, [self.assumption])]

    @property
    def held(self) -> bool | None:
        return self.trial[1].misfit < self.trial[0].misfit if self.trial else None

    def effects(self) -> list[Effect]:
        if self.trial is None:
            return []
        style = style_for(self.trial[0].mae)
        named = (
            ("realised_to_predicted", "Realised/predicted", "realised/predicted", ".2f"),
            ("bias", "Bias", "the bias", f"+{style}"),
            ("mae", "Mean absolute error", "the mean absolute error", style),
            ("rmse", "Root mean squared error", "the root mean squared error", style),
        )
        return [
            Effect(heading, phrase, getattr(self.trial[0], name), getattr(self.trial[1], name), how)
            for name, heading, phrase, how in named
        ]

    def later_need(self) -> str:
        if self.is_half_off:
            return "a different correction in each half of its estimates"
        factor = self.trial[0].realised_to_predicted if self.trial else None
        return "" if factor is None else f"its estimates multiplied by {factor:.2f}"


PROPOSAL = LineProposal
