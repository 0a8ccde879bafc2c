#include "analysis/text/text_file.hpp"

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include <fmt/core.h>
#include <iconv.h>

#include "analysis/text/escape.hpp"
#include "kernels/plan/arithmetic.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

/// By the byte-order mark, or by the zero bytes of the ASCII that every JSON file starts with.
const char* utf16_encoding(std::string_view bytes) {
  if (bytes.size() < 4) return nullptr;
  const auto zero = [&](std::size_t i) { return bytes[i] == '\0'; };
  if (bytes.starts_with("\xff\xfe") || (!zero(0) && zero(1) && !zero(2) && zero(3))) return "UTF-16LE";
  if (bytes.starts_with("\xfe\xff") || (zero(0) && !zero(1) && zero(2) && !zero(3))) return "UTF-16BE";
  return nullptr;
}

/// Stops at the first invalid code unit, so that damage reads as a file cut short.
std::string to_utf8(std::string bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw InputError("this system cannot convert UTF-16; save the file as UTF-8");
  }
  std::string text(bytes.size() / 2 * 3, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  return text;
}

}  // namespace

TextFile decode_text(std::string bytes) {
  TextFile file;
  const char* encoding = utf16_encoding(bytes);
  file.text = encoding != nullptr ? to_utf8(std::move(bytes), encoding) : std::move(bytes);
  if (constexpr std::string_view kMark = "\xef\xbb\xbf"; file.text.starts_with(kMark)) {
    file.text.erase(0, kMark.size());
    file.converted_from = "UTF-8 with a byte-order mark";
  }
  if (encoding != nullptr) file.converted_from = "UTF-16";
  return file;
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
    if (size > static_cast<std::uintmax_t>(max_bytes)) {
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
