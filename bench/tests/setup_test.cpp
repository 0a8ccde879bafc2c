// Configuring the project on a machine that has no network, or lacks a library.

#include "bench/tests/command_fixture.hpp"

namespace headroom {
namespace {

class OfflineSetUp : public Command {
 protected:
  /// Git is sent to a folder that does not exist, as if there were no network. The libraries that this build
  /// took from pinned sources come from the same ones.
  int configure(std::string_view options) {
    return shell(
        fmt::format("HEADROOM_SOURCES=$PWD/fetched GIT_CONFIG_COUNT=1 "
                    "GIT_CONFIG_KEY_0=url.$PWD/nowhere/.insteadOf GIT_CONFIG_VALUE_0=https://github.com/ "
                    "'{}' -S '{}' -B build -DHEADROOM_CUDA=OFF {} {}",
                    CMAKE_PROGRAM, SOURCE_ROOT, SOURCE_OPTIONS, options));
  }

  static constexpr std::string_view kWithoutCli11 =
      "-DHEADROOM_TESTS=OFF -DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON -DFETCHCONTENT_SOURCE_DIR_CLI11=";
};

TEST_F(OfflineSetUp, AMissingLibraryNamesTheCommandThatFetchesIt) {
  EXPECT_NE(configure(kWithoutCli11), 0);
  EXPECT_TRUE(holds(err, "CLI11 is not installed") && holds(err, "scripts/fetch.sh")) << err;
}

TEST_F(OfflineSetUp, TheTestsDoWithoutValijson) {
  EXPECT_EQ(
      configure(
          "-DHEADROOM_TESTS=ON -DCMAKE_DISABLE_FIND_PACKAGE_valijson=ON -DFETCHCONTENT_SOURCE_DIR_VALIJSON="),
      0)
      << err;
}

TEST_F(OfflineSetUp, TheMainJobAsksForNoTestLibrary) {
  // The compiler finds no header, and the build stops at its configuration.
  scratch.write("bin/c++", "#!/bin/sh\nexit 1\n");
  scratch.write("bin/apt-get", "#!/bin/sh\necho \"$@\" >>asked\n");
  scratch.write("bin/sudo", "#!/bin/sh\n[ $1 = -n ] || exec \"$@\"\n");
  scratch.write(
      "bin/cmake",
      "#!/bin/sh\n[ $1 = --version ] && exec echo cmake version 3.30\necho \"$@\" >>asked; exit 1\n");
  shell(
      fmt::format("chmod +x bin/{{c++,apt-get,sudo,cmake}}; CXX=c++ HEADROOM_BUILD_DIR=build "
                  "HEADROOM_SOURCES=fetched '{}/scripts/run.sh'",
                  SOURCE_ROOT));
  const std::string asked = scratch.read("asked");
  EXPECT_TRUE(holds(asked, "libfmt-dev") && holds(asked, "-DHEADROOM_TESTS=OFF")) << asked;
  EXPECT_FALSE(holds(asked, "gtest") || holds(asked, "valijson")) << asked;
}

TEST_F(OfflineSetUp, TheFetchedFolderSuppliesWhatIsMissing) {
  // A repository with a header and the pinned tag stands in for each library.
  ASSERT_EQ(
      shell(fmt::format("grep -v '^#' '{0}/cmake/pinned-sources.txt' | while read -r _ _ repository tag; do "
                        "git init -q hub/$repository.git && (cd hub/$repository.git && mkdir include && "
                        "touch include/a.h && git add . && "
                        "git -c user.name=a -c user.email=a@a commit -qm a && git tag $tag) || exit; done && "
                        "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$PWD/hub/.insteadOf "
                        "GIT_CONFIG_VALUE_0=https://github.com/ "
                        "'{0}/scripts/fetch.sh' fetched",
                        SOURCE_ROOT)),
      0)
      << err;
  EXPECT_EQ(configure(kWithoutCli11), 0) << err;
  EXPECT_TRUE(holds(scratch.read("build/compile_commands.json"), "fetched/CLI11-"));
}

TEST_F(OfflineSetUp, AnOldToolkitIsNamed) {
  scratch.write("old.cmake", "macro(enable_language)\n set(CMAKE_CUDA_COMPILER_VERSION 12.4)\nendmacro()\n");
  EXPECT_NE(configure("-DHEADROOM_CUDA=ON -DCMAKE_PROJECT_INCLUDE=$PWD/old.cmake"), 0);
  EXPECT_TRUE(holds(err, "needs CUDA 12.5 or later")) << err;
}

}  // namespace
}  // namespace headroom
