#!/usr/bin/env bash
# Takes FlashAttention-3 and FlashMLA out of vLLM's wheel, so that neither has to be built and vLLM need not be installed:
#   scripts/fetch_peers.sh peers && export HEADROOM_PEERS=$PWD/peers
# The two libraries need the PyTorch that this vLLM was built for, 2.11.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

[[ $# == 1 && $1 != -* ]] || die "usage: $0 FOLDER"
require_programs unzip:unzip
make_scratch
python3 -m pip download --quiet --no-deps --only-binary=:all: --platform manylinux_2_28_x86_64 -d "$scratch" vllm==0.35.0
mkdir -p "$1"
unzip -qoj "$scratch"/*.whl '*/_vllm_fa3_C.abi3.so' '*/_flashmla_C.abi3.so' -d "$1"
