"""What every kind of model says in the same way of a calibration or a ranking alert."""

from collections.abc import Iterator, Sequence
from functools import cache

from scorewatch.checks.cohorts.suites import CohortSuite
from scorewatch.checks.context import OpenFindings
from scorewatch.common.periods import Period
from scorewatch.metrics.results import Performance
from scorewatch.queries.reader import History
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.text_formatting import join_names
from scorewatch.schemas.verdict import AlertKind, Finding, Status


class CohortExplainer:
    """A kind adds its own `evidence` and `advice`."""

    def __init__(
        self, suites: tuple[CohortSuite, ...], history: History, open_findings: OpenFindings
    ) -> None:
        self._assessed: dict[AlertKind, list[str]] = {
            suite.kind: [*suite.verdicts] for suite in suites
        }
        self._history, self._open = history, open_findings
        self._cohort = cache(history.cohort)

    def status_in(self, segment: str, finding: Finding) -> Status:
        judged = self._cohort(finding.period, segment)
        faults = {
            own.fault for own in (judged.findings if judged else ()) if own.kind == finding.kind
        }
        # One that errs the other way has an alert of its own, and says nothing of this one.
        if faults and finding.fault not in faults:
            return "no_data"
        return self._status(finding.kind, finding.period, segment)

    def _status(self, kind: AlertKind, period: Period, segment: str) -> Status:
        judged = self._cohort(period, segment)
        if judged is None:
            return "no_data"
        statuses = [judged.assessment(figure).status for figure in self._assessed[kind]]
        return next((status for status in statuses if status in ("amber", "red")), statuses[0])

    def _figures(self, period: Period, segment: str) -> dict[str, float]:
        judged = self._cohort(period, segment)
        return judged.figures if judged else {}

    def _performance(self, period: Period, segment: str) -> Performance | None:
        judged = self._cohort(period, segment)
        return judged.cohort.performance if judged else None

    def _recalibration(self, finding: Finding) -> Iterator[str]:
        proposal = self._history.proposal() if finding.segment == ALL else None
        has_failed = proposal is not None and proposal.has_failed
        if any(self._open.of("ranking", segment) for segment in (ALL, finding.segment)):
            if proposal and has_failed:
                yield proposal.sentences()[0]
            yield "Ranking has fallen too, which no recalibration mends. Deal with that first."
            return
        ranking = self._status("ranking", finding.period, finding.segment)
        if ranking == "green" and not has_failed:
            yield "Ranking is within its limits, so the model needs no rebuilding."
        elif ranking == "inconclusive" and not has_failed:
            yield "Ranking shows no clear loss, so recalibrate before thinking of rebuilding."
        yield from proposal.sentences() if proposal else self._untried_correction(finding)

    def _untried_correction(self, finding: Finding) -> Iterator[str]:
        """What can be said where nothing is proposed."""
        yield from ()

    def _cause_in_the_model(self, finding: Finding) -> Iterator[str]:
        """Whether ranking or calibration explains a fall in revenue."""
        kinds: tuple[AlertKind, ...] = ("ranking", "calibration")
        if causes := [kind for kind in kinds if self._open.of(kind, finding.segment)]:
            yield f"The likely cause is the model's {join_names(causes)}: see that alert first."
        elif all(self._status(kind, finding.period, finding.segment) == "green" for kind in kinds):
            yield "Ranking and calibration held, so look at who is booked and on what terms."

    def _in_sample(self, finding: Finding) -> Iterator[str]:
        if self._history.model.development.holdout is None and finding.metric.endswith("_fall"):
            yield "The baseline may be in-sample, which flatters it; see 'development.holdout'."

    def _ranking_remedy(self, finding: Finding, broken: Sequence[str] = ()) -> str:
        """`broken` are the columns whose feed may be to blame."""
        if broken:
            return f"Fix the feed of {join_names(broken)} first: that may be the whole loss."
        if finding.action != "redevelop":
            return (
                "Check that the features reach the model intact. Rebuilding is called for only "
                "when ranking is red for two cohorts running, or for a quarter."
            )
        where = "" if finding.segment == ALL else " for this segment"
        cures = "neither a recalibration nor a new cut-off"
        cures = cures if self._history.model.has_bads else "no recalibration"
        return f"The loss has lasted, and {cures} restores ranking: rebuild the model{where}."
