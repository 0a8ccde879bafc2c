#include "bench/cases/build_info.hpp"

#include <array>
#include <ctime>

#include <fmt/core.h>

#include "build_stamp.hpp"

namespace headroom {
namespace {

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%T+00:00", gmtime_r(&now, &parts))};
}

}  // namespace

Context base_context(Mode mode, const Defects& defects) {
  Context context{.mode = mode,
                  .date = utc_now(),
                  .versions = {{"headroom", std::string(stamp::kVersion)}},
                  .build_type = std::string(stamp::kBuildType),
                  .architectures = std::string(stamp::kArchitectures)};
  for (const DefectInfo& info : kDefects) {
    if (defects.contains(info.defect)) context.defects.emplace_back(info.name);
  }
  if (!stamp::kCommit.empty()) {
    context.git = GitState{std::string(stamp::kCommit), std::string(stamp::kBranch), stamp::kDirty,
                           std::string(stamp::kEdits)};
  }
  return context;
}

std::string version_line() {
  const std::string commit = fmt::format(" ({:.10}{})", stamp::kCommit, stamp::kDirty ? ", edited" : "");
  return fmt::format("headroom {}{}, {}{}", stamp::kVersion, stamp::kCommit.empty() ? "" : commit,
                     stamp::kArchitectures.empty() ? "built without CUDA" : "for CUDA architectures ",
                     stamp::kArchitectures);
}

}  // namespace headroom
