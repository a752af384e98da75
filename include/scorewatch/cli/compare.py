"""The `compare` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scorewatch.cli.arguments import aligned, load

if TYPE_CHECKING:
    from scorewatch.metrics.comparison import Difference, SwapSet
    from scorewatch.pipeline.compare import Contest
    from scorewatch.schemas.model_comparison import ModelComparison

commands = typer.Typer()

SIGNIFICANCE = 0.05


@commands.command()
def compare(
    first: Annotated[Path, typer.Argument(metavar="MODEL_A", help="Gives outcomes and revenue.")],
    second: Annotated[Path, typer.Argument(metavar="MODEL_B")],
    period: Annotated[str | None, typer.Option(help="Only those scored in, say, 2026-Q1.")] = None,
) -> None:
    """Compare two models on the same matured accounts."""
    models = load(first), load(second)
    from scorewatch.common.periods import Period
    from scorewatch.pipeline.compare import compare_models

    contest = compare_models(*models, Period.parse(period) if period else None)
    same_name = models[0].name == models[1].name
    a, b = (f"{it.name} {it.version}" if same_name else it.name for it in models)
    typer.echo("\n".join(_report(contest, a, b)))


def _report(contest: Contest, a: str, b: str) -> Iterator[str]:
    from scorewatch.schemas.model_comparison import ModelComparison

    found, months = contest.comparison, contest.months
    yield f"{found.n:,} matured accounts, scored by both models from {months[0]} to {months[-1]}."
    if contest.skipped:
        yield f"Left out for incomplete outcomes: {', '.join(map(str, contest.skipped))}."
    yield ""
    if isinstance(found, ModelComparison):
        yield from _rivalry(found, a, b)
        return
    for name, difference, verb, style in (
        ("net_revenue", found.net_revenue, "earns more", ",.2f"),
        ("auc", found.auc, "ranks better (AUC)", ".4f"),
    ):
        if difference:
            yield _verdict(difference, a, b, verb, style)
        else:
            yield f"No {name} can be compared: {found.undefined[name]}."
    if contest.unobserved:
        yield (
            f"{b} would also accept {contest.unobserved:,} applicants who were not booked. "
            "Nobody knows how they would have done, so they count for neither model."
        )
    rows: list[tuple[str, ...]] = [("", a, b)]
    for name in dict.fromkeys([*contest.confusion[0], *contest.confusion[1]]):
        style = ",.0f" if name in ("tp", "fp", "fn", "tn") else ".4f"
        rows.append((name, *(_number(it.get(name), style) for it in contest.confusion)))
    for name, both, style in (
        ("auc", found.auc, ".4f"),
        ("net_revenue", found.net_revenue, ",.2f"),
    ):
        if both:
            rows.append((name, _number(both.a, style), _number(both.b, style)))
    yield ""
    yield from aligned(rows)
    if found.swap_set:
        yield ""
        yield from aligned(list(_swap_rows(found.swap_set, a, b)))
    yield from _at_equal_approval(contest, a, b)


def _at_equal_approval(contest: Contest, a: str, b: str) -> Iterator[str]:
    """A looser cut-off alone can earn more, so this sets the cut-offs aside."""
    first, n = contest.at_equal_approval[0], contest.comparison.n
    whose = f", as {a}'s cut-off does" if first.is_own else ""
    yield f"\nAt equal approval rates, if each accepts {first.rate:.1%} of these accounts{whose}:"
    yield _verdict(first.bads, b, a, "accepts fewer bads", ",.1f")
    if first.net_revenue:
        yield _verdict(first.net_revenue, a, b, "earns more", ",.2f")
    rows = [["approval rate", f"{a} bad rate", f"{b} bad rate", "p"]]
    rows[0] += [f"{a} earns", f"{b} earns", "p"] if first.net_revenue else []
    for each in contest.at_equal_approval:
        bad_rates = (f"{bads / (each.rate * n):.2%}" for bads in (each.bads.a, each.bads.b))
        rows.append([f"{each.rate:.1%}", *bad_rates, f"{each.bads.p_value:.2g}"])
        if money := each.net_revenue:
            rows[-1] += [f"{money.a:,.2f}", f"{money.b:,.2f}", f"{money.p_value:.2g}"]
    yield ""
    yield from aligned(rows)


def _rivalry(found: ModelComparison, a: str, b: str) -> Iterator[str]:
    for difference, verb, style in found.leads:
        yield _verdict(difference, a, b, verb, style)
    names = dict.fromkeys(name for figures in found.figures for name in figures)
    rows = [(name, *(_number(it.get(name), ",.4f") for it in found.figures)) for name in names]
    yield ""
    yield from aligned([("", a, b), *rows])


def _verdict(difference: Difference, a: str, b: str, verb: str, style: str) -> str:
    if difference.value == 0:
        return f"Neither model {verb}."
    winner, sign = (a, 1) if difference.value > 0 else (b, -1)
    low, high = sorted((sign * difference.low, sign * difference.high))
    chance = "could be" if difference.p_value >= SIGNIFICANCE else "is unlikely to be"
    return (
        f"{winner} {verb}, by {abs(difference.value):{style}} (95% interval {low:{style}} to "
        f"{high:{style}}, paired p = {difference.p_value:.2g}). That {chance} chance."
    )


def _swap_rows(swaps: SwapSet, a: str, b: str) -> Iterator[tuple[str, ...]]:
    yield "accepted by", "accounts", "bads", "bad rate", f"{a} earns", f"{b} earns"
    for name, (_, it) in zip(("both", f"{a} only", f"{b} only", "neither"), swaps, strict=True):
        rate = _number(it.bads / it.n if it.n else None, ".1%")
        money = (_number(each, ",.2f") for each in (it.net_revenue_a, it.net_revenue_b))
        yield name, f"{it.n:,.0f}", f"{it.bads:,.0f}", rate, *money


def _number(value: float | None, style: str) -> str:
    return "-" if value is None else f"{value:{style}}"
