#include "analysis/text/text_file.hpp"

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <utility>

#include <fmt/core.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/stringbuffer.h>

#include "analysis/text/escape.hpp"
#include "kernels/plan/arithmetic.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {

TextFile decode_text(std::string bytes) {
  using namespace rapidjson;
  MemoryStream raw(bytes.data(), bytes.size());
  AutoUTFInputStream<unsigned, MemoryStream> stream(raw);
  if (stream.GetType() == kUTF8) {
    if (!stream.HasBOM()) return {std::move(bytes)};
    return {bytes.substr(sizeof("\xef\xbb\xbf") - 1), "UTF-8 with a byte-order mark"};
  }
  // This stops at the first invalid character, so a damaged file reads as one that was cut short.
  StringBuffer text;
  while (stream.Peek() != 0 && Transcoder<AutoUTF<unsigned>, UTF8<>>::Transcode(stream, text)) {
  }
  return {text.GetString(), stream.GetType() <= kUTF16BE ? "UTF-16" : "UTF-32"};
}

bool names_a_file(const std::filesystem::path& word) {
  std::error_code absent;
  return word.has_parent_path() || word.has_extension() || std::filesystem::exists(word, absent);
}

TextFile read_text_file(const std::filesystem::path& path, std::int64_t max_bytes) {
  const auto error = [&](std::string_view cause) {
    return InputError(fmt::format("cannot read {}: {}", printable(path.string()), cause));
  };
  const auto require_within_limit = [&](std::uintmax_t size) {
    if (std::cmp_greater(size, max_bytes)) {
      throw error(fmt::format("it is larger than the limit of {} MiB", max_bytes / kMiB));
    }
  };
  std::ifstream file(path, std::ios::binary);
  if (!file) throw error(std::strerror(errno));

  std::string bytes;
  std::error_code not_a_plain_file;
  if (const std::uintmax_t size = std::filesystem::file_size(path, not_a_plain_file); !not_a_plain_file) {
    require_within_limit(size);
    bytes.reserve(size);
  }
  std::array<char, 64 * kKiB> chunk{};
  while (file.read(chunk.data(), chunk.size()).gcount() > 0) {
    require_within_limit(bytes.size() + file.gcount());
    bytes.append(chunk.data(), file.gcount());
  }
  if (file.bad()) throw error(std::strerror(errno));
  return decode_text(std::move(bytes));
}

}  // namespace headroom
