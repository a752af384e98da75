"""The Makefile's set-up of `.venv`, in a copy of its files and without any download."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deploy.stack import CHECKOUT


@pytest.fixture
def project(tmp_path):
    """Return a project whose `.venv` holds this interpreter and is up to date."""
    (tmp_path / "deploy").mkdir()
    for name in ("Makefile", ".python-version", "deploy/create_venv.sh"):
        shutil.copy(CHECKOUT / name, tmp_path / name)
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/python").symlink_to(sys.executable)
    for name in ("pyproject.toml", "requirements.txt", ".venv/bin/uv", ".venv/.installed"):
        (tmp_path / name).touch()
    return tmp_path


def run_make(project, *arguments):
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(project),
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_OFFLINE": "1",
    }
    return subprocess.run(
        ["make", *arguments], cwd=project, env=variables, capture_output=True, text=True
    )


@pytest.mark.parametrize("interpreter_script", ["echo Python 3.11.7", "exit 127"])
def test_venv_of_another_or_missing_python_is_rebuilt(project, interpreter_script):
    assert run_make(project, "--dry-run", "demo").stdout == ".venv/bin/scorewatch demo\n"
    (interpreter := project / ".venv/bin/python").unlink()
    interpreter.write_text(f"#!/bin/sh\n{interpreter_script}\n")
    interpreter.chmod(0o755)
    commands = run_make(project, "--dry-run", "demo").stdout
    assert "create_venv.sh" in commands and "-r requirements.txt" in commands


def test_unavailable_python_is_named_in_one_line_and_venv_is_kept(project):
    (project / ".python-version").write_text("3.99\n")
    result = run_make(project, "demo")
    message, make_summary = result.stderr.splitlines()
    assert "install python3.99" in message and make_summary.startswith("make: ***")
    assert (project / ".venv/.installed").exists()
