"""Explain a calibration, ranking or revenue alert, and which remedy it calls for."""

from collections.abc import Iterator

from scorewatch.checks.cohorts.cohort_explainer import CohortExplainer
from scorewatch.common.periods import DEVELOPMENT
from scorewatch.schemas.bin_names import format_departure_name
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.text_formatting import join_names
from scorewatch.schemas.verdict import HALVES, Finding

# A feature is named if it had this much information value, and has kept less than this share.
USEFUL_IV = 0.02
KEPT_IV = 0.7


class BinaryDiagnosis(CohortExplainer):
    def evidence(self, finding: Finding) -> Iterator[str]:
        if finding.kind == "calibration":
            yield from [*self._departures(finding)] or self._halves(finding)
        elif finding.kind == "ranking":
            yield from self._ranking_evidence(finding)
            yield from self._departures(finding)
        else:
            yield from self._revenue_causes(finding)

    def advice(self, finding: Finding) -> Iterator[str]:
        if finding.kind == "calibration":
            yield from self._recalibration(finding)
        elif finding.kind == "ranking":
            yield from self._ranking_advice(finding)
        else:
            yield from self._better_cutoff(finding)

    def _halves(self, finding: Finding) -> Iterator[str]:
        if (now := self._performance(finding.period, finding.segment)) and now.halves:
            target = self._history.model.limits.calibration.target
            halves = [
                f"the {name} half had {half.bads:,.0f} bads for "
                f"{(half.expected or 0) * target:,.1f} expected"
                for name, half in zip(HALVES, now.halves, strict=True)
                if name != finding.half
            ]
            yield f"{join_names(halves).capitalize()}."

    def _departures(self, finding: Finding) -> Iterator[str]:
        """The strongest of each column, since a column's other bins mostly mirror it."""
        judged, layout = self._cohort(finding.period, ALL), self._history.snapshot
        by_column: dict[str, str] = {}
        for each in judged.cohort.departures if judged else ():
            counts = f"{each.bads:,.0f} bads where like scores had {each.fitted:,.0f}"
            by_column.setdefault(each.column, f"{format_departure_name(layout, each)} ({counts})")
        if by_column:
            yield (
                "Beyond the book's overall error, the model is most wrong for "
                f"{join_names([*by_column.values()][:3])}."
            )

    def _untried_correction(self, finding: Finding) -> Iterator[str]:
        figures = self._figures(finding.period, finding.segment)
        if not self._history.model.score.gives_probability:
            needed = (
                "the grades' PDs"
                if self._history.model.score.has_grade_names
                else "'score.scaling'"
            )
            yield f"Review the cut-off. A proposed correction needs {needed}."
        elif "intercept_shift" in figures and self._history.model.limits.calibration.target == 1:
            whose = "the" if finding.segment == ALL else "this segment's"
            yield (
                f"Adding {figures['intercept_shift']:+.2f} to {whose} log-odds would have matched "
                f"{finding.period}; it has not been tried on a later cohort."
            )

    def _weakened(self, finding: Finding) -> dict[str, tuple[float, float]]:
        """Features with their information value then and now, the greatest loss first."""
        baseline, judged = (
            self._cohort(period, finding.segment) for period in (DEVELOPMENT, finding.period)
        )
        if not (baseline and judged):
            return {}
        then, now = baseline.cohort.information_values, judged.cohort.information_values
        names = [
            name
            for name in now
            if then.get(name, 0) >= USEFUL_IV and now[name] < KEPT_IV * then[name]
        ]
        names.sort(key=lambda name: now[name] - then[name])
        return {name: (then[name], now[name]) for name in names}

    def _ranking_evidence(self, finding: Finding) -> Iterator[str]:
        figures = self._figures(finding.period, finding.segment)
        if "recall_at_capacity" in figures:
            yield (
                f"Of the cases within each day's capacity, {figures['precision_at_capacity']:.1%} "
                f"were bad, and those were {figures['recall_at_capacity']:.1%} of all bads."
            )
        if weakened := self._weakened(finding):
            names = [f"{name} ({then:.2f} to {now:.2f})" for name, (then, now) in weakened.items()]
            yield f"Information value fell most in {join_names(names[:3])}."
        yield from self._in_sample(finding)

    def _ranking_advice(self, finding: Finding) -> Iterator[str]:
        figures = self._figures(finding.period, finding.segment)
        faulty = [*self._open.of("data"), *self._open.broken_columns(finding.segment)]
        if figures.get("auc", 1) + 3 * figures.get("auc_se", 1) < 0.5:
            yield (
                "The score ranks backwards: before anything else, check that neither it nor "
                "the labels have been reversed."
            )
        else:
            broken = [name for name in self._weakened(finding) if name in faulty]
            yield self._ranking_remedy(finding, broken)

    def _revenue_causes(self, finding: Finding) -> Iterator[str]:
        figures = self._figures(finding.period, finding.segment)
        if self._history.model.has_book_revenue and figures.get("override_revenue"):
            yield (
                f"The book earned {figures['book_revenue']:,.0f}, of which "
                f"{figures['override_revenue']:,.0f} came from accounts booked against the "
                f"cut-off. The model's decisions would have earned {figures['net_revenue']:,.0f}."
            )
            if finding.metric == "book_revenue_fall" and figures["override_revenue"] < 0:
                return
        yield from self._cause_in_the_model(finding)

    def _better_cutoff(self, finding: Finding) -> Iterator[str]:
        model, now = self._history.model, self._figures(finding.period, finding.segment)
        development = self._cohort(DEVELOPMENT, finding.segment)
        judged = self._cohort(finding.period, finding.segment)
        if "best_cutoff_gain" not in now or development is None or judged is None:
            return
        cohort = judged.cohort
        baseline = development.cohort.baseline_for(cohort)
        then = baseline.figures if baseline else {}
        cutoff = model.score.cutoff if cohort.cutoff is None else cohort.cutoff
        if "net_revenue_per_account" not in then or cutoff is None:
            return
        if finding.metric == "book_revenue_fall" and now["override_revenue"] < 0:
            yield "Review the overrides before the cut-off: they lost money."
            return
        tried = "tighter" if model.scores.decision else "other"
        if (gain := now["best_cutoff_gain"]) > 0:
            usual = then["net_revenue_per_account"] * (now["goods"] + now["bads"])
            shortfall = usual - now["net_revenue"]
            share = f"{gain / shortfall:.0%}" if gain < shortfall else "all"
            yield (
                f"With hindsight, a cut-off of {now['best_cutoff']:.4g} in place of "
                f"{cutoff:g} would have earned {gain:,.0f} more, "
                f"which is {share} of the shortfall."
            )
        else:
            yield f"No {tried} cut-off would have earned more."
        if model.scores.decision:
            yield "Declined applicants have no outcomes, so looser cut-offs were not tried."
