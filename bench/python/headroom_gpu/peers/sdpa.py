"""PyTorch's scaled_dot_product_attention, on its own choice of kernel or held to one."""

import warnings
from contextlib import nullcontext

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from headroom_gpu.call import Call, Unsupported

KERNELS = {
    "flash": SDPBackend.FLASH_ATTENTION,
    "cudnn": SDPBackend.CUDNN_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
    "math": SDPBackend.MATH,
}


class Sdpa:
    FEATURES = ("scale", "value_size", "cross_beams")

    def __init__(self, kernel: str) -> None:
        self._kernel = kernel

    def prepare(self, call: Call) -> None:
        """PyTorch gives its reasons for refusing a kernel as warnings, and then raises an error without them."""
        with warnings.catch_warnings(record=True) as reasons:
            warnings.simplefilter("always")
            try:
                self.run(call)
            except RuntimeError as error:
                if "No available kernel" not in str(error):
                    raise
                texts = [str(reason.message).split(" (Triggered")[0] for reason in reasons]
                causes = [text for text in texts if not text.endswith(("because:", "runtime disabled."))]
                raise Unsupported(f"SDPA's {self._kernel} kernel refuses this: {' '.join(causes)}") from error

    def run(self, call: Call) -> torch.Tensor:
        with sdpa_kernel(KERNELS[self._kernel]) if self._kernel else nullcontext():
            return scaled_dot_product_attention(
                call.q,
                call.k,
                call.v,
                is_causal=call.causal,
                scale=call.scale,
                enable_gqa=call.q_heads != call.kv_heads,
            )


adapter = Sdpa
