#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the tests. Arguments go to CMake.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_what_is_missing
configure -DHEADROOM_TESTS=ON "$@"
say "Building"
cmake --build "$build"
say "Testing"
ctest --test-dir "$build" --output-on-failure --no-tests=error --progress --parallel "$CMAKE_BUILD_PARALLEL_LEVEL"

if ! built_with_cuda; then
  say "Built without CUDA: the GPU tests were left out"
elif [[ -z $(local_gpus) ]]; then
  say "No GPU here: the tests labelled gpu were built, and skipped"
fi
