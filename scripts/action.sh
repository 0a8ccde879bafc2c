#!/usr/bin/env bash
# The body of action.yml: compares two revisions, writes the job's summary, and exits as `headroom ab` did.
set -euo pipefail

fail() { echo "headroom action: $1" >&2; exit 2; }
[[ -n $INPUT_COMMAND ]] || fail "the input 'command' is empty"
for revision in "$INPUT_BASE" "$INPUT_NEW"; do
  [[ $revision == . ]] || git rev-parse --verify --quiet --end-of-options "$revision^{commit}" > /dev/null ||
    fail "the checkout lacks the base or the new revision; give actions/checkout a fetch-depth of 2 or more"
done

work=$(mktemp -d "$RUNNER_TEMP/headroom-XXXXXX")
headroom=$INPUT_HEADROOM
if [[ -z $headroom ]]; then
  cmake -S "$GITHUB_ACTION_PATH" -B "$work/build" -DHEADROOM_CUDA=OFF -DHEADROOM_TESTS=OFF
  cmake --build "$work/build" --parallel "$(nproc)" --target headroom
  headroom=$work/build/bin/headroom
fi

# A step that goes to the workspace must find its own revision there, or both sides would measure the same code.
# shellcheck disable=SC2016 # The step's shell expands it.
in_worktree='export GITHUB_WORKSPACE="$PWD"; '

options=()
while read -r option; do
  [[ -z $option ]] || options+=("$option")
done <<< "$INPUT_OPTIONS"
[[ -z $INPUT_BUILD ]] || options+=(--build "$in_worktree$INPUT_BUILD")

results=$work/results
code=0
"$headroom" ab "$INPUT_BASE" "$INPUT_NEW" --build-cache "$work/cache" -o "$results" --format markdown "${options[@]}" \
  -- bash -eo pipefail -c "$in_worktree$INPUT_COMMAND" > "$work/summary.md" || code=$?

mkdir -p "$results"
if [[ -s $work/summary.md ]]; then
  "$headroom" report "$results/base" "$results/new" -o "$results/report.html" || echo "There is no report." >&2
else
  echo "**Headroom compared nothing**, and exited with code $code. The job's log says why." > "$work/summary.md"
  shopt -s nullglob
  for log in "$work"/cache/*/build.log "$results"/*/*.log; do tail -v -n 20 "$log" | sed 's/^/| /' >&2; done
fi
tee "$results/summary.md" < "$work/summary.md" >> "$GITHUB_STEP_SUMMARY"
echo "results=$results" >> "$GITHUB_OUTPUT"
exit "$code"
