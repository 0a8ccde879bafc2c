// Stands in for libcuda.so.1 where there is no GPU. It has as many cards as $CUDA_VISIBLE_DEVICES lists.

#include <algorithm>
#include <cstdlib>
#include <string_view>

extern "C" int cuInit(unsigned /*flags*/) { return 0; }

extern "C" int cuDeviceGetCount(int* count) {
  const char* variable = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::string_view list = variable != nullptr ? variable : "";
  *count = list.empty() ? 0 : 1 + static_cast<int>(std::count(list.begin(), list.end(), ','));
  return 0;
}
