#pragma once

// The values of the `backend` axis: the built-in backends, a plug-in's library, or a Python file.

#include "bench/cases/axes.hpp"

namespace headroom {

inline constexpr const char* kCudnnBackend = "cudnn";

struct BackendInfo {
  std::string_view name;
  std::string_view summary;
  bool is_python = true;  ///< Its adapter is in bench/python/headroom_gpu/peers.
  bool in_all = true;     ///< Whether `--backend all` takes it.
};

inline constexpr std::array kBackends{
    BackendInfo{kBuiltInBackend, "the kernels of this repository", false},
    BackendInfo{kCudnnBackend, "cuDNN's fused attention, through its C++ frontend", false},
    BackendInfo{"sdpa", "PyTorch's scaled_dot_product_attention, on whichever kernel it chooses"},
    BackendInfo{"sdpa-flash", "SDPA on its FlashAttention-2 kernel"},
    BackendInfo{"sdpa-cudnn", "SDPA on cuDNN"},
    BackendInfo{"sdpa-efficient", "SDPA on its memory-efficient kernel"},
    BackendInfo{"sdpa-math", "SDPA unfused; `all` leaves it out, as long prompts exhaust the memory", true,
                false},
    BackendInfo{"flex", "PyTorch's FlexAttention, compiled"},
    BackendInfo{"flash-attn", "FlashAttention, in the installed version that suits the GPU best"},
    BackendInfo{"flash-attn-2", "FlashAttention-2", true, false},
    BackendInfo{"flash-attn-3", "FlashAttention-3", true, false},
    BackendInfo{"flash-attn-4", "FlashAttention-4", true, false},
    BackendInfo{"flashinfer", "FlashInfer's batch decode and prefill"},
    BackendInfo{"flashmla", "FlashMLA's latent and sparse kernels"}};

/// Lets the backend axis take a file, and `all`.
Axis with_backend_files(Axis axis);

bool runs_in_python(const Case& c);

/// "kernel.py:fast" names the file "kernel.py". Any other path is given back as it is.
std::string file_part(const std::string& path);

}  // namespace headroom
