#!/usr/bin/env bash
# Runs GPU tests under Compute Sanitizer, side by side, and prints a line for each run. It takes a few minutes.
# It needs a GPU, and a build with the tests.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

# The tool, the program and its tests. Racecheck is far slower, so it gets only small tests. It gets no --kernel-name
# filter: with one, the tool itself fails in tests that call cuBLAS.
runs=(
  "memcheck kernels_gpu_test Decode.*"
  "memcheck kernels_gpu_test Fmha.*"
  "memcheck kernels_gpu_test -Decode*:Fmha*"
  "memcheck measure_gpu_test Serving.*"
  "racecheck kernels_gpu_test Decode.BeamsFollow*"
  "racecheck kernels_gpu_test Decode.AnyGroup*:Decode.EachReduction*:Decode.SplitsPast*:Decode.SeesTables*"
  "racecheck kernels_gpu_test Decode.AnFp8*"
  "racecheck kernels_gpu_test Fmha.OneToken*:Skip.ALarger*"
  "racecheck kernels_gpu_test Latent.EveryReduction:Sparse.DecodeWithBeams"
  "racecheck measure_gpu_test Serving.Beams*"
)

make_scratch
check() {
  local log=$scratch/$BASHPID code=0
  compute-sanitizer --tool "$1" --error-exitcode 1 "$build/tests/$2" --gtest_filter="$3" >"$log" 2>&1 || code=$?
  # A filter that matches nothing, or tests that skip, would be clean too.
  grep -q 'PASSED  ] [1-9]' "$log" || code=1
  ((code == 0)) || tail -40 "$log" >&2
  echo "$*: $(grep -E 'PASSED|SKIPPED.*tests|SUMMARY' "$log" | tr -d '=[]' | xargs)"
  return $code
}

jobs=()
for run in "${runs[@]}"; do
  read -r tool program tests <<<"$run"
  check "$tool" "$program" "$tests" &
  jobs+=($!)
done
status=0
for job in "${jobs[@]}"; do wait "$job" || status=1; done
exit $status
