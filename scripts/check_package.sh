#!/usr/bin/env bash
# Packs a finished build, unpacks it elsewhere, and uses it as a stranger would: the docs, the program, then the
# examples that build against it, and the programs that were written against the release.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

make_scratch
cd "$scratch"
cpack --config "$build/CPackConfig.cmake" -B packages >cpack.log || die "$(cat cpack.log)"
mkdir prefix
tar -xzf packages/*.tar.gz -C prefix --strip-components=1
if grep -rlF -e "$root" -e "$build" prefix/lib/cmake; then die "These files point into the checkout or the build."; fi
diff <(ls "$build/bin") <(ls prefix/bin) || die "The package does not hold the programs that the build made."

for package in packages/*.deb; do
  [[ -e $package ]] || continue
  dpkg-deb --extract "$package" deb
  diff <(cd prefix && find . | sort) <(cd deb/usr && find . | sort)
done

# Each relative link in the installed pages that leads to no file.
broken_links() {
  local page link
  grep -roE --include='*.md' '\]\([^):#]+[)#]' prefix/share/doc | while IFS=: read -r page link; do
    [[ -e $(dirname "$page")/${link:2:-1} ]] || echo "$page: ${link:2:-1}"
  done
}
broken=$(broken_links)
[[ -z $broken ]] || die "These links lead nowhere once installed:"$'\n'"$broken"

prefix/bin/headroom plan --gpu h100 --suite prefix/share/doc/headroom/examples/suite.json -o plan.json >/dev/null
prefix/bin/headroom report plan.json -o report.html
built_with_cuda || exit 0

prefix/bin/headroom-decode --version

# A library that was built with the sanitizers links only with them.
flags=$(sed -n 's/^CMAKE_CXX_FLAGS:STRING=//p' "$build/CMakeCache.txt")
build_against_package() {
  cmake -S "$1" -B "built/$2" -DCMAKE_PREFIX_PATH="$PWD/prefix" -DCMAKE_CXX_FLAGS="$flags" --log-level=WARNING
  cmake --build "built/$2"
}
released=$root/bench/tests/released
for example in library plugin; do
  build_against_package "$released/examples/$example" "released-$example"
  current=prefix/share/doc/headroom/examples/$example
  diff -rq "$released/examples/$example" "$current" >/dev/null || build_against_package "$current" "$example"
done
(cd prefix/include/headroom && xargs ls <"$released/headers/installed.txt" >/dev/null)
build_against_package "$released/headers" headers
built/headers/released_headers | diff "$released/headers/expected.txt" -
