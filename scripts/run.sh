#!/usr/bin/env bash
# Installs what is missing, builds, runs the upstream cases with and without their defects, and compares the two.
# With no GPU it does the same from plans. Arguments go to CMake.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_what_is_missing
configure -DHEADROOM_TESTS=OFF "$@"

targets=(headroom)
if [[ -z $(local_gpus) ]]; then
  command=(plan --gpu h100)
  how="There is no GPU here, so these results are planned for an H100: launches and memory, but no times"
elif ! built_with_cuda; then
  command=(plan --gpu h100)
  how="This build has no CUDA (is nvcc installed?), so these results are planned for an H100, with no times"
else
  command=(run)
  targets+=(headroom_workers headroom-inject)
  how="These results were measured on the GPU"
fi
say "Building"
cmake --build "$build" --target "${targets[@]}"

headroom=$build/bin/headroom
out=$build/upstream
say "The upstream cases, as fixed"
expecting_findings "$headroom" "${command[@]}" --suite cliffs -o "$out/fixed.json"
say "The same cases, with the defects put back"
expecting_findings "$headroom" "${command[@]}" --suite cliffs --defect "$all_defects" -o "$out/defects.json" >/dev/null
expecting_findings "$headroom" compare "$out/fixed.json" "$out/defects.json"
"$headroom" report "$out/fixed.json" "$out/defects.json" -o "$out/report.html"
say "$how. The regression is deliberate."
