"""The expectation behind an alert, with the result that Great Expectations gave."""

from scorewatch.queries.validations import observed_value, validation_behind
from scorewatch.reports.blocks import Card, Table, figure
from scorewatch.schemas.verdict import Finding
from scorewatch.store.versions import Version


def expectation_card(version: Version, finding: Finding) -> Card:
    facts: list[tuple[str, str | float | None]] = [
        ("Expectation", finding.expectation),
        ("Period", str(finding.period)),
    ]
    if "p_value" in finding.evidence:
        facts.append(("p-value", finding.evidence["p_value"]))
    note = "No result of it is stored."
    if validation := validation_behind(version, finding):
        (result,) = validation.results
        arguments, counts = result["expectation_config"]["kwargs"], result["result"]
        if "unexpected_list" in counts:
            facts.append(("Observed value", observed_value(finding, result)))
        facts += [
            (label, str(arguments[key]))
            for key, label in (("min_value", "Lower bound"), ("max_value", "Upper bound"))
            if arguments.get(key) is not None
        ]
        if "unexpected_count" in counts:
            judged = counts["element_count"] - counts.get("missing_count", 0)
            facts.append(("Rows judged", f"{judged:,}"))
            facts.append(("Rows that failed", f"{counts['unexpected_count']:,}"))
        facts.append(("Result", "Passed" if result["success"] else "Failed"))
        note = (
            f"As stored by the run for {validation.night}. The counts are of all the rows that "
            "went through the suite together, which in a backfill are those of many nights."
        )
    header = ["Item", "Value"]
    shown = [(name, _format_fact(name, fact)) for name, fact in facts]
    return Card(
        "expectation",
        "The expectation that failed",
        note,
        table=Table(header, shown),
        export=Table(header, [(name, str(fact)) for name, fact in facts]).to_arrow,
        segment=finding.segment,
    )


def _format_fact(name: str, fact: str | float | None) -> str:
    if not isinstance(fact, float):
        return str(fact)
    return figure(fact, "p").text if name == "p-value" else f"{fact:,.6g}"
