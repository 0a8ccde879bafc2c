#include "profiles/inject/python_frames.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include <dlfcn.h>

namespace headroom {

/// Offsets in bytes, as `offsetof` gives them with that version's own headers on a 64-bit machine.
struct PythonFrames::Layout {
  static constexpr int kAbsent = -1;

  std::string_view version;
  struct {
    int frame;
    int frame_in_c_frame;  ///< Where `frame` leads to a _PyCFrame first.
  } thread;
  struct {
    int previous, code, instruction, owner;
  } frame;
  struct {
    int file, name, first_line;
    int instructions;  ///< Absent where a frame holds the index of its instruction, and not the address.
  } code;
  struct {
    int ascii, other;
  } characters;
};

namespace {

constexpr int kMaxFrames = 128;

// These are the same in every version.
constexpr int kTypeOffset = 8;
constexpr int kStringLengthOffset = 16;
constexpr int kStringStateOffset = 32;
/// From this value on, a frame is the interpreter's own, and has no source.
constexpr char kFirstInterpreterOwner = 3;

template <typename Value = const char*>
Value field(const char* object, int offset) {
  Value value;
  std::memcpy(&value, object + offset, sizeof value);
  return value;
}

template <typename Pointer>
bool look_up(Pointer& pointer, const char* symbol) {
  pointer = reinterpret_cast<Pointer>(dlsym(RTLD_DEFAULT, symbol));
  return pointer != nullptr;
}

/// Each bit of the result depends on every bit of both factors.
uint64_t folded_product(uint64_t left, uint64_t right) {
  const __uint128_t product = __uint128_t{left} * right;
  return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
}

/// The number starts above the 47 bits that an address uses.
uint64_t packed(const char* address, int32_t number) {
  return reinterpret_cast<uint64_t>(address) ^ std::rotl<uint64_t>(static_cast<uint32_t>(number), 47);
}

void append_utf8(uint32_t point, std::string& text) {
  const int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  text += static_cast<char>(std::array{0U, 0xC0U, 0xE0U, 0xF0U}.at(more) | point >> (6 * more));
  for (int left = more - 1; left >= 0; --left)
    text += static_cast<char>(0x80U | (point >> (6 * left) & 0x3FU));
}

}  // namespace

const PythonFrames::Layout* PythonFrames::layout_of(std::string_view version) {
  constexpr int kAbsent = Layout::kAbsent;
  static constexpr std::array kLayouts{
      Layout{"3.10.", {24, kAbsent}, {24, 32, 96, kAbsent}, {104, 112, 40, kAbsent}, {48, 72}},
      Layout{"3.11.", {56, 8}, {48, 32, 56, 69}, {112, 128, 72, 184}, {48, 72}},
      Layout{"3.12.", {56, 0}, {8, 0, 56, 70}, {112, 128, 68, 192}, {40, 56}},
      Layout{"3.13.", {72, kAbsent}, {8, 0, 56, 70}, {112, 128, 68, 200}, {40, 56}},
      Layout{"3.14.", {72, kAbsent}, {8, 0, 56, 74}, {112, 128, 68, 208}, {40, 56}}};
  // Layouts still change in pre-releases, whose versions have letters.
  if (version.find_first_not_of("0123456789.") != std::string_view::npos) return nullptr;
  for (const Layout& layout : kLayouts) {
    if (version.starts_with(layout.version)) return &layout;
  }
  return nullptr;
}

PythonFrames::PythonFrames() {
  const char* (*describe_build)() = nullptr;
  if (!look_up(describe_build, "Py_GetVersion")) return;
  const std::string_view build = describe_build();
  std::string version(build.substr(0, build.find(' ')));
  // Each of these builds lays out its objects differently, and alone has the symbol.
  if (dlsym(RTLD_DEFAULT, "_Py_DecRefShared") != nullptr) version += " (free-threaded)";
  if (dlsym(RTLD_DEFAULT, "_Py_NegativeRefcount") != nullptr) version += " (debug build)";
  if (look_up(this_thread_, "PyGILState_GetThisThreadState") && look_up(line_at_, "PyCode_Addr2Line") &&
      (look_up(is_finalizing_, "Py_IsFinalizing") || look_up(is_finalizing_, "_Py_IsFinalizing")) &&
      look_up(code_type_, "PyCode_Type") && look_up(string_type_, "PyUnicode_Type"))
    layout_ = layout_of(version);
  if (layout_ == nullptr) unknown_version_ = version;
}

void PythonFrames::for_each_frame(auto visit) const {
  // An interpreter that is shutting down frees the states of threads that still run.
  const char* thread = layout_ != nullptr && is_finalizing_() == 0 ? this_thread_() : nullptr;
  if (thread == nullptr) return;
  const Layout& at = *layout_;
  const char* frame = field(thread, at.thread.frame);
  if (frame != nullptr && at.thread.frame_in_c_frame != Layout::kAbsent)
    frame = field(frame, at.thread.frame_in_c_frame);

  for (int count = 0; frame != nullptr && count < kMaxFrames; frame = field(frame, at.frame.previous)) {
    if (at.frame.owner != Layout::kAbsent && frame[at.frame.owner] >= kFirstInterpreterOwner) continue;
    // From 3.14 on, the low bits of a reference are flags.
    const auto* code = reinterpret_cast<const char*>(field<uintptr_t>(frame, at.frame.code) & ~uintptr_t{3});
    if (code == nullptr || field(code, kTypeOffset) != code_type_) continue;
    const auto offset = at.code.instructions == Layout::kAbsent
                            ? 2 * field<int32_t>(frame, at.frame.instruction)
                            : field(frame, at.frame.instruction) - (code + at.code.instructions);
    visit(PythonFrame{code, static_cast<int32_t>(offset), field<int32_t>(code, at.code.first_line),
                      field(code, at.code.file)});
    ++count;
  }
}

std::vector<PythonFrame> PythonFrames::read() const {
  std::vector<PythonFrame> frames;
  for_each_frame([&](const PythonFrame& frame) { frames.push_back(frame); });
  return frames;
}

std::optional<uint64_t> PythonFrames::digest() const {
  constexpr uint64_t kGoldenRatio = 0x9E37'79B9'7F4A'7C15;
  uint64_t digest = kGoldenRatio;
  for_each_frame([&](const PythonFrame& frame) {
    digest = folded_product(digest ^ packed(frame.code, frame.instruction_offset),
                            kGoldenRatio ^ packed(frame.file, frame.first_line));
  });
  return digest != kGoldenRatio ? std::optional(digest) : std::nullopt;
}

std::string PythonFrames::function_of(const PythonFrame& frame) const {
  return text_of(field(frame.code, layout_->code.name));
}

int PythonFrames::line_of(const PythonFrame& frame) const {
  // It only reads the code's table of lines, and so needs no GIL.
  return std::max(line_at_(frame.code, frame.instruction_offset), 0);
}

std::string PythonFrames::text_of(const char* string) const {
  constexpr unsigned kCompact = 1U << 5;
  constexpr unsigned kAscii = 1U << 6;
  if (field(string, kTypeOffset) != string_type_) return "";
  const auto state = field<unsigned>(string, kStringStateOffset);
  const auto length = field<std::size_t>(string, kStringLengthOffset);
  if ((state & kCompact) == 0) return "";
  if ((state & kAscii) != 0) return {string + layout_->characters.ascii, length};
  const std::size_t character_bytes = std::min(state >> 2 & 7U, 4U);
  std::string text;
  for (std::size_t i = 0; i < length; ++i) {
    uint32_t point = 0;
    std::memcpy(&point, string + layout_->characters.other + i * character_bytes, character_bytes);
    append_utf8(point, text);
  }
  return text;
}

}  // namespace headroom
