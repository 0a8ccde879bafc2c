// NVTX's payload extension, through which NCCL closes its ranges and Python's `nvtx` asks whether anyone is
// listening. Its header is newer than the oldest toolkit that builds this, so the few types that are needed
// are declared here. NVTX keeps their layout fixed.

#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "kernels/plan/arithmetic.hpp"
#include "profiles/inject/nvtx_ranges.hpp"

namespace headroom::payload {

struct Module {
  struct Segment {
    std::size_t id;
    std::size_t slot_count;
    intptr_t* slots;
  };
  uint16_t nvtx_version, struct_bytes, id, compatibility;
  std::size_t segment_count;
  Segment* segments;
};

struct Data {
  uint64_t schema;
  std::size_t size;
  const char* bytes;
};

struct Entry {
  uint64_t flags, type;
  const char *name, *description;
  uint64_t array_length, offset;
  const void *semantics, *reserved;
};

struct Schema {
  uint64_t fields;  ///< Which of the other members are set.
  const char* name;
  uint64_t type, flags;
  const Entry* entries;
  std::size_t entry_count, static_bytes, pack_alignment;
  uint64_t id;
};

namespace {

constexpr uint16_t kModuleId = 2;
enum Slot { kRegisterSchema = 0, kPush = 3, kPop, kStart, kEnd, kIsDomainEnabled };
enum Field : uint64_t {
  kHasName = 1 << 1,
  kHasEntries = 1 << 4,
  kHasEntryCount = 1 << 5,
  kHasAlignment = 1 << 7,
  kHasId = 1 << 8
};
enum Flag : uint64_t {
  kPointer = 1 << 1,
  kIsOffset = 3 << 2,
  kArray = 7 << 4,
  kRole = 3 << 10,
  kMessage = 1 << 10
};
enum Type : uint64_t { kString = 75, kUtf8String = 76, kRegisteredString = 80 };

/// Where a schema's payloads have the range's name.
struct Naming {
  std::string otherwise = "unnamed";
  std::optional<std::size_t> offset;
  bool by_pointer = false;
  std::size_t most_bytes = SIZE_MAX;
};

/// The size of an entry that holds one number or pointer. 0 for any other.
std::size_t scalar_bytes(const Entry& entry) {
  // NVTX's types 1 to 23, from char to an address.
  constexpr std::array<std::size_t, 24> kSizes{0, 1, 1, 2, 2, 4, 4, 8, 8, 8,  8, 1,
                                               1, 2, 2, 4, 4, 8, 8, 4, 8, 16, 8, 8};
  if ((entry.flags & kPointer) != 0 || entry.type == kRegisteredString) return sizeof(void*);
  if ((entry.flags & (kArray | kIsOffset)) != 0) return 0;
  if (entry.type >= 68 && entry.type <= 69) return sizeof(uint32_t);  // A category and a colour.
  return entry.type < kSizes.size() ? kSizes.at(entry.type) : 0;
}

Naming naming_of(const Schema& schema) {
  Naming naming;
  if ((schema.fields & kHasName) != 0 && schema.name != nullptr) naming.otherwise = schema.name;
  if ((schema.fields & kHasEntries) == 0 || schema.entries == nullptr) return naming;
  const std::size_t count = (schema.fields & kHasEntryCount) != 0 ? schema.entry_count : SIZE_MAX;
  const bool is_packed = (schema.fields & kHasAlignment) != 0 && schema.pack_alignment != 0;

  // An entry with no offset follows the one before it, at its natural alignment.
  constexpr std::size_t kUnknown = SIZE_MAX;
  std::size_t next = 0;
  for (std::size_t i = 0; i < count && schema.entries[i].type != 0; ++i) {
    const Entry& entry = schema.entries[i];
    const std::size_t bytes = scalar_bytes(entry);
    std::size_t offset = entry.offset;
    if (entry.offset == 0 && i > 0)
      offset = next != kUnknown && !is_packed ? round_up(next, std::max<std::size_t>(bytes, 1)) : kUnknown;
    next = offset != kUnknown && bytes > 0 ? offset + bytes : kUnknown;

    const bool is_text =
        entry.type == kString || entry.type == kUtf8String || entry.type == kRegisteredString;
    const bool is_embedded = entry.array_length > 0 || (entry.flags & kArray) != 0;
    if ((entry.flags & kRole) != kMessage || !is_text || (entry.flags & kIsOffset) != 0) continue;
    if (offset != kUnknown && (bytes > 0 || is_embedded)) naming.offset = offset;
    naming.by_pointer = bytes > 0;
    if (entry.array_length > 0) naming.most_bytes = entry.array_length;
    break;
  }
  return naming;
}

class Schemas {
 public:
  uint64_t add(nvtxDomainHandle_t domain, const Schema& schema) {
    const std::lock_guard lock(mutex_);
    const uint64_t id = (schema.fields & kHasId) != 0 && schema.id != 0 ? schema.id : next_id_++;
    namings_[{domain, id}] = naming_of(schema);
    return id;
  }

  /// The message in the first payload that has one, or else the name of a schema.
  std::string message_of(nvtxDomainHandle_t domain, const Data* payloads, std::size_t count) {
    const std::lock_guard lock(mutex_);
    std::string name = Naming().otherwise;
    for (const Data& data : std::span(payloads, payloads != nullptr ? count : 0)) {
      const auto known = namings_.find({domain, data.schema});
      if (known == namings_.end()) continue;
      const auto& [otherwise, offset, by_pointer, most_bytes] = known->second;
      name = otherwise;
      if (!offset || data.bytes == nullptr || *offset + (by_pointer ? sizeof(void*) : 1) > data.size)
        continue;
      const char* text = data.bytes + *offset;
      if (!by_pointer) return {text, strnlen(text, std::min(most_bytes, data.size - *offset))};
      std::memcpy(static_cast<void*>(&text), text, sizeof text);
      return text_behind(text);
    }
    return name;
  }

 private:
  std::mutex mutex_;
  std::map<std::pair<nvtxDomainHandle_t, uint64_t>, Naming> namings_;
  uint64_t next_id_ = uint64_t{1} << 32;  ///< Below this, numbers are the program's to choose.
};

/// Never destroyed, since a range can open after static destructors have run.
Schemas& schemas() {
  static auto* const instance = new Schemas;
  return *instance;
}

uint64_t register_schema(nvtxDomainHandle_t domain, const Schema* schema) {
  return schema != nullptr ? schemas().add(domain, *schema) : 0;
}

int push(nvtxDomainHandle_t domain, const Data* payloads, std::size_t count) {
  return push_range(domain, schemas().message_of(domain, payloads, count));
}

int pop(nvtxDomainHandle_t domain, const Data* /*payloads*/, std::size_t /*count*/) {
  return pop_range(domain);
}

nvtxRangeId_t start(nvtxDomainHandle_t domain, const Data* payloads, std::size_t count) {
  return start_range(domain, schemas().message_of(domain, payloads, count));
}

void end(nvtxDomainHandle_t domain, nvtxRangeId_t range, const Data* /*payloads*/, std::size_t /*count*/) {
  end_range(domain, range);
}

uint8_t is_domain_enabled(nvtxDomainHandle_t /*domain*/) { return 1; }

void answer(const Module& module) {
  if (module.id != kModuleId || module.segment_count == 0) return;
  const auto set = [&segment = module.segments[0]](std::size_t slot, auto function) {
    if (slot < segment.slot_count) segment.slots[slot] = reinterpret_cast<intptr_t>(function);
  };
  set(kRegisterSchema, kShielded<register_schema>);
  set(kPush, kShielded<push>);
  set(kPop, kShielded<pop>);
  set(kStart, kShielded<start>);
  set(kEnd, kShielded<end>);
  set(kIsDomainEnabled, is_domain_enabled);
}

}  // namespace
}  // namespace headroom::payload

/// Called once for each extension that a copy of NVTX uses. The calls that are not answered do nothing.
extern "C" int InitializeInjectionNvtxExtension(const headroom::payload::Module* module) {
  if (module != nullptr) headroom::payload::answer(*module);
  return 1;
}
