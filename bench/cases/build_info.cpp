#include "bench/cases/build_info.hpp"

#include <ctime>

#include <fmt/chrono.h>

#include "analysis/text/escape.hpp"
#include "build_stamp.hpp"

namespace headroom {

Context base_context(Mode mode, const Defects& defects) {
  Context context{.mode = mode,
                  .date = fmt::format("{:%FT%T}+00:00", fmt::gmtime(std::time(nullptr))),
                  .versions = {{"headroom", std::string(stamp::kVersion)}},
                  .build_type = std::string(stamp::kBuildType),
                  .architectures = std::string(stamp::kArchitectures)};
  for (const Defect defect : defects) context.defects.emplace_back(to_string(defect));
  if (!stamp::kCommit.empty()) {
    context.git = GitState{std::string(stamp::kCommit), std::string(stamp::kBranch), stamp::kDirty,
                           std::string(stamp::kEdits)};
  }
  return context;
}

Context command_context(const std::vector<std::string>& command) {
  const Context ours = base_context(Mode::recorded, {});
  return {.mode = ours.mode, .date = ours.date, .versions = ours.versions, .command = shell_line(command)};
}

std::string version_line() {
  const std::string commit = fmt::format(" ({:.10}{})", stamp::kCommit, stamp::kDirty ? ", edited" : "");
  return fmt::format("headroom {}{}, {}{}", stamp::kVersion, stamp::kCommit.empty() ? "" : commit,
                     stamp::kArchitectures.empty() ? "built without CUDA" : "for CUDA architectures ",
                     stamp::kArchitectures);
}

}  // namespace headroom
