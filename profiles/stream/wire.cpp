#include "profiles/stream/wire.hpp"

#include <array>
#include <cstring>
#include <utility>

#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

/// An event's payload is its stamp, itself and the numbers of its texts. A text's is its number and itself.
struct FrameHeader {
  uint32_t type = 0;  ///< The place among the events and then the details, or `kTextFrame`.
  uint32_t payload_bytes = 0;
};

using TextNumbers = std::array<uint32_t, 2>;

constexpr uint32_t kFirstDetail = std::variant_size_v<Event>;
constexpr uint32_t kTextFrame = kFirstDetail + std::variant_size_v<Detail>;
constexpr std::size_t kMaxTextBytes = 64 * kKiB;

template <typename... Alternatives>
constexpr uint32_t size_digest(std::type_identity<std::variant<Alternatives...>> /*variant*/) {
  uint32_t digest = 0;
  ((digest = digest * 31 + sizeof(Alternatives)), ...);
  return digest;
}

/// What a stream starts with. Raise the number whenever an event changes. The digest of the events' sizes
/// catches most changes where that was forgotten.
struct Version {
  std::array<char, 8> magic{'h', 'e', 'a', 'd', 'r', 'o', 'o', 'm'};
  uint32_t number = 3;
  uint32_t sizes = size_digest(std::type_identity<Event>()) ^ size_digest(std::type_identity<Detail>());

  bool operator==(const Version&) const = default;
};

template <typename Held, typename Visit>
void for_each_text(Held& event, Visit visit) {
  if constexpr (requires { event.symbol; }) visit(event.symbol, 0);
  if constexpr (requires { event.name; }) visit(event.name, 0);
  if constexpr (requires { event.error; }) visit(event.error, 1);
  if constexpr (requires { event.file; }) visit(event.file, 1);
}

template <typename... Values>
void put(std::string& bytes, const Values&... values) {
  static_assert((std::is_trivially_copyable_v<Values> && ...));
  std::array<char, (sizeof values + ...)> packed;
  char* end = packed.data();
  ((std::memcpy(end, &values, sizeof values), end += sizeof values), ...);
  bytes.append(packed.data(), packed.size());
}

void require_sound(bool sound) {
  if (!sound)
    throw UnavailableError(
        "the injection library is from another build of headroom than the command; reinstall both");
}

template <typename Value>
Value take(std::string_view& bytes) {
  Value value{};
  require_sound(bytes.size() >= sizeof value);
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

}  // namespace

template <typename Held>
void EventEncoder::append_frame(uint32_t type, const Stamp& stamp, const Held& held, std::string& bytes) {
  if (!std::exchange(started_, true)) put(bytes, Version{});
  if (numbers_.size() >= kMaxTexts) {
    numbers_.clear();
    texts_.clear();
  }
  TextNumbers numbers{};
  for_each_text(held, [&](std::string_view text, int slot) { numbers[slot] = number_of(text, bytes); });
  put(bytes, FrameHeader{type, sizeof stamp + sizeof held + sizeof numbers}, stamp, held, numbers);
}

void EventEncoder::append(const Stamp& stamp, const Event& event, std::string& bytes) {
  const auto type = static_cast<uint32_t>(event.index());
  std::visit([&](const auto& held) { append_frame(type, stamp, held, bytes); }, event);
}

void EventEncoder::append(const Stamp& stamp, const Detail& detail, std::string& bytes) {
  const auto type = kFirstDetail + static_cast<uint32_t>(detail.index());
  std::visit([&](const auto& held) { append_frame(type, stamp, held, bytes); }, detail);
}

uint32_t EventEncoder::number_of(std::string_view text, std::string& bytes) {
  text = text.substr(0, kMaxTextBytes);
  uint32_t& number = guesses_.at(reinterpret_cast<uintptr_t>(text.data()) % guesses_.size());
  if (number < texts_.size() && texts_[number] == text) return number;
  if (const auto known = numbers_.find(text); known != numbers_.end()) return number = known->second;
  number = static_cast<uint32_t>(texts_.size());
  numbers_.emplace(texts_.emplace_back(text), number);
  put(bytes, FrameHeader{kTextFrame, static_cast<uint32_t>(sizeof number + text.size())}, number);
  bytes += text;
  return number;
}

template <typename Variant, std::size_t kIndex>
void EventDecoder::deliver(uint32_t index, std::string_view payload, const auto& sink) const {
  if constexpr (kIndex < std::variant_size_v<Variant>) {
    if (index != kIndex) return deliver<Variant, kIndex + 1>(index, payload, sink);
    const auto stamp = take<Stamp>(payload);
    auto event = take<std::variant_alternative_t<kIndex, Variant>>(payload);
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

void EventDecoder::feed(std::string_view bytes, const Sink& sink, const DetailSink& detail_sink) {
  unread_ += bytes;
  std::string_view rest = unread_;
  if (!started_) {
    if (rest.size() < sizeof(Version)) return;
    require_sound(take<Version>(rest) == Version{});
    started_ = true;
  }
  while (rest.size() >= sizeof(FrameHeader)) {
    std::string_view frame = rest;
    const auto [type, payload_bytes] = take<FrameHeader>(frame);
    require_sound(type <= kTextFrame && payload_bytes <= sizeof(uint32_t) + kMaxTextBytes);
    if (frame.size() < payload_bytes) break;
    if (type == kTextFrame) {
      define_text(frame.substr(0, payload_bytes));
    } else if (type < kFirstDetail) {
      deliver<Event>(type, frame.substr(0, payload_bytes), sink);
    } else if (detail_sink) {
      deliver<Detail>(type - kFirstDetail, frame.substr(0, payload_bytes), detail_sink);
    }
    rest = frame.substr(payload_bytes);
  }
  unread_.erase(0, unread_.size() - rest.size());
}

}  // namespace headroom
