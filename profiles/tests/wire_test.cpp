#include "profiles/stream/wire.hpp"

#include <random>

#include <gtest/gtest.h>

#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

TEST(Wire, EventsSurviveAnyCutsAndARenumberingOfTheirTexts) {
  std::mt19937 random(5);
  std::vector<std::string> names;
  std::string bytes;
  EventEncoder encoder;
  for (uint32_t i = 0; i < 2 * EventEncoder::kMaxTexts; ++i) {
    const std::string& name = names.emplace_back("kernel " + std::to_string(i % 3 == 0 ? random() % 5 : i));
    encoder.append({7, i}, RefusedLaunch{.symbol = name, .shape = {.grid = {i}}, .error = "refused"}, bytes);
  }

  std::size_t seen = 0;
  std::size_t intact = 0;
  const auto check = [&](const Stamp& stamp, const Event& event) {
    const auto& launch = std::get<RefusedLaunch>(event);
    intact += stamp.time_ns == seen && launch.symbol == names.at(seen) && launch.error == "refused" &&
              std::cmp_equal(launch.shape.grid.x, seen);
    ++seen;
  };
  EventDecoder decoder;
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::string_view piece = rest.substr(0, random() % 500);
    decoder.feed(piece, check);
    rest.remove_prefix(piece.size());
  }
  EXPECT_EQ(seen, names.size());
  EXPECT_EQ(intact, names.size());
}

TEST(Wire, ALongNameTravelsOnce) {
  const std::string symbol(5000, 'k');
  std::string bytes;
  EventEncoder encoder;
  for (uint32_t i = 0; i < 10; ++i) encoder.append({}, LaunchCall{symbol, i}, bytes);
  EXPECT_LT(bytes.size(), 2 * symbol.size());
}

TEST(Wire, ANewTextAtAnOldAddressIsNotTakenForTheOldOne) {
  const std::vector<std::string> sent{"first", "other", "first", "firs", "other"};
  std::string buffer(100, ' ');
  std::string bytes;
  EventEncoder encoder;
  for (const std::string& name : sent) encoder.append({}, OptIn{buffer.assign(name)}, bytes);

  std::vector<std::string> received;
  EventDecoder().feed(
      bytes, [&](const Stamp&, const Event& event) { received.emplace_back(std::get<OptIn>(event).symbol); });
  EXPECT_EQ(received, sent);
}

TEST(Wire, ForeignBytesAreRefused) {
  EXPECT_THROW(EventDecoder().feed("these bytes are no frame", [](const Stamp&, const Event&) {}),
               UnavailableError);
}

TEST(Wire, AnotherVersionIsRefusedAtOnce) {
  std::string bytes;
  EventEncoder().append({}, ProcessEnded{}, bytes);
  const auto ignore = [](const Stamp&, const Event&) {};
  EXPECT_NO_THROW(EventDecoder().feed(bytes, ignore));
  ++bytes.at(std::string_view("headroom").size());
  EXPECT_THROW(EventDecoder().feed(bytes, ignore), UnavailableError);
}

}  // namespace
}  // namespace headroom
