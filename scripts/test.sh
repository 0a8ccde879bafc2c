#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the tests. Arguments go to CMake.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_what_is_missing
install_libraries GTest:gtest/gtest.h:libgtest-dev valijson:valijson/schema.hpp:libvalijson-dev
configure -DHEADROOM_TESTS=ON "$@"
say "Building"
cmake --build "$build"
say "Testing"
ctest --test-dir "$build" --output-on-failure --no-tests=error --progress --parallel "$CMAKE_BUILD_PARALLEL_LEVEL"

if grep -q schema_check_absent "$build/compile_commands.json"; then
  say "Valijson is missing, so no result file was checked against the schema. scripts/fetch.sh downloads it"
fi
if ! built_with_cuda; then
  say "Built without CUDA: the GPU tests were left out"
elif [[ -z $(local_gpus) ]]; then
  say "No GPU here: the tests labelled gpu were built, and skipped"
fi
