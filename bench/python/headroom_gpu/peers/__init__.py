"""Other projects' kernels as backends. Each adapter is written as a user's backend file would be.

This module finds out what is installed without importing any of it.
"""

import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from headroom_gpu.call import Unsupported

FA3_LIBRARY = "_vllm_fa3_C.abi3.so"
FLASHMLA_LIBRARY = "_flashmla_C.abi3.so"


def package_version(*names: str) -> str | None:
    """Of the first of these distributions that is installed: "torch 2.11.0"."""
    for name in names:
        try:
            return f"{name} {metadata.version(name)}"
        except metadata.PackageNotFoundError:
            continue
    return None


def vllm_library(name: str) -> Path | None:
    """vLLM's build of a kernel library, from the folder in HEADROOM_PEERS or else from vLLM itself."""
    if (folder := os.environ.get("HEADROOM_PEERS")) and (found := sorted(Path(folder).rglob(name))):
        return found[0]
    files = (metadata.files("vllm") or []) if package_version("vllm") else []
    return next((Path(str(file.locate())) for file in files if file.name == name), None)


def _vllm_version(library: str) -> str | None:
    path = vllm_library(library)
    if path is None:
        return None
    folder = os.environ.get("HEADROOM_PEERS")
    return "vLLM's build, from HEADROOM_PEERS" if folder and path.is_relative_to(folder) else package_version("vllm")


def flash_attn_versions() -> dict[int, str]:
    """What provides each generation of FlashAttention that is installed."""
    found = {
        2: package_version("flash-attn") or _vllm_version("_vllm_fa2_C.abi3.so"),
        3: package_version("flash-attn-3") or _vllm_version(FA3_LIBRARY),
        4: package_version("flash-attn-4"),
    }
    return {generation: version for generation, version in found.items() if version}


@dataclass(frozen=True)
class Peer:
    module: str
    variant: str
    version: Callable[[], str | None]
    how_to_install: str


def _in_torch(module: str, variant: str = "") -> Peer:
    return Peer(module, variant, lambda: package_version("torch"), "pip install torch")


def _flash_attn(generation: int, how_to_install: str) -> Peer:
    return Peer("flash_attn", str(generation), lambda: flash_attn_versions().get(generation), how_to_install)


_FROM_VLLM = "pip install vllm, or set HEADROOM_PEERS to a folder that scripts/fetch_peers.sh has filled"
PEERS = {
    "sdpa": _in_torch("sdpa"),
    **{f"sdpa-{kernel}": _in_torch("sdpa", kernel) for kernel in ("flash", "cudnn", "efficient", "math")},
    "flex": _in_torch("flex"),
    "flash-attn": Peer(
        "flash_attn",
        "",
        lambda: "; ".join(f"version {generation} ({version})" for generation, version in flash_attn_versions().items()),
        f"pip install flash-attn, or {_FROM_VLLM}",
    ),
    "flash-attn-2": _flash_attn(2, "pip install flash-attn, or pip install vllm"),
    "flash-attn-3": _flash_attn(3, _FROM_VLLM),
    "flash-attn-4": _flash_attn(4, "pip install --pre flash-attn-4"),
    "flashinfer": Peer("flashinfer", "", lambda: package_version("flashinfer-python"), "pip install flashinfer-python"),
    "flashmla": Peer(
        "flashmla", "", lambda: package_version("flash-mla") or _vllm_version(FLASHMLA_LIBRARY), _FROM_VLLM
    ),
}


@cache
def load(name: str) -> Any:
    """The adapter: an object with what a backend file has."""
    peer = PEERS[name]
    if not peer.version():
        raise Unsupported(f"{name} is not installed; {peer.how_to_install}")
    module = importlib.import_module(f"headroom_gpu.peers.{peer.module}")
    return module.adapter(peer.variant) if hasattr(module, "adapter") else module


@cache
def notes(name: str) -> list[str]:
    version = PEERS[name].version()
    return [f"{name}: {version}"] if version else []
