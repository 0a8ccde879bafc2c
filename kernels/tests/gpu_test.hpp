#pragma once

#include <gtest/gtest.h>

#include "kernels/plan/errors.hpp"
#include "kernels/runtime/device.hpp"

namespace headroom {

/// A test that skips, and says why, on a machine without a GPU.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override {
    try {
      gpu_ = open_device(0);
    } catch (const UnavailableError& reason) {
      GTEST_SKIP() << reason.what();
    }
  }

  [[nodiscard]] const GpuLimits& gpu() const { return gpu_; }

 private:
  GpuLimits gpu_;
};

}  // namespace headroom
