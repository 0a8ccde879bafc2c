#include "profiles/inject/loaded_objects.hpp"

#include <filesystem>

#include <sys/mman.h>
#include <unistd.h>

namespace headroom {
namespace {

/// The dynamic linker gives the program itself no name.
std::string_view program_path() {
  std::error_code unknown;
  static const auto* const path = new std::string(std::filesystem::read_symlink("/proc/self/exe", unknown));
  return *path;
}

/// `is_wanted` runs under the dynamic linker's lock, so it must not throw.
template <typename Predicate>
std::optional<LoadedObject> first_object(Predicate is_wanted) {
  struct Query {
    Predicate is_wanted;
    std::string_view program;
    std::optional<LoadedObject> found;
  } query{is_wanted, program_path()};
  const auto visit = [](dl_phdr_info* info, std::size_t /*size*/, void* data) {
    auto& [accepts, program, found] = *static_cast<Query*>(data);
    const LoadedObject object{*info->dlpi_name != 0 ? info->dlpi_name : program,
                              info->dlpi_addr,
                              {info->dlpi_phdr, info->dlpi_phnum}};
    if (accepts(object)) found = object;
    return found ? 1 : 0;
  };
  dl_iterate_phdr(visit, &query);
  return query.found;
}

const ElfW(Phdr) * segment_holding(const LoadedObject& object, uint32_t type, const void* address) {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - object.base;
  for (const auto& segment : object.segments) {
    if (segment.p_type == type && offset - segment.p_vaddr < segment.p_memsz) return &segment;
  }
  return nullptr;
}

/// An entry of the dynamic section, or 0. glibc has already added the base to those that are addresses.
std::uintptr_t dynamic_entry(const LoadedObject& object, int64_t tag) {
  for (const auto& segment : object.segments) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(object.base + segment.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
  }
  return 0;
}

template <typename Entry>
const Entry* dynamic_table(const LoadedObject& object, int64_t tag) {
  const auto* table = reinterpret_cast<const Entry*>(dynamic_entry(object, tag));
  return segment_holding(object, PT_LOAD, table) != nullptr ? table : nullptr;
}

}  // namespace

void** LoadedObject::import_slot(std::string_view symbol) const {
  const auto* symbols = dynamic_table<ElfW(Sym)>(*this, DT_SYMTAB);
  const auto* names = dynamic_table<char>(*this, DT_STRTAB);
  for (const auto& [table_tag, size_tag] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
    const auto* table = dynamic_table<ElfW(Rela)>(*this, table_tag);
    if (symbols == nullptr || names == nullptr || table == nullptr) continue;
    for (const auto& relocation : std::span(table, dynamic_entry(*this, size_tag) / sizeof *table)) {
      if (names + symbols[ELF64_R_SYM(relocation.r_info)].st_name == symbol)
        return reinterpret_cast<void**>(base + relocation.r_offset);
    }
  }
  return nullptr;
}

bool LoadedObject::redirect(void** slot, void* function) const {
  const auto page_bytes = static_cast<std::uintptr_t>(getpagesize());
  const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(slot) / page_bytes * page_bytes;
  const auto protect = [&](int access) {
    return mprotect(reinterpret_cast<void*>(page), page_bytes, access) == 0;
  };
  // After relocating, the dynamic linker makes the whole pages of this segment read-only.
  const auto* relocated = segment_holding(*this, PT_GNU_RELRO, slot);
  const bool is_sealed =
      relocated != nullptr && page + page_bytes <= base + relocated->p_vaddr + relocated->p_memsz;
  if (is_sealed && !protect(PROT_READ | PROT_WRITE)) return false;
  __atomic_store_n(slot, function, __ATOMIC_RELEASE);
  if (is_sealed) protect(PROT_READ);
  return true;
}

std::optional<LoadedObject> object_at(const void* address) {
  return first_object(
      [=](const LoadedObject& object) { return segment_holding(object, PT_LOAD, address) != nullptr; });
}

std::optional<LoadedObject> object_named(std::string_view file_name) {
  return first_object([=](const LoadedObject& object) { return object.file_name() == file_name; });
}

std::uint64_t load_count() {
  std::uint64_t count = 0;
  const auto read = [](dl_phdr_info* info, std::size_t /*size*/, void* result) {
    *static_cast<std::uint64_t*>(result) = info->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read, &count);
  return count;
}

}  // namespace headroom
