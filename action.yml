name: gradlint
description: Find bugs in the backward code of deep-learning operators.

inputs:
  paths:
    description: The files and folders to check, one on each line.
    default: .
  working-directory:
    description: The folder that the paths start from.
    default: .
  since:
    description: Report only the findings introduced since this git ref.
    default: ""
  fail-on:
    description: The least severity that fails the step, `warning` or `error`; or `never`.
    default: warning
  sarif-file:
    description: Also write SARIF to this file. A relative path starts from the workspace.
    default: ""
  python:
    description: The Python, 3.11 or later, to install gradlint with.
    default: python3

runs:
  using: composite
  steps:
    - name: Install gradlint
      shell: bash
      env:
        INPUT_PYTHON: ${{ inputs.python }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"

    - name: Run gradlint
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_SINCE: ${{ inputs.since }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
      run: bash "$GITHUB_ACTION_PATH/action/run.sh"
