#include <fstream>

#include <gtest/gtest.h>

#include "profiles/cupti/driver_calls.hpp"

namespace headroom {
namespace {

TEST(Faults, IncludeEveryErrorAfterWhichCudaHeaderSaysToRestartTheProcess) {
  std::ifstream header(CUDA_HEADER);
  std::string comment;
  int sticky_errors = 0;
  for (std::string word; header >> word;) {
    if (word == "/**") comment.clear();
    if (word != "*") comment += word + " ";
    std::string equals;
    int code = 0;
    if (!word.starts_with("CUDA_ERROR_") || !comment.ends_with("*/ " + word + " ") ||
        !(header >> equals >> code))
      continue;
    const bool is_sticky = comment.find("terminated and relaunched") != std::string::npos ||
                           comment.find("context cannot be used") != std::string::npos;
    sticky_errors += is_sticky ? 1 : 0;
    const bool is_hardware = word.ends_with("_UNCORRECTABLE");
    EXPECT_EQ(is_fault(static_cast<CUresult>(code)), is_sticky || is_hardware) << word;
  }
  EXPECT_GE(sticky_errors, 10);
}

}  // namespace
}  // namespace headroom
