"""Explain a calibration, ranking or revenue alert by the classes behind it."""

from collections.abc import Iterator

from scorewatch.checks.cohorts.cohort_explainer import CohortExplainer
from scorewatch.common.periods import DEVELOPMENT, Period
from scorewatch.model_types.multiclass.stored import against_the_rest, confusion_cells
from scorewatch.schemas.text_formatting import join_names
from scorewatch.schemas.verdict import Finding

_MOST_NAMED = 5


class ClassDiagnosis(CohortExplainer):
    def evidence(self, finding: Finding) -> Iterator[str]:
        if finding.kind == "calibration":
            yield from self._shares(finding)
        elif finding.kind == "ranking":
            yield from self._ginis(finding)
            yield from self._in_sample(finding)
        else:
            yield from self._costliest_cell(finding)
            yield from self._cause_in_the_model(finding)

    def advice(self, finding: Finding) -> Iterator[str]:
        backwards = [
            repr(name)
            for name, own in self._classes(finding.period, finding).items()
            if own.get("auc", 1) + 3 * own.get("auc_se", 1) < 0.5
        ]
        if backwards:
            yield (
                f"The probabilities of {join_names(backwards)} rank backwards: "
                "before anything else, "
                "check that no columns or labels have been swapped."
            )
        elif finding.kind == "calibration":
            yield from self._recalibration(finding)
        elif finding.kind == "ranking":
            yield self._ranking_remedy(finding)

    def _untried_correction(self, finding: Finding) -> Iterator[str]:
        yield (
            "Refit the probabilities of all classes together on the latest cohorts, and start "
            "a new version whose development sample has the new ones."
        )

    def _classes(self, period: Period, finding: Finding) -> dict[str, dict[str, float]]:
        performance = self._performance(period, finding.segment)
        classes = against_the_rest(self._history.model, performance) if performance else {}
        return {name: own.figures for name, own in classes.items() if own.n}

    def _shares(self, finding: Finding) -> Iterator[str]:
        classes = self._classes(finding.period, finding)
        gaps = {name: abs(own["bads"] - own["expected_bads"]) for name, own in classes.items()}
        shares = [
            f"{name!r} has {classes[name]['bad_rate']:.1%} "
            f"for {classes[name]['expected_bad_rate']:.1%} expected"
            for name in sorted(gaps, key=lambda name: -gaps[name])
        ]
        if shares:
            yield f"Of all the accounts, {join_names(shares, _MOST_NAMED)}."
        slope = classes.get(finding.of_class, {}).get("calibration_slope")
        if finding.half and slope is not None:
            yield (
                f"The calibration slope of {finding.of_class!r} is {slope:.2f}: under 1 the "
                "probabilities are too extreme, and over 1 too timid."
            )

    def _ginis(self, finding: Finding) -> Iterator[str]:
        then, now = (
            {
                name: own["gini"]
                for name, own in self._classes(period, finding).items()
                if "gini" in own
            }
            for period in (DEVELOPMENT, finding.period)
        )
        names = sorted(
            (name for name in now if name in then), key=lambda name: now[name] - then[name]
        )
        if moves := [f"{then[name]:.2f} to {now[name]:.2f} for {name!r}" for name in names]:
            yield f"Against the other classes, Gini went from {join_names(moves, _MOST_NAMED)}."

    def _costliest_cell(self, finding: Finding) -> Iterator[str]:
        model = self._history.model
        assert model.revenue
        shares = []
        for period in (DEVELOPMENT, finding.period):
            performance = self._performance(period, finding.segment)
            if not (performance and performance.n):
                return
            cells = {(actual, said): n for actual, said, n in confusion_cells(model, performance)}
            shares.append({cell: rows / sum(cells.values()) for cell, rows in cells.items()})
        then, now = shares
        changes = {
            (actual, predicted): (now[actual, predicted] - then[actual, predicted]) * money
            for actual, row in model.revenue.cells.items()
            for predicted, money in row.items()
        }
        worst = min(changes, key=changes.__getitem__, default=None)
        if worst and changes[worst] < 0:
            yield (
                f"The costliest change is in the accounts of the class {worst[0]!r} that were "
                f"predicted {worst[1]!r}: {now[worst]:.1%} of all, from {then[worst]:.1%}."
            )
