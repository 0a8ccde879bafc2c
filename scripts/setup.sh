# shellcheck shell=bash
# What the scripts and .ci/run share: find what is missing, install it, configure and build.
#
#   HEADROOM_BUILD_DIR           where to build (build/ in the checkout)
#   HEADROOM_SOURCES             the folder that scripts/fetch.sh filled (pinned-sources/ in the checkout)
#   CUDAARCHS                    which architectures to build for (those of the local GPUs)
#   CMAKE_BUILD_PARALLEL_LEVEL   how many jobs to run (one a core)

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${HEADROOM_BUILD_DIR:-$root/build}")
sources=$(realpath -m "${HEADROOM_SOURCES:-$root/pinned-sources}")
export HEADROOM_SOURCES=$sources
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
PATH=$build/tools/cmake/data/bin:$PATH:${CUDA_HOME:-${CUDA_PATH:-/usr/local/cuda}}/bin

say() { printf '\n== %s\n' "$*" >&2; }
die() { printf '%s\n' "$*" >&2; exit 3; }
have() { command -v "$1" >/dev/null; }
have_header() { "${CXX:-c++}" -std=c++20 -E -x c++ - <<<"#include <$1>" >/dev/null 2>&1; }

# Sets `scratch` to a new folder, which is removed when the script ends.
make_scratch() {
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
}

# shellcheck disable=SC2034 # For the scripts that source this.
all_defects=combine-no-opt-in,counter-ignores-beams,fmha-probe-miss,fmha-probe-subset
# Exit code 1 is a finding, and findings are what the defects are for.
expecting_findings() { "$@" || (($? == 1)); }

# One compute capability a line, such as 9.0. Nothing where there is no GPU or no driver.
local_gpus() {
  nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | grep -E '^[0-9]+\.[0-9]+$' | sort -u || true
}

# Fails where apt is absent or not ours to use.
apt_install() {
  (($#)) || return 0
  have apt-get || return 1
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  if ((EUID != 0)); then
    have sudo && { sudo -n true 2>/dev/null || [[ -t 0 ]]; } || return 1
    apt=(sudo "${apt[@]}")
  fi
  say "Installing $*"
  "${apt[@]}" update || true # One dead mirror need not stop the rest.
  "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
}

# require_programs PROGRAM:PACKAGE...
require_programs() {
  local pair missing=()
  for pair; do have "${pair%:*}" || missing+=("${pair#*:}"); done
  apt_install "${missing[@]}" || die "Please install: ${missing[*]}"
}

# pip_install FOLDER [OPTION]... PACKAGE...
pip_install() {
  python3 -m pip --version >/dev/null 2>&1 || apt_install python3-pip || true
  python3 -m pip install --quiet --disable-pip-version-check --target "$@"
}

cmake_is_recent() { [[ $(cmake --version | awk 'NR == 1 {print $3; print "3.25"}' | sort -V | head -1) == 3.25 ]]; }

# One line for each library that can be downloaded: its name, kind, repository and tag.
pinned_sources() { grep -v '^#' "$root/cmake/pinned-sources.txt"; }
was_fetched() { [[ -d $sources/$(pinned_sources | awk -v name="$1" '$1 == name {print $1 "-" $4}') ]]; }

# install_libraries NAME:HEADER:PACKAGE... What apt cannot install, CMake downloads, or says how to bring.
install_libraries() {
  local library name header package missing=()
  for library; do
    IFS=: read -r name header package <<<"$library"
    was_fetched "$name" || have_header "$header" || missing+=("$package")
  done
  apt_install "${missing[@]}" || say "Could not install ${missing[*]}"
}

# What the product needs. The tests' libraries are apart, in scripts/test.sh.
install_what_is_missing() {
  require_programs "${CXX:-c++}:g++" cmake:cmake git:git
  have make || require_programs ninja:ninja-build
  if ! cmake_is_recent; then # Ubuntu 22.04 has 3.22.
    pip_install "$build/tools" 'cmake==3.31.6' || die "Please install CMake 3.25 or later."
    hash -r
  fi

  local libraries=(fmt:fmt/core.h:libfmt-dev RapidJSON:rapidjson/reader.h:rapidjson-dev
    CLI11:CLI/Version.hpp:libcli11-dev boost_math:boost/math/distributions/fwd.hpp:libboost-dev
    fccp:libfccp/csv.h:libfccp-dev)
  if have nvcc; then libraries+=(benchmark:benchmark/benchmark.h:libbenchmark-dev); fi
  install_libraries "${libraries[@]}"
}

# configure [CMAKE OPTION]...
configure() {
  local architectures=${CUDAARCHS:-} options=()
  if [[ -z $architectures && " $* " != *" --preset"* ]]; then
    architectures=$(local_gpus | sed 's/\.//; s/^90$/90a/; s/$/-real/' | paste -sd ';')
  fi
  if [[ -n $architectures ]]; then options+=("-DCMAKE_CUDA_ARCHITECTURES=$architectures"); fi
  if [[ ! -e $build/CMakeCache.txt ]] && have ninja; then options+=(-G Ninja); fi
  if have ccache; then options+=(-DCMAKE_{CXX,CUDA}_COMPILER_LAUNCHER=ccache); fi
  say "Configuring in $build"
  cmake -S "$root" -B "$build" --log-level=WARNING "${options[@]}" "$@"
}

built_with_cuda() { grep -qiE '^HEADROOM_CUDA:BOOL=(ON|TRUE|YES|1)$' "$build/CMakeCache.txt"; }
