// Each copy of NVTX in a program loads the library named in NVTX_INJECTION64_PATH at its first call, and lets
// it fill in a table of functions. Answering here, and not through CUPTI, also catches the ranges that open
// before CUDA starts.

#include <atomic>
#include <climits>
#include <cwchar>
#include <mutex>
#include <set>
#include <string>

#include <nvtx3/nvToolsExt.h>

#include "profiles/stream/sender.hpp"

namespace headroom {
namespace {

using Kind = RangeEvent::Kind;
using Attributes = const nvtxEventAttributes_t*;

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

std::string text_of(const wchar_t* text) {
  std::string narrow;
  std::mbstate_t state{};
  for (; text != nullptr && *text != 0; ++text) {
    char bytes[MB_LEN_MAX];
    const std::size_t count = std::wcrtomb(bytes, *text, &state);
    narrow += count <= sizeof bytes ? std::string_view(bytes, count) : "?";
  }
  return narrow;
}

/// The handle of a domain or of a registered string is the address of its text, which is kept for good.
template <typename Handle>
Handle handle_for(std::string text) {
  static std::mutex mutex;
  static auto* const texts = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return reinterpret_cast<Handle>(const_cast<char*>(texts->insert(std::move(text)).first->c_str()));
}

std::string text_behind(const void* handle) { return text_of(static_cast<const char*>(handle)); }

std::string text_of(Attributes attributes) {
  switch (attributes != nullptr ? attributes->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII: return text_of(attributes->message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE: return text_of(attributes->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED: return text_behind(attributes->message.registered);
    default: return "";
  }
}

template <typename Message>
std::string name_of(nvtxDomainHandle_t domain, Message message) {
  return domain == nullptr ? text_of(message) : text_behind(domain) + "/" + text_of(message);
}

thread_local int depth = 0;  // A push and a pop return their range's level.

template <typename Message>
int push_in(nvtxDomainHandle_t domain, Message message) {
  send_event(RangeEvent{Kind::push, reinterpret_cast<uint64_t>(domain), name_of(domain, message)});
  return depth++;
}

int pop_in(nvtxDomainHandle_t domain) {
  send_event(RangeEvent{Kind::pop, reinterpret_cast<uint64_t>(domain)});
  return depth > 0 ? --depth : -1;
}

std::atomic<nvtxRangeId_t> last_range = 0;

template <typename Message>
nvtxRangeId_t start_in(nvtxDomainHandle_t domain, Message message) {
  const nvtxRangeId_t range = ++last_range;
  send_event(RangeEvent{Kind::start, range, name_of(domain, message)});
  return range;
}

void end_in(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t range) { send_event(RangeEvent{Kind::end, range}); }

template <auto kFunction, typename... Arguments>
auto in_default_domain(Arguments... arguments) {
  return kFunction(nullptr, arguments...);
}

template <typename Char>
nvtxDomainHandle_t create_domain(const Char* name) {
  return handle_for<nvtxDomainHandle_t>(text_of(name));
}

template <typename Char>
nvtxStringHandle_t register_string(nvtxDomainHandle_t /*domain*/, const Char* text) {
  return handle_for<nvtxStringHandle_t>(text_of(text));
}

/// One module's table. The calls that are not set in it do nothing.
class CallTable {
 public:
  CallTable(const NvtxExportTableCallbacks& exports, NvtxCallbackModule module) {
    if (exports.GetModuleFunctionTable(module, &slots_, &size_) == 0) size_ = 0;
  }

  template <typename Function>
  void set(unsigned call, Function function) const {
    if (call < size_ && slots_[call] != nullptr)
      *slots_[call] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

 private:
  NvtxFunctionTable slots_ = nullptr;
  unsigned size_ = 0;
};

template <typename Message>
void set_openers(const CallTable& table, unsigned push, unsigned start) {
  table.set<int (*)(Message)>(push, in_default_domain<push_in<Message>>);
  table.set<nvtxRangeId_t (*)(Message)>(start, in_default_domain<start_in<Message>>);
}

void answer_ranges(const NvtxExportTableCallbacks& exports) {
  const CallTable core(exports, NVTX_CB_MODULE_CORE);
  set_openers<const char*>(core, NVTX_CBID_CORE_RangePushA, NVTX_CBID_CORE_RangeStartA);
  set_openers<const wchar_t*>(core, NVTX_CBID_CORE_RangePushW, NVTX_CBID_CORE_RangeStartW);
  set_openers<Attributes>(core, NVTX_CBID_CORE_RangePushEx, NVTX_CBID_CORE_RangeStartEx);
  core.set<int (*)()>(NVTX_CBID_CORE_RangePop, in_default_domain<pop_in>);
  core.set<void (*)(nvtxRangeId_t)>(NVTX_CBID_CORE_RangeEnd, in_default_domain<end_in>);

  const CallTable domains(exports, NVTX_CB_MODULE_CORE2);
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, push_in<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, pop_in);
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, start_in<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, end_in);
  domains.set(NVTX_CBID_CORE2_DomainCreateA, create_domain<char>);
  domains.set(NVTX_CBID_CORE2_DomainCreateW, create_domain<wchar_t>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, register_string<char>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, register_string<wchar_t>);
}

}  // namespace
}  // namespace headroom

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  const auto* exports = static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  if (exports != nullptr) headroom::answer_ranges(*exports);
  return 1;
}
