#!/usr/bin/env bash
# Runs a small case of every family of kernels under Compute Sanitizer's memcheck and racecheck, side by side, and
# prints a line for each run. With --all it then runs the other kernel tests and the model's under memcheck, and
# some under racecheck, which takes many minutes. It needs a GPU, and a build with the tests.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

[[ $* == "" || $* == --all ]] || die "Usage: $0 [--all]"
make_scratch

# check TOOL PROGRAM TESTS. Racecheck gets no --kernel-name filter: with one, the tool itself fails in tests that
# call cuBLAS.
check() {
  local log=$scratch/$BASHPID code=0
  compute-sanitizer --tool "$1" --error-exitcode 1 "$build/tests/$2" --gtest_filter="$3" >"$log" 2>&1 || code=$?
  # A filter that matches nothing, or tests that skip, would be clean too.
  grep -q 'PASSED  ] [1-9]' "$log" || code=1
  ((code == 0)) || tail -40 "$log" >&2
  echo "$*: $(grep -E 'PASSED|SKIPPED.*tests|SUMMARY' "$log" | tr -d '=[]' | xargs)"
  return $code
}

check memcheck kernels_gpu_test 'Small.*:ThinProjection.*' &
jobs=($!)
check racecheck kernels_gpu_test 'ThinProjection.*' &
jobs+=($!)
# Racecheck is far slower, and does its work on one core of the host, so each test gets a process.
for name in $("$build/tests/kernels_gpu_test" --gtest_list_tests --gtest_filter='Small.*' | grep '^  '); do
  check racecheck kernels_gpu_test "Small.$name" &
  jobs+=($!)
done
status=0
for job in "${jobs[@]}"; do wait "$job" || status=1; done

if [[ $* == --all ]]; then
  check memcheck kernels_gpu_test '-Small.*:ThinProjection.*:*Large.*' || status=1
  check memcheck measure_gpu_test 'Serving.*' || status=1
  for tests in 'Decode.BeamsFollow*' 'Decode.AnyGroup*:Decode.EachReduction*:Decode.SplitsPast*:Decode.SeesTables*' \
    'Decode.AnFp8*' 'Fmha.OneToken*:Skip.ALarger*' 'Latent.EveryReduction:Sparse.DecodeWithBeams'; do
    check racecheck kernels_gpu_test "$tests" || status=1
  done
  check racecheck measure_gpu_test 'Serving.Beams*' || status=1
fi
exit $status
