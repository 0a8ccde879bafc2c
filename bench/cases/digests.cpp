#include "bench/cases/digests.hpp"

#include <filesystem>
#include <fstream>

#include <fmt/core.h>

#include "bench/cases/axes.hpp"
#include "bench/cases/backends.hpp"

namespace headroom {
namespace {

/// FNV-1a, since std::hash may differ between hosts.
class Digest {
 public:
  void add(std::string_view bytes) {
    for (const unsigned char byte : bytes) hash_ = (hash_ ^ byte) * 0x100000001b3;
  }
  [[nodiscard]] std::string text() const { return fmt::format("{:016x}", hash_); }

 private:
  uint64_t hash_ = 0xcbf29ce484222325;
};

std::string file_digest(const std::string& path) {
  Digest digest;
  std::ifstream file(path, std::ios::binary);
  for (std::string chunk(kMiB, 0); file.read(chunk.data(), kMiB).gcount() > 0;)
    digest.add({chunk.data(), static_cast<std::size_t>(file.gcount())});
  return digest.text();
}

}  // namespace

std::string sweep_digest(std::span<const Case> cases) {
  Digest digest;
  for (const Case& c : cases) digest.add(name_of(c) + '\n');
  return digest.text();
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
        digests.emplace(name, file_digest(path));
    }
  }
  return digests;
}

}  // namespace headroom
