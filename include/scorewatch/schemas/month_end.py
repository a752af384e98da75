"""The month-end portfolio metrics of a model type, which need no outcomes."""

from pydantic import BaseModel

from scorewatch.schemas.verdict import NOT_VALIDATED, Assessment, Verdict


class MonthEnd(BaseModel):
    """Each metric is in `figures`, or in `undefined` with a reason. Model types add fields."""

    accounts: int
    figures: dict[str, float]
    undefined: dict[str, str]

    def assessment(self, metric: str, verdict: Verdict | None) -> Assessment:
        if metric in self.undefined:
            return Assessment(status="undefined", reason=self.undefined[metric])
        if verdict is None:
            return NOT_VALIDATED
        return verdict.assessments.get(metric, Assessment(status="info"))
