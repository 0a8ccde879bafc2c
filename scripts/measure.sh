#!/usr/bin/env bash
# Measures the set of results that docs/speed.md and docs/upstream-cases.md quote, in a few minutes:
#   scripts/measure.sh results/h200 [PLUG-IN]...
# It needs a GPU, a build with the cuDNN backend, and the peers of scripts/fetch_peers.sh. For FP8, cuDNN must be
# 9.19 or later.
# The plug-ins join the other peers on the shapes of reference.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

(($#)) || die "usage: $0 FOLDER [PLUG-IN]..."
out=$1
peers=headroom,cudnn,flash-attn-3
plugins=$(IFS=,; echo "${2:+,}${*:2}")
run() { "$build/bin/headroom" run "${@:2}" -o "$out/$1.json" | tail -1; }

run reference --suite reference --backend "$peers,sdpa$plugins"
run timings --suite timings --backend "$peers$plugins"
run prefill --suite prefill --backend "$peers"
expecting_findings run fp8 --suite fp8 --backend headroom,cudnn
run portable --suite reference --path portable
run latent --suite latent --backend headroom,flash-attn-3,flashmla
run sparse --suite sparse --backend headroom,flashmla
run serving --suite serving --backend headroom,flash-attn-3
for suite in variants options fine skip tpot full cliffs; do
  run "$suite" --suite "$suite"
done
expecting_findings run cliffs-defects --suite cliffs --defect "$all_defects"
"$root/scripts/workspace_table.sh" "$out"
