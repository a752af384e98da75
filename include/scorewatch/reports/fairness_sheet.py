"""The workbook's sheet of fairness: each group's counts, and its ratio recomputed from them."""

from typing import Any

from scorewatch.metrics.fairness import RATIO
from scorewatch.queries.fairness import JudgedParity, parities
from scorewatch.reports.scope import Scope
from scorewatch.reports.sheets import Formula, Sheet, Value
from scorewatch.reports.views.fairness_cards import fairness_sections
from scorewatch.reports.wording import LOOKS
from scorewatch.schemas.groups import BEST_GROUP_RATIO

_FURTHER = ("approval_gap", "adverse_impact_p", "score_smd", "override_rate")


def fairness_sheet(book: Any, scopes: list[Scope]) -> None:
    if not any(scope.model.fairness for scope in scopes):
        return
    sheet = Sheet(book, "Fairness", [16, 13, 24, 24, *[14] * 9, 24, *[14] * 3])
    sheet.header(
        [
            *("Version", "Period", "Group", "Reference", "Rows", "Approval rate"),
            *("Reported ratio", "Recomputed ratio", "Status"),
            *("Approval gap", "Fisher's p", "Score SMD", "Override rate"),
            *("Best other group", "Reported ratio to it", "Recomputed ratio to it", "Its status"),
        ]
    )
    for scope in scopes:
        for attribute in scope.model.fairness:
            for each in parities(scope.history, attribute, last=scope.until):
                _period(sheet, scope.history.version.version, each)
    sheet.add([])
    sheet.cards(card for section in fairness_sections(scopes[0], "month") for card in section.cards)


def _period(sheet: Sheet, version: str, judged: JudgedParity) -> None:
    parity = judged.parity
    row_of = {group.segment: sheet.row + place for place, group in enumerate(parity.groups)}
    for group in parity.groups:
        ratio, recomputed = group.figures.get(RATIO), None
        if ratio is not None:
            recomputed = Formula(f"=F{sheet.row}/F{row_of[parity.reference]}", ratio)
        against_best: list[Value] = []
        if group.best_group:
            best_ratio = group.figures[BEST_GROUP_RATIO]
            formula = Formula(f"=F{sheet.row}/F{row_of[group.best_group]}", best_ratio)
            status = judged.assessment(group.segment, BEST_GROUP_RATIO).status
            against_best = [group.best_group, best_ratio, formula, LOOKS[status].word]
        sheet.add(
            [
                *(version, str(judged.period), group.segment, parity.reference, group.rows),
                *(group.figures.get("approval_rate"), ratio, recomputed),
                LOOKS[judged.assessment(group.segment).status].word,
                *map(group.figures.get, _FURTHER),
                *against_best,
            ]
        )
