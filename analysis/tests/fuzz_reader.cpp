// libFuzzer's entry point: whatever the bytes, reading gives rows or an InputError, and whatever was read can
// be compared and shown safely. read_test.cpp feeds it seeded mutations on every run of the tests.

#include <cstdint>
#include <sstream>
#include <stdexcept>

#include "analysis/present/comparison.hpp"
#include "analysis/result/write.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

void require_safe_output(const Comparison& comparison) {
  std::ostringstream json;
  print_json(comparison, json);
  const JsonDocument parsed(json.str(), "our own JSON");

  std::ostringstream shown;
  print_text(comparison, true, shown);
  print_markdown(comparison, false, shown);
  for (const std::string& line : split(shown.str(), '\n')) {
    if (printable(line) != line) throw std::logic_error("a control character got through");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // Alternate rows make the two sides, so that repeated names are compared with each other.
  std::array<Side, 2> sides;
  std::size_t rows = 0;
  try {
    const FileInfo file = parse_rows(decode_text({data, data + size}), "input", [&](const Row& row) {
      sides.at(rows++ % 2).add_row(row);
      to_json(row);
    });
    for (Side& side : sides) side.end_file(file);
  } catch (const InputError&) {
    return 0;
  }
  require_safe_output(compare(sides[0], sides[1]));
  return 0;
}

}  // namespace headroom
