#include "profiles/kernel_name.hpp"

#include <cstdlib>
#include <memory>
#include <string_view>

#include <cxxabi.h>

namespace headroom {
namespace {

void erase_all(std::string& text, std::string_view part) {
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at))
    text.erase(at, part.size());
}

/// Cuts the last parenthesised group, which may hold parentheses of its own.
void cut_parameters(std::string& name) {
  if (!name.ends_with(')')) return;
  int depth = 0;
  for (std::size_t at = name.size(); at-- > 0;) {
    if (name[at] == ')') ++depth;
    if (name[at] == '(' && --depth == 0) return name.resize(at);
  }
}

}  // namespace

std::string kernel_name(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;  // The demangler would read a kernel named "f" as "float".
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) return symbol;
  std::string name = demangled.get();
  cut_parameters(name);
  if (name.starts_with("void ")) name.erase(0, 5);
  erase_all(name, "headroom::");
  erase_all(name, "(anonymous namespace)::");
  return name;
}

}  // namespace headroom
