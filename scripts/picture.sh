#!/usr/bin/env bash
# Photographs the top of a report, for the README:
#   scripts/picture.sh PICTURE.png FILE...
# WIDTH and HEIGHT set the window, and DARK=1 the theme. It needs a build, and Chromium or Chrome.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

(($# >= 2)) || die "usage: $0 PICTURE.png FILE..."
browser=$(command -v chromium chromium-browser google-chrome | head -1) || true
[[ -n $browser ]] || die "Please install Chromium or Chrome."
make_scratch

"$build/bin/headroom" report "${@:2}" -o "$scratch/report.html" 2>&1 | sed '/^Wrote /d'
# The sandbox cannot start as root, and the page is our own.
"$browser" --headless --no-sandbox --hide-scrollbars --user-data-dir="$scratch/profile" --virtual-time-budget=2000 \
  --blink-settings=preferredColorScheme=$((1 - ${DARK:-0})) --window-size="${WIDTH:-1280},${HEIGHT:-1230}" \
  --screenshot="$(realpath -m "$1")" "file://$scratch/report.html" 2>&1 | tail -1
