"""FlashAttention 2, 3 and 4, through their variable-length interfaces: paged for decode, and packed for prefill."""

import importlib
from typing import Any, ClassVar

import torch

from headroom_gpu.call import Call, Unsupported
from headroom_gpu.peers import FA3_LIBRARY, flash_attn_versions, package_version
from headroom_gpu.peers.vllm_ops import call_by_name, operators

Options = dict[str, Any]


def _cache(call: Call) -> tuple[torch.Tensor, torch.Tensor]:
    """FlashAttention indexes a page by token and then by head, and follows the strides."""
    if call.page_table is None:
        return call.k, call.v
    return call.k.transpose(1, 2), call.v.transpose(1, 2)


def _window(call: Call) -> tuple[int, int]:
    return (call.window - 1, 0) if call.window else (-1, -1)


def _varlen(call: Call) -> Options:
    """The arguments that every generation names alike."""
    keys = {"cu_seqlens_k": call.k_offsets} if call.page_table is None else {"seqused_k": call.lengths}
    return {
        "cu_seqlens_q": call.q_offsets,
        "max_seqlen_q": call.q_len,
        "max_seqlen_k": call.context,
        "softmax_scale": call.scale,
        "softcap": call.softcap,
        **keys,
    }


def _first(result: Any) -> Any:
    return result[0] if isinstance(result, tuple | list) else result


class FlashAttention:
    LAYOUT: ClassVar = {"decode": "paged", "fmha": "packed"}
    FEATURES: tuple[str, ...] = ("window", "ragged", "cached_tokens", "cross_beams", "scale", "softcap")

    def supports(self, call: Call) -> str | None:
        if call.key_size % 8 != 0 or (call.key_size > 256 and not call.latent):
            return "FlashAttention's head size is a multiple of 8, up to 256"
        return None


class Version2(FlashAttention):
    def __init__(self) -> None:
        self._is_vllm = not package_version("flash-attn")
        self._library = importlib.import_module("vllm.vllm_flash_attn" if self._is_vllm else "flash_attn")

    def supports(self, call: Call) -> str | None:
        if call.page_table is not None and not self._is_vllm and call.k.shape[2] % 256 != 0:
            return "FlashAttention-2 needs pages of 256 tokens; add --page 256"
        return super().supports(call)

    def run(self, call: Call) -> Any:
        k, v = _cache(call)
        shared = {"causal": call.causal, "window_size": _window(call)}
        if self._is_vllm:
            return self._library.flash_attn_varlen_func(
                call.q, k, v, block_table=call.page_table, fa_version=2, **shared, **_varlen(call)
            )
        if call.page_table is None:
            return self._library.flash_attn_varlen_func(call.q, k, v, **shared, **_varlen(call))
        q = call.q.unflatten(0, (call.batch, call.q_len))
        return self._library.flash_attn_with_kvcache(
            q,
            k,
            v,
            cache_seqlens=call.lengths,
            block_table=call.page_table,
            softmax_scale=call.scale,
            softcap=call.softcap,
            **shared,
        ).flatten(0, 1)


class Version3(FlashAttention):
    """It is given the fastest of three settings: its own choices, no splits, and no splits or packing of heads."""

    FEATURES = (*FlashAttention.FEATURES, "value_size", "latent", "sinks", "mixed")
    SETTINGS: ClassVar[list[Options]] = [{"num_splits": 0}, {"num_splits": 1}, {"num_splits": 1, "pack_gqa": False}]

    def __init__(self) -> None:
        self._own = importlib.import_module("flash_attn_interface") if package_version("flash-attn-3") else None

    def supports(self, call: Call) -> str | None:
        if torch.cuda.get_device_capability()[0] != 9:
            return "FlashAttention-3 needs a Hopper GPU"
        if call.sinks is not None and self._own is not None:
            return "only vLLM's build of FlashAttention-3 has sinks"
        return super().supports(call)

    def prepare(self, call: Call) -> Options:
        settings = self.SETTINGS if call.page_table is None else self.SETTINGS[:2]
        sinks = {} if call.sinks is None else {"s_aux": call.sinks.bfloat16()}
        planned = [setting | sinks | self._schedule(call, setting) for setting in settings]
        return call.fastest(planned, lambda setting: self._attend(call, setting))

    def run(self, call: Call) -> Any:
        return self._attend(call, call.state)

    def _schedule(self, call: Call, setting: Options) -> Options:
        """vLLM makes the tile schedule once for all its layers, so it is not timed."""
        if self._own is not None:
            return {}
        left, right = _window(call)
        schedule = call_by_name(
            operators(FA3_LIBRARY).get_scheduler_metadata,
            batch_size=call.batch,
            max_seqlen_q=call.q_len,
            max_seqlen_k=call.context,
            num_heads=call.q_heads,
            num_heads_k=call.kv_heads,
            headdim=call.key_size - (call.value_size if call.latent else 0),
            headdim_v=call.value_size,
            qkv_dtype=call.dtype,
            seqused_k=call.lengths,
            cu_seqlens_q=call.q_offsets,
            page_size=None if call.page_table is None else call.k.shape[2],
            max_seqlen_k_new=0,
            is_causal=call.causal,
            window_size_left=left,
            window_size_right=right,
            has_softcap=call.softcap > 0,
            sm_margin=0,
            **setting,
        )
        return {"scheduler_metadata": schedule}

    def _attend(self, call: Call, setting: Options) -> Any:
        q, (k, v), q_values = call.q, _cache(call), None
        if call.latent:  # It takes the channels that meet the values apart from the rotary ones.
            q, k, q_values = q[..., call.value_size :], k[..., call.value_size :], q[..., : call.value_size]
        left, right = _window(call)
        if self._own is None:
            fixed = {"is_rotary_interleaved": True, "sm_margin": 0, "cp_world_size": 1, "cp_rank": 0}
            masks = {"is_causal": call.causal, "window_size_left": left, "window_size_right": right}
            tensors = {"q": q, "k": k, "v": v, "q_v": q_values, "out": call.out, "page_table": call.page_table}
            return _first(
                call_by_name(operators(FA3_LIBRARY).fwd, **tensors, **masks, **fixed, **_varlen(call), **setting)
            )
        shared = {"causal": call.causal, "window_size": (left, right), "qv": q_values, **setting}
        if call.page_table is None:
            return _first(self._own.flash_attn_varlen_func(q, k, v, **shared, **_varlen(call)))
        paged = {"cache_seqlens": call.lengths, "page_table": call.page_table, "cu_seqlens_q": call.q_offsets}
        scores = {"max_seqlen_q": call.q_len, "softmax_scale": call.scale, "softcap": call.softcap}
        return _first(self._own.flash_attn_with_kvcache(q, k, v, **paged, **scores, **shared))


class Version4(FlashAttention):
    LAYOUT: ClassVar = {"decode": "packed", "fmha": "packed"}
    FEATURES = (*FlashAttention.FEATURES, "value_size")

    def __init__(self) -> None:
        self._library = importlib.import_module("flash_attn.cute")

    def run(self, call: Call) -> Any:
        window = _window(call) if call.window else (None, None)
        return _first(
            self._library.flash_attn_varlen_func(
                call.q, call.k, call.v, causal=call.causal, window_size=window, **_varlen(call)
            )
        )


def adapter(generation: str) -> FlashAttention:
    """Without a generation, the installed one that was written for this GPU."""
    versions = {2: Version2, 3: Version3, 4: Version4}
    if generation:
        return versions[int(generation)]()
    major = torch.cuda.get_device_capability()[0]
    for candidate in {9: (3, 4, 2), 10: (4, 2)}.get(major, (2, 4)):
        if candidate in flash_attn_versions():
            return versions[candidate]()
    raise Unsupported("no installed version of FlashAttention runs on this GPU")
