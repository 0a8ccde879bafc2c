# Run at every build, with SOURCE, OUTPUT, VERSION, BUILD_TYPE and ARCHITECTURES. It rewrites OUTPUT only when
# something in it has changed, so a new commit or edit recompiles one small file.

function(ask_git variable)
  execute_process(COMMAND git --no-optional-locks -C ${SOURCE} ${ARGN}
                  OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${variable} "${answer}" PARENT_SCOPE)
endfunction()

set(dirty false)
if(EXISTS ${SOURCE}/.git)  # A copy inside someone else's repository must not take that one's commit.
  ask_git(commit rev-parse --verify --quiet HEAD)
  ask_git(branch branch --show-current)
  ask_git(changes status --porcelain --untracked-files=no -- . :!results)
  if(changes)
    set(dirty true)
  endif()
  ask_git(edits diff HEAD -- kernels profiles analysis bench cmake CMakeLists.txt)
  if(NOT edits STREQUAL "")  # Two edited builds of one commit are different builds.
    string(SHA1 edits "${edits}")
    string(SUBSTRING ${edits} 0 7 edits)
  endif()
endif()

file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
#pragma once

#include <string_view>

namespace headroom::stamp {
// NOLINTBEGIN(readability-redundant-string-init): any of these may be empty.
constexpr std::string_view kVersion{"@VERSION@"};
constexpr std::string_view kBuildType{"@BUILD_TYPE@"};
constexpr std::string_view kArchitectures{"@ARCHITECTURES@"};
constexpr std::string_view kCommit{"@commit@"};
constexpr std::string_view kBranch{R"branch(@branch@)branch"};
constexpr std::string_view kEdits{"@edits@"};
// NOLINTEND(readability-redundant-string-init)
constexpr bool kDirty = @dirty@;
}  // namespace headroom::stamp
]])
