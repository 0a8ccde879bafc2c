#include "profiles/stream/wire.hpp"

#include <array>
#include <cstring>

#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

/// An event's payload is its stamp, itself and the numbers of its texts. A text's is its number and itself.
struct FrameHeader {
  uint32_t type = 0;  ///< The event's place in the variant, or `kTextFrame`.
  uint32_t payload_bytes = 0;
};

using TextNumbers = std::array<uint32_t, 2>;

constexpr uint32_t kTextFrame = std::variant_size_v<Event>;
constexpr std::size_t kMaxTextBytes = 64 * kKiB;

template <typename Held, typename Visit>
void for_each_text(Held& event, Visit visit) {
  if constexpr (requires { event.symbol; }) visit(event.symbol, 0);
  if constexpr (requires { event.name; }) visit(event.name, 0);
  if constexpr (requires { event.error; }) visit(event.error, 1);
}

template <typename... Values>
void put(std::string& bytes, const Values&... values) {
  static_assert((std::is_trivially_copyable_v<Values> && ...));
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
}

void require_sound(bool sound) {
  if (!sound)
    throw UnavailableError("the injection library is from another build of headroom; reinstall both");
}

template <typename Value>
Value take(std::string_view& bytes) {
  Value value{};
  require_sound(bytes.size() >= sizeof value);
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

}  // namespace

void EventEncoder::append(const Stamp& stamp, const Event& event, std::string& bytes) {
  if (numbers_.size() >= kMaxTexts) numbers_.clear();
  std::visit(
      [&](const auto& held) {
        TextNumbers numbers{};
        for_each_text(held, [&](std::string_view text, int slot) { numbers[slot] = number_of(text, bytes); });
        const FrameHeader header{static_cast<uint32_t>(event.index()),
                                 sizeof stamp + sizeof held + sizeof numbers};
        put(bytes, header, stamp, held, numbers);
      },
      event);
}

uint32_t EventEncoder::number_of(std::string_view text, std::string& bytes) {
  text = text.substr(0, kMaxTextBytes);
  if (const auto known = numbers_.find(text); known != numbers_.end()) return known->second;
  const auto number = static_cast<uint32_t>(numbers_.size());
  numbers_.emplace(text, number);
  put(bytes, FrameHeader{kTextFrame, static_cast<uint32_t>(sizeof number + text.size())}, number);
  bytes += text;
  return number;
}

template <std::size_t kType>
void EventDecoder::deliver(uint32_t type, std::string_view payload, const Sink& sink) const {
  if constexpr (kType < kTextFrame) {
    if (type != kType) return deliver<kType + 1>(type, payload, sink);
    const auto stamp = take<Stamp>(payload);
    auto event = take<std::variant_alternative_t<kType, Event>>(payload);
    const auto numbers = take<TextNumbers>(payload);
    require_sound(payload.empty());
    for_each_text(event, [&](std::string_view& text, int slot) {
      require_sound(numbers[slot] < texts_.size());
      text = texts_[numbers[slot]];
    });
    sink(stamp, event);
  }
}

void EventDecoder::define_text(std::string_view payload) {
  const auto number = take<uint32_t>(payload);
  require_sound(number <= texts_.size());
  (number < texts_.size() ? texts_[number] : texts_.emplace_back()) = payload;
}

void EventDecoder::feed(std::string_view bytes, const Sink& sink) {
  unread_ += bytes;
  std::string_view rest = unread_;
  while (rest.size() >= sizeof(FrameHeader)) {
    std::string_view frame = rest;
    const auto [type, payload_bytes] = take<FrameHeader>(frame);
    require_sound(type <= kTextFrame && payload_bytes <= sizeof(uint32_t) + kMaxTextBytes);
    if (frame.size() < payload_bytes) break;
    if (type == kTextFrame) {
      define_text(frame.substr(0, payload_bytes));
    } else {
      deliver(type, frame.substr(0, payload_bytes), sink);
    }
    rest = frame.substr(payload_bytes);
  }
  unread_.erase(0, unread_.size() - rest.size());
}

}  // namespace headroom
