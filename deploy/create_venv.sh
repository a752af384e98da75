#!/bin/sh
# Usage: create_venv.sh PYTHON_VERSION DIRECTORY
# Replace DIRECTORY with a virtual environment of PYTHON_VERSION that holds pip and uv.
# uv finds that Python or downloads it. If neither works, DIRECTORY is left as it is.
set -eu
python_version=$1
venv_directory=$2

exit_without_python() {
    echo "Scorewatch needs Python $python_version, which could not be found or downloaded:" \
        "install python$python_version with its venv module, and run make again." >&2
    exit 1
}

if ! uv --version >/dev/null 2>&1; then
    bootstrap_directory=$(mktemp -d)
    trap 'rm -rf "$bootstrap_directory"' EXIT
    # In the checkout, pyenv's python3 fails unless the version in .python-version is installed.
    "python$python_version" -m venv "$bootstrap_directory" >/dev/null 2>&1 \
        || (cd / && python3 -m venv --clear "$bootstrap_directory") >/dev/null 2>&1 \
        || exit_without_python
    "$bootstrap_directory/bin/python" -m pip install --quiet uv
    PATH=$bootstrap_directory/bin:$PATH
fi

uv python find --system "$python_version" >/dev/null 2>&1 \
    || uv python install --no-bin "$python_version" >/dev/null 2>&1 \
    || exit_without_python
uv venv --quiet --clear --seed --python "$python_version" "$venv_directory"
uv pip install --quiet --python "$venv_directory" uv
