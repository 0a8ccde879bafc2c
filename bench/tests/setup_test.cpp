// Configuring the project on a machine that has no network, or lacks a library.

#include "bench/tests/command_fixture.hpp"

namespace headroom {
namespace {

class OfflineSetUp : public Command {
 protected:
  /// Git is sent to a folder that does not exist, as if there were no network.
  int configure(std::string_view options) {
    return shell(
        fmt::format("HEADROOM_SOURCES=$PWD/fetched GIT_CONFIG_COUNT=1 "
                    "GIT_CONFIG_KEY_0=url.$PWD/nowhere/.insteadOf GIT_CONFIG_VALUE_0=https://github.com/ "
                    "'{}' -S '{}' -B build -DHEADROOM_CUDA=OFF {}",
                    CMAKE_PROGRAM, SOURCE_ROOT, options));
  }
};

TEST_F(OfflineSetUp, AMissingLibraryNamesTheCommandThatFetchesIt) {
  EXPECT_NE(configure("-DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON"), 0);
  EXPECT_TRUE(holds(err, "scripts/fetch.sh")) << err;
}

TEST_F(OfflineSetUp, AnOldToolkitIsNamed) {
  scratch.write("old.cmake", "macro(enable_language)\n set(CMAKE_CUDA_COMPILER_VERSION 12.4)\nendmacro()\n");
  EXPECT_NE(configure("-DHEADROOM_CUDA=ON -DCMAKE_PROJECT_INCLUDE=$PWD/old.cmake"), 0);
  EXPECT_TRUE(holds(err, "needs CUDA 12.5 or later")) << err;
}

}  // namespace
}  // namespace headroom
