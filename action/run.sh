#!/usr/bin/env bash
# Annotates the findings, lists them in the job summary, and only then fails.
set -euo pipefail

summary=$(mktemp "$RUNNER_TEMP/gradlint-summary.XXXXXX")
arguments=(--format github --output "markdown:$summary")

if [[ ${INPUT_FAIL_ON:-} == never ]]; then
  arguments+=(--exit-zero)
else
  arguments+=("--fail-on=${INPUT_FAIL_ON:-warning}")
fi

if [[ -n ${INPUT_SINCE:-} ]]; then
  arguments+=("--since=$INPUT_SINCE")
fi

if [[ -n ${INPUT_SARIF_FILE:-} ]]; then
  sarif=$INPUT_SARIF_FILE
  [[ $sarif == /* ]] || sarif=$GITHUB_WORKSPACE/$sarif
  mkdir -p "$(dirname "$sarif")"
  arguments+=(--output "sarif:$sarif")
fi

arguments+=(--)
while read -r path; do
  [[ -z $path ]] || arguments+=("$path")
done <<< "${INPUT_PATHS:-.}"

status=0
"$RUNNER_TEMP/gradlint-venv/bin/gradlint" check "${arguments[@]}" || status=$?
cat "$summary" >> "$GITHUB_STEP_SUMMARY"
exit "$status"
