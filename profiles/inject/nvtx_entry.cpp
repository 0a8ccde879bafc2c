// Each copy of NVTX in a program loads the library named in NVTX_INJECTION64_PATH at its first call, and lets
// it fill in a table of functions. Answering here, and not through CUPTI, also catches the ranges that open
// before CUDA starts.

#include <climits>
#include <cwchar>

#include "profiles/inject/nvtx_ranges.hpp"

namespace headroom {
namespace {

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

std::string text_of(Attributes attributes) {
  switch (attributes != nullptr ? attributes->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII: return text_of(attributes->message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE: return text_of(attributes->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED: return text_behind(attributes->message.registered);
    default: return "";
  }
}

template <typename Message>
int push_in(nvtxDomainHandle_t domain, Message message) {
  return push_range(domain, text_of(message));
}

template <typename Message>
nvtxRangeId_t start_in(nvtxDomainHandle_t domain, Message message) {
  return start_range(domain, text_of(message));
}

template <auto kFunction, typename Argument>
auto in_default_domain(Argument argument) {
  return kFunction(nullptr, argument);
}

int pop_in_default_domain() { return pop_range(nullptr); }

template <typename Char>
nvtxDomainHandle_t create_domain(const Char* name) {
  return static_cast<nvtxDomainHandle_t>(handle_for(text_of(name)));
}

template <typename Char>
nvtxStringHandle_t register_string(nvtxDomainHandle_t /*domain*/, const Char* text) {
  return static_cast<nvtxStringHandle_t>(handle_for(text_of(text)));
}

/// One module's table. The calls that are not set in it do nothing.
class CallTable {
 public:
  CallTable(const NvtxExportTableCallbacks& exports, NvtxCallbackModule module) {
    if (exports.GetModuleFunctionTable(module, &slots_, &size_) == 0) size_ = 0;
  }

  template <auto kFunction>
  void set(unsigned call) const {
    if (call < size_ && slots_[call] != nullptr)
      *slots_[call] = reinterpret_cast<NvtxFunctionPointer>(kShielded<kFunction>);
  }

 private:
  NvtxFunctionTable slots_ = nullptr;
  unsigned size_ = 0;
};

template <typename Message>
void set_openers(const CallTable& table, unsigned push, unsigned start) {
  table.set<in_default_domain<push_in<Message>, Message>>(push);
  table.set<in_default_domain<start_in<Message>, Message>>(start);
}

void answer_ranges(const NvtxExportTableCallbacks& exports) {
  const CallTable core(exports, NVTX_CB_MODULE_CORE);
  set_openers<const char*>(core, NVTX_CBID_CORE_RangePushA, NVTX_CBID_CORE_RangeStartA);
  set_openers<const wchar_t*>(core, NVTX_CBID_CORE_RangePushW, NVTX_CBID_CORE_RangeStartW);
  set_openers<Attributes>(core, NVTX_CBID_CORE_RangePushEx, NVTX_CBID_CORE_RangeStartEx);
  core.set<pop_in_default_domain>(NVTX_CBID_CORE_RangePop);
  core.set<in_default_domain<end_range, nvtxRangeId_t>>(NVTX_CBID_CORE_RangeEnd);

  const CallTable domains(exports, NVTX_CB_MODULE_CORE2);
  domains.set<push_in<Attributes>>(NVTX_CBID_CORE2_DomainRangePushEx);
  domains.set<pop_range>(NVTX_CBID_CORE2_DomainRangePop);
  domains.set<start_in<Attributes>>(NVTX_CBID_CORE2_DomainRangeStartEx);
  domains.set<end_range>(NVTX_CBID_CORE2_DomainRangeEnd);
  domains.set<create_domain<char>>(NVTX_CBID_CORE2_DomainCreateA);
  domains.set<create_domain<wchar_t>>(NVTX_CBID_CORE2_DomainCreateW);
  domains.set<register_string<char>>(NVTX_CBID_CORE2_DomainRegisterStringA);
  domains.set<register_string<wchar_t>>(NVTX_CBID_CORE2_DomainRegisterStringW);
}

}  // namespace
}  // namespace headroom

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  const auto* exports = static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  if (exports != nullptr) headroom::answer_ranges(*exports);
  return 1;
}
