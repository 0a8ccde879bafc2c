#!/usr/bin/env bash
# Packs a finished build, unpacks it elsewhere, and uses it as a stranger would: the program, then the examples that
# build against it.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cpack --config "$build/CPackConfig.cmake" -B packages >cpack.log || die "$(cat cpack.log)"
mkdir prefix
tar -xzf packages/*.tar.gz -C prefix --strip-components=1
if grep -rlF -e "$root" -e "$build" prefix/lib/cmake; then die "These files point into the checkout or the build."; fi

for package in packages/*.deb; do
  [[ -e $package ]] || continue
  dpkg-deb --extract "$package" deb
  diff <(cd prefix && find . | sort) <(cd deb/usr && find . | sort)
done

prefix/bin/headroom plan --gpu h100 --suite prefix/share/doc/headroom/examples/suite.json -o plan.json >/dev/null
prefix/bin/headroom report plan.json -o report.html
built_with_cuda || exit 0

prefix/bin/headroom-decode --version
for example in prefix/share/doc/headroom/examples/{library,plugin}; do
  [[ -d $example ]] || continue
  cmake -S "$example" -B "$example/build" -DCMAKE_PREFIX_PATH="$PWD/prefix" --log-level=WARNING
  cmake --build "$example/build"
done
