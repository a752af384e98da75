"""`run` and `status` for a folder of models."""

import json

import pytest

from scorewatch.pipeline.run import run_step
from scorewatch.queries.reader import histories
from scorewatch.queries.status import model_status
from tests.reports.world import NEVER_STALE
from tests.support.lender import Lender, scorewatch


def modelled(folder, name, **keys):
    """Its file lies in the folder, and its data in a place of its own."""
    paths = {
        "development": {"path": f"{folder}/{name}/development.parquet"},
        "scores": {"path": f"{folder}/{name}/scores/{{date}}.parquet"},
    }
    lender = Lender(folder / name, name)
    lender.file = folder / f"{name}.yaml"
    return lender.describe(**paths, schedule=NEVER_STALE, **keys)


def listed(path):
    result = scorewatch("status", path, "--json")
    return result.status, {each["model"]: each for each in json.loads(result.out)}


def test_no_broken_model_stops_another(tmp_path):
    edited = modelled(tmp_path, "a_edited")
    assert edited.command("freeze").status == 0
    edited.describe(features={"income": "numeric"})
    modelled(tmp_path, "b_missing")
    modelled(tmp_path, "c_drifted", owner="Cards", tier="high").deliver("2025-03-03", shift=1)
    modelled(tmp_path, "d_sound", owner="Retail", tier=1).deliver("2025-03-03")
    (tmp_path / "0_typo.yml").write_text("name: typo\nscroe: {column: pd}\n")

    ran = scorewatch("run", tmp_path, "--date", "2025-03-03")
    assert ran.status == 2
    for said in ("Did you mean 'score'?", "a_edited: Version 1", "b_missing: ", "2 of 5 models"):
        assert said in ran.err
    status, models = listed(tmp_path)
    assert status == 2
    assert [(name, each["state"]) for name, each in models.items()] == [
        ("0_typo.yml", "broken"),
        ("a_edited", "broken"),
        ("c_drifted", "red"),
        ("b_missing", "red"),
        ("d_sound", "green"),
    ]
    sound = models["d_sound"]
    assert (sound["owner"], sound["tier"], sound["last_night"]) == ("Retail", 1, "2025-03-03")
    assert "features.channel" in models["a_edited"]["summary"]
    assert listed(tmp_path / "d_sound.yaml") == (0, {"d_sound": sound})
    assert listed(tmp_path / "0_typo.yml") == (2, {"0_typo.yml": models["0_typo.yml"]})
    table = scorewatch("status", tmp_path).out.splitlines()
    assert table[3].split()[:5] == ["c_drifted", "1", "red", "high", "Cards"]
    assert table[-1] == "In all: 2 broken, 2 red, 1 green."


@pytest.mark.parametrize("command", [("status",), ("run", "--date", "2025-03-03")])
def test_a_folder_without_model_files_is_a_wrong_call(tmp_path, command):
    result = scorewatch(command[0], tmp_path, *command[1:])
    assert (result.status, "holds no model file" in result.err) == (2, True)


def test_the_nights_summary_is_what_the_figures_say_and_goes_when_they_change(lender, each_store):
    lender.describe(schedule=NEVER_STALE).deliver_days("2025-03-03", "2025-03-04")
    lender.run("2025-03-03")
    stored = model_status(lender.model)
    assert stored.history.version.glance
    psi = lender.figures("2025-02-02/2025-03-03").value["psi"]
    assert (stored.state, stored.latest_psi) == ("green", pytest.approx(psi))
    histories("loans")[0].version.updated(glance=None)
    live = model_status(lender.model)
    assert (live.reason, live.recent_psi) == (stored.reason, stored.recent_psi)

    lender.run("2025-03-03")
    for step in ("count", "stability"):
        run_step(step, lender.model, stored.last_night.replace(day=4))
    assert model_status(lender.model).state == "inconclusive"


def test_two_files_of_one_name_are_one_fault_and_a_folder_is_no_model(tmp_path):
    (tmp_path / "copy.yml").write_text(modelled(tmp_path, "loans").file.read_text())
    for command in (
        ["run", "--date", "2025-03-03"],
        ["status"],
        ["report", "-o", tmp_path / "a.html"],
    ):
        result = scorewatch(*command, tmp_path)
        assert (result.out + result.err).count("share the name 'loans'") == 1
    assert "takes one model file" in scorewatch("check", tmp_path).err
