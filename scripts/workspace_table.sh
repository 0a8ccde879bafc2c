#!/usr/bin/env bash
# Measures upstream's table: Qwen3.6-35B-A3B's attention layers at 4,096 tokens, with and without the missed FMHA
# kernel. It needs a GPU. The two result files go into the folder given, or under the build.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

require_programs jq:jq
headroom=$build/bin/headroom
[[ -x $headroom ]] || die "There is no $headroom; scripts/run.sh builds it."
out=${1:-$build/upstream}

cases=(--op tpot --scope block --model qwen3.6-35b-a3b --context 4096 --batch "1,8")
"$headroom" run "${cases[@]}" --defect fmha-probe-miss -o "$out/block-defect.json" >/dev/null
"$headroom" run "${cases[@]}" -o "$out/block.json" >/dev/null

jq -rs '
  def places(n): . * pow(10; n) | round / pow(10; n);
  def size: if . >= 1e9 then "\(. / 1e9 | places(2)) GB" else "\(. / 1e6 | places(1)) MB" end;
  def line(title; batch; cell):
    [title, (.[].benchmarks[] | select(.headroom.params.batch == batch) | cell)] | @tsv;
  "\tWith fmha-probe-miss\tWithout",
  line("Layers that fall back"; 8; .fallbacks),
  ((1, 8) as $batch |
    line("Workspace peak, batch \($batch)"; $batch; .workspace_peak_bytes | size),
    line("TTFT, batch \($batch)"; $batch; "\(.ttft_ms | places(1)) ms"),
    line("TPOT, batch \($batch)"; $batch; "\(.tpot_ms | places(3)) ms"))
' "$out/block-defect.json" "$out/block.json" | awk -F'\t' '{printf "%-24s %21s %10s\n", $1, $2, $3}'
