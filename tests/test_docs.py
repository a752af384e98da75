"""The manual's examples run and give the figures shown, and its tables name what the code has."""

import doctest
import os
import re
import subprocess
import sys
import typing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
import yaml
from pydantic import BaseModel
from scipy import stats

from scorewatch.cli.main import app
from scorewatch.config.load import load_model
from scorewatch.config.model import Model
from scorewatch.queries.tables import tables_for
from tests.support.lender import OUTCOMES, exported

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def named(file):
    return str(file.relative_to(ROOT))


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def fenced(text):
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def blocks(name, language):
    return [code for its_language, code in fenced(page(name)) if its_language == language]


def table_under(name, heading):
    """The first table after a heading, as text."""
    lines = re.search(
        rf"^#+ {heading}\n.*?((?:^\|[^\n]*\n)+)", page(name), re.DOTALL | re.MULTILINE
    )
    header, _, *rows = (
        [cell.strip(" `").replace(",", "") for cell in line.split("|")[1:-1]]
        for line in lines[1].splitlines()
    )
    return pd.DataFrame(rows, columns=header)


def run_examples(folder, *names):
    script = [
        code if language == "sh" else f"python - <<'END'\n{code}END"
        for name in names
        for language, code in fenced(page(name))
    ]
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", "\n".join(script)],
        cwd=folder,
        env=variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_tutorial_goes_as_told_and_its_backup_restores(tmp_path, monkeypatch):
    said = run_examples(tmp_path, "tutorial", "operations")
    assert "loans earns more" in said
    assert blocks("alerts", "text")[0] in said
    assert len(list((tmp_path / "results/outbox").glob("loans.2026-05-31*"))) == 0
    assert len(list((tmp_path / "results/outbox").glob("loans.2026-06-30*"))) == 1
    monkeypatch.setenv("SCOREWATCH_HOME", str(tmp_path / "backup"))
    names = tables_for(load_model(tmp_path / "loans.yaml"))
    tables = {name: exported(tmp_path / "loans.yaml", name) for name in names}
    assert tables["alerts"].loc[0, ["action", "state"]].tolist() == ["recalibrate", "acknowledged"]
    assert "stability" not in set(tables["alerts"].kind)
    assert tables["recalibration"].held.all()
    shown = table_under("versions", "Recalibrating").astype(float)
    proposed = tables["recalibration"].set_index("old").new
    assert proposed[shown.Old].round(4).tolist() == shown.New.tolist()
    reference = page("reference/exports")
    for name, table in tables.items():
        assert f"| `{name}` | `{', '.join(table.columns[2:])}` |" in reference
    for metric in set(tables["measurements"].metric):
        assert f"`{re.sub('^(accounts|estimated)_', '', metric)}`" in reference


@pytest.mark.parametrize("file", [it for it in PAGES if "```pycon" in it.read_text()], ids=named)
def test_python_gives_what_is_shown(file):
    session = "\n".join(code for language, code in fenced(file.read_text()) if language == "pycon")
    examples = doctest.DocTestParser().get_doctest(session, {}, named(file), None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    assert tried and not failed


def test_the_worked_cohort_matures_on_its_day_with_the_fates_shown(lender):
    accounts = table_under("figures", "Who is in a cohort").rename(columns={"Account": "id"})
    *_, last_status, matures = table_under("figures", "When a month matures").Date
    months = ["Dec", "Jan", "Feb", "Mar", "Apr"]
    ends = dict(zip(months, pd.date_range(end=last_status, periods=5, freq="ME"), strict=True))
    statuses = accounts.rename(columns=ends).melt("id", list(ends.values()), "as_of", "dpd")
    lender.write("outcomes/statuses.csv", statuses[statuses.dpd != ""])
    lender.write("scores.csv", accounts[["id", "Scored", "Decision"]].assign(pd=0.05))
    lender.describe(
        features={},
        development={"label": "bad", "bad": [1]},
        scores={
            "path": "scores.csv",
            "date": "Scored",
            "cadence": "monthly",
            "until": "2026-01-31",
            "booked": {"column": "Decision", "values": ["approved"]},
        },
        outcomes=yaml.safe_load(blocks("setup", "yaml")[-1])["outcomes"]
        | {"path": "outcomes/*.csv", "label": "dpd", "window": "3 months"},
    )
    lender.run(last_status, first="2026-01-01")
    assert lender.figures("2026-01").reason.auc == f"matures on {matures}"
    lender.run(matures)
    figures = lender.figures("2026-01")
    assert figures.value[["bad_rate", "coverage"]].tolist() == pytest.approx([1 / 3, 0.8])
    assert figures.status.bad_rate == "inconclusive"
    assert len(lender.alerts("data")) == 1
    lender.command("accounts", "--period", "2026-01", "-o", lender.folder / "accounts.csv")
    fates = pd.read_csv(lender.folder / "accounts.csv").sort_values("id").fate
    assert fates.tolist() == accounts.Fate.tolist()


def test_the_worked_months_have_the_statuses_shown(lender):
    months = table_under("figures", "Why a small month is inconclusive")
    months.index = pd.date_range("2026-01-31", periods=len(months), freq="ME")
    lender.describe(
        features={}, outcomes=OUTCOMES, scores={"cadence": "monthly", "until": "2026-04-30"}
    )
    for end, month in months.iterrows():
        rows, bads = int(month.Accounts), int(month.Bads)
        # A fifth of the bads are in the safer half, as its probabilities say.
        safe_bads = round(bads / 5)
        is_bad = np.arange(rows // 2) < np.array([[safe_bads], [bads - safe_bads]])
        scores = {
            "id": end.month * 10_000 + np.arange(rows),
            "pd": np.repeat([0.02, 0.08], rows // 2),
        }
        lender.deliver(end, pd.DataFrame(scores | {"bad": is_bad.ravel().astype(int)}))
        low, high = stats.beta.ppf([0.05, 0.95], bads + 0.5, rows - bads + 0.5) / 0.05
        assert month["Its 90% interval"] == f"{low:.2f} to {high:.2f}"
    lender.run("2026-05-31", first="2026-01-01")
    rates = lender.export("measurements").query("metric == 'bad_rate'").set_index("period")
    assert rates.status[months.index.strftime("%Y-%m")].tolist() == months.Status.tolist()
    assert f"> {rates.reason['2026-01']}\n" in page("figures")


def test_the_model_files_examples_load_and_show_the_true_defaults(tmp_path):
    whole = blocks("scorecards", "yaml")[0] + "".join(blocks("reference/model-file", "yaml"))
    (file := tmp_path / "model.yaml").write_text(whole)
    shown = load_model(file).limits.model_dump(exclude_defaults=True)
    assert {name: set(keys) for name, keys in shown.items()} == {
        "stability": {"columns"},
        "decisions": {"declines"},
        "ranking": {"min_auc", "min_ks"},
        "data": {"closed_segments"},
    }


@pytest.mark.parametrize("name", ["scorecards", "values", "classes", "capacity", "fairness"])
def test_each_kinds_keys_make_a_model(lender, name):
    for code in blocks(name, "yaml"):
        (file := lender.folder / "shown.yaml").write_text(
            yaml.safe_dump(lender.keys | yaml.safe_load(code))
        )
        assert load_model(file).model_fields_set >= set(yaml.safe_load(code))


def keys_of(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield from (field.alias or name, *keys_of(field.annotation))
    for argument in typing.get_args(annotation):
        yield from keys_of(argument)


def test_every_key_is_documented():
    text = page("reference/model-file") + page("reference/sources")
    keys = set(keys_of(Model)) - {"count", "unit"}
    assert {key for key in keys if not re.search(rf"`{key}`|\b{key}:", text)} == set()


def test_the_commands_and_options_are_those_that_the_program_has():
    listed = dict(
        re.findall(
            r"^\| `([a-z]+)\b([^`]*)` \|",
            page("reference/commands").split("| Exit")[0],
            re.MULTILINE,
        )
    )
    del listed["scorewatch"]
    commands = typer.main.get_command(app).commands
    assert set(listed) == set(commands)
    for name, command in commands.items():
        options = [set(it.opts) for it in command.params if it.param_type_name == "option"]
        assert all(spellings & set(re.findall(r"-[\w-]+", listed[name])) for spellings in options)
        for file in PAGES:
            for call in re.findall(rf"scorewatch {name} ([^`\n]*)", file.read_text()):
                assert set(re.findall(r" (--?[a-z-]+)", call)) <= set().union(*options), call


@pytest.mark.parametrize("file", [*PAGES, ROOT / "CHANGELOG.md"], ids=named)
def test_links_lead_somewhere(file):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", file.read_text()):
        target = file.parent / path if path else file
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings
            ]


@pytest.mark.parametrize("name", ["architecture", "contributing"])
def test_the_code_is_where_it_is_said_to_be(name):
    for path in re.findall(r"`([\w/]+(?:\.py|\.sql|/))`", page(name)):
        assert (ROOT / path).exists() or any((ROOT / "include/scorewatch").rglob(path)), path
