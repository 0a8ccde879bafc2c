#!/usr/bin/env bash
# Measures how `headroom compare` scales: the rows of one of our result files, repeated under new names.
#   scripts/scale.sh RESULT.json [ROWS]...
# It needs a build, and GNU time.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

(($# >= 1)) || die "usage: $0 RESULT.json [ROWS]..."
[[ -x /usr/bin/time ]] || die "Please install GNU time."
sample=$1
shift
(($#)) || set -- 25000 50000 100000 200000
make_scratch

for rows; do
  awk -v rows="$rows" '
    sub(/^{"name":"/, "") { sub(/,$/, ""); kept[count++] = $0; next }
    !count { print }
    END {
      for (i = 0; i < rows; ++i) printf "{\"name\":\"%d/%s%s\n", i, kept[i % count], i + 1 < rows ? "," : ""
      print "]}"
    }' "$sample" >"$scratch/side.json"
  printf '%7d rows, %4d MiB a side: ' "$rows" $(($(stat -c %s "$scratch/side.json") >> 20))
  /usr/bin/time -f '%e %M' "$build/bin/headroom" compare "$scratch/side.json" "$scratch/side.json" 2>&1 >/dev/null |
    awk 'NF == 2 { printf "%5.2f s, %4d MiB of memory\n", $1, $2 / 1024; next } { print }'
done
