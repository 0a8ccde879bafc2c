#include "bench/cases/digests.hpp"

#include <filesystem>
#include <fstream>
#include <sstream>

#include <fmt/core.h>

#include "bench/cases/axes.hpp"
#include "bench/cases/backends.hpp"

namespace headroom {
namespace {

/// FNV-1a, since std::hash may differ between hosts.
std::string digest_of(std::istream&& bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (std::string chunk(kMiB, 0); bytes.read(chunk.data(), kMiB).gcount() > 0;) {
    for (const unsigned char byte : std::span(chunk).first(bytes.gcount()))
      hash = (hash ^ byte) * 0x100000001b3;
  }
  return fmt::format("{:016x}", hash);
}

}  // namespace

std::string sweep_digest(std::span<const Case> cases) {
  return digest_of(std::istringstream(joined(collect(cases, name_of), "\n") + '\n'));
}

std::map<std::string, std::string> file_digests(std::span<const Case> cases) {
  std::map<std::string, std::string> digests;
  for (const Case& c : cases) {
    for (const Axis& axis : axes()) {
      const std::string path = file_part(axis.path(c));
      if (path.empty()) continue;
      const std::string name = fmt::format("{}:{}", axis.key, to_string(axis.value(c)));
      // A pipe cannot be read twice.
      if (std::error_code absent; !digests.contains(name) && std::filesystem::is_regular_file(path, absent))
        digests.emplace(name, digest_of(std::ifstream(path, std::ios::binary)));
    }
  }
  return digests;
}

}  // namespace headroom
