#pragma once

namespace headroom {

/// How many GPUs the driver shows this process, so after CUDA_VISIBLE_DEVICES. It opens none of them. Throws
/// UnavailableError if there is none.
int visible_gpus();

}  // namespace headroom
