"""The built wheel, installed where the checkout cannot be imported. Needs no network."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.deploy.stack import CHECKOUT

IN_AIRFLOW = """
import json, sys
import scorewatch
from airflow import plugins_manager
from airflow.dag_processing.dagbag import DagBag
apps = [it["url_prefix"] for it in plugins_manager.get_fastapi_plugins()[0]]
import scorewatch.airflow.pages.app
dags = DagBag(sys.argv[1])
errors = plugins_manager.get_import_errors() | dags.import_errors
print(json.dumps([scorewatch.__file__, apps, sorted(dags.dags), errors]))
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """From no more than the image is given, and less what Git is told to ignore."""
    source = tmp_path_factory.mktemp("source")
    rules = (CHECKOUT / ".dockerignore").read_text().split()
    for name in [".gitignore", *(rule[1:] for rule in rules if rule.startswith("!"))]:
        copy = shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy
        copy(CHECKOUT / name, source / name)
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=source)
    (wheel,) = source.glob("dist/*.whl")
    return wheel


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder, symlinks=True)
    uv = shutil.which("uv", path=Path(sys.executable).parent) or "uv"
    options = ("--offline", "--no-cache", "--no-deps", "--python", folder / "bin/python")
    run(uv, "pip", "install", *options, wheel)
    (packages,) = folder.glob("lib/*/site-packages")
    for dependency in Path(sysconfig.get_path("purelib")).iterdir():
        if "scorewatch" not in dependency.name:
            (packages / dependency.name).symlink_to(dependency)
    return folder / "bin"


def test_the_wheel_holds_every_file_of_the_package(wheel):
    include = CHECKOUT / "include"
    files = (it for it in (include / "scorewatch").rglob("*") if it.is_file())
    expected = {str(it.relative_to(include)) for it in files if "__pycache__" not in it.parts}
    with ZipFile(wheel) as archive:
        assert {it for it in archive.namelist() if ".dist-info/" not in it} == expected


def test_the_installed_command_makes_a_store_an_email_and_a_pack(programs, lender, home):
    lender.deliver("2026-03-31", shift=1)
    command, pack = programs / "scorewatch", lender.folder / "pack.html"
    run(command, "run", lender.file, "--date", "2026-03-31", cwd=lender.folder)
    run(command, "report", lender.file, "-o", pack, cwd=lender.folder)
    assert len(list(home.glob("outbox/*.eml"))) == 1
    assert "income" in pack.read_text()


def test_an_airflow_finds_the_installed_pages_and_dags(programs, lender, tmp_path):
    dags = shutil.copytree(CHECKOUT / "dags", tmp_path / "dags")
    variables = {"AIRFLOW_HOME": str(tmp_path / "airflow"), "SCOREWATCH_MODELS": str(lender.folder)}
    command = (programs / "python", "-c", IN_AIRFLOW, dags)
    output = run(*command, env=os.environ | variables, cwd=tmp_path)
    package, *found = json.loads(output.splitlines()[-1])
    assert Path(package).is_relative_to(programs.parent)
    assert found == [["/scorewatch"], ["scorewatch-pack_loans", "scorewatch_loans"], {}]
