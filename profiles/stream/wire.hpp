#pragma once

// Events as bytes, between a recorded process and `headroom`. Both ends run on one machine, so an event
// travels as it lies in memory. A stream starts with its version, and the decoder refuses any version but its
// own. Each text is sent once, and by its number from then on.

#include <array>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "profiles/events.hpp"

namespace headroom {

class EventEncoder {
 public:
  /// Past this many texts the numbering starts again, so that ever new range names cost no memory.
  static constexpr std::size_t kMaxTexts = 1 << 14;

  void append(const Stamp& stamp, const Event& event, std::string& bytes);
  void append(const Stamp& stamp, const Detail& detail, std::string& bytes);

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  template <typename Held>
  void append_frame(uint32_t type, const Stamp& stamp, const Held& held, std::string& bytes);
  uint32_t number_of(std::string_view text, std::string& bytes);

  std::unordered_map<std::string, uint32_t, Hash, std::equal_to<>> numbers_;
  bool started_ = false;
  std::vector<std::string> texts_;  ///< By number.
  /// The number of the text that was last seen at each address, modulo a prime. A kernel's name is long and
  /// stays where it is, so checking this guess is much cheaper than hashing the name at each launch.
  std::array<uint32_t, 1021> guesses_{};
};

class EventDecoder {
 public:
  using Sink = std::function<void(const Stamp&, const Event&)>;
  using DetailSink = std::function<void(const Stamp&, const Detail&)>;

  /// Takes the next bytes, cut anywhere, and delivers each event that is now whole. Throws UnavailableError
  /// for bytes that this build's encoder did not write.
  void feed(std::string_view bytes, const Sink& sink, const DetailSink& detail_sink = {});

 private:
  template <typename Variant, std::size_t kIndex = 0>
  void deliver(uint32_t index, std::string_view payload, const auto& sink) const;
  void define_text(std::string_view payload);

  std::string unread_;
  std::vector<std::string> texts_;
  bool started_ = false;
};

}  // namespace headroom
