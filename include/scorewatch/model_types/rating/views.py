"""A binary model's views, with its bands as grades; and those of migration."""

from calendar import month_name
from collections.abc import Iterable, Iterator

from scorewatch.config.grades import compute_grade_scores
from scorewatch.config.model import Model
from scorewatch.metrics.results import Performance
from scorewatch.model_types.binary.views import VIEWS as BINARY
from scorewatch.model_types.rating import migration_cards
from scorewatch.model_types.rating.bands import by_grade
from scorewatch.model_types.rating.sheets import add_cohort_sheets, add_month_sheets
from scorewatch.model_types.rating.watch import MOVES
from scorewatch.queries.judged_cohorts import JudgedCohort
from scorewatch.reports.blocks import Card, Cell, Choice, Line, Section, Table, figure
from scorewatch.reports.kind_views import MonthEndViews
from scorewatch.reports.scope import Scope

_METHODS = {
    "Grades": "Each grade is held against its PD by Jeffreys' test and, where a correlation is "
    "given, by the one-factor test of Basel Working Paper 14, on which the alerts then rest. "
    "Accounts in a default grade are left out of stability and of the cohorts.",
    "Migration": "From each account's last grade in one month to its last in another. Bandwidths, "
    "the cells' tests and the Herfindahl index follow the ECB's instructions for reporting "
    "validation results (February 2019), and raise no alert. The alert holds a month's odds of a "
    "move against the model's own last 24 months, allowing for its mix of grades and its seasons.",
}


def _cohort_section(scope: Scope, judged: JudgedCohort, choices: Iterable[Choice]) -> Section:
    section, now = BINARY.cohort_section(scope, judged, choices), judged.cohort.performance
    section.cards = [
        _grades(scope, now) if now and card.id == "bands" else card for card in section.cards
    ]
    return section


def _grades(scope: Scope, now: Performance) -> Card:
    score, safer_rate = scope.model.score, 0.0
    rows: list[Line] = []
    for name, band in by_grade(score, now).items():
        rate = band.bads / band.n
        rows.append(
            [
                Cell(name, note="below the grade before" if rate < safer_rate else ""),
                *(figure(band.n, ",.0f"), figure(band.bads, ",.0f"), figure(rate, ".2%")),
                figure(band.expected and band.expected / band.n, ".2%"),
                *(figure(band.jeffreys_p, "p"), figure(band.correlated_p, "p")),
            ]
        )
        safer_rate = rate
    header = ["Grade", "Accounts", "Bads", "Bad rate", "PD", "Jeffreys p", "Correlated p"]
    width, note = -3, "The grades have no PDs to be tested against."
    if "expected_bads" in now.figures:
        width = -1 if score.correlation is None else len(header)
        note = "A small p says that the grade had more bads than its PD allows."
    table = Table(header[:width], [row[:width] for row in rows])
    return Card("bands", "Bads by grade", note, table=table, across=2)


def _cohort_limits(model: Model) -> Iterator[list[str]]:
    yield from BINARY.limits(model)
    level, order = model.limits.calibration, model.limits.ranking
    yield [
        "One grade's actual/expected bads",
        *(f"over {level.red[1]:g}", "", f"{level.significance:g} ÷ (5 × grades)"),
    ]
    yield [
        "A grade's bad rate over a riskier one's",
        *(f"over {level.amber[1]:g}", "", f"{order.significance:g} ÷ (5 × pairs)"),
    ]


def _migration_limits(model: Model) -> Iterator[list[str]]:
    limits = model.limits.migration
    sizes = (f"{times:g} times the usual odds, either way" for times in (limits.amber, limits.red))
    level = f"{limits.significance:g} ÷ ({len(MOVES)} × segments)"
    yield ["Downgrades, upgrades and jumps", *sizes, level]
    if reviews := ", ".join(month_name[number] for number in limits.review_months):
        yield [
            f"Moves in the review of {reviews}",
            "the same, beside last year's review",
            "",
            level,
        ]
    gone = f"{limits.exits:.0%} more of them than usual is a data alert"
    yield ["Accounts that leave in a month", gone, "", level]


def _definitions(model: Model) -> Iterator[tuple[str, str]]:
    score, rows = model.score, dict(BINARY.definitions(model))
    if score.has_grade_names:
        rows["Score"] = f"{score.column} (grade)"
        if score.cutoff is not None:
            declined = score.grades[compute_grade_scores(score.grades).index(score.cutoff)]
            rows["Cut-off"] = f"{declined.name} or riskier"
    described = []
    for grade in score.listed_grades:
        facts = [] if grade.up_to is None else [f"to {grade.up_to:g}"]
        facts += ["withdrawn"] if grade.withdrawn else []
        facts += ["default"] if grade.default else [] if grade.pd is None else [f"PD {grade.pd:g}"]
        described.append(grade.name + (f" ({', '.join(facts)})" if facts else ""))
    yield from rows.items()
    yield "Grades", "; ".join(described)


VIEWS = BINARY._replace(
    cohort_section=_cohort_section,
    limits=_cohort_limits,
    definitions=_definitions,
    methods={**BINARY.methods, **_METHODS},
    sheets=add_cohort_sheets,
    month_ends=MonthEndViews(
        migration_cards.sections,
        migration_cards.tile,
        migration_cards.evidence,
        _migration_limits,
        add_month_sheets,
    ),
)
