#!/usr/bin/env bash
# Measures what `headroom record` costs on a loop of empty kernels, beside Nsight Systems if NSYS or the PATH has it:
#   scripts/overhead.sh [LAUNCHES]...
# It needs a GPU, and a build with the tests.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

(($#)) || set -- 1000000 10000000
nsys=${NSYS-$(command -v nsys || true)}
make_scratch

for launches; do
  loop=("$build/tests/cuda_program" loop "$launches")
  echo "$launches launches"
  echo "  alone     $("${loop[@]}")"
  # shellcheck disable=SC2016 # The inner shell expands it: its parent is headroom.
  recorded=$("$build/bin/headroom" record -o "$scratch/loop.json" -- \
    sh -c '"$@"; awk "/VmHWM/ {print int(\$2 / 1024)}" /proc/$PPID/status' sh "${loop[@]}" 2>/dev/null)
  echo "  headroom  $(head -1 <<<"$recorded"); headroom's own $(tail -1 <<<"$recorded") MiB;" \
    "a file of $(stat -c %s "$scratch/loop.json") B"
  [[ -n $nsys ]] || continue
  profiled=$("$nsys" profile --trace=cuda --sample=none --cpuctxsw=none -f true -o "$scratch/loop" "${loop[@]}" |
    grep -a 'a launch')
  echo "  nsys      $profiled; a file of $(stat -c %s "$scratch"/loop.{nsys-rep,qdstrm} 2>/dev/null | head -1) B"
done
