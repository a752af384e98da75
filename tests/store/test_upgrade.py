"""The released store and ledger on their first night under today's rules."""

import gzip
import json
import multiprocessing
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from itertools import count

import pandas as pd
import pytest

from tests.store.release import LAST_NIGHT, NEXT_NIGHT, RELEASED
from tests.support.harm import run_in_child
from tests.support.lender import exported, scorewatch


def unpacked(home, fixture="1"):
    shutil.copytree(RELEASED / fixture, home)
    (home / "scorewatch.db").write_bytes(gzip.decompress((home / "scorewatch.db.gz").read_bytes()))
    return home / "loans.yaml"


def figures_after_a_night(model):
    assert scorewatch("run", model, "--date", NEXT_NIGHT).status == 0
    return exported(model, "measurements")


def run_until_killed(model, commit_number, output_path):
    """Run the next night in a child process, which is killed just before this commit."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.support.harm", "scorewatch.pipeline.performance"])
    arguments = model, ["--date", NEXT_NIGHT], dict(os.environ), output_path, commit_number
    (child := context.Process(target=run_in_child, args=arguments)).start()
    child.join()
    assert child.exitcode == -signal.SIGKILL


def test_repeated_kills_during_the_upgrade_of_revision_2_lose_nothing(home, tmp_path, monkeypatch):
    expected = figures_after_a_night(unpacked(home, "2-scorecard"))
    model = unpacked(directory := tmp_path / "killed", "2-scorecard")
    monkeypatch.setenv("SCOREWATCH_HOME", str(directory))
    # The first commit is the migration's. The fixture has no deliveries of scores.
    for commit_number in (1, 2, 4, 7, 10):
        run_until_killed(model, commit_number, tmp_path / "output")
    pd.testing.assert_frame_equal(figures_after_a_night(model), expected)


def test_a_kill_during_the_upgrade_loses_nothing(home, tmp_path, monkeypatch):
    expected, files = figures_after_a_night(unpacked(home)), len([*home.rglob("*.parquet")])
    # Through the store's migration and the ledger's, which end before the first cohort is stored.
    for commit in count(1, 3):
        model = unpacked(folder := tmp_path / str(commit))
        monkeypatch.setenv("SCOREWATCH_HOME", str(folder))
        run_until_killed(model, commit, tmp_path / "output")
        has_outcomes = any(folder.rglob("outcomes-*"))
        pd.testing.assert_frame_equal(figures_after_a_night(model), expected)
        assert len([*folder.rglob("*.parquet")]) == files
        if has_outcomes:
            break
    assert commit > 5


def test_a_figure_that_todays_rules_change_is_restated_with_the_reason(home):
    model = unpacked(home)
    # As if the released rules had counted February otherwise.
    with closing(sqlite3.connect(home / "scorewatch.db")) as store, store:
        where = "kind = 'cohort' AND segment = 'all' AND ends_on = '2026-02-28'"
        number, body = store.execute(
            f"SELECT max(id), body FROM scorewatch_records WHERE {where}"
        ).fetchone()
        cohort = json.loads(body)
        bads, cohort["performance"]["figures"]["bads"] = cohort["performance"]["figures"]["bads"], 7
        store.execute(
            "UPDATE scorewatch_records SET body = ? WHERE id = ?",
            [json.dumps(cohort).encode(), number],
        )
    asked = "metric == 'bads' and segment == 'all'"
    now = figures_after_a_night(model).query(asked).set_index("period")
    then = exported(model, "measurements", "--as-of", LAST_NIGHT).query(asked).set_index("period")
    assert (then.value["2026-02"], now.value["2026-02"]) == (7, bads)
    assert now.reason["2026-02"].startswith("restated: Scorewatch now counts")
    assert now.reason.drop("2026-02").isna().all()


def test_cohorts_whose_outcomes_were_archived_before_the_upgrade_stand(home):
    model = unpacked(home)
    asked = "period == '2026-01' and metric in ('auc', 'bads', 'coverage')"
    before = exported(model, "measurements").query(asked)
    outcomes = pd.read_csv(home / "outcomes.csv")
    outcomes[outcomes.on > "2026-02"].to_csv(home / "outcomes.csv", index=False)
    after = figures_after_a_night(model)
    assert after.query(asked).value.tolist() == before.value.tolist()
    assert after.query("period == '2026-04' and metric == 'coverage'").value.min() == 1


@pytest.mark.parametrize("share", [0.2, 0.42])
def test_a_released_ledger_file_that_is_damaged_gives_no_figure(home, share):
    model, file = unpacked(home), next(home.rglob("2026-04-01.*"))
    content = bytearray(file.read_bytes())
    start = int(len(content) * share)
    content[start : start + 400] = bytes(400)
    file.write_bytes(content)
    assert (
        figures_after_a_night(model)
        .query("period == '2026-04' and metric == 'auc'")
        .value.isna()
        .all()
    )
    assert "ledger" in set(exported(model, "alerts").subject)


@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_text("a,b")])
def test_outcomes_that_are_gone_or_unreadable_take_no_released_figure_away(home, harm):
    model, asked = unpacked(home), "period == '2026-01' and metric in ('auc', 'bads', 'coverage')"
    before, outcomes = (
        exported(model, "measurements").query(asked),
        pd.read_csv(home / "outcomes.csv"),
    )
    harm(home / "outcomes.csv")
    assert scorewatch("run", model, "--date", "2026-05-31").status == 1
    assert exported(model, "measurements").query(asked).value.tolist() == before.value.tolist()
    outcomes[outcomes.on > "2026-03"].to_csv(home / "outcomes.csv", index=False)
    assert figures_after_a_night(model).query(asked).value.tolist() == before.value.tolist()
