#pragma once

#include <string>

namespace headroom {

/// A range in the NVTX domain "headroom", open for this object's life. It costs nothing without a profiler.
class NvtxRange {
 public:
  explicit NvtxRange(const std::string& name);
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
  ~NvtxRange();
};

}  // namespace headroom
