#!/usr/bin/env bash
# Measures the set of results that docs/speed.md and docs/upstream-cases.md quote, in a few minutes:
#   scripts/measure.sh results/h100 [PLUG-IN]...
# It needs a GPU, and a build with the cuDNN backend. The plug-ins join cuDNN on the reference shapes.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

(($#)) || die "usage: $0 FOLDER [PLUG-IN]..."
out=$1
backends=$(IFS=,; echo "headroom,cudnn${2:+,}${*:2}")
run() { "$build/bin/headroom" run "${@:2}" -o "$out/$1.json" | tail -1; }

run reference --suite reference --backend "$backends"
run portable --suite reference --path portable
for suite in variants options latent sparse serving fine skip tpot full cliffs; do
  run "$suite" --suite "$suite"
done
expecting_findings run cliffs-defects --suite cliffs --defect "$all_defects"
"$root/scripts/workspace_table.sh" "$out"
