#!/usr/bin/env bash
# Runs clang-tidy on every host source file of a configured build, tests included.
#
# Most of its time on a file goes to the standard library's headers, so the files of one target and folder are
# checked together, as one translation unit. Where two of them give different helpers one name and cannot be,
# it falls back to one file at a time.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

# A file that several programs compile would be checked once for each, so keep only its first command.
export commands=$build/tidy
mkdir -p "$commands"
awk '/^{/ {entry = ""} {entry = entry $0 "\n"} /^  "file":/ {is_new = !seen[$0]++}
     /^}/ && is_new {sub(/,?\n$/, "", entry); print (count++ ? "," : "[") entry} END {print "]"}' \
  "$build/compile_commands.json" >"$commands/compile_commands.json"

check() {
  local options=(-p "$commands" --quiet --extra-arg=-Wno-unknown-warning-option --extra-arg=-Wno-error)
  local file report together=()
  for file in "${@:2}"; do together+=(--extra-arg=-include "--extra-arg=$file"); done
  if report=$(clang-tidy-14 "${options[@]}" "${together[@]}" "$1" 2>&1); then return 0; fi
  if (($# > 1)) && [[ $report == *clang-diagnostic-error* ]]; then
    echo "Checking $(dirname "$1") file by file, which is slower: $(grep -m1 clang-diagnostic-error <<<"$report")"
    if report=$(clang-tidy-14 "${options[@]}" "$@" 2>&1); then return 0; fi
  fi
  echo "$report"
  return 1
}
export -f check

# One line of files for each target and folder, the longest lines first so that the cores finish together.
# shellcheck disable=SC2016 # The inner Bash expands it.
sed -nE 's|.*"command": .*CMakeFiles/([^/]+)\.dir/.* -c (.*\.cpp)",$|\1 \2|p' "$commands/compile_commands.json" |
  sed "s| [\\\"]*$root/| |" | grep -E ' (kernels|profiles|analysis|bench|examples)/' |
  awk '{folder = $2; sub(/[^\/]*$/, "", folder); batch[$1 folder] = batch[$1 folder] " " $2}
       END {for (key in batch) print length(batch[key]), batch[key]}' | sort -rn | cut -d' ' -f2- |
  xargs -L 1 -P "$CMAKE_BUILD_PARALLEL_LEVEL" bash -c 'check "${@/#/$0/}"' "$root"
