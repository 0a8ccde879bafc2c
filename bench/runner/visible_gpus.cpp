#include "bench/runner/visible_gpus.hpp"

#include <dlfcn.h>

#include "kernels/plan/errors.hpp"

namespace headroom {

int visible_gpus() {
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);  // Never closed: it starts threads.
  const auto call = [driver](const char* name, auto argument) {
    auto* const function = reinterpret_cast<int (*)(decltype(argument))>(dlsym(driver, name));
    return function != nullptr && function(argument) == 0;
  };
  int count = 0;
  if (driver == nullptr || !call("cuInit", 0U) || !call("cuDeviceGetCount", &count) || count == 0)
    throw UnavailableError("no GPU is visible; `headroom plan --gpu NAME` needs none");
  return count;
}

}  // namespace headroom
