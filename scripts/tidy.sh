#!/usr/bin/env bash
# Runs clang-tidy on every host source file of a finished build, tests included, in the units that the build compiles.
# Version 22 does not search the system headers, where earlier ones spend most of their time.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

# A file that several programs compile would be checked once for each, so keep only its first command.
commands=$build/tidy
mkdir -p "$commands"
awk '/^{/ {entry = ""} {entry = entry $0 "\n"} /^  "file":/ {is_new = !seen[$0]++}
     /^}/ && is_new {sub(/,?\n$/, "", entry); print (count++ ? "," : "[") entry} END {print "]"}' \
  "$build/compile_commands.json" >"$commands/compile_commands.json"

parts='(kernels|profiles|analysis|bench|examples)'
mapfile -t units < <(sed -nE 's/^  "file": "(.*)",?$/\1/p' "$commands/compile_commands.json" |
  sed "s|^$build/|build/|; s|^$root/||" | grep -E "^(build/$parts/.*/Unity/.*\.cxx|$parts/.*\.cpp)$" |
  sed "s|^build/|$build/|; t; s|^|$root/|")
((${#units[@]})) || die "$build/compile_commands.json names no source file."

# The units with the most files go first, so that the cores finish together.
stat --printf '%s %n\n' "${units[@]}" | sort -rn | cut -d' ' -f2- |
  xargs -d '\n' -n 1 -P "$CMAKE_BUILD_PARALLEL_LEVEL" clang-tidy-22 -p "$commands" --config-file="$root/.clang-tidy" \
    --quiet --extra-arg=-Wno-unknown-warning-option --extra-arg=-Wno-error --extra-arg=-fno-caret-diagnostics
