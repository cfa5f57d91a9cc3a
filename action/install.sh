#!/usr/bin/env bash
# Installs the gradlint that came with the action, so that the action's ref decides the version.
set -euo pipefail

venv=$RUNNER_TEMP/gradlint-venv
# -I, or a file named venv.py or pip.py in the checked repository would be run.
"${INPUT_PYTHON:-python3}" -I -m venv "$venv"
"$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
