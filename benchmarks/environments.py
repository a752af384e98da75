"""Environments for what cannot be installed beside Scorewatch's own, made on first use."""

import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]
PEERS = ROOT / "benchmarks/peers"
REQUIREMENTS = {
    "peers": ["-r", "benchmarks/peers/requirements.txt"],
    "whylogs": ["-r", "benchmarks/peers/whylogs.txt"],
    "spark": ["-r", "requirements.txt", "-r", "tests/spark/requirements.txt", "-e", "."],
}


@cache
def python_of(environment: str) -> Path:
    folder, uv = ROOT / ".venv-bench" / environment, [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "-p", sys.executable, folder], check=True)
    install = [*uv, "pip", "install", "-p", str(folder), *REQUIREMENTS[environment]]
    subprocess.run(install, check=True, cwd=ROOT)
    return folder / "bin/python"
